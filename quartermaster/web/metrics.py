"""The fleet's metrics in Prometheus's text format. Every figure is computed from the journal on request."""

from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.overseer import Overseer
from quartermaster.tools import registry

MEDIA_TYPE = "text/plain; version=0.0.4"


def _family(name: str, help_text: str, samples: float | dict[str, float] | None) -> str:
    """Format one metric family. A dictionary of samples is keyed by nick, which never needs escaping in a label."""
    name, kind = f"quartermaster_{name}", "counter" if name.endswith("_total") else "gauge"
    if isinstance(samples, dict):
        lines = [f'{name}{{agent="{nick}"}} {value}' for nick, value in samples.items()]
    else:
        lines = [] if samples is None else [f"{name} {samples}"]
    return "".join(f"{line}\n" for line in (f"# HELP {name} {help_text}", f"# TYPE {name} {kind}", *lines))


def exposition(overseer: Overseer) -> str:
    """Return the body of /metrics."""
    listing = registry.read(overseer, "assignments")
    with overseer.ledger.reading():
        waiting, closed = len(list_needs(overseer)), overseer.ledger.closed().total()
        head, last_tick = overseer.journal.head(), overseer.last_tick()
    silences: dict[str, list[int]] = {nick: [] for nick in overseer.roster.agents}
    for row in listing["open"]:
        if row["agent"]:
            silences.setdefault(row["agent"].lower(), []).append(row["silent_for_minutes"] * 60)
    ticked_at = last_tick.timestamp() if last_tick else None
    families: list[tuple[str, str, float | dict[str, float] | None]] = [
        ("assignments_open", "Open assignments.", listing["total_open"]),
        ("assignments_overdue", "Open assignments that are silent past their normal.", len(listing["overdue"])),
        ("assignments_closed_total", "Assignments closed, however they ended.", closed),
        ("inbox_items", "Items that need the owner.", waiting),
        ("rooms_unreachable", "Rooms that could not be read.", len(listing["unreachable"])),
        ("journal_events_total", "Events in the journal.", head.seq),
        ("last_tick_timestamp_seconds", "When the last tick began.", ticked_at),
        (
            "agent_assignments_open",
            "An agent's open assignments.",
            {nick: len(seconds) for nick, seconds in silences.items()},
        ),
        (
            "agent_silence_seconds",
            "The longest silence on an agent's open work, in whole minutes.",
            {nick: max(seconds, default=0) for nick, seconds in silences.items()},
        ),
    ]
    return "".join(_family(*family) for family in families)
