"""The owner's `review` and `overrule`. Each is a line at the desk, which is recorded when it is seen."""

from contextlib import suppress
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from quartermaster.dispatch import projects
from quartermaster.dispatch.follow_up import post_cancel
from quartermaster.fold import Assignment
from quartermaster.ingest import review_orders
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import authorship, deferred, goals, landing_text
from quartermaster.ledger.acceptance import IMPASSES, PASSED, Acceptance, acceptance_of, stand_in
from quartermaster.ledger.moved_on import check_version, moved_on
from quartermaster.overseer import Overseer
from quartermaster.tick.reviews import post_next
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, IfVersion, InLine, Text, ToolArguments
from quartermaster.tools.owner.orders import post_order


class ReviewArguments(ToolArguments):
    id: Id
    by: Text = Field(description="The reviewer.")
    if_version: IfVersion = None


class OverruleArguments(ToolArguments):
    id: Id
    verdict: Literal["approve", "reject"]
    text: Annotated[Text, InLine.REST] = Field("", max_length=100_000, description="Remarks. A reject needs them.")
    if_version: IfVersion = None


class OrderResult(TypedDict):
    ok: Literal[True]
    id: str  # The assignment on which it is recorded.
    evidence: str
    cancelled: str | None  # The review or the rework that it made pointless.
    asked: str | None  # The one that it called for, if that could be posted at once.
    note: NotRequired[str]


class ReviewResult(OrderResult):
    reviewer: str


class OverruleResult(OrderResult):
    verdict: str


def _describe_review(context: Context, arguments: object, result: ReviewResult) -> str:
    how = f"is asked to review it, as {result['asked']}" if result["asked"] else "will review it"
    return f"{result['id']}: {result['reviewer']} {how}.{_describe_cancel(result)}"


def _describe_ruling(context: Context, arguments: object, result: OverruleResult) -> str:
    how = "approved" if result["verdict"] == "approve" else "rejected"
    sent_back = f", and sent back as {result['asked']}" if result["asked"] else ""
    return f"{result['id']}: {how} by you{sent_back}.{_describe_cancel(result)}"


def _describe_cancel(result: OrderResult) -> str:
    return f" {result['cancelled']} is cancelled." if result["cancelled"] else ""


@action(_describe_review)
def review(context: Context, arguments: ReviewArguments) -> ReviewResult:
    """Have work reviewed, or change its reviewer. It may be waiting, open or done."""
    overseer, ledger = context.overseer, context.overseer.ledger
    with overseer.home.lock("tick"):
        catch_up(overseer)
        nick = authorship.reviewer_named(overseer, arguments.by)
        with ledger.reading():
            check_version(overseer, arguments.id, arguments.if_version)
            if waiting := deferred.find(ledger, arguments.id):
                authorship.check_not_reviewer(overseer, nick, waiting.terms.agent, waiting.terms.room)
                id, pointless = waiting.id, ""
            else:
                id, pointless = _check_review(overseer, acceptance_of(ledger, ledger.get(arguments.id).id), nick)
        return {**_order(overseer, review_orders.REVIEWER, id, nick, pointless), "reviewer": nick}


def _check_review(overseer: Overseer, acceptance: Acceptance, nick: str) -> tuple[str, str]:
    """Refuse unless the agent can review this work. Return its id, and that of the review which is replaced, if any."""
    stage, id, work, review = acceptance
    if not work:
        raise Refusal("not_asked", f"{id} stands for that work now. To name its reviewer: qm review {id} --by {nick}")
    if work.closed and (work.closed.outcome != "done" or work.closed.verdict == "reject"):
        ending = work.closed.verdict or work.closed.outcome
        raise Refusal("already_closed", f"{id} ended {ending}, so there is nothing to review. Nothing was changed.")
    _check_not_landed(work)
    if work.ruling and stage in PASSED:
        raise Refusal("already_closed", f"You have let {id} pass ({work.ruling.message.place}). Nothing was changed.")
    authorship.check_not_author(overseer, nick, id)
    projects.check_on_this_host(overseer, work.terms.project, [overseer.roster.agent(nick)])
    if not work.closed:
        authorship.check_not_reviewer(overseer, nick, work.ordered_to.to if work.ordered_to else work.agent, work.room)
    if review and not review.closed and same(review.agent, nick):
        raise Refusal("bad_argument", f"{nick} is reviewing {id} already, as {review.id}. Nothing was changed.")
    return id, review.id if review and not review.closed else ""


@action(_describe_ruling, destructive=True)
def overrule(context: Context, arguments: OverruleArguments) -> OverruleResult:
    """Approve or reject done work yourself, whatever its reviewer says."""
    overseer, verdict, text = context.overseer, arguments.verdict, arguments.text
    if verdict == "reject" and not text.strip():
        raise Refusal("empty_text", f'Say what has to change: qm overrule {arguments.id[:40]} reject "your remarks"')
    with overseer.home.lock("tick"):
        catch_up(overseer)
        with overseer.ledger.reading():
            check_version(overseer, arguments.id, arguments.if_version, text)
            work, pointless = _work_to_rule_on(overseer, arguments)
        if verdict == "approve" and work.landing.failed:
            why = f"{work.id} {landing_text.describe_failure(work.landing.failed)}. An approval does not change that."
            raise Refusal("not_ready", f"{why} Nothing was changed.", command_hint="See `qm changes`.")
        return {**_order(overseer, review_orders.RULING, work.id, verdict, pointless, text), "verdict": verdict}


def _work_to_rule_on(overseer: Overseer, arguments: OverruleArguments) -> tuple[Assignment, str]:
    """Return the attempt that a ruling is for, and the id of the review or the rework that it sets aside.

    An earlier attempt's id stands for the latest only if the owner has been asked about that. Raises Refusal.
    """
    ledger = overseer.ledger
    named = ledger.get(arguments.id)
    work = ledger.get(named.terms.review_of or named.id)
    stage, id, latest, review = acceptance_of(ledger, work.id)
    if latest and stage in IMPASSES:
        return latest, ""
    _check_not_landed(work)
    if not work.closed:
        raise Refusal("still_open", f"{work.id} is not done yet, so there is nothing to rule on. Nothing was changed.")
    if work.closed.outcome != "done":
        ended = f"{work.id} ended {work.closed.outcome}, so there is nothing to rule on."
        raise Refusal("already_closed", f"{ended} To try it again: qm redo {work.id}")
    if id == work.id and work.ruling and work.ruling.cancels == stand_in(ledger, id):
        return work, work.ruling.cancels  # An earlier ruling has set that rework aside, and so does this one.
    if id == work.id:
        return work, review.id if review and not review.closed else ""
    if latest and latest.terms.redo_of == work.id:
        if latest.closed.outcome != "done" if latest.closed else arguments.verdict == "approve":
            return work, latest.id
    raise moved_on(overseer, work.id, arguments.text, f"has been replaced by {id}")


def _check_not_landed(work: Assignment) -> None:
    if work.landing.landed:
        raise Refusal(
            "already_landed",
            f"{work.id} has {landing_text.describe_landed(work)}. Nothing was changed.",
            command_hint=f'To change it again: qm redo {work.id} "..."',
        )


def _order(overseer: Overseer, command: str, id: str, word: str, pointless: str, remarks: str = "") -> OrderResult:
    """Post the owner's line, and then do at once what the next tick would. The caller holds the tick's lock."""
    with overseer.ledger.reading():
        held = goals.refusal_to_post(overseer.journal, goals.id_of_work(overseer.journal, id))
    if held and held.code == "goal_cancelled" and (command, word) != (review_orders.RULING, "approve"):
        raise held  # The review or the rework that it calls for could never be asked.
    evidence, _ = post_order(overseer, id, review_orders.line(command, id, word, pointless, remarks))
    with (ledger := overseer.ledger).reading():
        stopped, acceptance = ledger.find(pointless), acceptance_of(ledger, id)
    result: OrderResult = {"ok": True, "id": id, "evidence": evidence, "cancelled": None, "asked": None}
    if stopped and stopped.closed and stopped.closed.message.citation == evidence:
        result["cancelled"] = stopped.id
        with suppress(Refusal):  # The next tick tells its agent.
            post_cancel(overseer, stopped)
    elif acceptance.id != id:
        result["note"] = f"{acceptance.id} has just been done, and stands for the work now: qm show {acceptance.id}"
    try:
        result["asked"] = asked.id if (asked := post_next(overseer, acceptance)) else None
    except Refusal as refusal:
        result["note"] = f"That is on record, but the next step could not be asked. {refusal.reason}"
    return result
