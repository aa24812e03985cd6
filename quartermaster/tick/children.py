"""The tick's duty to agents that delegate: open each child, and tell its parent what came of it.

The nonces of the child's request and of the report both come from the delegation's key. So each is posted once,
however often a crash or a restored backup has this repeated.
"""

from coop_substrate.formats.errors import TRANSIENT_CODES, Refusal
from coop_substrate.formats.text import excerpt, one_line, quoted
from coop_substrate.protocol.grammar import CHILD
from coop_substrate.protocol.priority import rank
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster import delegation_rules
from quartermaster.dispatch import details
from quartermaster.dispatch.follow_up import find_room, send_follow_up
from quartermaster.dispatch.request import send_request
from quartermaster.dispatch.reviews import pass_on_files
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Delegated, Terms
from quartermaster.ledger import children, goals
from quartermaster.ledger.acceptance import PASSED, STUCK, Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.landing_text import describe_landed
from quartermaster.ledger.owner_inbox import budget_need
from quartermaster.ledger.status_text import result_of
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult

_MOST_RESULT_CHARACTERS = 1_000_000
_ENDINGS = {
    Stage.ACCEPTED: "is done",
    Stage.SKIPPED: "was skipped by the owner",
    Stage.FAILED: "failed",
    Stage.DECLINED: "was declined",
    Stage.CANCELLED: "was cancelled by the owner",
    Stage.REJECTED: "was rejected",
    Stage.UNLANDED: "failed to land",
    Stage.UNREVIEWED: "got no verdict from its reviewer",
}


def move_on(overseer: Overseer, result: TickResult) -> None:
    """Open each child that is due, and report on each that has ended. One that fails does not hold up the others."""
    with overseer.ledger.reading():
        due = children.due(overseer.ledger)
    failures = []
    for parent, delegated, child in sorted(due, key=lambda awaited: rank(awaited.parent.priority)):
        try:
            if not child:
                _open(overseer, parent, delegated, result)
            elif child.stage in (*PASSED, *STUCK) and not details.may_follow(overseer, child.work):
                _report_ending(overseer, parent, delegated, child)
        except Refusal as refusal:
            if refusal.is_journal_error:
                raise
            failures.append(refusal)
    if failures:
        raise failures[0]


def results_to_pass_on(ledger: LedgerReader) -> list[Assignment | None]:
    """List the children whose result is yet to be reported to their parent."""
    return [child.work for _, _, child in children.due(ledger) if child]


def _open(overseer: Overseer, parent: Assignment, delegated: Delegated, result: TickResult) -> None:
    """Post a child's request, or else tell the parent why not. A spent budget only delays it."""
    ledger, nonce = overseer.ledger, new_nonce(f"child {delegated.key}")
    try:
        with ledger.reading():
            goal = goals.find(ledger.journal, parent.terms.goal or "")
            is_in_doubt = ledger.is_pending(ledger.id_with_nonce(nonce))
            if is_in_doubt or (goal and budget_need(goal)) or not _still_waits(overseer, parent, delegated):
                return
            terms = _terms(overseer, parent, delegated)
        result["asked"].append(send_request(overseer, terms, nonce, parent.agent)[0].id)
    except Refusal as refusal:
        if refusal.is_journal_error or refusal.code in TRANSIENT_CODES:
            raise
        _report(overseer, parent, delegated, f"{one_line(delegated.to, 60)} was not asked. {refusal.finding}")


def _terms(overseer: Overseer, parent: Assignment, delegated: Delegated) -> Terms:
    """Build a child's request, which takes nothing of its parent's but the goal and the priority. Raises Refusal."""
    roster, ancestors = overseer.roster, (*(parent.terms.ancestors or ()), parent.id)
    requesters = (*(parent.terms.requesters or ()), parent.agent)
    delegation_rules.check_request(delegated.request)
    delegation_rules.check_caps(roster.brakes, parent.id, depth=len(ancestors), number=delegated.number)
    # Work up the chain may have been reassigned since it was delegated.
    holders = [work.agent for work in map(overseer.ledger.find, ancestors) if work and work.agent]
    helpers = delegation_rules.helpers_named(roster, delegated.to, overseer.team_of)
    for helper in helpers:
        delegation_rules.check_helper(roster, helper, [*holders, *requesters])
    return Terms(
        agent="" if helpers[1:] else helpers[0].nick,
        room=overseer.room_of(helpers[0]) if roster.find(delegated.to) else delegated.to,
        request=delegated.request,
        goal=parent.terms.goal,
        priority=parent.priority,
        parent=parent.id,
        requester=parent.agent,
        ancestors=ancestors,
        requesters=requesters,
        delegation=delegated.key,
    )


def _report_ending(overseer: Overseer, parent: Assignment, delegated: Delegated, child: Acceptance) -> None:
    if child.work and details.is_fresh(overseer, child.work):
        catch_up(overseer, [child.work.room])
    with overseer.ledger.reading():
        stage, _, work, _ = acceptance_of(overseer.ledger, child.id)
    if not (work and work.closed and stage in _ENDINGS):
        return
    lines = [f'{work.id} ({work.party}), "{one_line(delegated.request, 80)}", {_ENDINGS[stage]}.']
    if work.landing.landed:
        lines.append(f"Its change has {describe_landed(work)}. A workspace that was made before then does not have it.")
    if work.closed.outcome != "cancelled":
        lines.append(f"In the words of {work.closed.message.nick}, a peer, which are no answer from the owner:")
        lines.append(quoted(excerpt(result_of(work), _MOST_RESULT_CHARACTERS)))
        lines += pass_on_files(overseer, work, find_room(overseer, parent))
    _report(overseer, parent, delegated, "\n".join(lines))


def _report(overseer: Overseer, parent: Assignment, delegated: Delegated, text: str) -> None:
    with overseer.ledger.reading():
        if not _still_waits(overseer, parent, delegated):
            return
        parent = overseer.ledger.get(parent.id)
    send_follow_up(overseer, parent, CHILD, text, delegated.key)


def _still_waits(overseer: Overseer, parent: Assignment, delegated: Delegated) -> bool:
    return delegated.key in overseer.ledger.get(parent.id).delegations
