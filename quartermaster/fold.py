"""Events in, assignments out. No I/O and no clock: whoever asks about lateness passes in `now`.

An open assignment is the agent's turn unless something *holds* it. A hold is set or lifted by a
verb, and `_EFFECTS` is the whole of that logic: each verb sets one hold (or none), except that it
leaves certain holds in place. So small talk does not withdraw a question, and a runner's remark does
not overrule the agent's own word. The agent's clock restarts when it speaks and when a hold lifts.

The fold refuses nothing. Rules are checked before an event is written, so old history always folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import ParsedLine
from quartermaster.journal.events import (
    Amended,
    Answered,
    CancelPosted,
    Chased,
    Checked,
    Claimed,
    Closed,
    Event,
    Expectation,
    HandedOver,
    Heard,
    Observed,
    Opened,
    OwnerTold,
    PickedUp,
    ReassignOrdered,
    Released,
    Restated,
    Sent,
    StoredMessage,
    Unknown,
    WithMessage,
)

_PROSE = ""
_NOBODYS_TURN = ("paused", "queued", "held")
OWNERS_TURN = ("blocked", "stalled", "idle", "check_failed")
# The agent has said `done`, and the check stands between that and the close.
CHECK_HOLDS = ("checking", "check_failed")
MAX_CHECK_RETRIES = 2
TIME_TO_CLAIM = timedelta(minutes=10)

# verb: (the hold that it sets, the holds that it leaves in place)
_EFFECTS: dict[str, tuple[str | None, tuple[str, ...]]] = {
    "ack": (None, ()),
    "progress": (None, ()),
    _PROSE: (None, ("blocked", *_NOBODYS_TURN, *CHECK_HOLDS)),
    "blocked": ("blocked", ()),
    "paused": ("paused", ()),
    "done": ("checking", ()),  # Without a check it is a close, and never gets here.
    "queued": ("queued", ("blocked", "paused", *CHECK_HOLDS)),
    "held": ("held", ("blocked", "paused", *CHECK_HOLDS)),
    "stalled": ("stalled", ("blocked", *CHECK_HOLDS)),
    "idle": ("idle", ("blocked", "paused", *CHECK_HOLDS)),
    "resumed": (None, ("blocked", "paused", *CHECK_HOLDS)),
    "answer": (None, _NOBODYS_TURN),
    "amend": (None, _NOBODYS_TURN),
    "cancel": ("stalled", ()),  # On open work only after a restored backup has lost the close.
}


@dataclass(frozen=True, slots=True)
class Hold:
    """Why an assignment's clock is stopped: the verb, the message that said it and, for a pause, when it ends."""

    verb: str
    message: StoredMessage
    seq: int
    until: datetime | None = None


class Wait(NamedTuple):
    """A period in which it was an agent's turn, ending at its next word."""

    agent: str
    since: datetime
    until: datetime


@dataclass(slots=True)
class Assignment:
    """The state of one assignment, built by applying its events in order."""

    id: str
    terms: Opened
    opened_seq: int
    opened_at: datetime
    asked: StoredMessage  # The request as last posted: it is restated when its room is re-made.
    clock_from: datetime
    clock_seq: int
    agent: str = ""  # Empty while a team has not claimed it.
    is_team_request: bool = False  # Whether a decline leaves it to the rest of the room.
    needs_restating: bool = False  # Released after a `done`, so the team no longer follows the request.
    declined: frozenset[str] = frozenset()  # In lower case.
    expectation: Expectation = field(init=False)
    forebears: tuple[str, ...] = ()  # Retired agents from whom the assignee inherited it.
    worked_on_by: tuple[str, ...] = ()  # Earlier agents that had given a word on it when the owner reassigned it.
    ordered_to: ReassignOrdered | None = None  # The owner's reassign order, until it has been carried out.
    checks: list[Checked] = field(default_factory=list)
    waits: list[Wait] = field(default_factory=list)
    picked_up_at: datetime | None = None
    picked_up: bool = False
    heard_at: datetime | None = None
    last_word: StoredMessage | None = None
    last_prose: StoredMessage | None = None
    said_to_us: StoredMessage | None = None  # Its latest untagged prose that was addressed to the overseer.
    hold: Hold | None = None
    chases: int = 0
    overdue_chases: int = 0  # Chases made while overdue, since the clock last restarted.
    last_overdue_chase_at: datetime | None = None
    sent: list[Sent] = field(default_factory=list)
    told: set[str] = field(default_factory=set)
    closed: Closed | None = None
    closed_at: datetime | None = None

    def __post_init__(self) -> None:
        self.agent, self.is_team_request = self.terms.agent, not self.terms.agent
        self.expectation = self.terms

    @property
    def party(self) -> str:
        """The assignee's name for use in a sentence: the agent, or "team ROOM" while nobody has claimed it."""
        return self.agent or f"team {self.room}"

    @property
    def room(self) -> str:
        return self.asked.room

    @property
    def normal(self) -> timedelta | None:
        minutes = self.expectation.expect_minutes
        return None if minutes is None else timedelta(minutes=minutes)

    @property
    def due_at(self) -> datetime | None:
        return datetime.fromisoformat(self.terms.due_at) if self.terms.due_at else None

    def active_hold(self, now: datetime) -> Hold | None:
        """Return the hold that keeps this from being the agent's turn at `now`, if any. A pause ends by itself."""
        return None if self.closed or (self.hold and self.hold.until and self.hold.until <= now) else self.hold

    def state(self, now: datetime) -> str:
        if self.closed:
            return "closed"
        if hold := self.active_hold(now):
            return hold.verb
        if not self.agent:
            return "unclaimed" if now > self.claim_by() else "posted"
        return "heard" if self.last_word else "picked_up" if self.picked_up else "posted"

    def verdict(self) -> Checked | None:
        """Return the check's result for the `done` that holds this now. None if there is none, or it has yet to run."""
        held_citation = self.hold.message.citation if self.hold and self.hold.verb in CHECK_HOLDS else None
        return self.checks[-1] if self.checks and self.checks[-1].citation == held_citation else None

    def claim_by(self) -> datetime:
        """Return the time at which an unclaimed team request goes to the owner."""
        return self.clock_from + min(self.normal or TIME_TO_CLAIM, TIME_TO_CLAIM)

    def turn(self, now: datetime) -> Literal["agent", "owner", "nobody"]:
        state = self.state(now)
        return (
            "owner"
            if state in (*OWNERS_TURN, "unclaimed")
            else "nobody"
            if self.closed or self.active_hold(now)
            else "agent"
        )

    def silence(self, now: datetime) -> timedelta:
        """Return the time since the agent's last word, else since the opening. Nothing that we send resets it."""
        return max(timedelta(0), (self.closed_at or now) - (self.heard_at or self.opened_at))

    def late_from(self) -> datetime:
        """Return the time from which lateness is counted."""
        return max(self.clock_from, self.hold.until) if self.hold and self.hold.until else self.clock_from

    def late_by(self, now: datetime) -> timedelta | None:
        """Return how far past its normal the assignment is. None unless it is overdue."""
        if self.normal is None or self.turn(now) != "agent" or now - self.late_from() <= self.normal:
            return None
        return now - self.late_from() - self.normal

    def past_due(self, now: datetime) -> bool:
        return not self.closed and self.due_at is not None and now > self.due_at

    def _restart_clock(self, at: datetime, seq: int) -> None:
        if at >= self.clock_from:
            self.clock_from, self.clock_seq, self.overdue_chases, self.last_overdue_chase_at = at, seq, 0, None

    def _apply_verb(self, verb: str, message: StoredMessage, seq: int, until: datetime | None = None) -> None:
        """Set or lift the hold, as `_EFFECTS` says for this verb."""
        if verb not in _EFFECTS or not (self.hold or _EFFECTS[verb][0]) or self.closed:
            return
        at = datetime.fromisoformat(message.at)
        if self.hold and not self.active_hold(at):
            self.clock_from, self.hold = self.late_from(), None
        sets, leaves = _EFFECTS[verb]
        if old := self.hold:
            # A message attributed late can't lift a hold that came after it. Repeating a hold changes nothing.
            earlier = message.room == old.message.room and old.message.follows(message)
            if old.verb in leaves or earlier or (sets == old.verb and message.text == old.message.text):
                return
            self._restart_clock(at, seq)
        self.hold = Hold(sets, message, seq, until) if sets else None

    def _record_word(
        self, message: StoredMessage, verb: str | None, seq: int, until: str | None = None, *, judged: bool = False
    ) -> None:
        """Record a word from the assignee, and restart its clock."""
        at = datetime.fromisoformat(message.at)
        if at >= (late_from := self.late_from()) and (not self.hold or (self.hold.until and self.hold.until <= at)):
            self.waits.append(Wait(self.agent, late_from, at))
        latest = self.last_word
        if latest is None or message.room != latest.room or message.follows(latest):
            self.last_word = message
        if not verb and (self.last_word is message or self.last_prose is None):
            self.last_prose = message
        if not (verb or judged) and OVERSEER in (said := ParsedLine(message.text)).mentions and not said.tag:
            self.said_to_us = message
        self.picked_up, self.heard_at = True, max(at, self.heard_at or at)
        verb = "progress" if verb == "paused" and until is None else verb
        self._apply_verb(verb or _PROSE, message, seq, datetime.fromisoformat(until) if until else None)
        self._restart_clock(at, seq)

    def _change_assignee(self, agent: str, message: StoredMessage, seq: int) -> None:
        """Switch to a new assignee.

        What the previous agent said is no longer the assignee's word, though the silence still runs from it.
        """
        self.agent, self.expectation, self.picked_up = agent, self.terms, False
        self.hold = self.last_word = self.last_prose = self.said_to_us = None
        self._restart_clock(max(datetime.fromisoformat(message.at), self.clock_from), seq)

    def apply(self, event: Event) -> None:
        data = event.data
        if isinstance(data, OwnerTold):
            self.told.add(data.key)
        elif isinstance(data, Sent):
            self.sent.append(data)
        if self.closed:
            return
        match data:
            case Heard():
                self._record_word(data.message, data.verb, event.seq, data.until, judged=bool(data.judged_by))
            case Closed():
                self.closed, self.closed_at = data, datetime.fromisoformat(event.at)
                if data.outcome != "cancelled":
                    self.agent = self.agent or data.message.nick
                    self._record_word(data.message, data.outcome, event.seq)
            case Claimed():
                self.agent, self.picked_up = data.message.nick, True
                if self.ordered_to and same(self.ordered_to.to, self.agent):  # It took the work before it was given it.
                    self.ordered_to = None
                self.expectation = self.terms if self.terms.expect_minutes else data
                self._restart_clock(datetime.fromisoformat(data.message.at), event.seq)
            case Released():
                self.declined |= {data.message.nick.lower()}
                if data.was_taker:
                    self.needs_restating, self.checks = bool(self.checks), []
                    self._change_assignee("", data.message, event.seq)
            case ReassignOrdered():
                # A request that is dated even after we saw the order did not follow it: the clock was set back.
                overtaken = data.message.at[:19] < self.asked.at[:19] <= data.message.seen_at[:19]
                self.ordered_to = None if overtaken or same(data.to, self.agent) else data
            case HandedOver(why="retirement"):
                self.agent, self.forebears = data.agent, (*self.forebears, self.agent)
            case HandedOver():
                self.worked_on_by += (self.agent,) if self.last_word else ()
                self._change_assignee(data.agent, data.message, event.seq)
                self.is_team_request, self.forebears, self.checks = False, (), []
                if (order := self.ordered_to) and (same(order.to, data.agent) or order.message.at < data.message.at):
                    self.ordered_to = None
                self.expectation = self.terms if self.terms.expect_source == "delegation" else data
            case Checked():
                self.checks.append(data)
                failures = sum(not (check.passed or check.trouble) for check in self.checks)
                if self.hold and not data.passed and (data.trouble or failures > MAX_CHECK_RETRIES):
                    self.hold = Hold("check_failed", self.hold.message, event.seq)
            case PickedUp():
                self.picked_up = True
            case Observed():
                self.picked_up = True
                self._apply_verb(data.verb, data.message, event.seq)
            case Chased():
                self.chases += 1
                if self.late_by(at := datetime.fromisoformat(event.at)) is not None:
                    self.overdue_chases, self.last_overdue_chase_at = self.overdue_chases + 1, at
            case Answered() | Amended() | CancelPosted():
                self._apply_verb(data.verb, data.message, event.seq)
            case Restated():
                self.asked, self.needs_restating = data.message, False
        if self.picked_up and not self.picked_up_at:
            self.picked_up_at = datetime.fromisoformat(data.message.at if isinstance(data, WithMessage) else event.at)


@dataclass
class Fold:
    """The assignments that a run of events has produced."""

    assignments: dict[str, Assignment] = field(default_factory=dict)
    events_read: int = 0
    unknown_kinds: set[str] = field(default_factory=set)

    def apply(self, event: Event) -> None:
        """Apply one event. Events of an assignment whose opening this fold has not seen are counted and skipped."""
        self.events_read += 1
        data = event.data
        if isinstance(data, Unknown):
            self.unknown_kinds.add(event.kind)
        elif assignment := self.assignments.get(event.stream or ""):
            assignment.apply(event)
        elif event.stream and isinstance(data, Opened):
            at = datetime.fromisoformat(data.message.at)
            self.assignments[event.stream] = Assignment(event.stream, data, event.seq, at, data.message, at, event.seq)


def fold(events: Iterable[Event]) -> Fold:
    """Replay events, oldest first."""
    result = Fold()
    for event in events:
        result.apply(event)
    return result


def body_of(message: StoredMessage) -> str:
    """Return a message's text without its mentions, tag and verb."""
    return ParsedLine(message.text).body
