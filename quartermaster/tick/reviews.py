"""The tick's duty to reviewed work: ask for its review, send it back, or tell the owner that it needs a decision.

Each request's nonce comes from the citation of the line that calls for it, so it is posted once however often a
crash or a restored backup has this repeated.
"""

from coop_substrate.formats.errors import TRANSIENT_CODES, Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.protocol.priority import rank
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch import details, request
from quartermaster.dispatch.follow_up import send_follow_up
from quartermaster.dispatch.reviews import HOW_TO_GIVE_A_VERDICT, review_terms, rework_terms
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import goals, reviews, stuck
from quartermaster.ledger.acceptance import Acceptance, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.steps import as_commands
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def move_on(overseer: Overseer, result: TickResult) -> None:
    """Post each review and rework that is due, and tell the owner once of each piece of work that is stuck."""
    with overseer.ledger.reading():
        due = reviews.due(overseer.ledger)
    for acceptance in sorted(due, key=lambda acceptance: rank(acceptance.work.priority if acceptance.work else None)):
        try:
            if asked := post_next(overseer, acceptance):
                result["asked"].append(asked.id)
        except Refusal as refusal:
            if refusal.is_journal_error:
                raise
            if refusal.code not in (*TRANSIENT_CODES, *goals.HELD):  # The next tick tries those again.
                _tell_owner(overseer, acceptance, refusal.reason, result)
        if acceptance.stage not in reviews.TO_POST:
            _tell_owner(overseer, acceptance, None, result)


def post_next(overseer: Overseer, acceptance: Acceptance) -> Assignment | None:
    """Post the review or the rework that work needs, if it is ready for one. Raises Refusal."""
    if acceptance.stage not in reviews.TO_POST or details.may_follow(overseer, _source(acceptance)):
        return None
    if (source := _source(acceptance)) and details.is_fresh(overseer, source):
        catch_up(overseer, [source.room])
    with overseer.ledger.reading():
        stage, _, work, _ = acceptance = acceptance_of(overseer.ledger, acceptance.id)
        if not work or stage not in reviews.TO_POST:
            return None
        if why := reviews.known_obstacle(overseer, acceptance):
            raise Refusal("undelivered", why)
    if stage is Stage.NEEDS_REVIEW:
        terms = review_terms(overseer, work)
    else:
        author = overseer.roster.agent(overseer.roster.current(work.agent))
        terms = rework_terms(overseer, work, author.nick, overseer.room_of(author), "")
    return request.send_request(overseer, terms, reviews.next_nonce(acceptance), OVERSEER)[0]


def ask_for_verdict(overseer: Overseer, review: Assignment) -> None:
    """Send back a review that its agent has ended with no verdict."""
    assert review.hold is not None
    text = f"that is no verdict, and a reject needs remarks. {HOW_TO_GIVE_A_VERDICT}"
    send_follow_up(overseer, review, "amend", text, new_nonce(f"verdict {review.id} {review.hold.message.citation}"))


def results_to_pass_on(ledger: LedgerReader) -> list[Assignment | None]:
    """List the work whose result goes into a review or a rework that is due."""
    return [_source(acceptance) for acceptance in reviews.due(ledger) if acceptance.stage in reviews.TO_POST]


def _source(acceptance: Acceptance) -> Assignment | None:
    """Return the assignment whose result the next request passes on."""
    return acceptance.work if acceptance.stage is Stage.NEEDS_REVIEW else acceptance.review


def _tell_owner(overseer: Overseer, acceptance: Acceptance, obstacle: str | None, result: TickResult) -> None:
    with overseer.ledger.reading():
        impasse = reviews.impasse_of(overseer, acceptance, obstacle)
        is_news = (
            impasse and impasse.key not in impasse.work.told and acceptance.id not in stuck.causes(overseer.ledger)
        )
    if impasse and is_news:
        text = f"{acceptance.id} ({impasse.work.party}) {impasse.text} -> {as_commands(impasse.steps)}"
        told = OwnerTold(about=impasse.kind, key=impasse.key, text=text, need=impasse.key, obstacle=obstacle)
        result["told"].append(notices.tell_once(overseer, acceptance.id, told))
