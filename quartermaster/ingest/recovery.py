"""Reopen requests that were made after the backup that the journal was restored from. The room is the proof."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import NOT_CLOSED, ParsedLine
from coop_substrate.rooms.folder import list_rooms
from coop_substrate.rooms.history import history
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.local import LocalRooms
from quartermaster.journal.events import Deferred, Opened, ScheduleAdded, StoredMessage
from quartermaster.overseer import Overseer

CHECK_FAILED = "the check {} failed."


def recover_opening(overseer: Overseer, message: StoredMessage, said: ParsedLine) -> Opened:
    """Rebuild the `Opened` event for a request that is in a room but not in the journal."""
    member = overseer.roster.find(nick := "".join(said.mentions[:1]))
    minutes = member.expect_minutes if member else None
    opened = Opened(
        agent=member.nick if member else nick,
        room=message.room,
        request=said.body,
        expect_minutes=minutes,
        expect_source="agent" if minutes else None,
        check=_traces(overseer).failed_checks.get(said.tag),
        message=message,
        recovered=True,
    )
    return opened.model_copy(update=_recorded_terms(overseer, opened, said.tag))


@dataclass
class _Traces:
    """What the overseer's other lines in the rooms reveal about each assignment, by its id."""

    # The check that has sent it back. Without it, the `done` that it rejected would close the work.
    failed_checks: dict[str, str] = field(default_factory=dict)
    # The schedule that first asked it. The request that passed it on to another agent may be read before that one.
    schedules: dict[str, ScheduleAdded] = field(default_factory=dict)


def _schedules(overseer: Overseer) -> dict[tuple[str, str], ScheduleAdded]:
    return {(event.data.request, event.data.room): event.data for event in overseer.journal.home_events(ScheduleAdded)}


@lru_cache(maxsize=1)  # All that is recovered was said before the restore, so one look will do.
def _traces(overseer: Overseer) -> _Traces:
    traces, schedules = _Traces(), _schedules(overseer)
    pattern = re.compile(NOT_CLOSED + CHECK_FAILED.format(r"(.{1,200}?)"))
    for message in _overseer_messages(overseer) if overseer.config.checks or schedules else ():
        said = message.said
        if said.verb == "amend" and overseer.config.checks and (found := pattern.match(said.body)):
            traces.failed_checks[said.tag] = found[1]
        elif said.verb == "request" and (schedule := schedules.get((said.body, message.room))):
            traces.schedules[said.tag] = schedule
    return traces


def _overseer_messages(overseer: Overseer) -> Iterator[Message]:
    rooms = LocalRooms(overseer.home.coop, overseer.roster, as_stored=True)  # No service is waited for.
    for room in list_rooms(rooms.root):
        with suppress(Refusal):
            yield from (
                message
                for message in history(rooms, room)
                if message.trust == "verified" and same(message.nick, OVERSEER)
            )


def _recorded_terms(overseer: Overseer, opened: Opened, id: str) -> dict[str, object]:
    """Return the terms that the journal still has for a recovered request that was deferred or scheduled."""
    deferred = (event.data for event in overseer.ledger.events_of(id) if isinstance(event.data, Deferred))
    schedule = _schedules(overseer).get((opened.request, opened.room)) or _traces(overseer).schedules.get(id)
    if not (terms := next(deferred, None) or schedule):
        return {}
    normal = {"expect_minutes", "expect_source"} if terms.expect_minutes else set()
    return terms.model_dump(include={"check", "value", "after", "schedule", "due_at", *normal}, exclude_none=True)
