"""Work out which coop and which member a `coop` command is for. It refuses rather than guesses."""

import os

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_name, is_host_nick
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import read_note

NAME_FILE = ".agent-name"


def find_upward(*parts: str) -> str | None:
    """Return the nearest folder, from the working directory up, that contains this file."""
    folder = os.getcwd()
    while not os.path.isfile(os.path.join(folder, *parts)):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def from_name_file() -> dict[str, str]:
    """Read the nearest `.agent-name` file, which has `name:` and `root:` lines, or just a nick.

    A relative root is resolved from the file's folder.
    """
    folder = find_upward(NAME_FILE)
    if folder is None:
        return {}
    found = {}
    for line in read_note(os.path.join(folder, NAME_FILE)).splitlines():
        if line.strip() and not line.lstrip().startswith("#"):
            key, _, value = line.partition(":") if ":" in line else ("name", "", line)
            found[key.strip().lower()] = value.strip().strip("\"'")
    if found.get("root"):
        found["root"] = os.path.join(folder, os.path.expanduser(found["root"]))
    return found


def find_root() -> Root:
    path = os.environ.get("COOP_ROOT") or from_name_file().get("root")
    if not path and (home := os.environ.get("QM_HOME") or find_upward("coop", "coop.toml")):
        path = os.path.join(home, "coop")
    if not path:
        raise Refusal("no_root", "COOP_ROOT is not set. `qm agent env NICK` prints the lines that set it.")
    root = Root(path)
    if not os.path.isdir(root.rooms):
        raise Refusal("no_root", f"There are no rooms in {root.path}. Check COOP_ROOT.")
    return root


def find_nick() -> str:
    nick = os.environ.get("COOP_NICK") or from_name_file().get("name")
    if not nick:
        raise Refusal(
            "no_identity",
            f"COOP_NICK is not set and there is no {NAME_FILE} file, so coop does not know who you are. "
            "`qm agent env NICK` prints the lines that set it.",
        )
    if is_host_nick(nick):
        raise Refusal("reserved_name", f"Only the host speaks as {nick}. Set COOP_NICK to your own nick.")
    return check_name(nick, "an agent")


def find_member() -> tuple[Root, str]:
    """Return the root and the caller's nick, and refuse a nick that has no home.

    For commands that would otherwise create files for a misspelt nick.
    """
    root, nick = find_root(), find_nick()
    if not os.path.isdir(root.home(nick)):
        raise Refusal("unknown_agent", f'"{nick}" has no home in {root.path}. Check COOP_NICK.')
    return root, nick
