"""The journal for the page: filtered, searched, verified, replayed to a time, and exported."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any, Literal

from pydantic import Field

from coop_substrate.times import parse_moment
from quartermaster.audit.export import export
from quartermaster.audit.search import find
from quartermaster.audit.timeline import step
from quartermaster.audit.verify import verify
from quartermaster.journal.chain import Anchor
from quartermaster.journal.events import KINDS
from quartermaster.overseer import Overseer
from quartermaster.tools import assignments
from quartermaster.tools.arguments import Text, ToolArguments, validated

PAGE_EVENTS = 50
MOST_ROWS_AS_OF = 500


class Filter(ToolArguments):
    words: Text = Field("", max_length=500)
    id: Text = ""
    kind: Text = ""
    actor: Text = ""
    before: int = Field(1 << 60, ge=1, le=1 << 60)


class Anchored(ToolArguments):
    anchor: Text = ""


class Moment(ToolArguments):
    time: Text


class Export(ToolArguments):
    format: Literal["jsonl", "csv"] = "jsonl"


def events(overseer: Overseer, wanted: Filter) -> dict[str, Any]:
    """The newest page of what matches, before the seq `before`. `total` counts all pages."""
    tests = wanted.model_dump(exclude={"words"})
    with overseer.journal.reading():
        found, total = find(overseer.journal, PAGE_EVENTS + 1, text=wanted.words.strip() or None, **tests)
        return {
            "events": [step(event) for event in found[:PAGE_EVENTS]],
            "older": len(found) > PAGE_EVENTS,
            "total": total,
            "head": str(overseer.journal.head()),
            "kinds": sorted(KINDS),
        }


def verification(overseer: Overseer, given: Anchored) -> dict[str, Any]:
    return verify(overseer.journal, Anchor.parse(given.anchor) if given.anchor.strip() else None)


def ledger_as_of(overseer: Overseer, given: Moment) -> Mapping[str, object]:
    moment = parse_moment(given.time, overseer.now(), overseer.config.timezone, ahead=False)
    arguments = validated(assignments.Arguments, {"include_closed": True, "limit": MOST_ROWS_AS_OF})
    return assignments.run(overseer, arguments, moment)


def exported(overseer: Overseer, style: str) -> Iterator[str]:
    """Written out first, so that a slow download holds no transaction and a failure is a refusal, not half a file."""
    with ExitStack() as opened:
        copy = opened.enter_context(tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=overseer.home.run))
        export(overseer.journal, copy, style)
        copy.seek(0)
        still_open = opened.pop_all()

    def pieces() -> Iterator[str]:
        with still_open:
            yield from iter(lambda: copy.read(1 << 16), "")

    return pieces()
