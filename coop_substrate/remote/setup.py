"""Add, change, list and remove a host's accounts on chat services. Nothing is saved until it has been checked."""

import os
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from coop_substrate.formats.errors import TOKEN_PREFIXES, Refusal
from coop_substrate.formats.names import OVERSEER, listed, same
from coop_substrate.formats.text import one_line
from coop_substrate.remote import accounts
from coop_substrate.remote.access import RemoteAccess
from coop_substrate.remote.accounts import LOGIN, Account, load_account, load_accounts, parse_accounts
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.link import Link
from coop_substrate.remote.outbox import OutboxEntry, RemoteOutbox
from coop_substrate.remote.saved_login import SavedLogin, Tokens
from coop_substrate.remote.services import SERVICES, TITLES
from coop_substrate.remote.spool import Spool
from coop_substrate.remote.status import LinkStatus, Marker, link_file, link_lock
from coop_substrate.remote.transport import logins, open_client, transport_class
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import toml_file
from coop_substrate.system.files import LOCK_TIMEOUT_SECONDS, remove, write_atomic

_HEAD = "# This host's accounts on chat services. A token is never written here, only where it is kept.\n"


def token_reference(service: str, file: str | None, variable: str | None, user: str | None = None) -> str:
    """Return an account's `token` setting, from the one of these options that was given."""
    if sum(map(bool, (file, variable, user))) != 1:
        or_log_in = " Or log in instead, with --user." if SERVICES[service].takes_passwords else ""
        raise Refusal(
            "bad_argument", f"Say where the token is kept, with one of --token-file and --token-env.{or_log_in}"
        )
    if user:
        return LOGIN
    is_there = os.path.exists(os.path.expanduser(file)) if file else variable in os.environ
    if os.path.basename(file or variable or "").startswith(TOKEN_PREFIXES) and not is_there:
        raise Refusal("bad_argument", "That looks like the token itself. Give the name of its file or variable.")
    return f"file:{os.path.abspath(os.path.expanduser(file))}" if file else f"env:{variable}"


def _checked(service: str, key: str, value: object) -> Any:
    try:
        return accounts.REMOTE_SETTINGS[service][key](value)
    except ValueError as error:
        raise Refusal("bad_setting", f"{key}: {error} Nothing was saved.") from None


def check_account(root: Root, account: Account) -> str:
    """Check that the service accepts the token, and return a sentence that says so, or raise Refusal.

    It sends no post and copies nothing.
    """
    status = LinkStatus.load(root, account.service)
    if _is_rate_limited(status):
        raise Refusal(status.code, status.reason)
    if link_lock(root, account.service).holder():
        if outage := RemoteAccess(root).outage(account.service):
            raise outage
        return f"{account.title} at {account.url} is connected."
    with closing(open_client(root, account)) as caller:
        return (
            f"{account.title} at {account.url} takes the token, as {transport_class(account.service).whoami(caller)}."
        )


def _is_rate_limited(status: LinkStatus) -> bool:
    return status.code == "rate_limited" and status.retry_at > time.time()


def add(root: Root, wanted: Account, user: str = "", password: str = "") -> tuple[Account, list[str]]:
    """Save an account once the service has accepted its token, or `user` and `password`. Returns it, and warnings.

    Adding the same account again changes its address or token, and keeps the rest.
    """
    service, earlier = wanted.service, load_accounts(root).get(wanted.service)
    wanted = replace(wanted, url=_checked(service, "url", wanted.url), token=_checked(service, "token", wanted.token))
    _checked(service, "members", wanted.members)
    try:
        tokens = logins().log_in(wanted, user, password) if wanted.token == LOGIN else None
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{refusal.reason} Nothing was saved.") from None
    try:
        table, members = _identify(root, wanted, earlier, tokens)
    except Refusal:
        if tokens:
            logins().log_out(wanted, tokens)
        raise
    if not os.path.exists(root.remotes):
        write_atomic(root.remotes, _HEAD)
    with toml_file.editing(root.remotes, parse_accounts) as document:
        saved = document.setdefault(service, table)
        saved.update(table)
        _write_members(saved, members)
        replaced = _swap_login(root, service, tokens)
    if earlier and replaced:
        logins().log_out(earlier, replaced)
    return load_account(root, service), _warnings(wanted)


def _swap_login(root: Root, service: str, tokens: Tokens | None) -> Tokens | None:
    """Save a login's tokens, or none, and return those that they replace."""
    saved, replaced = SavedLogin(root, service), None
    if tokens or os.path.exists(saved.path):
        with saved.lock():
            with suppress(Refusal):  # This is how a damaged file is repaired.
                replaced = saved.read()
            saved.write(tokens)
    return replaced


def _identify(
    root: Root, wanted: Account, earlier: Account | None, tokens: Tokens | None
) -> tuple[dict[str, object], dict[str, str]]:
    """Ask the service whose account this is, and return the settings and the members to save."""
    service = wanted.service
    try:
        with closing(HttpClient(wanted, tokens.access_token if tokens else wanted.read_token(root))) as caller:
            address = transport_class(service).whoami(caller)
            since = earlier.since if earlier else transport_class(service).current_position(caller)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{refusal.reason} Nothing was saved.") from None
    if earlier and (earlier.address(earlier.nick), earlier.nick.lower()) != (address, wanted.nick.lower()):
        existing = f"This host is on {wanted.title} already, as {earlier.nick} ({earlier.address(earlier.nick)})"
        raise Refusal("name_taken", f"{existing}. Nothing was saved. Remove that account first.")
    if other := next((nick for nick, known in wanted.members.items() if known == address), None):
        raise Refusal(
            "bad_argument",
            f"That {'login' if tokens else 'token'} is {other}'s. {wanted.nick} needs an account of its own.",
        )
    members = _checked(
        service, "members", (earlier.members if earlier else {}) | wanted.members | {wanted.nick: address}
    )
    table: dict[str, object] = {"url": wanted.url, "token": wanted.token, "since": since}
    table |= {} if wanted.oversees else {"nick": wanted.nick}
    table |= {"desk": True} if wanted.desk else {}
    return table, members


def _warnings(account: Account) -> list[str]:
    found, (kind, _, path) = [], account.token.partition(":")
    if account.url.startswith("http:") and urlsplit(account.url).hostname not in ("localhost", "127.0.0.1", "::1"):
        what = "the password and the tokens cross" if kind == LOGIN else "the token crosses"
        found.append(f"That address is not https, so {what} the network in the clear.")
    if kind == "file" and os.stat(path).st_mode & 0o077:
        found.append(f"Other users can read the token. Run: chmod 600 {path}")
    return found


def map_member(root: Root, service: str, nick: str, address: str | None) -> str:
    """Set a member's address on the service, or remove it with None. Return the nick as the roster spells it."""
    account, roster = load_account(root, service), load_roster(root)
    if same(nick, roster.owner) and SERVICES[service].has_member_accounts:
        nick = roster.owner
    elif address is None and account.address(nick) and not same(nick, account.nick):
        pass  # It may be an agent no longer.
    elif (member := roster.agent(nick, "Nothing was saved.")).launched and address:
        fix = f"If another host runs it: qm agent set {member.nick} --runtime attached"
        raise Refusal("not_attached", f"{member.nick} is launched on this host, so it needs no address. {fix}")
    else:
        nick = member.nick
    others = {known: value for known, value in account.members.items() if not same(known, nick)}
    members = _checked(service, "members", others if address is None else others | {nick: address})
    with toml_file.editing(root.remotes, parse_accounts) as document:
        _write_members(document[service], members)
    return nick


def members_of(root: Root, service: str, marker: Marker) -> list[str] | None:
    """Return the addresses that a room had in it or invited when it was last read. None if that is not known."""
    if not os.path.exists(path := link_file(root, service, "db")):
        return None
    with Spool.open(path) as spool:
        place = spool.places.get(marker.id)
    return sorted(place.members) if place and place.lists_members else None


def absence_warning(root: Root, service: str, room: str, address: str) -> str:
    """Return a warning if `room` is on this service and did not have `address` in it when last read, else ""."""
    markers = {name.lower(): marker for name, marker in Marker.on(root, service).items()}
    members = members_of(root, service, markers[room.lower()]) if room.lower() in markers else None
    if members is None or address in members:
        return ""
    others = one_line(listed(members), 400) or "nobody else"
    fix = f"Invite it, or check the spelling: the room had {others}."
    return f"{address} was not in the room {room} when that was last read. {fix}"


def _write_members(section: Any, members: dict[str, str]) -> None:
    table = section.setdefault("members", {})
    for known in set(table) - set(members):
        del table[known]
    table.update({known: value for known, value in members.items() if table.get(known) != value})


def unsent(root: Root, service: str) -> list[OutboxEntry]:
    """List the posts for this service's rooms that are queued, or that it refused."""
    roster, rooms = load_roster(root), Marker.on(root, service)
    nicks = (OVERSEER, roster.owner, *(member.nick for member in roster.agents.values()))
    entries = (entry for nick in nicks for entry in RemoteOutbox(root, nick).entries())
    return sorted(entry for entry in entries if entry.room in rooms and entry.kind != "hint")


def remove_account(root: Root, service: str) -> dict[str, Any]:
    """Remove an account. Return its `rooms`, which become local and keep their lines, and whether it `logged_out`.

    The service is told only to end a login that was made here.
    """
    if not (account := load_accounts(root).get(service)) and not Marker.on(root, service):
        load_account(root, service)
    if os.path.exists(root.remotes):
        with toml_file.editing(root.remotes, parse_accounts) as document:
            document.pop(service, None)
    lock = link_lock(root, service)
    os.makedirs(os.path.dirname(lock.path), mode=0o700, exist_ok=True)
    if not lock.acquire(LOCK_TIMEOUT_SECONDS):  # A running link sees the change, and stops.
        raise Refusal("busy", f"Another process is still talking to {TITLES[service]}. Run this again.")
    try:
        for entry in unsent(root, service):
            if entry.kind != "refused":
                RemoteOutbox(root, entry.nick).refuse(entry, Refusal("undelivered", f"{TITLES[service]} was removed."))
        folders = Marker.on(root, service)
        for name in folders:
            RoomFolder(root, name).make_local()
        for member in load_roster(root).agents.values() if SERVICES[service].has_member_accounts else ():
            remove(root.account_flag_path(member.nick))
        for ending in ("db", "json"):
            remove(link_file(root, service, ending))
    finally:
        lock.release()
    tokens = _swap_login(root, service, None)
    logged_out = bool(account and tokens and logins().log_out(account, tokens))
    return {"service": service, "rooms": list(folders), "logged_out": logged_out}


def survey(root: Root, account: Account) -> dict[str, Any]:
    """Report a service's current status, rooms and unsent posts.

    With no link running it makes a whole exchange, however long that takes.
    """
    service, status = account.service, LinkStatus.load(root, account.service)
    if not _is_rate_limited(status):
        with suppress(Refusal):  # With no token in this process, a running link may still have one.
            account.read_token(root)
            if (link := Link(root, account)).take():
                link.once(relist=True)
    outage, folders = RemoteAccess(root).outage(service), Marker.on(root, service)
    status, ignored = LinkStatus.load(root, service), []
    if os.path.exists(path := link_file(root, service, "db")):
        with Spool.open(path) as spool:
            passed_over = [place for place in spool.places.values() if place.ignored and not place.gone]
            unjoined = [id for id in spool.note("invitations") or [] if id in status.setbacks]
        ignored = [{"id": place.id, "title": place.title, "reason": place.ignored} for place in passed_over]
        for id in unjoined:
            why = f"joining it failed, and is tried again. {status.setbacks[id]['reason']}"
            ignored.append({"id": id, "title": "", "reason": why})
    entries = unsent(root, service)
    return {
        "service": service,
        "url": account.url,
        "nick": account.nick,
        "members": account.members,
        "code": outage.code if outage else None,
        "reason": outage.reason if outage else None,
        "rooms": [_room_row(name, marker, status) for name, marker in folders.items()],
        "ignored": ignored,
        "waiting": sum(entry.kind != "refused" for entry in entries),
        "refused": [
            os.path.join(RemoteOutbox(root, entry.nick).path, entry.file_name)
            for entry in entries
            if entry.kind == "refused"
        ],
    }


def _room_row(name: str, marker: Marker, status: LinkStatus) -> dict[str, str | None]:
    problem = marker.refusal(name) if marker.code else status.failing_in(name, marker.id) or marker
    return {"name": name, "id": marker.id, "code": problem.code or None, "reason": problem.reason or None}


def format_survey(found: dict[str, Any]) -> str:
    """Format the result of `survey` for a terminal."""
    title, address = TITLES[found["service"]], found["members"].get(found["nick"], found["nick"])
    lines = [f"{title} at {found['url']}, as {address}"]
    if found["code"]:
        lines.append(f"  Could not be read, so the rest is only on record. {found['reason']}")
    elif not found["rooms"]:
        fix = SERVICES[found["service"]].first_room_advice.format(address=address)
        if SERVICES[found["service"]].creates_rooms and same(found["nick"], OVERSEER):
            fix = "`qm remote create-rooms` makes the desk, and a room for each mapped agent"
        lines.append(f"  It answered, and has no room for this host yet. {fix}.")
    lines += [f"  room     {room['name']}  {room['reason'] or room['id']}" for room in found["rooms"]]
    lines += [f"  ignored  {room['title'] or room['id']}: {room['reason']}" for room in found["ignored"]]
    lines += [f"  member   {nick}  {address}" for nick, address in found["members"].items()]
    lines += [f"  waiting  {found['waiting']} to be sent"] if found["waiting"] else []
    lines += [f"  refused  {path}" for path in found["refused"]]
    return "\n".join(lines)


def format_removal(removed: Mapping[str, Any]) -> str:
    """Format the result of `remove_account` for a terminal."""
    rooms = removed["rooms"]
    token = "It is logged out." if removed["logged_out"] else "Its token still works until you revoke it."
    local = f" These rooms are local now, and keep their lines: {', '.join(rooms)}." if rooms else ""
    return f"Forgot the {TITLES[removed['service']]} account. {token}{local}"
