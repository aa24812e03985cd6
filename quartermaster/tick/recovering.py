"""Opening again what was asked after the backup that the journal was restored from. The room proves that it was."""

import re
from contextlib import suppress
from functools import lru_cache

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER, same
from coop_substrate.rooms.folder import list_rooms
from coop_substrate.rooms.grammar import NOT_CLOSED, Said
from coop_substrate.rooms.local import LocalRooms
from coop_substrate.rooms.reading import history
from quartermaster.journal.events import Cited, Deferred, Opened, ScheduleAdded
from quartermaster.overseer import Overseer

CHECK_FAILED = "the check {} failed."


def opening(overseer: Overseer, message: Cited, said: Said) -> Opened:
    member = overseer.roster.find(nick := "".join(said.mentions[:1]))
    minutes = member.expect_minutes if member else None
    opened = Opened(
        agent=member.nick if member else nick,
        room=message.room,
        request=said.body,
        expect_minutes=minutes,
        expect_source="agent" if minutes else None,
        check=_failed_checks(overseer).get(said.tag),
        message=message,
        recovered=True,
    )
    return opened.model_copy(update=_terms_laid_down(overseer, opened, said.tag))


@lru_cache(maxsize=1)  # All that is recovered was said before the restore, so one look will do.
def _failed_checks(overseer: Overseer) -> dict[str, str]:
    """By id, the check that has sent work back. Without it, the `done` that it rejected would close that work."""
    failed, pattern = {}, re.compile(NOT_CLOSED + CHECK_FAILED.format(r"(.{1,200}?)"))
    rooms = LocalRooms(overseer.home.coop, overseer.roster, as_stored=True)  # No service is waited for.
    for room in list_rooms(rooms.root) if overseer.config.checks else ():
        with suppress(Refusal):
            for message in history(rooms, room):
                is_ours = message.trust == "verified" and same(message.nick, OVERSEER)
                if is_ours and message.said.verb == "amend" and (found := pattern.match(message.said.body)):
                    failed[message.said.tag] = found[1]
    return failed


def _terms_laid_down(overseer: Overseer, opened: Opened, id: str) -> dict[str, object]:
    """What the journal still knows of a recovered request: it may have been held, or be a schedule's."""
    known = [event.data for event in overseer.ledger.events_of(id) if isinstance(event.data, Deferred)]
    repeats = [
        event.data
        for event in overseer.journal.home_events(ScheduleAdded)
        if (event.data.request, event.data.room) == (opened.request, opened.room)
    ]
    for terms in (*known, *repeats[-1:]):
        normal = {"expect_minutes", "expect_source"} if terms.expect_minutes else set()
        return terms.model_dump(include={"check", "value", "after", "schedule", "due_at", *normal}, exclude_none=True)
    return {}
