"""The overseer's record lines: facts about assignments that the agent's side needs, as JSON. Pure.

    /terms a-7 {"check": "tests"}                  comes just before a request that is not a plain first one
    [a-7] closed: {"outcome": "done", ...}         reports a close that the room's other lines do not show
    /open {"read_to": 12, "work": {"a-7": "ann"}}  lists all that is open in a room that lost lines
    /priority a-7 {"priority": "high", ...}        changes the priority of work that is open or deferred
    /awaited a-7 {"by": ["a-8 (bob)"]}             lists the deferred requests that wait for its result
    /hold a-7 {"why": "g-1 has spent ..."}         starts no further turn on it; with no `why`, lifts that
    /permit {"request": DIGEST, "allow": true}     passes on the owner's answer to a permission request
    /interrupt {"turn": ID}                        has a runner end the turn that is under way

They mention nobody, so they wake nobody, and a host that does not know them passes over them. They count only
under the overseer's stamp: from anybody else the same text is prose. Keys of a later release are ignored.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from coop_substrate.protocol.lifecycle import Verb, verb_of


class TermsRecord(NamedTuple):
    """The terms of the request whose nonce is `request`."""

    id: str
    request: str = ""
    check: str = ""
    due_at: str = ""
    due: str = ""  # As it was typed.
    expect_minutes: float = 0.0  # Only if the delegation set it.
    after: str = ""
    schedule: str = ""
    redo_of: str = ""
    value: int = 0
    asked_by: str = ""
    after_all: tuple[str, ...] = ()  # Only if it waited for more than one.
    priority: str = ""
    priority_revision: int = 0  # That of the latest `/priority` line.
    awaited_by: tuple[str, ...] = ()  # As in `/awaited`.
    hold: str = ""  # As in `/hold`.
    reviewer: str = ""
    review_of: str = ""
    round: int = 0
    thread_at: int = 0
    goal: str = ""
    step: str = ""
    parent: str = ""
    requester: str = ""
    ancestors: tuple[str, ...] = ()
    requesters: tuple[str, ...] = ()
    delegation: str = ""
    project: str = ""
    change: str = ""
    branch: str = ""
    commit: str = ""
    onto: str = ""
    failed_landings: int = 0
    reviewer_is_projects: bool = False
    # The rest is for a request that is posted again, to the same agent or to another.
    revision: int = 0  # How often it has been. This orders requests in different rooms, whatever the clock did.
    state: str = ""  # As the ledger has it, where the work stays with its agent.
    latest_change: str = ""  # The nonce of the last amendment or answer that the request's text includes.
    delegations: tuple[str, ...] = ()  # The keys of those that it waits for. An inbox keeps this up to date.
    team: bool = False
    declined: tuple[str, ...] = ()
    orders: tuple[str, ...] = ()  # The citations of the owner's `/reassign` lines that have been dealt with.

    def line(self) -> str:
        return f"/terms {self.id} {_as_json(self)}"

    @property
    def holds_done(self) -> bool:
        """Whether a `done` waits for the host, to run its check or to commit its change."""
        return bool(self.check or (self.project and not self.review_of))

    def verb_of(self, written: str, body: str, *, has_end: bool = True) -> Verb:
        """Return what a line's verb means in the lifecycle, on work that has these terms."""
        has_check, is_review = self.holds_done, bool(self.review_of)
        return verb_of(written, has_check=has_check, is_review=is_review, has_end=has_end, has_text=bool(body.strip()))


class CloseRecord(NamedTuple):
    """A close on somebody's judgement, on a check that passed, on a commit, or on the last decline of a team."""

    id: str
    outcome: str = ""
    evidence: str = ""  # The citation of the agent's message that the close rests on.
    judged_by: str = ""
    checked: bool = False
    commit: str = ""  # Of a change, with the commit of the target that it starts from.
    base: str = ""

    def line(self) -> str:
        return f"[{self.id}] closed: {_as_json(self)}"


class OpenWorkRecord(NamedTuple):
    """All that is open in a room. Any other request up to line `read_to` is over."""

    read_to: int = 0
    work: Mapping[str, str] = {}  # The agent, by id. It is empty for a team's request.

    def line(self) -> str:
        return f"/open {json.dumps(self._asdict())}"


class PriorityRecord(NamedTuple):
    """A new priority. Of two for one assignment, the higher `revision` counts, whichever is read first."""

    id: str
    priority: str = ""
    revision: int = 0
    by: str = ""

    def line(self) -> str:
        return f"/priority {self.id} {_as_json(self)}"


class AwaitedRecord(NamedTuple):
    """The deferred requests that wait for an assignment, each as its id and whom it is for."""

    id: str
    by: tuple[str, ...] = ()

    def line(self) -> str:
        return f"/awaited {self.id} {_as_json(self)}"


class HoldRecord(NamedTuple):
    """Why no further turn is to start on an assignment. With no reason, turns may start again."""

    id: str
    why: str = ""

    def line(self) -> str:
        return f"/hold {self.id} {_as_json(self)}"


class PermitRecord(NamedTuple):
    """The owner's answer to the permission request whose digest is `request`. Only the first answer counts."""

    request: str = ""
    allow: bool = False
    always: bool = False
    reason: str = ""  # Of a denial.
    by: str = ""  # The owner's nick.

    def line(self) -> str:
        return f"/permit {_as_json(self)}"


class InterruptRecord(NamedTuple):
    """The owner's order to end one turn now. It means nothing once that turn is over."""

    turn: str = ""

    def line(self) -> str:
        return f"/interrupt {_as_json(self)}"


Record = (
    TermsRecord
    | CloseRecord
    | OpenWorkRecord
    | PriorityRecord
    | AwaitedRecord
    | HoldRecord
    | PermitRecord
    | InterruptRecord
)
R = TypeVar("R", bound=NamedTuple)

_ID = "a-[0-9]{1,18}"
_OPENING = rf"/(terms|priority|awaited|hold) ({_ID}) (?={{)|\[({_ID})\] closed: (?={{)|/(open|permit|interrupt) (?={{)"
_WITH_ID: dict[str, Callable[[str], Record]] = {
    "terms": TermsRecord,
    "priority": PriorityRecord,
    "awaited": AwaitedRecord,
    "hold": HoldRecord,
}
_WITHOUT_ID: dict[str, Record] = {"open": OpenWorkRecord(), "permit": PermitRecord(), "interrupt": InterruptRecord()}
_JSON_TYPES: dict[type, tuple[type, ...]] = {float: (int, float), tuple: (list,)}


def read_record(text: str) -> Record | None:
    """Parse a line of the overseer's. Return None if it is not a well-formed record."""
    if not (opening := re.match(_OPENING, text)):
        return None
    empty = _WITHOUT_ID.get(opening[4]) or (_WITH_ID[opening[1]](opening[2]) if opening[1] else CloseRecord(opening[3]))
    return filled(empty, text[opening.end() :])


def _as_json(record: Record) -> str:
    return json.dumps({name: value for name, value in record._asdict().items() if value and name != "id"})


def filled(empty: R, text: str) -> R | None:
    """Return `empty` with the fields of the JSON object in `text`. None if that is malformed, or a type is wrong."""
    try:
        given = json.loads(text)
    except (ValueError, RecursionError):
        return None
    if not isinstance(given, dict):
        return None
    known = {name: given[name] for name in empty._field_defaults if name in given}
    for name, value in known.items():
        kind = type(empty._field_defaults[name])
        items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if not isinstance(value, _JSON_TYPES.get(kind, kind)) or not all(isinstance(item, str) for item in items):
            return None
        known[name] = tuple(items) if kind is tuple else value
    return empty._replace(**known)
