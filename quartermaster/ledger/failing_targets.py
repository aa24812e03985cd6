"""Find the notification targets that have been reported as failing, and have not worked since."""

from quartermaster.journal.events import Event, TargetCleared, TargetFailing
from quartermaster.journal.store import Journal


def failing_targets(journal: Journal) -> dict[str, Event[TargetFailing]]:
    """Return the report on each such target, by the target's label. Call it inside a transaction."""
    cleared_at = {event.data.target: event.seq for event in journal.home_events(TargetCleared)}
    return {
        event.data.target: event
        for event in journal.home_events(TargetFailing)
        if event.seq > cleared_at.get(event.data.target, 0)
    }
