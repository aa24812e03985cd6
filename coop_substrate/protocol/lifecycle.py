"""The lifecycle of an assignment: its states, and the one table of what each line does to them. Pure.

The overseer's ledger, an agent's inbox, `coop reply` and the task files all call `next_state`, so they agree on
whose turn it is. To add a state or a verb, add it to its enum and give it rows in `TRANSITIONS`.

Most rows say which states a verb leaves alone. That is how small talk does not withdraw a question, and how a
runner's remark does not overrule the agent's own word.
"""

from enum import StrEnum
from functools import cache


class State(StrEnum):
    UNASKED = "unasked"  # Not asked of this agent, or no longer.
    WAITING = "waiting"  # Deferred until other work is done. Only the ledger knows of it.
    UNCLAIMED = "unclaimed"  # Asked of a team, and nobody has taken it.
    WORKING = "working"
    QUEUED = "queued"
    HELD = "held"  # By a brake.
    PAUSED = "paused"
    BLOCKED = "blocked"
    STALLED = "stalled"
    IDLE = "idle"
    CHECKING = "checking"
    CHECK_FAILED = "check_failed"
    AWAITING_PERMISSION = "awaiting_permission"  # Its turn is still running, so only the ledger keeps this state.
    DELEGATED = "delegated"  # Working, but for children that it waits for. Neither side stores it: see `with_children`.
    CLOSED = "closed"


class Role(StrEnum):
    """What the speaker of a line is to the assignment. A runner speaks under its agent's nick."""

    OVERSEER = "overseer"
    OWNER = "owner"
    ASSIGNEE = "assignee"
    TAKER = "taker"  # The assignee of a team's request, whose decline gives it back to the team.
    TEAMMATE = "teammate"  # Any other member of that team who has not declined it.
    OTHER = "other"


class Verb(StrEnum):
    """The verbs of the room grammar, and a few that stand for a verb in a particular setting."""

    DEFER = "defer"  # No line: the request is kept for later.
    REQUEST = "request"
    OFFER = "offer"  # A request that names no agent.
    REASSIGN = "reassign"  # A request that names another agent than the assignee.
    AMEND = "amend"
    ANSWER = "answer"
    CHASE = "chase"
    CHILD = "child"
    HANDOVER = "handover"
    CANCEL = "cancel"
    CLOSED = "closed"
    GIVE_UP = "give_up"  # No line: the check can't be run or keeps failing, or a review still has no verdict.
    PROSE = ""
    ACK = "ack"
    PROGRESS = "progress"
    BLOCKED = "blocked"
    PAUSED = "paused"
    DONE = "done"
    APPROVE = "approve"
    REJECT = "reject"
    SUBMIT = "submit"  # A `done` or a verdict on work that has a check, or a `done` on a review.
    FAILED = "failed"
    DECLINED = "declined"
    DELEGATE = "delegate"  # A `/delegation` line.
    CLAIMED = "claimed"
    QUEUED = "queued"
    HELD = "held"
    STALLED = "stalled"
    RESUMED = "resumed"
    IDLE = "idle"
    ASK_PERMISSION = "ask_permission"  # A `/permission` line that names the assignment.
    STOP_WAITING = "stop_waiting"  # The last of its permission requests is answered, or has ended.


class Disregard(StrEnum):
    """Why a line changes nothing."""

    NOT_YOURS = "not_yours"
    WRONG_VERB = "wrong_verb"
    WRONG_ROOM = "wrong_room"
    NOT_ASKED = "not_asked"
    ALREADY_CLOSED = "already_closed"


AT_THE_CHECK = (State.CHECKING, State.CHECK_FAILED)
OWNERS_TURN = (State.BLOCKED, State.STALLED, State.IDLE, State.CHECK_FAILED)
# The agent can do nothing more until the overseer speaks or a time comes.
AGENT_WAITS = (State.PAUSED, State.CHECKING, *OWNERS_TURN)
ASSIGNED = (State.WORKING, State.QUEUED, State.HELD, State.AWAITING_PERMISSION, State.DELEGATED, *AGENT_WAITS)
OPEN = (State.UNCLAIMED, *ASSIGNED)

_UNPOSTED = (State.UNASKED, State.WAITING)
_RUNNERS_TO_CHANGE = (State.WORKING, State.QUEUED, State.HELD, State.STALLED, State.IDLE)
_AWAITING = (State.AWAITING_PERMISSION,)
_DELEGATED = (State.DELEGATED,)
_OVERSEER, _AGENT = (Role.OVERSEER,), (Role.ASSIGNEE, Role.TAKER)
_FINISHED = (Verb.DONE, Verb.APPROVE, Verb.REJECT, Verb.FAILED)
_SAME = None

# Who says it, what they say, in which states, and the state that follows. The first row that fits a line decides.
TRANSITIONS: tuple[tuple[tuple[Role, ...], tuple[Verb, ...], tuple[State, ...], State | None], ...] = (
    (_OVERSEER, (Verb.DEFER,), (State.UNASKED,), State.WAITING),
    (_OVERSEER, (Verb.REQUEST,), _UNPOSTED, State.WORKING),
    (_OVERSEER, (Verb.OFFER,), _UNPOSTED, State.UNCLAIMED),
    (_OVERSEER, (Verb.REASSIGN,), OPEN, State.WORKING),
    (_OVERSEER, (Verb.AMEND, Verb.ANSWER), (State.CHECKING, *OWNERS_TURN), State.WORKING),
    (_OVERSEER, (Verb.GIVE_UP,), (State.CHECKING,), State.CHECK_FAILED),
    (_OVERSEER, (Verb.HANDOVER,), OPEN, State.UNASKED),
    (_OVERSEER, (Verb.CANCEL, Verb.CLOSED), OPEN, State.CLOSED),
    (_OVERSEER, (Verb.CHILD,), _DELEGATED, State.WORKING),
    (_OVERSEER, (Verb.CHILD,), OPEN, _SAME),
    (_OVERSEER, (Verb.REQUEST, Verb.OFFER, Verb.AMEND, Verb.ANSWER, Verb.CHASE, Verb.GIVE_UP), OPEN, _SAME),
    ((Role.OWNER,), (Verb.CANCEL,), (State.WAITING, *OPEN), State.CLOSED),
    # The agent's own words.
    (_AGENT, (Verb.DELEGATE,), (*_RUNNERS_TO_CHANGE, State.PAUSED), State.DELEGATED),
    (_AGENT, (Verb.DELEGATE,), ASSIGNED, _SAME),
    (_AGENT, (Verb.ACK, Verb.PROGRESS), _DELEGATED, _SAME),
    (_AGENT, (Verb.ACK, Verb.PROGRESS), ASSIGNED, State.WORKING),
    (_AGENT, (Verb.PROSE,), (State.STALLED, State.IDLE, *_AWAITING), State.WORKING),
    (_AGENT, (Verb.BLOCKED,), ASSIGNED, State.BLOCKED),
    (_AGENT, (Verb.PAUSED,), ASSIGNED, State.PAUSED),
    (_AGENT, (Verb.SUBMIT,), ASSIGNED, State.CHECKING),
    ((Role.TAKER,), (Verb.DECLINED,), ASSIGNED, State.UNCLAIMED),
    (_AGENT, (*_FINISHED, Verb.DECLINED), ASSIGNED, State.CLOSED),
    # What its runner observes.
    (_AGENT, (Verb.QUEUED,), (*_RUNNERS_TO_CHANGE, *_DELEGATED), State.QUEUED),
    (_AGENT, (Verb.HELD,), (*_RUNNERS_TO_CHANGE, *_DELEGATED), State.HELD),
    (_AGENT, (Verb.STALLED,), (*_RUNNERS_TO_CHANGE, State.PAUSED, *_AWAITING, *_DELEGATED), State.STALLED),
    (_AGENT, (Verb.IDLE,), (*_RUNNERS_TO_CHANGE, *_AWAITING), State.IDLE),
    (_AGENT, (Verb.RESUMED,), _RUNNERS_TO_CHANGE, State.WORKING),
    (_AGENT, (Verb.ASK_PERMISSION,), (*_RUNNERS_TO_CHANGE, *_AWAITING, *_DELEGATED), State.AWAITING_PERMISSION),
    (_AGENT, (Verb.STOP_WAITING,), _AWAITING, State.WORKING),
    (_AGENT, (Verb.ASK_PERMISSION, Verb.STOP_WAITING), ASSIGNED, _SAME),
    (
        _AGENT,
        (Verb.PROSE, Verb.CLAIMED, Verb.QUEUED, Verb.HELD, Verb.STALLED, Verb.IDLE, Verb.RESUMED),
        ASSIGNED,
        _SAME,
    ),
    # The first of a team to claim a request, or to give any word on it but a decline, takes it.
    ((Role.TEAMMATE,), (Verb.CLAIMED, Verb.ACK, Verb.PROGRESS), (State.UNCLAIMED,), State.WORKING),
    ((Role.TEAMMATE,), (Verb.BLOCKED,), (State.UNCLAIMED,), State.BLOCKED),
    ((Role.TEAMMATE,), (Verb.PAUSED,), (State.UNCLAIMED,), State.PAUSED),
    ((Role.TEAMMATE,), (Verb.SUBMIT,), (State.UNCLAIMED,), State.CHECKING),
    ((Role.TEAMMATE,), _FINISHED, (State.UNCLAIMED,), State.CLOSED),
    ((Role.TEAMMATE,), (Verb.DECLINED,), OPEN, _SAME),
)

# These say where the work now is, or that it is over, so they count in whichever room they are said.
_ANY_ROOM = (Verb.DEFER, Verb.REQUEST, Verb.OFFER, Verb.REASSIGN, Verb.CANCEL, Verb.CLOSED, Verb.GIVE_UP)

_NEXT = {
    (state, role, verb): following or state
    for roles, verbs, states, following in reversed(TRANSITIONS)
    for role in roles
    for verb in verbs
    for state in states
}
_MAY_SAY = {(role, verb) for _, role, verb in _NEXT}


def next_state(state: State, role: Role, verb: Verb, right_room: bool = True) -> State | Disregard:
    """Return the state that follows a line, or the reason to disregard the line.

    `right_room` is whether it was said in the room where the work was last asked.
    """
    following = _NEXT.get((state, role, verb))
    if following is None and role in (Role.TEAMMATE, Role.OTHER):
        return Disregard.NOT_YOURS
    if (role, verb) not in _MAY_SAY:
        return Disregard.WRONG_VERB
    if not right_room and verb not in _ANY_ROOM:
        return Disregard.WRONG_ROOM
    if following is None and state is State.CLOSED:
        return Disregard.ALREADY_CLOSED
    if following is None:
        return Disregard.WRONG_VERB if state in OPEN else Disregard.NOT_ASKED
    return following


def with_children(state: State, waits_for_any: bool) -> State:
    """Return the state of work, given whether it waits for a child.

    A question or a stall comes first, and the children outlast it. So work is `delegated` again once that is over.
    """
    if state not in (State.WORKING, State.DELEGATED):
        return state
    return State.DELEGATED if waits_for_any else State.WORKING


@cache
def verb_of(
    written: str, *, has_check: bool = False, is_review: bool = False, has_end: bool = True, has_text: bool = True
) -> Verb:
    """Return the table's verb for the one written in a line.

    A pause that has no end is only progress. On a review, neither `done` nor a `reject` with no remarks is a verdict.
    """
    if has_check and written in (Verb.DONE, Verb.APPROVE, Verb.REJECT):
        return Verb.SUBMIT
    if is_review and (written == Verb.DONE or (written == Verb.REJECT and not has_text)):
        return Verb.SUBMIT
    return Verb.PROGRESS if written == Verb.PAUSED and not has_end else Verb(written)


def role_of(nick: str, assignee: str, *, is_team_request: bool = False, declined: frozenset[str] = frozenset()) -> Role:
    """Return what an agent is to an assignment. `assignee` is empty if there is none, and `declined` is lower case."""
    if nick.lower() == assignee.lower():
        return Role.TAKER if is_team_request else Role.ASSIGNEE
    return Role.TEAMMATE if is_team_request and nick.lower() not in declined else Role.OTHER


def next_taker(taker: str, declined: frozenset[str], nick: str, written: str) -> tuple[str, frozenset[str]]:
    """Return who has a team's request (empty: nobody) and who has declined it, after a line of `nick`'s on it.

    Nicks are in lower case.
    """
    role = role_of(nick, taker, is_team_request=True, declined=declined)
    following = next_state(State.WORKING if taker else State.UNCLAIMED, role, verb_of(written))
    if isinstance(following, Disregard):
        return taker, declined
    if written == Verb.DECLINED:
        return "" if following is State.UNCLAIMED else taker, declined | {nick}
    return nick, declined
