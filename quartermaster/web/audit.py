"""The page's journal views: filtering, searching, verifying, replaying to a time, and exporting."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Literal

from pydantic import Field

from coop_substrate.formats.times import parse_moment
from quartermaster.audit.event_text import timeline_row
from quartermaster.audit.export import export
from quartermaster.audit.verify import verify
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import KINDS
from quartermaster.ledger.search import find
from quartermaster.overseer import Overseer
from quartermaster.tools import assignments
from quartermaster.tools.arguments import Text, ToolArguments, validated

PAGE_EVENTS = 50
MAX_ROWS_AS_OF = 500


class EventFilter(ToolArguments):
    words: Text = Field("", max_length=500)
    id: Text = ""
    kind: Text = ""
    actor: Text = ""
    before: int = Field(1 << 60, ge=1, le=1 << 60)


class VerifyArguments(ToolArguments):
    anchor: Text = ""


class AsOfArguments(ToolArguments):
    time: Text


class Export(ToolArguments):
    format: Literal["jsonl", "csv"] = "jsonl"


def events(overseer: Overseer, wanted: EventFilter) -> dict[str, Any]:
    """Return the newest page of matching events before the seq `before`. `total` counts all pages."""
    filters = wanted.model_dump(exclude={"words"})
    with overseer.journal.reading():
        found, total = find(overseer.journal, PAGE_EVENTS + 1, text=wanted.words.strip() or None, **filters)
        return {
            "events": [timeline_row(event) for event in found[:PAGE_EVENTS]],
            "older": len(found) > PAGE_EVENTS,
            "total": total,
            "head": str(overseer.journal.head()),
            "kinds": sorted(KINDS),
        }


def verification(overseer: Overseer, given: VerifyArguments) -> dict[str, Any]:
    return verify(overseer.journal, Anchor.parse(given.anchor) if given.anchor.strip() else None)


def ledger_as_of(overseer: Overseer, given: AsOfArguments) -> Mapping[str, object]:
    """List the assignments as they were recorded at a given time."""
    moment = parse_moment(given.time, overseer.now(), overseer.config.timezone, ahead=False)
    arguments = validated(assignments.Arguments, {"include_closed": True, "limit": MAX_ROWS_AS_OF})
    return assignments.list_assignments(overseer, arguments, moment)


def exported(overseer: Overseer, style: str) -> Iterator[str]:
    """Export the journal to a temporary file, and return an iterator of its chunks.

    Writing it out first means that a slow download keeps no transaction open, and that a failure is a refusal
    instead of half a file.
    """
    with ExitStack() as opened:
        copy = opened.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=overseer.home.run))
        export(overseer.journal, copy, style)
        copy.seek(0)
        still_open = opened.pop_all()

    def chunks() -> Iterator[str]:
        with still_open:
            yield from iter(lambda: copy.read(1 << 16), "")

    return chunks()
