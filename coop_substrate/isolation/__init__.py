"""Walling an agent in. Isolation that can't be had is a Refusal, never a silent `none`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

from coop_substrate.isolation import accounts, bubblewrap, container, kit, programs, reach
from coop_substrate.isolation.walls import Walls, no_isolation
from coop_substrate.members import Member, load_roster
from coop_substrate.root import Root
from coop_substrate.text import one_line

# What a sandbox is given of the host's environment, by the start of the name.
_PASSED_IN = (
    *("ANTHROPIC_", "CLAUDE_CODE_", "OPENAI_", "CODEX_API_KEY", "COOP_", "AGENT_", "LANG", "LC_", "TERM", "TZ"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_"),
)

# Run behind the walls before each turn, so that their failure is never taken for the agent's.
_PROBE = """
no() { printf '%s\\n' "$1" >&2; exit 1; }
[ -r "$1" ] || no "it can't reach $1. Every folder above that needs the permission o+x"
[ -w . ] || no "it can't write to its folder $PWD"
[ -z "$2" ] || [ -x "$(command -v "$2")" ] || no "$3"
coop --help >/dev/null || no "coop needs Python 3.11 or newer in there"
shift 3
for secret; do [ ! -r "$secret" ] || no "it could read $secret"; done
"""


def obstacle(root: Root, member: Member) -> str:
    """Why this agent's walls can't be put up, as far as can be told without trying. Empty if they can."""
    if sys.platform != "linux":
        return f"{member.isolation} isolation needs Linux"
    if member.isolation != "bwrap" and os.geteuid():
        return f"{member.isolation} isolation gives it a Linux account, which takes root; bwrap does not"
    needed = ("bwrap",) if member.isolation == "bwrap" else ("useradd", "setfacl", "setpriv")
    if missing := [tool for tool in needed if not shutil.which(tool, path=accounts.admin_path())]:
        return f"{member.isolation} isolation needs {' and '.join(missing)}, which is not on PATH"
    return reach.trouble_with_folder(root, member)


def search_path(root: Root) -> str:
    """A sandbox's PATH: our `coop`, then the host's folders, as far as they are there."""
    return os.pathsep.join(
        dict.fromkeys([kit.bin_folder(root), *os.get_exec_path(), "/usr/local/bin", "/usr/bin", "/bin"])
    )


def put_up(root: Root, member: Member, env: Mapping[str, str], program: str = "") -> Walls:
    """Make the walls, and try them from inside. `program` is looked for in there too."""
    if why := obstacle(root, member):
        raise no_isolation(why)
    roster = load_roster(root)
    passed = {name: value for name, value in env.items() if name.startswith(_PASSED_IN) or name in roster.sandbox.env}
    inside = passed | {"HOME": root.home(member.nick), "PATH": search_path(root), "PWD": member.folder(root)}
    kit.install(root)
    reach.make_folders(root, roster, member)
    if member.isolation == "bwrap":
        accounts.take_back(root, member)
        walls = bubblewrap.walls(root, member, inside)
    else:
        account = accounts.provide(root, member)
        walls = (
            container.walls(root, roster, member, account, inside)
            if member.isolation == "container"
            else accounts.walls(account, inside)
        )
    missing = programs.why_missing(root, member, program, inside["PATH"]) if program else ""
    _try(root, member, walls, [root.home(member.nick, "secret"), program, missing, *reach.secrets(root, roster)])
    return walls


def _try(root: Root, member: Member, walls: Walls, arguments: Sequence[str]) -> None:
    argv = [*walls.argv, "/bin/sh", "-c", _PROBE, "sh", *arguments]
    try:
        ran = subprocess.run(
            argv, env=walls.env, cwd=member.folder(root), stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except subprocess.TimeoutExpired:
        raise no_isolation("its sandbox did not answer within 30 seconds") from None
    if ran.returncode:
        raise no_isolation(f"its sandbox does not work: {one_line(ran.stderr.decode(errors='replace')[-600:], 500)}")
