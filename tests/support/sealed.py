"""Running a test where the real agent CLIs can do no harm.

The test runs again, by itself, in new network, process and mount namespaces: loopback is the only
network, the environment is emptied, HOME is a scratch folder, and every process ends with the test.
"""

import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).parents[2]
TOOLS = REPO / ".tools/node_modules/.bin"
CLIS = ("claude", "codex", "gemini", "opencode", "qwen")
# Not under /tmp, which Codex's sandbox may write to anyway.
SCRATCH = "/var/tmp"
INSIDE = os.environ.get("SEALED") == "1"

# Codex keeps a daemon's socket in /tmp whatever TMPDIR says. The checkout may lie in a folder that this covers.
_MOUNTS = f"""
mount -t tmpfs none /tmp && mount -t tmpfs none {SCRATCH} && mkdir -p "$PWD" {SCRATCH}/user &&
mount --no-canonicalize --rbind . "$PWD" && cd "$PWD" && "$@"
"""


def sealed_command(*argv):
    path = [Path(sys.executable).parent, TOOLS, Path(shutil.which("node")).parent, "/usr/bin", "/bin"]
    return [
        *("unshare", "-rnmpf", "--mount-proc", "--kill-child", "sh", "-c", _MOUNTS, "sh"),
        *("env", "-i", "SEALED=1", f"HOME={SCRATCH}/user", f"PATH={os.pathsep.join(map(str, path))}", "LANG=C.UTF-8"),
        *argv,
    ]


def can_seal():
    tools = all(map(shutil.which, ("unshare", "node", *(TOOLS / cli for cli in CLIS))))
    return tools and subprocess.run(sealed_command("true"), cwd=REPO).returncode == 0


def bring_loopback_up():
    assert INSIDE
    assert [name for _, name in socket.if_nameindex() if name.startswith(("en", "eth", "wl"))] == []
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, 0x8914, struct.pack("16sH22x", b"lo", 0x41))  # SIOCSIFFLAGS: up and running.
