"""Agents that run on other hosts: the room in which one can be asked, and warnings and diagnostics."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import one_line
from coop_substrate.remote import agent_rooms
from coop_substrate.remote.accounts import remote_address
from coop_substrate.remote.mirror import AN_EDIT, GUEST, guest_nick
from coop_substrate.remote.services import MATRIX, SERVICES
from coop_substrate.remote.status import Marker
from coop_substrate.rooms.folder import existing_room
from coop_substrate.rooms.history import history
from coop_substrate.roster.members import Member
from coop_substrate.routing.rooms import RoutedRooms
from quartermaster.overseer import Overseer

_RECENT_LINES = 1_000


class GuestReply(NamedTuple):
    """A diagnostic for a reply that was read as a guest's."""

    text: str
    unmapped_on: str = ""  # The service on which the agent has no address yet, if that is the cause.


def room_seen_by(overseer: Overseer, room: str, nick: str) -> str:
    """Return the room in which to say to `nick` what is meant for `room`. Raise Refusal if it would see none.

    That is `room` itself, unless it is local and the agent is on another host. Then a room on the agent's service
    stands in for its home room, and none for any other.
    """
    root, member, account = overseer.home.coop, overseer.roster.find(nick), overseer.far_agents().get(nick.lower())
    if not (member and account):
        return room

    def find() -> str:
        found = overseer.room_of(member) if same(room, member.room) else room
        return found if agent_rooms.is_remote(root, found) else ""

    if found := find():
        return found
    overseer.rooms.list()  # The room may have been made a moment ago.
    if found := find():
        return found
    if outage := overseer.rooms.unlisted().get(account.service):
        raise Refusal(
            outage.code,
            f"No room of {member.nick}'s is known yet. {outage.finding} Nothing was sent.",
            command_hint=outage.command_hint,
        )
    why = f"{member.nick} is on {account.title}, and can't see the local room {room}."
    how = agent_rooms.how_to_give_a_room(root, member, account) if same(room, member.room) else ""
    offer = f"`qm remote create-rooms {room}` makes one." if SERVICES[account.service].creates_rooms else ""
    raise Refusal("not_a_participant", f"{why} Nothing was sent.", command_hint=f"{how} {offer}".strip())


def remote_check_warning(overseer: Overseer, check: str | None, agent: str, room: str) -> str:
    """Return a warning that the check can't see a remote agent's files.

    It is empty unless the work has a check and may be done on another host. With no `agent`, every agent in the room
    is considered.
    """
    root = overseer.home.coop
    if not check:
        return ""
    with suppress(Refusal):
        nicks = (
            [agent]
            if agent
            else [member.nick for member in overseer.roster.among(overseer.rooms.describe(room).members)]
        )
        if remote_nicks := [nick for nick in nicks if remote_address(root, nick)]:
            return (
                f"The check {check} runs on this host, with the result on stdin. "
                f"It can't see the files of {listed(remote_nicks)}, on another host."
            )
    return ""


def describe_remote_heir(overseer: Overseer, heir: str) -> str:
    """Return a sentence that says where a remote heir runs. Empty for an heir on this host."""
    address = remote_address(overseer.home.coop, heir)
    return address and f"It takes over {address}, and runs on that account's host."


def find_guest_replies(overseer: Overseer, member: Member) -> Iterator[GuestReply]:
    """Yield a diagnostic for each of the agent's open assignments whose latest reply was read as a guest's.

    It reads only the stored rooms, and contacts no service.
    """
    root, nick = overseer.home.coop, member.nick
    rooms, address = RoutedRooms(root, overseer.roster, as_stored=True), remote_address(root, nick)
    with overseer.ledger.reading():
        rooms_in_use = overseer.ledger.open(agent=nick).rooms()
    for room in sorted(rooms_in_use):
        try:
            if member.launched or not (marker := Marker.of(existing_room(root, room))):
                continue
            recent = history(rooms, room, rooms.cursor_near_end(room, _RECENT_LINES))
            guests = [said for said in recent if not said.proven and said.nick.startswith(GUEST)]
        except Refusal:  # A room that can't be read is reported as that.
            continue
        own_guest_nick = guest_nick(overseer.roster, address) if address else ""
        with overseer.ledger.reading():
            assignments = overseer.ledger.open(agent=nick, room=room).load() if guests else []
        for assignment in assignments:
            last = (
                assignment.last_word
                if assignment.last_word and assignment.last_word.follows(assignment.asked)
                else assignment.asked
            )
            replies = [
                said
                for said in guests
                if said.line > last.line
                and (same(said.nick, own_guest_nick) or not address)
                and (said.said.tag == assignment.id or (address and not said.said.tag))
                and not said.text.startswith(AN_EDIT)
                and not said.said.command
            ]
            for said in ([said for said in replies if said.said.verb] or replies)[-1:]:
                quoted = f'{assignment.id} stays open: "{one_line(said.text, 100)}", at {said.place},'
                if not address:
                    why = f"is from {said.nick}, who is mapped to no member. If that is {nick}:"
                    yield GuestReply(f"{quoted} {why}", marker.service)
                else:
                    why = f"was read before {nick} was mapped, so it is a guest's for good. {nick} must say it again"
                    how = (
                        f", as with `coop reply {assignment.id} STATUS TEXT` on its host"
                        if marker.service == MATRIX
                        else ""
                    )
                    yield GuestReply(f"{quoted} {why}{how}. Or withdraw it: qm close {assignment.id} --cancel")
