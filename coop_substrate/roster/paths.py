"""The layout of the files under COOP_ROOT, and the members' secrets."""

import os

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_host_nick
from coop_substrate.system.files import Lock, read_note, write_atomic

# Patterns from COOP_ROOT: secrets, state that only a running process needs, and pauses, which no checkout may undo.
NOT_FOR_GIT = (
    "keys/",
    "homes/*/secret",
    "homes/*/inbox*.db*",
    "homes/*/.*",
    "run/",
    "sandbox/",
    "**/.*lock",
    "pauses.json",
)


class Root:
    """The paths under COOP_ROOT. Creating a Root touches no file. A nick's files are named in lower case."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.path.abspath(path)
        self.config = os.path.join(self.path, "coop.toml")
        self.remotes = os.path.join(self.path, "remote.toml")
        self.pauses = os.path.join(self.path, "pauses.json")
        self.overseer_config = os.path.join(os.path.dirname(self.path), "quartermaster.toml")  # If it has an overseer.
        self.workspaces = os.path.join(os.path.dirname(self.path), "workspaces")
        self.keys = os.path.join(self.path, "keys")
        self.checkpoint_key = os.path.join(self.keys, ".checkpoint-key")  # If it has an overseer.
        self.removed = os.path.join(self.path, "removed")
        self.rooms = os.path.join(self.path, "rooms")
        self.mail = os.path.join(self.path, "mail")
        self.host_lock = self.state_path(".host.lock")

    def home(self, nick: str, *parts: str) -> str:
        """Return a path inside a member's own folder."""
        return os.path.join(self.path, "homes", nick.lower(), *parts)

    def run_path(self, *parts: str) -> str:
        """Return a path inside `run/`, the state that only running processes need.

        Entries there that belong to no agent have a dot in their name.
        """
        return os.path.join(self.path, "run", *parts)

    def agent_run_path(self, nick: str, *parts: str) -> str:
        """Return a path inside the folder where the host keeps the state of an agent's runner or hooks."""
        return self.run_path(nick.lower(), *parts)

    def make_agent_run_dir(self, nick: str) -> None:
        """Create the folder that `agent_run_path` points into."""
        os.makedirs(self.agent_run_path(nick), mode=0o700, exist_ok=True)

    def state_path(self, *parts: str) -> str:
        """Return a path in the host's folder of state that must outlive `run/`, and that git must never rewind."""
        return os.path.join(self.path, ".state", *parts)

    def make_state_dir(self, *parts: str) -> None:
        """Make a folder there. It ignores itself, since an older home's .gitignore does not name it."""
        os.makedirs(self.state_path(*parts), mode=0o700, exist_ok=True)
        if not os.path.exists(ignore := self.state_path(".gitignore")):
            write_atomic(ignore, "*\n")

    def runner_inbox(self, nick: str) -> str:
        return self.agent_run_path(nick, "inbox.db")

    def terminal_inbox(self, nick: str) -> str:
        return self.agent_run_path(nick, "inbox-terminal.db")

    def mesh_recording(self, nick: str) -> str:
        """Return the path of the file that exists while a terminal's exchanges are recorded in the mesh."""
        return self.agent_run_path(nick, "mesh-recording.json")

    def account_flag_path(self, nick: str) -> str:
        """Return the path of the flag file that exists if this member has its own account on a chat service."""
        return self.home(nick, ".remote")

    def key(self, nick: str) -> str:
        """Return the path of the host's copy of a member's secrets."""
        return os.path.join(self.keys, nick.lower())

    def secret_for_posting(self, nick: str) -> str:
        """Read the secret that a member signs with, from its home.

        The overseer and the postman have no home, and use the host's copy.
        """
        path = self.key(nick) if is_host_nick(nick) else self.home(nick, "secret")
        secrets = read_note(path).split()
        if not secrets:
            raise Refusal(
                "no_secret",
                f'"{nick}" has no secret at {path}, so it cannot post.',
                command_hint=f"If the nick is right, the owner adds it with `qm agent add {nick}` "
                "or repairs it with `qm init`.",
            )
        return secrets[-1]

    def secrets_for_checking(self, nick: str) -> list[str]:
        """Return every secret that `nick` has had, oldest first. Empty for an unknown nick."""
        return read_note(self.key(nick)).split()

    def issue_secret(self, nick: str) -> None:
        """Give `nick` a secret unless it has one, and restore whichever of its two copies is missing."""
        os.makedirs(self.keys, mode=0o700, exist_ok=True)
        # The tick and the runners may meet a new member at the same moment, and must not each make up a secret.
        with Lock(os.path.join(self.keys, ".lock")):
            own = read_note(self.home(nick, "secret"))
            known = self.secrets_for_checking(nick)
            if not known:
                known = [own or os.urandom(32).hex()]
                write_atomic(self.key(nick), known[0] + "\n", mode=0o600)
            if own not in known and not is_host_nick(nick):
                os.makedirs(self.home(nick), mode=0o700, exist_ok=True)
                write_atomic(self.home(nick, "secret"), known[-1] + "\n", mode=0o600)
