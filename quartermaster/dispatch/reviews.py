"""Build the request for a review, and for a rework: closed work that is taken up again as a new assignment."""

from collections.abc import Iterator

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, quoted
from coop_substrate.rooms import result_files
from quartermaster.dispatch import change_text, projects
from quartermaster.dispatch.handover import thread_of
from quartermaster.fold import Assignment, body_of
from quartermaster.journal.events import Amended, Answered, Sent, Terms
from quartermaster.ledger import authorship, graph
from quartermaster.ledger.acceptance import MOST_ROUNDS, acceptance_of
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.nonces import without_check_failures
from quartermaster.ledger.status_text import result_of
from quartermaster.overseer import Overseer

HOW_TO_GIVE_A_VERDICT = (
    "Give your verdict as this assignment's status: `approve`, or `reject` with what has to change. "
    "`done` is no verdict. A program starts its output with approve or reject."
)
_MOST_CHARACTERS = 1_000_000  # Of a request or a result.
_MOST_REMARK_CHARACTERS = 100_000
_KEPT = {"check", "goal", "step", "parent", "requester", "ancestors", "requesters", "review_of", "round", "project"}
_OF_A_CHANGE = {"project", "change", "branch", "commit", "failed_landings"}


def review_terms(overseer: Overseer, work: Assignment) -> Terms:
    """Build the request that has done work reviewed, and copy its files to the reviewer. Raises Refusal."""
    assert work.reviewer and work.closed
    reviewer = overseer.roster.agent(overseer.roster.current(work.reviewer))
    room, round = overseer.room_of(reviewer), work.terms.round or 1
    with overseer.ledger.reading():
        attempts = authorship.attempts(overseer.ledger, work.id)
        asked = "\n\n".join(dict.fromkeys(text for attempt in attempts for _, text in _asked_in(attempt)))
        remarks = list(_remarks_on(overseer.ledger, attempts))
        waiting = graph.waiters_of(overseer.ledger, work.id)
    if round < MOST_ROUNDS:
        on_reject = f"If you reject it, your remarks go to {work.agent}, and you review the rework."
    else:
        on_reject = "If you reject it, the owner decides what happens."
    parts = [
        f"Review {work.id}, which {work.agent} has done. Judge whether it does what was asked, and change nothing.",
        f"What was asked:\n{quoted(asked)}",
        *remarks,
        f"The result of {work.id}, in {work.closed.message.nick}'s words:\n"
        + quoted(excerpt(result_of(work), _MOST_CHARACTERS)),
        "\n".join(pass_on_files(overseer, work, room)),
        *change_text.for_reviewer(overseer, work),
        f"The check {work.terms.check} has passed." if work.closed.checked else "",
        f"These start only if you approve: {', '.join(waiting)}." if waiting else "",
        f"If you approve, {'it can land' if work.closed.has_changes else 'the work is accepted'}. {on_reject}",
        HOW_TO_GIVE_A_VERDICT,
    ]
    return Terms(
        agent=reviewer.nick,
        room=room,
        request="\n\n".join(filter(None, parts)),
        review_of=work.id,
        round=work.terms.round,
        priority=work.priority,
        goal=work.terms.goal,
        commit=work.closed.commit,
        **work.terms.model_dump(include={"project", "change", "branch"}),
    )


def rework_terms(
    overseer: Overseer, earlier: Assignment, agent: str, room: str, text: str | None, *, with_thread: bool = True
) -> Terms:
    """Build the request that takes closed work up again, on the same terms. Raises Refusal.

    `text` is what the owner says, and is empty after a review's rejection. With None, the request is repeated.
    """
    assert earlier.closed
    ledger, kept = overseer.ledger, earlier.terms.model_dump(include=_KEPT)
    failed = earlier.landing.failed
    with ledger.reading():
        review = next(iter(ledger.reviews_of(earlier.id).load(1)), None)
        has_judged = review and review.closed and review.closed.verdict
        reviewer = review.agent if review and has_judged else earlier.reviewer  # The review may have been reassigned.
        reviewer = reviewer or earlier.terms.reviewer  # Its project's, who had nothing to review.
        is_rejected = acceptance_of(ledger, earlier.id).is_rejected
        authorship.check_not_reviewer(overseer, reviewer, agent, room)
        authorship.check_not_author(overseer, agent, earlier.terms.review_of)
        if text is None:
            amendments = [f"amend: {body_of(sent.message)}" for sent in _changes(earlier) if sent.verb == "amend"]
            text, kept["thread_at"] = "\n\n".join([earlier.terms.request, *amendments]), earlier.terms.thread_at
        elif with_thread:
            rejected = f"{earlier.id} was rejected. Rework it to meet the remarks, and give the whole result."
            opening = text or (f"{earlier.id} could not land." if failed and not is_rejected else rejected)
            text, kept["thread_at"] = "\n\n".join([opening, *_past_of(overseer, earlier)]), len(text) + 1
    if review and (files := "\n".join(pass_on_files(overseer, review, room))) and with_thread:
        text += f"\n\n{files}"
    if not (earlier.landing.landed or (earlier.closed.commit and not earlier.closed.has_changes)):
        kept |= earlier.terms.model_dump(include=_OF_A_CHANGE)  # Otherwise that change is over, and this begins one.
    if failed:
        kept |= {"onto": failed.onto, "failed_landings": (earlier.terms.failed_landings or 0) + 1}
    elif earlier.closed.outcome != "done":  # What it lacked may be on the target by now.
        kept["onto"] = projects.target_now(overseer, earlier.terms) or earlier.terms.onto
    if not earlier.review_order:
        kept["reviewer_is_projects"] = earlier.terms.reviewer_is_projects
    if reviewer and earlier.closed.outcome == "done" and (is_rejected or not failed):
        kept["round"] = (earlier.terms.round or 1) + 1
    if earlier.terms.check not in overseer.config.checks:
        kept["check"] = None
    if earlier.terms.expect_source == "delegation":
        kept |= {"expect_minutes": earlier.terms.expect_minutes, "expect_source": "delegation"}
    if earlier.due_at and earlier.due_at > overseer.now():
        kept["due_at"] = earlier.terms.due_at
    return Terms(
        agent=agent, room=room, request=text, redo_of=earlier.id, reviewer=reviewer, priority=earlier.priority, **kept
    )


def pass_on_files(overseer: Overseer, work: Assignment, to: str) -> Iterator[str]:
    """Copy the files of a result into another room, and yield a line about each."""
    for room, file in work.files():
        try:
            content = result_files.load(overseer.home.coop, room, file)
            yield f"Attached: {overseer.rooms.attach(to, file.name, content)}"
        except Refusal as refusal:
            if refusal.code not in ("file_missing", "file_altered", "bad_file", "too_long"):
                raise
            yield f"Not attached: {file.name}, from {work.id} ({refusal.code.replace('_', ' ')})."


def _changes(work: Assignment) -> list[Sent]:
    """Return the amendments and answers that were sent, without those that only report a failed check."""
    return [sent for sent in without_check_failures(work) if isinstance(sent, Amended | Answered)]


def _asked_in(work: Assignment, *, with_changes: bool = True) -> list[tuple[str, str]]:
    """Return the verb and text of what an attempt was asked, without the past that its request carries."""
    request = work.terms.request[: work.terms.thread_at - 1] if work.terms.thread_at else work.terms.request
    changes = [(sent.verb, body_of(sent.message)) for sent in _changes(work) if with_changes]
    return [(verb, excerpt(text, _MOST_CHARACTERS)) for verb, text in [("request", request), *changes] if text]


def _remarks_on(ledger: LedgerReader, attempts: list[Assignment]) -> Iterator[str]:
    """Yield the remarks with which each of these attempts was rejected, quoted as their speaker's words."""
    for work in attempts:
        for review in reversed(ledger.reviews_of(work.id).load()):
            if review.closed and review.closed.verdict == "reject":
                remarks = quoted(excerpt(result_of(review), _MOST_REMARK_CHARACTERS))
                yield f"The remarks on {work.id}, in {review.agent}'s words ({review.id}):\n{remarks}"
        if work.ruling and work.ruling.ruling == "reject":
            yield f"The owner rejected {work.id}:\n{quoted(work.ruling.remarks)}"


def _past_of(overseer: Overseer, earlier: Assignment) -> list[str]:
    """Return the remarks on closed work, and its thread. Earlier attempts add only what they were asked, once each."""
    attempts = authorship.attempts(overseer.ledger, earlier.id)
    first = max((index for index, attempt in enumerate(attempts) if not attempt.terms.thread_at), default=0)
    asked = [said for attempt in attempts[first:] for said in _asked_in(attempt, with_changes=attempt is not earlier)]
    thread = [f"{verb}: " + text.replace("\n", "\n  ") for verb, text in dict.fromkeys(asked)]
    thread += thread_of(overseer, earlier, with_request=False)
    heading = f"This takes up {earlier.id} again. Its thread:"
    remarks = [*change_text.of_failed_landing(earlier), *_remarks_on(overseer.ledger, attempts[first:])]
    return [*remarks, "\n".join([heading, *thread])]
