"""Install `coop/sandbox/`: a copy of this package that any account can run as `coop`, with any Python 3.11."""

import hashlib
import os
import shlex
import shutil
import sys
from functools import cache

from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock, read_note, write_atomic

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

_SCRIPT = """\
#!/bin/sh
python={python}
[ -x "$python" ] || python=$(command -v python3) || exit 127
exec "$python" -I -S {library} "$@"
"""


def folder(root: Root) -> str:
    return os.path.join(root.path, "sandbox")


def bin_folder(root: Root) -> str:
    return os.path.join(folder(root), "bin")


def is_inside_sandbox(root: Root) -> bool:
    """Return whether this process runs from that copy, and so is inside a sandbox."""
    return os.path.dirname(os.path.dirname(PACKAGE)) == folder(root)


@cache
def _fingerprint() -> str:
    sources = [os.path.join(top, name) for top, _, names in os.walk(PACKAGE) for name in names if name.endswith(".py")]
    return hashlib.sha256(repr(sorted((path, os.stat(path).st_mtime) for path in sources)).encode()).hexdigest()[:12]


def install(root: Root) -> None:
    """Install the copy and its `coop` script, unless they are current.

    The script is written last, so it never names an incomplete copy.
    """
    library, script = os.path.join(folder(root), _fingerprint()), os.path.join(bin_folder(root), "coop")
    text = _SCRIPT.format(python=shlex.quote(os.path.realpath(sys.executable)), library=shlex.quote(library))
    os.makedirs(bin_folder(root), exist_ok=True)
    with Lock(os.path.join(folder(root), ".lock")):
        if read_note(script) == text.strip() and os.path.isdir(library):
            return
        for stale in set(os.listdir(folder(root))) - {"bin", ".lock"}:
            shutil.rmtree(os.path.join(folder(root), stale))
        shutil.copytree(PACKAGE, os.path.join(library, "coop_substrate"))
        shutil.copy(os.path.join(PACKAGE, "__main__.py"), library)
        write_atomic(script, text)
        for top, _, names in os.walk(folder(root)):  # Whatever the umask is.
            os.chmod(top, 0o755)
            for name in names:
                os.chmod(os.path.join(top, name), 0o755 if name == "coop" else 0o600 if name == ".lock" else 0o644)
