"""Events in, assignments out. No I/O and no clock: whoever asks about lateness passes in `now`.

An open assignment is the agent's turn unless something *holds* it: a question, a pause, a check. Which verb sets
or lifts which hold is decided by `coop_substrate.protocol.lifecycle`, which the agent's side uses too. What the
fold adds is time and evidence. The agent's clock restarts when it speaks and when a hold lifts.

The fold refuses nothing. Rules are checked before an event is written, so old history always folds.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.protocol.grammar import AGENT_VERBS, VERDICTS, ParsedLine
from coop_substrate.protocol.lifecycle import (
    AT_THE_CHECK,
    OWNERS_TURN,
    Disregard,
    Role,
    State,
    Verb,
    next_state,
    verb_of,
    with_children,
)
from coop_substrate.protocol.records import TermsRecord, read_record
from coop_substrate.protocol.result_files import FILES_MARK, ResultFile, split_files
from quartermaster import landing_fold
from quartermaster.journal.events import (
    Amended,
    Answered,
    AwaitedPosted,
    Chased,
    Checked,
    ChildReported,
    Claimed,
    Closed,
    Deferred,
    DeferredAmended,
    Delegated,
    Detailed,
    Disregarded,
    Dropped,
    Event,
    Expectation,
    HandedOver,
    Heard,
    HoldPosted,
    Observed,
    Opened,
    OwnerTold,
    PermissionAwaited,
    PermissionSettled,
    PickedUp,
    Prioritized,
    ReassignOrdered,
    Released,
    Restated,
    ReviewerSet,
    Ruled,
    Sent,
    StoredMessage,
    TermsPosted,
    TurnRecorded,
    Undelivered,
    Unknown,
    WithMessage,
)

MAX_CHECK_RETRIES = 2
MAX_EARLIER_QUESTIONS = 9
TIME_TO_CLAIM = timedelta(minutes=10)
# Most lines are of these, so a replay passes over them first.
_KEEP_WORKING = {
    (role, verb) for role in Role for verb in Verb if next_state(State.WORKING, role, verb) is State.WORKING
}


@dataclass(frozen=True, slots=True)
class Hold:
    """Why an assignment's clock is stopped: its state, the message that led to it and, if time ends it, when."""

    state: State
    message: StoredMessage
    seq: int
    until: datetime | None = None
    earlier: tuple[StoredMessage, ...] = ()  # The latest of the questions before this one that have had no answer.

    @property
    def texts(self) -> list[str]:
        """What was said, oldest first. Only work that was blocked more than once has more than one."""
        last = body_of(self.message)
        return [*(text for text in dict.fromkeys(map(body_of, self.earlier)) if text != last), last]


class Wait(NamedTuple):
    """A period in which it was an agent's turn, ending at its next word."""

    agent: str
    since: datetime
    until: datetime


class Activity(NamedTuple):
    """The last tool activity that was seen on an assignment, and whether its turn is still running."""

    at: datetime
    in_a_turn: bool


class TeamWait(NamedTuple):
    """How the team stands whose request is unclaimed."""

    free_since: datetime | None  # Since when one who could take it has been free. None while all of them are busy.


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
    needs_restating: bool = False  # The agent's side may take it to be over, though it is open.
    revision: int = 0  # Of the request as last posted, by its terms line.
    latest_change: str = ""  # The nonce of the last amendment or answer that its agent was sent.
    posted_terms: dict[str, TermsRecord] = field(default_factory=dict)  # By the nonce of their request.
    orders: frozenset[str] = frozenset()  # The citations of the owner's reassign orders.
    orders_done: frozenset[str] = frozenset()  # Those that a request has been seen to follow.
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
    recorded_active_at: datetime | None = None  # The last tool activity of its agent's finished turns.
    activity: Activity | None = None  # An observation, which the ledger adds to the present. No event sets it.
    team_wait: TeamWait | None = None  # Likewise.
    last_word: StoredMessage | None = None
    last_prose: StoredMessage | None = None
    said_to_us: StoredMessage | None = None  # Its latest untagged prose that was addressed to the overseer.
    hold: Hold | None = None
    permission_expiries: dict[str, datetime] = field(default_factory=dict)  # Of its unanswered requests, by id.
    chases: int = 0
    earlier_chases: int = 0  # Those of the agents that had it before.
    passed_on_at: datetime | None = None  # When it last went from one agent to another, other than an heir.
    overdue_chases: int = 0  # Chases made while overdue, since the clock last restarted.
    last_overdue_chase_at: datetime | None = None
    sent: list[Sent] = field(default_factory=list)
    told: set[str] = field(default_factory=set)
    closed: Closed | None = None
    closed_at: datetime | None = None
    priority: str | None = None
    priority_revision: int = 0
    awaited_by: tuple[str, ...] = ()  # As its agent was last told.
    awaited_at: str = ""  # The citation of the latest `/awaited` line.
    held_for: str = ""  # Why its agent has been told to start no further turn on it.
    held_at: str = ""  # The citation of the latest `/hold` line.
    details: Detailed | None = None
    ruling: Ruled | None = None  # The owner's latest.
    review_order: ReviewerSet | None = None  # The owner's latest.
    missing_verdicts: int = 0  # How often the agent of a review has ended it with none.
    obstacles: dict[str, str] = field(default_factory=dict)  # To posting its review or rework, by the notice's key.
    with_files: tuple[StoredMessage, ...] = ()  # The assignee's words that may list files.
    delegations: dict[str, Delegated] = field(default_factory=dict)  # Those that it waits for, by key.
    times_delegated: int = 0  # By its present agent.
    landing: landing_fold.Landing = landing_fold.NOT_BEGUN

    def __post_init__(self) -> None:
        self.agent, self.is_team_request = self.terms.agent, not self.terms.agent
        self.expectation = self.terms
        self.priority = self.terms.priority
        if self.posted_terms:
            self._take_terms_of(self.asked)

    @property
    def phase(self) -> State:
        """Its state in the lifecycle, by the lines alone. `state` adds what time has done."""
        if self.closed:
            return State.CLOSED
        if not self.agent:
            return State.UNCLAIMED
        return self.hold.state if self.hold else with_children(State.WORKING, bool(self.delegations))

    @property
    def party(self) -> str:
        """The assignee's name for use in a sentence: the agent, or "team ROOM" while nobody has claimed it."""
        return self.agent or f"team {self.room}"

    @property
    def reviewer(self) -> str | None:
        if self.review_order:
            return self.review_order.reviewer
        has_changed_nothing = self.closed and self.closed.commit and not self.closed.has_changes
        return None if self.terms.reviewer_is_projects and has_changed_nothing else self.terms.reviewer

    @property
    def needs_acceptance(self) -> bool:
        """Whether it is done, and its acceptance is up to a reviewer, the owner or the landing queue."""
        closed = self.closed
        return bool(closed and closed.outcome == "done" and (self.reviewer or self.ruling or closed.has_changes))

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
        if self.hold and not (self.closed or (self.hold.until and self.hold.until <= now)):
            return self.hold
        if self.delegations:
            return Hold(State.DELEGATED, next(iter(self.delegations.values())).message, self.clock_seq)
        return None

    def state(self, now: datetime) -> str:
        if self.closed:
            return "closed"
        if hold := self.active_hold(now):
            return hold.state.value
        if not self.agent:
            return "unclaimed" if now > self.claim_by() and not self.waits_for_busy_team else "posted"
        return "heard" if self.last_word else "picked_up" if self.picked_up else "posted"

    def permissions_awaited(self, now: datetime) -> list[str]:
        """Return the ids of the permission requests that hold this at `now`."""
        is_held = self.state(now) == State.AWAITING_PERMISSION
        return [id for id, until in self.permission_expiries.items() if until > now] if is_held else []

    def check_result(self) -> Checked | None:
        """Return the check's result for the `done` that holds this now. None if there is none, or it has yet to run."""
        held_citation = self.hold.message.citation if self.hold and self.hold.state in AT_THE_CHECK else None
        return self.checks[-1] if self.checks and self.checks[-1].citation == held_citation else None

    def verdict_held_in(self, message: StoredMessage) -> str | None:
        """Return `approve` or `reject` if this message says so, and is the last word that waits for the check."""
        held = self.hold.message if self.terms.holds_done and self.hold and self.hold.state in AT_THE_CHECK else None
        verb = ParsedLine(message.text).verb
        return verb if held and held.citation == message.citation and verb in VERDICTS else None

    def files(self) -> list[tuple[str, ResultFile]]:
        """Return the files that its agent has handed over, each with its room. The latest of each name counts."""
        listed = [(said.room, file) for said in self.with_files for file in split_files(ParsedLine(said.text).body)[1]]
        return list({file.name: (room, file) for room, file in listed}.values())

    @property
    def waits_for_busy_team(self) -> bool:
        return not self.agent and self.team_wait is not None and self.team_wait.free_since is None

    def claim_by(self) -> datetime:
        """Return the time at which an unclaimed team request goes to the owner, unless its team is busy then."""
        since = max(self.clock_from, (self.team_wait and self.team_wait.free_since) or self.clock_from)
        return since + min(self.normal or TIME_TO_CLAIM, TIME_TO_CLAIM)

    def turn(self, now: datetime) -> Literal["agent", "owner", "nobody"]:
        state = self.state(now)
        return (
            "owner"
            if state in (*OWNERS_TURN, State.AWAITING_PERMISSION, "unclaimed")
            else "nobody"
            if self.closed or self.active_hold(now)
            else "agent"
        )

    def silence(self, now: datetime) -> timedelta:
        """Return the time since the agent's last word, else since the opening. Nothing that we send resets it."""
        return max(timedelta(0), (self.closed_at or now) - (self.heard_at or self.opened_at))

    def agents_silence(self, now: datetime) -> timedelta:
        """Return the part of the silence that has passed since its present agent was given it."""
        since_passed_on = max(timedelta(0), now - (self.passed_on_at or self.opened_at))
        return min(self.silence(now), since_passed_on)

    def late_from(self) -> datetime:
        """Return the time since which a word from the agent has been awaited."""
        return max(self.clock_from, self.hold.until) if self.hold and self.hold.until else self.clock_from

    def quiet_from(self) -> datetime:
        """Return the time from which lateness is counted. Tool activity puts it off, though it is no word."""
        return max(self.late_from(), self.activity.at) if self.activity else self.late_from()

    def is_active(self, now: datetime) -> bool:
        """Return whether a running turn has used a tool for it, and within the normal if it has one."""
        if not (self.activity and self.activity.in_a_turn and self.turn(now) == "agent"):
            return False
        return self.normal is None or now - self.activity.at <= self.normal

    def late_by(self, now: datetime) -> timedelta | None:
        """Return how far past its normal the assignment is. None unless it is overdue."""
        if not (self.normal and self.agent and self.turn(now) == "agent") or now - self.quiet_from() <= self.normal:
            return None
        return now - self.quiet_from() - self.normal

    def past_due(self, now: datetime) -> bool:
        return not self.closed and self.due_at is not None and now > self.due_at

    def _restart_clock(self, at: datetime, seq: int) -> None:
        if at >= self.clock_from:
            self.clock_from, self.clock_seq, self.overdue_chases, self.last_overdue_chase_at = at, seq, 0, None

    def _apply_line(
        self, role: Role, verb: Verb, message: StoredMessage, seq: int, until: datetime | None = None
    ) -> None:
        """Set or lift the hold, as the lifecycle says for this line."""
        if not self.hold and (role, verb) in _KEEP_WORKING:
            return
        at = datetime.fromisoformat(message.at)
        if self.hold and self.hold.until and self.hold.until <= at:
            self.clock_from, self.hold = self.late_from(), None
        old = self.hold
        state = old.state if old else with_children(State.WORKING, bool(self.delegations))
        # An agent's line is recorded only if it counts, but all of the overseer's are.
        following = next_state(state, role, verb, role is Role.ASSIGNEE or same(message.room, self.room))
        if isinstance(following, Disregard):
            return
        self.needs_restating |= following in (State.UNASKED, State.CLOSED)
        if following is State.CLOSED:  # Only evidence closes. Where a restore has lost that, the owner decides.
            following = State.STALLED
        elif following is State.UNASKED:  # It stays its agent's until the request to the next is seen.
            return
        elif following is state and (not old or next_state(State.WORKING, role, verb) is not state):
            return  # The verb leaves this state alone, rather than setting it anew.
        if old:
            # A message attributed late can't lift a hold that came after it. Repeating a hold changes nothing.
            earlier = message.room == old.message.room and old.message.follows(message)
            if earlier or (following is state and (message.text, until) == (old.message.text, old.until)):
                return
            self._restart_clock(at, seq)
        asked = (
            (*old.earlier, old.message)[-MAX_EARLIER_QUESTIONS:] if old and state is following is State.BLOCKED else ()
        )
        self.hold = (
            None if following in (State.WORKING, State.DELEGATED) else Hold(following, message, seq, until, asked)
        )

    def _record_word(
        self, message: StoredMessage, verb: str | None, seq: int, until: str | None = None, *, judged: bool = False
    ) -> None:
        """Record a word from the assignee, and restart its clock."""
        at = datetime.fromisoformat(message.at)
        was_its_turn = not (self.delegations or (self.hold and not (self.hold.until and self.hold.until <= at)))
        if at >= (late_from := self.late_from()) and was_its_turn:
            self.waits.append(Wait(self.agent, late_from, at))
        latest = self.last_word
        if latest is None or message.room != latest.room or message.follows(latest):
            self.last_word = message
        if not verb and (self.last_word is message or self.last_prose is None):
            self.last_prose = message
        if not (verb or judged) and OVERSEER in (said := ParsedLine(message.text)).mentions and not said.tag:
            self.said_to_us = message
        if verb and FILES_MARK in message.text:
            self.with_files += (message,)
        self.picked_up, self.heard_at = True, max(at, self.heard_at or at)
        if not self.closed:  # A `done` that has not closed it is waiting for its check.
            said_verb = verb_of(verb or "", has_check=True, has_end=until is not None)
            lacks_verdict = said_verb is Verb.SUBMIT and bool(self.terms.review_of)
            self.missing_verdicts += lacks_verdict and self.phase not in AT_THE_CHECK
            self._apply_line(Role.ASSIGNEE, said_verb, message, seq, datetime.fromisoformat(until) if until else None)
            if lacks_verdict and self.missing_verdicts > 1:
                self._give_up(seq)
        self._restart_clock(at, seq)

    def _give_up(self, seq: int) -> None:
        """Make it the owner's turn, instead of sending the agent's last word back again."""
        if self.hold and isinstance(following := next_state(self.hold.state, Role.OVERSEER, Verb.GIVE_UP), State):
            self.hold = Hold(following, self.hold.message, seq)

    def _settle_permission(self, settled: PermissionSettled, seq: int) -> None:
        """Stop waiting for one permission request. The hold lasts while any other is pending."""
        self.permission_expiries.pop(settled.id, None)
        if not (others := self.permissions_awaited(datetime.fromisoformat(settled.message.at))):
            self._apply_line(Role.ASSIGNEE, Verb.STOP_WAITING, settled.message, seq)
        elif self.hold:
            self.hold = replace(self.hold, until=max(self.permission_expiries[id] for id in others))

    def _change_assignee(self, agent: str, message: StoredMessage, seq: int) -> None:
        """Switch to a new assignee.

        What the previous agent said is no longer the assignee's word, though the silence still runs from it.
        """
        self.agent, self.expectation, self.picked_up = agent, self.terms, False
        self.hold = self.last_word = self.last_prose = self.said_to_us = self.recorded_active_at = None
        self.with_files, self.missing_verdicts = (), 0
        self.earlier_chases, self.passed_on_at = self.chases, datetime.fromisoformat(message.at)
        self.permission_expiries, self.delegations, self.times_delegated = {}, {}, 0
        self._restart_clock(max(datetime.fromisoformat(message.at), self.clock_from), seq)

    def _take_terms_of(self, request: StoredMessage) -> None:
        """Take what a request's terms line says. It is news only to a journal that was restored from a backup."""
        if record := self.posted_terms.get(request.nonce or ""):
            self.revision, self.latest_change = record.revision, record.latest_change
            self.awaited_by, self.held_for = record.awaited_by, record.hold
            _set_priority(self, record.priority, record.priority_revision)
            self.is_team_request |= record.team
            self.declined |= set(record.declined)
            self.orders_done |= set(record.orders)
            if self.ordered_to and self.ordered_to.message.citation in self.orders_done:
                self.ordered_to = None

    def _take_order(self, order: ReassignOrdered) -> None:
        """Keep the owner's reassign order, unless it is read after a request that has followed it."""
        message = order.message
        self.orders |= {message.citation}
        # Old rooms have only the times to go by. A request dated after we saw the order shows a clock set back.
        goes_by_time = not self.revision and (self.terms.recovered or self.asked is not self.terms.message)
        if goes_by_time and message.at[:19] < self.asked.at[:19] <= message.seen_at[:19]:
            self.ordered_to = None
        else:
            self.ordered_to = None if message.citation in self.orders_done else order

    def apply(self, event: Event) -> None:
        data = event.data
        if type(data) is OwnerTold:
            self.told.add(data.key)
            if data.obstacle:
                self.obstacles[data.key] = data.obstacle
            return
        if isinstance(data, Sent):
            self.sent.append(data)
        elif type(data) is TurnRecorded and data.active_at:
            self.recorded_active_at = datetime.fromisoformat(data.active_at)
        elif type(data) is Detailed:
            self.details = data
        elif type(data) is Ruled:
            self.ruling = data
        elif type(data) is ReviewerSet:
            self.review_order, self.ruling = data, None
        elif type(data) in landing_fold.KINDS:
            self.landing = self.landing.after(data)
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
                self.delegations = {}
            case Delegated():
                self._apply_line(Role.ASSIGNEE, Verb.DELEGATE, data.message, event.seq)
                self.delegations[data.key], self.times_delegated = data, data.number
                at = datetime.fromisoformat(data.message.at)
                self.picked_up, self.heard_at = True, max(at, self.heard_at or at)
            case ChildReported():
                self.delegations.pop(data.message.nonce or "", None)
                self.latest_change = data.message.nonce or ""
                self._restart_clock(datetime.fromisoformat(data.message.at), event.seq)
            case Claimed():
                self.agent, self.picked_up = data.message.nick, True
                self.passed_on_at = self.passed_on_at and datetime.fromisoformat(data.message.at)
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
                self._take_order(data)
            case HandedOver(why="retirement"):
                self.agent, self.forebears = data.agent, (*self.forebears, self.agent)
            case HandedOver():
                self.worked_on_by += (self.agent,) if self.last_word else ()
                self._change_assignee(data.agent, data.message, event.seq)
                self.is_team_request, self.forebears, self.checks = False, (), []
                if (order := self.ordered_to) and data.message.nonce not in self.posted_terms:  # An old room's.
                    self.ordered_to = (
                        None if same(order.to, data.agent) or order.message.at < data.message.at else order
                    )
                self.expectation = self.terms if self.terms.expect_source == "delegation" else data
            case Checked():
                self.checks.append(data)
                failures = sum(not (check.passed or check.trouble) for check in self.checks)
                if not data.passed and (data.trouble or failures > MAX_CHECK_RETRIES):
                    self._give_up(event.seq)
            case PickedUp():
                self.picked_up = True
            case Observed():
                self.picked_up = True
                self._apply_line(Role.ASSIGNEE, Verb(data.verb), data.message, event.seq)
            case Chased():
                self.chases += 1
                if self.late_by(at := datetime.fromisoformat(event.at)) is not None:
                    self.overdue_chases, self.last_overdue_chase_at = self.overdue_chases + 1, at
            case Restated():
                self.asked, self.needs_restating = data.message, False
                self._take_terms_of(data.message)
            case Sent():
                self._apply_line(Role.OVERSEER, Verb(data.verb), data.message, event.seq)
                if isinstance(data, Answered | Amended) and same(data.message.room, self.room):
                    self.latest_change = data.message.nonce or ""
            case TermsPosted():
                _keep_terms(self.posted_terms, data)
            case Prioritized():
                _set_priority(self, data.priority, data.revision)
            case AwaitedPosted():
                self.awaited_by, self.awaited_at = data.by, data.message.citation
            case HoldPosted():
                self.held_for, self.held_at = data.why, data.message.citation
                if not data.why:
                    self._restart_clock(datetime.fromisoformat(data.message.at), event.seq)
            case Disregarded(restate=True):
                self.needs_restating = True
            case PermissionAwaited():
                self.picked_up, self.permission_expiries[data.id] = True, datetime.fromisoformat(data.until)
                until = max(self.permission_expiries.values())
                self._apply_line(Role.ASSIGNEE, Verb.ASK_PERMISSION, data.message, event.seq, until)
            case PermissionSettled():
                self._settle_permission(data, event.seq)
        if self.picked_up and not self.picked_up_at:
            self.picked_up_at = datetime.fromisoformat(data.message.at if isinstance(data, WithMessage) else event.at)


@dataclass(slots=True)
class UnpostedRequest:
    """A request that has an id, and has not been seen in a room: it is deferred, being sent, or was never sent."""

    id: str
    state: State = State.UNASKED
    deferred: Deferred | None = None  # With the agent that the owner has since reassigned it to.
    actor: str = ""  # Who deferred it.
    amendments: tuple[str, ...] = ()
    dropped: Dropped | None = None
    ruling: Ruled | None = None
    review_order: ReviewerSet | None = None
    undelivered: Undelivered | None = None
    orders: frozenset[str] = frozenset()
    told: dict[str, OwnerTold] = field(default_factory=dict)  # By key.
    posted_terms: dict[str, TermsRecord] = field(default_factory=dict)
    priority: str | None = None
    priority_revision: int = 0

    def apply(self, event: Event) -> None:
        match data := event.data:
            case Deferred():
                self.deferred, self.actor, self.priority = data, event.actor, data.priority
                self._move(Role.OVERSEER, Verb.DEFER)
            case DeferredAmended():
                self.amendments += (data.text,)
            case Dropped():
                self.dropped = data
                self._move(Role.OWNER, Verb.CANCEL)
            case ReassignOrdered() if self.deferred:
                self.deferred, self.told = self.deferred.model_copy(update={"agent": data.to}), {}
                self.orders |= {data.message.citation}
            case Prioritized():
                _set_priority(self, data.priority, data.revision)
            case Ruled():
                self.ruling = data
            case ReviewerSet():
                named = {"reviewer": data.reviewer, "reviewer_is_projects": None}
                self.deferred = self.deferred and self.deferred.model_copy(update=named)
                self.review_order, self.ruling = data, None
            case Undelivered():
                self.undelivered = data
            case OwnerTold():
                self.told[data.key] = data
            case TermsPosted():
                _keep_terms(self.posted_terms, data)

    def _move(self, role: Role, verb: Verb) -> None:
        if isinstance(following := next_state(self.state, role, verb), State):
            self.state = following


def _set_priority(work: Assignment | UnpostedRequest, priority: str, revision: int) -> None:
    """Change the priority, unless a later change has been read already, as it may be after a restore."""
    if revision > work.priority_revision:
        work.priority, work.priority_revision = priority, revision


def _keep_terms(posted_terms: dict[str, TermsRecord], posted: TermsPosted) -> None:
    if isinstance(record := read_record(posted.message.text), TermsRecord):
        posted_terms[record.request] = record


@dataclass
class Fold:
    """The assignments and the unposted requests that a run of events has produced."""

    assignments: dict[str, Assignment] = field(default_factory=dict)
    unposted: dict[str, UnpostedRequest] = field(default_factory=dict)
    events_read: int = 0
    unknown_kinds: set[str] = field(default_factory=set)

    def apply(self, event: Event) -> None:
        """Apply one event. Events of a request whose beginning this fold has not seen are counted and skipped."""
        self.events_read += 1
        id, data = event.stream or "", event.data
        if type(data) is Unknown:  # Quicker than `isinstance`, which goes through pydantic's metaclass.
            self.unknown_kinds.add(event.kind)
        elif assignment := self.assignments.get(id):
            assignment.apply(event)
        elif id and type(data) is Opened:
            at, request = datetime.fromisoformat(data.message.at), self.unposted.pop(id, None)
            terms, orders = (request.posted_terms, request.orders) if request else ({}, frozenset())
            self.assignments[id] = Assignment(
                id, data, event.seq, at, data.message, at, event.seq, posted_terms=terms, orders_done=orders
            )
            self.assignments[id].review_order = request.review_order if request else None
            if request and request.ruling and request.ruling.ruling in ("reject", "discard"):  # After a restore.
                self.assignments[id].ruling = request.ruling
            if request and request.priority:
                _set_priority(self.assignments[id], request.priority, request.priority_revision)
        elif id in self.unposted or (id and type(data) in (Deferred, Undelivered, TermsPosted, Ruled, ReviewerSet)):
            self.unposted.setdefault(id, UnpostedRequest(id)).apply(event)


def fold(events: Iterable[Event]) -> Fold:
    """Replay events, oldest first."""
    result = Fold()
    for event in events:
        result.apply(event)
    return result


def body_of(message: StoredMessage) -> str:
    """Return a message's text without its mentions, tag and verb, or an agent's list of files.

    A verdict stays, since the text may mean the opposite without it. To an older release it was part of the prose.
    """
    said = ParsedLine(message.text)
    body = split_files(said.body)[0] if said.verb in AGENT_VERBS and FILES_MARK in said.body else said.body
    return ": ".join(filter(None, [said.verb, body])) if said.verb in VERDICTS else body
