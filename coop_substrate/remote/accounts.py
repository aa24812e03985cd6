"""Load `remote.toml`: this host's account on each chat service, and the members' addresses there."""

import os
import re
import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import urlsplit

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, check_name, same
from coop_substrate.remote.saved_login import SavedLogin
from coop_substrate.remote.services import SERVICES, TITLES
from coop_substrate.roster.members import Roster, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import toml_file

LOGIN = "login"  # The `token` of an account that was logged in to with a password.
TOKEN_PATTERN = r"[!-~]{1,4096}"


@dataclass(frozen=True)
class Account:
    """This host's account on one chat service."""

    service: str
    url: str
    token: str  # Where it is kept: `file:PATH`, `env:NAME` or LOGIN.
    nick: str = OVERSEER
    since: str = ""  # When the account was added: a time on Matrix, a message id on Agent Update.
    desk: bool = False
    members: dict[str, str] = field(default_factory=dict)  # Addresses, by nick.

    @property
    def title(self) -> str:
        return TITLES[self.service]

    @property
    def oversees(self) -> bool:
        """Whether this is the overseer's account, rather than an agent's."""
        return same(self.nick, OVERSEER)

    def address(self, nick: str) -> str:
        """Return a nick's address on the service, or "" if it has none."""
        return next((address for known, address in self.members.items() if same(known, nick)), "")

    def inherited(self, roster: Roster) -> "Account":
        """Return a copy with each retired agent's address passed to its heir, unless the heir has one."""
        members = dict(self.members)
        for nick in self.members:
            if (heir := roster.current(nick)).lower() not in map(str.lower, members):
                members[heir] = members.pop(nick)
        return replace(self, nick=roster.current(self.nick), members=members)

    def login_command(self) -> str:
        """Return the command that logs this account in with a password."""
        flags = ["--homeserver", self.url, "--user", self.address(self.nick) or "ID"]
        if self.oversees:
            return f"qm remote add {self.service} {shlex.join(flags)}"
        return f"coop remote add {self.service} --nick {self.nick} {shlex.join(flags)}"

    def token_advice(self) -> str:
        """Say what to do about a token that the service has refused."""
        if self.token == LOGIN:
            return f"Log in again: {self.login_command()}"
        advice = f'Put a new one in "{self.token}".'
        if SERVICES[self.service].takes_passwords and self.address(self.nick):
            advice += f" Or log in, and have tokens renewed for you: {self.login_command()}"
        return advice

    def read_token(self, root: Root) -> str:
        """Read the token from its file or variable. A Refusal names where it looked, and never what it found."""
        if self.token == LOGIN:
            if tokens := (saved := SavedLogin(root, self.service)).read():
                return tokens.access_token
            raise Refusal("no_secret", f"The {self.title} login, {saved.path}, is missing. {self.token_advice()}")
        kind, _, name = self.token.partition(":")
        if kind == "env":
            value = os.environ.get(name, "").strip()
        else:
            path = os.path.join(root.path, os.path.expanduser(name))
            value = toml_file.read_edited(path).strip() if os.path.exists(path) else ""
        if not re.fullmatch(TOKEN_PATTERN, value):
            found = "holds more than a token" if value else "is missing or empty"
            raise Refusal("no_secret", f'The {self.title} token should be in "{self.token}", which {found}.')
        return value


def url(value: object) -> str:
    """Validate a service's URL. The error never repeats the value, which may contain a password."""
    text = toml_file.text(value).strip().rstrip("/")
    try:
        parts = urlsplit(text)
        plain = parts.hostname and parts.port != 0 and not (parts.username or parts.password)
    except ValueError:
        plain = False
    if not (plain and re.fullmatch(r"https?://[^\s?#\x00-\x1f]+", text)):
        raise ValueError("It should be a plain address such as https://chat.example.org, with no password or query.")
    return text


def _reference(service: str, value: object) -> str:
    if value == LOGIN and SERVICES[service].takes_passwords:
        return LOGIN
    if not (isinstance(value, str) and re.fullmatch(r"env:\w+|file:[^\0]+", value)):
        raise ValueError('It should say where the token is kept, as "file:PATH" or "env:NAME", and not be the token.')
    return value


def address(service: str, value: object) -> str:
    text, kind = toml_file.text(value).strip(), SERVICES[service]
    if kind.address_pattern and not re.fullmatch(kind.address_pattern, text):
        raise ValueError(f'"{text[:60]}" is not {kind.address_form}.')
    if not text:
        raise ValueError("It should be the agent's name on the service.")
    return text


def _members(service: str, table: object) -> dict[str, str]:
    if not isinstance(table, dict):
        raise ValueError(f"It should be a table, headed [{service}.members].")
    found = {check_name(nick, "a member"): address(service, value) for nick, value in table.items()}
    if len(set(found.values())) < len(found) or len({nick.lower() for nick in found}) < len(found):
        raise ValueError("Each nick has one address, and no two nicks share one.")
    return found


def _settings_of(service: str) -> dict[str, toml_file.Reader]:
    readers: dict[str, toml_file.Reader] = {"url": url, "token": partial(_reference, service), "since": toml_file.text}
    if SERVICES[service].has_member_accounts:
        readers["nick"] = toml_file.name
    if SERVICES[service].has_direct_messages:
        readers["desk"] = toml_file.flag
    return readers | {"members": partial(_members, service)}


REMOTE_SETTINGS = {service: _settings_of(service) for service in SERVICES}


def parse_accounts(path: str, source: str) -> dict[str, Account]:
    top = toml_file.parse_versioned(path, source)
    tables = toml_file.read_table(path, "", top, dict.fromkeys(SERVICES, toml_file.as_is))
    accounts = {}
    for service, table in tables.items():
        found = toml_file.read_table(path, service, table, REMOTE_SETTINGS[service])
        if missing := [key for key in ("url", "token") if key not in found]:
            raise Refusal("bad_config", f"{path}: [{service}] has no {missing[0]}.")
        accounts[service] = Account(service, **found)
    return accounts


def load_accounts(root: Root, *, as_written: bool = False) -> dict[str, Account]:
    """Load the accounts by service; empty for a coop with no remote.

    Heirs replace their retired predecessors, unless `as_written`.
    """
    path = root.remotes
    accounts = parse_accounts(path, toml_file.read_edited(path)) if os.path.exists(path) else {}
    if accounts and not as_written:
        with suppress(Refusal):  # A broken coop.toml is not this file's problem.
            roster = load_roster(root)
            return {service: account.inherited(roster) for service, account in accounts.items()}
    return accounts


def load_account(root: Root, service: str) -> Account:
    if account := load_accounts(root).get(service):
        return account
    raise Refusal(
        "bad_config", f"{root.remotes} has no [{service}].", command_hint=f"See `qm remote add {service} --help`."
    )


def remote_address(root: Root, nick: str) -> str:
    """Return an agent's address on a service. Empty for a local agent, and while the settings can't be read."""
    with suppress(Refusal):
        return next(filter(None, (account.address(nick) for account in load_accounts(root).values())), "")
    return ""
