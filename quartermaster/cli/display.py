"""Display helpers that several commands share: catch-up progress, ages, unreadable rooms and timelines."""

from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.grammar import short_form
from coop_substrate.system import clock
from quartermaster.cli.output import Cell, heading, progress, table

if TYPE_CHECKING:
    from quartermaster.ingest.catch_up import Observation
    from quartermaster.overseer import Overseer


def catch_up_with_progress(overseer: "Overseer") -> "Observation":
    """Record what is new in the rooms, with a progress bar if a room has a long backlog."""
    from quartermaster.ingest.catch_up import catch_up_to_show

    with progress("Reading the rooms") as update:
        return catch_up_to_show(overseer, progress=lambda room, line: update(line))


def ago(moment: str | None) -> str:
    """Format an ISO time as how long ago it was, or None as "never"."""
    return f"{format_duration(clock.now() - datetime.fromisoformat(moment))} ago" if moment else "never"


def show_unreachable(result: Mapping[str, Any]) -> None:
    if result["unreachable"]:
        heading("Could not be read")
        table((), [(problem["room"], problem["reason"]) for problem in result["unreachable"]])


def show_steps(steps: Sequence[Mapping[str, Any]], zone: tzinfo, *, with_ids: bool) -> None:
    """Print journal events as a timeline table."""
    from quartermaster.audit.event_text import CHECK_KINDS

    rows = []
    for step in steps:
        at = datetime.fromisoformat(step["said_at"] or step["at"]).astimezone(zone)
        when = f"{at:%H:%M:%S}" if at.date() == clock.now().astimezone(zone).date() else f"{at:%Y-%m-%d %H:%M}"
        place = short_form(step["message"] or "")
        ids = (str(step["seq"]), step["id"] or "-") if with_ids else ()
        text = step["text"] if "calls" in step or step["kind"] in CHECK_KINDS else one_line(step["text"], 300)
        rows.append((*ids, when, place or "-", Cell(step["what"], more=text)))
    table((*(("Seq", "ID") if with_ids else ()), "When", "Message", "What"), rows)
