"""Check that each event cites a message under the right name, given the events before it. No I/O."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, is_host_nick, same
from coop_substrate.protocol.grammar import OUTCOMES, VERDICTS, ParsedLine, names_id
from quartermaster.fold import Assignment, Fold
from quartermaster.journal import events
from quartermaster.journal.events import Closed, Event, Opened, StoredMessage
from quartermaster.karma.interface import KarmaChecker
from quartermaster.ledger import citation_rules
from quartermaster.ledger.senders import SENDER_KINDS, sender_kind


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Refusal("bad_evidence", otherwise)


class EvidenceChecker:
    """A checker of each event's evidence, fed the journal in order.

    It keeps only the open assignments, karma, and the ids of cancelled and unlanded work, so memory hardly grows.
    """

    def __init__(self) -> None:
        self._open = Fold()
        self._karma = KarmaChecker()
        self._owner = ""
        self._cancelled_by: dict[str, set[str]] = {}  # The ids that each citation has cancelled.
        self._unlanded: dict[str, str] = {}  # The commit of each close with changes, until it lands.
        self.closes = 0
        self.senders = dict.fromkeys(SENDER_KINDS, 0)  # The closes, by how far their sender is known.

    @property
    def unknown_kinds(self) -> set[str]:
        return self._open.unknown_kinds

    def take(self, event: Event) -> None:
        """Check and apply the next event, oldest first. Raises Refusal for one that should never have been written."""
        self._check(event, event.stream or "")
        self._open.apply(event)
        self._karma.take(event)
        if isinstance(event.data, events.OwnerNamed):
            self._owner = event.data.owner
        elif isinstance(event.data, Closed):
            self.closes += 1
            self.senders[sender_kind(event.data.message)] += 1
            if event.data.outcome == "cancelled":
                self._cancelled_by.setdefault(event.data.message.citation, set()).add(event.stream or "")
            if event.data.commit and event.data.has_changes:
                self._unlanded[event.stream or ""] = event.data.commit
            del self._open.assignments[event.stream or ""]
        elif isinstance(event.data, events.Landed):
            del self._unlanded[event.stream or ""]

    def _check(self, event: Event, id: str) -> None:
        work = self._open.assignments.get(id)
        match event.data:
            case Opened() as opened:
                _check_opening(id, opened)
            case Closed() as closed:
                if work is None or closed.outcome not in (*OUTCOMES, "cancelled"):
                    raise Refusal("bad_evidence", f'{id} was not open, or can never end "{closed.outcome}".')
                self._check_close(work, closed)
            case events.Heard(message=message) if work:
                said_by_it = same(message.nick, work.agent)
                _require(said_by_it, f"{message.nick}'s message is counted as the word of {work.agent}.")
            case events.Delegated(message=message):
                is_its_own = work and same(message.nick, work.agent) and message.trust == "verified"
                _require(is_its_own, f"{message.nick} delegates for {id}, which is not its own open work.")
            case events.Claimed(message=message):
                was_free = work and not work.agent and message.trust in ("verified", "unsigned")
                _require(was_free, f"{id} was not there for {message.nick} to claim.")
            case events.HandedOver(message=message, agent=agent):
                by_the_host = is_host_nick(message.nick) and message.trust == "verified"
                says_so = by_the_host and agent.lower() in message.text.lower()
                _require(says_so, f"{id} passes to {agent} without the host's line that says so.")
            case events.ReassignOrdered(message=message) | events.Dropped(message=message):
                _require(self._is_owners(message), f"{id} is reassigned or dropped without the owner's verified word.")
            case events.Ruled(message=message) | events.ReviewerSet(message=message):
                _require(
                    self._is_owners(message), f"{id} has a ruling or a reviewer without the owner's verified word."
                )
            case events.LandOrdered(message=message, commit=commit):
                is_said = self._is_owners(message) and names_id(message.text, id) and commit in message.text
                _require(is_said, f"{id} is approved for landing without the owner's verified word on that commit.")
            case events.Landed(commit=commit) | events.Pushed(commit=commit):
                _require(self._unlanded.get(id) == commit, f"{id} lands twice, or a commit that it did not close with.")
            case events.GoalCancelled(message=message, id=goal) | events.GoalBudgetSet(message=message, id=goal):
                is_said = self._is_owners(message) and names_id(message.text, goal)
                _require(is_said, f"{goal} is cancelled or given a budget without the owner's verified word.")
            case events.QuestionAnswered(message=message, id=question):
                _require(self._is_owners(message), f"{question} is answered without the owner's verified word.")
            case events.PermissionAnswered(message=message, id=request):
                is_ours = same(message.nick, OVERSEER) and message.trust == "verified"
                _require(is_ours, f"{request} is answered without the overseer's verified line.")

    def _is_owners(self, message: StoredMessage) -> bool:
        return same(message.nick, self._owner) and message.trust == "verified"

    def _check_close(self, work: Assignment, closed: Closed) -> None:
        cancelled = self._cancelled_by.get(closed.message.citation, ())
        takes_judgement = citation_rules.check_close(work, closed.message, closed.outcome, self._owner, cancelled)
        if closed.verdict:
            says_so = closed.verdict in VERDICTS and ParsedLine(closed.message.text).verb == closed.verdict
            is_its_own = not closed.judged_by or work.verdict_held_in(closed.message)
            is_sound = says_so and is_its_own and closed.outcome == "done"
            _require(is_sound, f"{work.id} has the verdict {closed.verdict}, which its agent did not give.")
        if closed.judged_by:
            return
        # A review also ends, with no verdict, on one from an author of the work.
        is_by_verb = closed.verdict or (work.terms.review_of and ParsedLine(closed.message.text).verb in VERDICTS)
        _require(
            is_by_verb or not takes_judgement, f"{work.id} is closed on prose, and nobody is named as having judged it."
        )
        if work.terms.check and closed.outcome == "done":
            checked = [(check.citation, check.commit) for check in work.checks if check.passed]
            passed = (closed.message.citation, closed.commit) in checked
            _require(passed, f"{work.id} is closed as done, and its check has not passed.")


def _check_opening(id: str, opened: Opened) -> None:
    message, said = opened.message, ParsedLine(opened.message.text)
    asks = (said.tag, said.verb, said.mentions[:1]) == (id, "request", tuple(opened.agent.lower().split()))
    is_ours = same(message.nick, OVERSEER) and message.trust == "verified"
    _require(asks and is_ours, f"{id} opens without the overseer's request to {opened.agent or 'a team'}.")
