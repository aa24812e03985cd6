"""Keep turns out of a folder from a `done` on checked work until the check has ended.

Two things keep a turn out. A running check holds its folder's lock. Before that, a *reservation* names work whose
`done` may be waiting for its check. A turn on checked work makes one as it starts, so there is no gap after the `done`
even if no overseer is running. Once the turn has ended, the overseer replaces it with one for each check that is due,
and removes that at the check's end.

A reservation counts only while the agent's rooms show the work at its check, so a cancel or an amendment lifts it.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.inbox import Inbox
from coop_substrate.protocol.lifecycle import Role, State, Verb, next_state, verb_of
from coop_substrate.protocol.records import CloseRecord, read_record
from coop_substrate.rooms.history import history
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import open_rooms
from coop_substrate.runner.attachment import attached_folder
from coop_substrate.system.files import Lock, remove
from coop_substrate.system.state_file import StateFormat

_FORMAT = StateFormat(required={"agent": str, "folder": str, "ids": list, "turn": str})


class Reservation(NamedTuple):
    """An agent's checked work, and the folder in which it is checked."""

    agent: str
    folder: str
    ids: list[str]
    turn: str = ""  # The turn that made it. Empty for the overseer's, which is for one check that is due.

    def save(self, root: Root) -> None:
        os.makedirs(_reservations_path(root), exist_ok=True)
        _FORMAT.write(self._path(root), self._asdict(), durable=False)

    def remove(self, root: Root) -> None:
        remove(self._path(root))

    def _path(self, root: Root) -> str:
        return os.path.join(_reservations_path(root), f"{_digest(repr(tuple(self)))}.json")


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _reservations_path(root: Root) -> str:
    return root.run_path(".checks", "reservations")


def working_folder(root: Root, member: Member) -> str:
    """Return the real path of an agent's workspace, or else its `dir`, or else the folder that it is attached in."""
    attached = "" if member.workspace or member.dir or member.launched else attached_folder(root, member.nick)
    return os.path.realpath(attached or member.folder(root))


def check_files(root: Root, folder: str) -> str:
    """Return where the check of a folder keeps its lock, its input and its output."""
    return root.run_path(".checks", _digest(folder))


def check_lock(root: Root, folder: str) -> Lock:
    """Return the lock that is held while a check runs in a folder. Its holder is named by the assignment's id."""
    return Lock(os.path.join(check_files(root, folder), "check.lock"))


def waiting_lock(root: Root, nick: str) -> Lock:
    """Return the lock that an agent holds while it is blocked in `qm wait`, when its turn delays no check."""
    return Lock(root.agent_run_path(nick, "waiting.lock"))


def reservations(root: Root) -> list[Reservation]:
    try:
        paths = [entry.path for entry in os.scandir(_reservations_path(root)) if entry.name.endswith(".json")]
    except FileNotFoundError:
        return []
    return [Reservation(**stored) for stored in map(_FORMAT.read_unless_damaged, sorted(paths)) if stored]


def reserve_for_turn(inbox: Inbox, member: Member, turn_id: str, tags: list[str]) -> None:
    """Reserve the agent's folder for those of `tags` that have a check, in place of its earlier turns' reservations."""
    root = inbox.rooms.root
    heads = [head for head in map(inbox.head, tags) if head and not head.is_finished]
    ids = [head.tag for head in heads if head.terms.check and not head.terms.project]  # That has a checkout of its own.
    # An agent with an account of its own is on another host than the overseer, so its check does not run here.
    if ids and not os.path.exists(root.account_flag_path(member.nick)):
        for earlier in reservations(root):
            if earlier.turn and same(earlier.agent, member.nick):
                earlier.remove(root)
        Reservation(member.nick, working_folder(root, replace(member, workspace=None)), ids, turn_id).save(root)


def why_held(root: Root, member: Member) -> str:
    """Return why a check keeps the agent's turn out of its folder, or "" if none does."""
    folder = working_folder(root, member)
    if holder := check_lock(root, folder).holder():
        return f"{holder[1]} is being checked in its folder; it starts after the check"
    for reservation in reservations(root):
        if reservation.folder == folder and (id := next(_at_the_check(root, reservation), None)):
            return f"{id} is to be checked in its folder, by `qm up` or `qm tick`; it starts after the check"
    return ""


def _at_the_check(root: Root, reservation: Reservation) -> Iterator[str]:
    """Yield the ids in a reservation whose `done` waits for its check. With no inbox to go by, believe the overseer."""
    rooms, nick, states = open_rooms(root, as_stored=True), reservation.agent, {}
    member = rooms.roster and rooms.roster.find(nick)
    if not member:
        return
    path = root.runner_inbox(nick) if member.launched else root.terminal_inbox(nick)
    if os.path.exists(path):
        with suppress(Refusal), Inbox.open(path, rooms, nick) as inbox:
            states = {id: _state_now(inbox, id) for id in reservation.ids}
    unknown = None if reservation.turn else State.CHECKING
    yield from (id for id in reservation.ids if (states.get(id) or unknown) is State.CHECKING)


def _state_now(inbox: Inbox, id: str) -> State | None:
    """Return the state of checked work after the lines that its agent's inbox has yet to read. It takes none."""
    with inbox.transaction():
        if not (head := inbox.head(id)):
            return None
        cursor = inbox.cursor(head.room)
    state, roles = head.state, {OVERSEER: Role.OVERSEER, inbox.nick.lower(): Role.ASSIGNEE}
    for message in history(inbox.rooms, head.room, cursor):
        if message.proven and message.said.tag == id and (role := roles.get(message.nick.lower())):
            is_close = role is Role.OVERSEER and isinstance(read_record(message.text), CloseRecord)
            verb = Verb.CLOSED if is_close else verb_of(message.said.verb, has_check=True)
            state = following if isinstance(following := next_state(state, role, verb), State) else state
    return state
