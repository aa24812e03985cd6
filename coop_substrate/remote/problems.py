"""List what keeps the owner or a far agent from being heard, and won't pass by itself. It contacts no service."""

import time
from collections.abc import Iterator
from typing import Literal, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.remote import agent_rooms
from coop_substrate.remote.accounts import Account, load_accounts
from coop_substrate.remote.services import SERVICES
from coop_substrate.remote.status import LASTING_CODES, TRANSIENT_CODES, LinkStatus, Marker
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root

# An outage is the owner's business once it has gone on for this long, and has been seen this many times.
LONG_OUTAGE_SECONDS = 300.0
MANY_FAILURES = 5


class RoomProblem(NamedTuple):
    """One problem of a room, or of all a service's rooms."""

    about: Literal["service", "room", "unheard", "agent"]
    room: str  # Its name here, or the service's.
    code: str
    reason: str
    occasion: str  # Differs when the same thing goes wrong anew, so that a dismissal does not hide that.
    can_create: bool = False  # Whether having the overseer create this room fixes it.


def find_problems(root: Root, roster: Roster) -> list[RoomProblem]:
    """Return the problems of the overseer's accounts, as a link last saw them."""
    try:
        accounts = [account.inherited(roster) for account in load_accounts(root, as_written=True).values()]
    except Refusal as refusal:
        return [RoomProblem("service", "remote", refusal.code, refusal.reason, refusal.reason)]
    found: list[RoomProblem] = []
    for account in (account for account in accounts if account.oversees):
        try:
            status, markers = LinkStatus.load(root, account.service), Marker.on(root, account.service)
            found += _of_the_service(root, account, status)
        except Refusal as refusal:
            found.append(RoomProblem("service", account.service, refusal.code, refusal.reason, refusal.reason))
            continue
        found += _of_the_rooms(account, status, markers)
        if status.heard_at:  # Until then nothing is known of its rooms.
            found += _of_the_agents(root, roster, account, markers, {problem.room.lower() for problem in found})
    return found


def _of_the_service(root: Root, account: Account, status: LinkStatus) -> Iterator[RoomProblem]:
    if not account.token.startswith("env:"):  # A variable may be set only where the link runs.
        account.read_token(root)
    is_long = status.failures >= MANY_FAILURES and time.time() - status.heard_at > LONG_OUTAGE_SECONDS
    if status.code and (is_long or status.code not in TRANSIENT_CODES):
        yield RoomProblem("service", account.service, status.code, status.reason, str(status.heard_at))


def _of_the_rooms(account: Account, status: LinkStatus, markers: dict[str, Marker]) -> Iterator[RoomProblem]:
    creates = SERVICES[account.service].creates_rooms
    for name, marker in markers.items():
        if marker.code and marker.code != "busy":
            yield RoomProblem(
                "room", name, marker.code, marker.reason, marker.id, creates and marker.code in LASTING_CODES
            )
        elif (failing := status.failing_in(name, marker.id)) and status.setbacks[marker.id][
            "failures"
        ] >= MANY_FAILURES:
            yield RoomProblem("room", name, failing.code, failing.reason, marker.id)
    for unheard in status.unheard:
        yield RoomProblem(
            "unheard", unheard["room"], unheard["code"], unheard["reason"], unheard["id"], unheard["can_create"]
        )


def _of_the_agents(
    root: Root, roster: Roster, account: Account, markers: dict[str, Marker], reported: set[str]
) -> Iterator[RoomProblem]:
    creates = SERVICES[account.service].creates_rooms
    homes = {name.lower(): marker for name, marker in markers.items()}
    for member in roster.among(account.members):
        if member.launched or member.room.lower() in reported:
            continue
        if home := homes.get(member.room.lower()):
            if not home.code and not any(same(member.nick, far) for far in home.far):
                reason = f"{member.nick} is not in the room {member.room}. Invite {account.address(member.nick)}."
                yield RoomProblem(
                    "agent", member.room, "not_a_participant", reason, f"{home.id} {member.nick}", creates
                )
        elif len(found := agent_rooms.rooms_to_ask_in(member, markers)) != 1:
            reason = agent_rooms.why_no_room(root, member, account)
            yield RoomProblem("agent", member.room, "not_a_participant", reason, member.nick, creates and not found)
