"""The page's one search: over all work, open or finished, and over rooms, mail, tasks and the mesh."""

import re
from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt, well_formed
from quartermaster.audit.event_text import timeline_row
from quartermaster.ingest.catch_up import Observation, catch_up_to_show
from quartermaster.ledger import search
from quartermaster.ledger.rows import assignment_row
from quartermaster.overseer import Overseer
from quartermaster.results import Unreachable
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views.room_search import SearchItem, find_outside_journal
from quartermaster.views.timeline import describe_deferred
from quartermaster.web.highlight import Tree

MAX_SHOWN_CHARACTERS = 20_000
_BEFORE, _AFTER = 60, 180


class FindArguments(ToolArguments):
    words: Text = Field(max_length=500)
    among: Literal["all", "open", "finished", "rooms", "mail"] = "all"
    most: int = Field(10, ge=1, le=500)


class FoundWork(TypedDict):
    id: str
    agent: str | None
    room: str
    request: str
    state: str  # Its outcome, once it has one.
    at: str
    what: str  # The step of its timeline in which the words are.
    passage: Tree


class FoundText(TypedDict):
    kind: str
    where: str
    nick: str | None
    passage: Tree
    text: str | None  # For what has no page of its own.


class Found(TypedDict):
    work: list[FoundWork]
    total_work: int
    rooms: list[FoundText]
    total_rooms: int
    mail: list[FoundText]
    total_mail: int
    unreachable: list[Unreachable]
    unread: list[str]


def find(overseer: Overseer, wanted: FindArguments) -> Found:
    """Return the newest matches of each sort, with how many there are. A line of some work is found as that work."""
    words, observation = well_formed(wanted.words).replace("\0", " "), catch_up_to_show(overseer)
    found: Found = {
        "work": [],
        "total_work": 0,
        "rooms": [],
        "total_rooms": 0,
        "mail": [],
        "total_mail": 0,
        "unreachable": observation.unreachable,
        "unread": [],
    }
    if wanted.among in ("all", "open", "finished"):
        is_finished = None if wanted.among == "all" else wanted.among == "finished"
        with overseer.ledger.reading():
            matches = search.work_with(overseer.journal, words, is_finished=is_finished)
            found["total_work"] = len(matches)
            rows = (_work(overseer, observation, *match, words) for match in matches[: wanted.most])
            found["work"] = list(filter(None, rows))
    if wanted.among in ("all", "rooms", "mail"):
        listed = search.cited_by_matches(overseer.journal, words, only_of_work=True) if wanted.among == "all" else set()
        outside = find_outside_journal(overseer, words, wanted.most, listed, lambda text: _shortened(text, words))
        found["unread"] = outside.unread
        if wanted.among != "mail":
            in_rooms = [item for item in outside.matches if item.kind in ("room", "mesh")]
            found["rooms"] = [_text(item, words) for item in in_rooms[: wanted.most]]
            found["total_rooms"] = outside.totals["room"] + outside.totals["mesh"]
        if wanted.among != "rooms":
            in_files = [item for item in outside.matches if item.kind not in ("room", "mesh")]
            found["mail"] = [_text(item, words) for item in in_files[: wanted.most]]
            found["total_mail"] = outside.totals["mail"] + outside.totals["letter"] + outside.totals["task"]
    return found


def _work(overseer: Overseer, observation: Observation, id: str, seq: int, words: str) -> FoundWork | None:
    """Describe some work by the event at `seq`. None for a request that is just being posted."""
    step = timeline_row(overseer.journal.event_at(seq), whole=True)
    if work := overseer.ledger.find(id):
        row = assignment_row(overseer, work, observation.at, observed=observation.saw(work.room))
        agent, room, request, state = row["agent"], row["room"], row["request"], row["outcome"] or row["state"]
    elif held := describe_deferred(overseer, id):
        agent, room, request, state = held["agent"], held["room"], held["request"], held.get("outcome") or held["state"]
    else:
        return None
    return {
        "id": id,
        "agent": agent,
        "room": room,
        "request": excerpt(request),
        "state": state,
        "at": step["said_at"] or step["at"],
        "what": step["what"],
        "passage": _passage(step["text"], words),
    }


def _text(item: SearchItem, words: str) -> FoundText:
    text = None if item.kind in ("room", "mesh") else item.text
    return {
        "kind": item.kind,
        "where": item.where,
        "nick": item.nick,
        "passage": _passage(item.text, words),
        "text": text,
    }


def _pattern(words: str) -> re.Pattern[str]:
    """Match the words, roughly in any inflection. It only marks them: the index has already decided what is found."""
    stems = [re.sub(r"(?<=\w{3})(ing|ed|es|s|e|y)$", "", word) for word in re.findall(r"\w+(?:-\w+)*", words.lower())]
    return re.compile(rf"(\b(?:{'|'.join(stems) or '(?!)'})\w*)", re.IGNORECASE)


def _start_near(text: str, words: str) -> int:
    """Return where a passage should start so as to show the first of the words."""
    return max(0, match.start() - _BEFORE) if (match := _pattern(words).search(text)) else 0


def _shortened(text: str, words: str) -> str:
    """Cut a long text to a part that has the words."""
    start = _start_near(text, words) if len(text) > MAX_SHOWN_CHARACTERS else 0
    return "…" * bool(start) + excerpt(text[start:], MAX_SHOWN_CHARACTERS)


def _passage(text: str, words: str) -> Tree:
    """Return a line or two around the first of the words, with them marked."""
    start = _start_near(text, words)
    end = start + _BEFORE + _AFTER
    shown = "…" * bool(start) + " ".join(text[start:end].split()) + "…" * (end < len(text))
    parts = _pattern(words).split(shown)
    return [{"tag": "mark", "children": [part]} if index % 2 else part for index, part in enumerate(parts) if part]
