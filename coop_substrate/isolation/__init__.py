"""Run an agent in a sandbox. Isolation that is unavailable is a Refusal, never a silent fallback to `none`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

from coop_substrate.formats.text import one_line
from coop_substrate.isolation import access, accounts, bubblewrap, bundle, container, missing_program, workspace
from coop_substrate.isolation.sandbox import Sandbox, no_isolation
from coop_substrate.roster.members import Member, load_roster
from coop_substrate.roster.obstacle import Obstacle, ObstacleKind
from coop_substrate.roster.paths import Root
from coop_substrate.roster.runtime_kinds import CLI_KINDS

# What every sandbox is given of the host's environment, by the start of the name. Its own CLI may add to that.
_PASSED_IN = (
    *(prefix for cli in ("claude", "codex") for prefix in CLI_KINDS[cli].env_prefixes),
    *("COOP_", "AGENT_", "LANG", "LC_", "TERM", "TZ"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_"),
)

# Run inside the sandbox before each turn, so that a broken sandbox is never mistaken for the agent's failure.
_PROBE = """
no() { printf '%s\\n' "$1" >&2; exit 1; }
[ -r "$1" ] || no "it can't reach $1. Every folder above that needs the permission o+x"
[ -w . ] || no "it can't write to its folder $PWD"
[ -z "$2" ] || [ -x "$(command -v "$2")" ] || no "$3"
coop --help >/dev/null || no "coop needs Python 3.11 or newer in there"
[ -z "${COOP_WORKSPACE:-}" ] || ! command -v git >/dev/null || git cat-file -e HEAD ||
    no "git can't read the project's history in there. Every account must be able to read its .git/objects"
shift 3
for secret; do [ ! -r "$secret" ] || no "it could read $secret"; done
"""


def obstacle(root: Root, member: Member) -> Obstacle | None:
    """Return why this agent's sandbox can't be started, as far as is known without trying. None if it can."""
    if why := _why_unavailable(member):
        return Obstacle(ObstacleKind.NO_SANDBOX, why)
    return access.folder_problem(root, member)


def _why_unavailable(member: Member) -> str:
    if sys.platform != "linux":
        return f"{member.isolation} isolation needs Linux"
    if member.isolation != "bwrap" and os.geteuid():
        return f"{member.isolation} isolation gives it a Linux account, which takes root; bwrap does not"
    needed = ["bwrap"] if member.isolation == "bwrap" else ["useradd", "setfacl", "setpriv"]
    if member.isolation == "user" and (member.workspace or member.project):
        needed.append("bwrap")
    if missing := [tool for tool in needed if not shutil.which(tool, path=accounts.admin_path())]:
        return f"{member.isolation} isolation needs {' and '.join(missing)}, which is not on PATH"
    return ""


def search_path(root: Root) -> str:
    """Return a sandbox's PATH: our `coop` first, then the host's folders, which may not all exist inside."""
    return os.pathsep.join(
        dict.fromkeys([bundle.bin_folder(root), *os.get_exec_path(), "/usr/local/bin", "/usr/bin", "/bin"])
    )


def prepare_sandbox(root: Root, member: Member, env: Mapping[str, str], program: str = "") -> Sandbox:
    """Prepare the agent's sandbox, and check from inside that it isolates the agent and can run `program`."""
    if why := obstacle(root, member):
        raise no_isolation(str(why))
    roster = load_roster(root)
    prefixes = (*_PASSED_IN, *(CLI_KINDS[member.runtime].env_prefixes if member.runs_a_cli else ()))
    passed = {name: value for name, value in env.items() if name.startswith(prefixes) or name in roster.sandbox.env}
    inside = passed | {"HOME": root.home(member.nick), "PATH": search_path(root), "PWD": member.folder(root)}
    if member.workspace:
        inside["PORT"] = env["PORT"]
    bundle.install(root)
    access.make_folders(root, roster, member)
    account = None if member.isolation == "bwrap" else accounts.ensure_account(root, member)
    owner = (account.pw_uid, account.pw_gid) if account else None
    given = workspace.prepare(root, member.workspace, owner) if member.workspace else None
    if not account:
        accounts.reclaim_folders(root, member)
        sandbox = bubblewrap.make_sandbox(root, member, inside, given)
    elif member.isolation == "container":
        sandbox = container.make_sandbox(root, roster, member, account, inside, given)
    else:
        sandbox = accounts.make_sandbox(root, account, inside, given)
    secrets = [*access.secrets(root, roster), *([given.secret] if given else [])]
    missing = missing_program.why_missing(root, member, program, inside["PATH"]) if program else ""
    _probe(root, member, sandbox, [root.home(member.nick, "secret"), program, missing, *secrets])
    return sandbox


def _probe(root: Root, member: Member, sandbox: Sandbox, arguments: Sequence[str]) -> None:
    argv = [*sandbox.argv, "/bin/sh", "-c", _PROBE, "sh", *arguments]
    try:
        ran = subprocess.run(
            argv, env=sandbox.env, cwd=member.folder(root), stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except subprocess.TimeoutExpired:
        raise no_isolation("its sandbox did not answer within 30 seconds") from None
    if ran.returncode:
        raise no_isolation(f"its sandbox does not work: {one_line(ran.stderr.decode(errors='replace')[-600:], 500)}")
