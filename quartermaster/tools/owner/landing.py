"""The owner's `land` and `discard`. Each is a line at the desk, which is recorded when it is seen."""

from contextlib import suppress
from typing import Literal

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from quartermaster.dispatch.follow_up import post_cancel
from quartermaster.ingest import review_orders
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import changes, landing_text, reviews, status_text, stuck
from quartermaster.ledger.acceptance import Stage
from quartermaster.ledger.changes import OVER, Change, ChangeRow, ChangeState
from quartermaster.ledger.moved_on import check_version
from quartermaster.ledger.steps import as_commands, short_commit
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, IfVersion, Text, ToolArguments
from quartermaster.tools.owner.assignments import CancelArguments, cancel
from quartermaster.tools.owner.orders import post_order


class LandArguments(ToolArguments):
    id: Id
    commit: Text | None = Field(None, min_length=4, description="Land it only if this is still its commit.")
    if_version: IfVersion = None


class DiscardArguments(ToolArguments):
    id: Id
    if_version: IfVersion = None


class ChangeResult(ChangeRow):
    ok: Literal[True]
    evidence: str | None  # The owner's line. None if it had landed or been discarded before.


def describe_landing(context: Context, arguments: object, result: ChangeResult) -> str:
    """Say where a change that the owner has approved stands now."""
    overseer = context.overseer
    with overseer.ledger.reading():
        change = changes.get(overseer, result["id"])
        queue = [other.id for other in changes.queue(overseer, change.project)]
    if change.state is ChangeState.LANDED:
        return f"{change.id}: {landing_text.describe_landed(change.work)}."
    if need := landing_text.need_of(change):
        return f"{change.id} {need.text}"
    if change.id not in queue:
        return f"{change.id}: {_standing(overseer, change)}"
    behind = f", behind {counted(place, 'change')}" if (place := queue.index(change.id)) else ""
    return f"{change.id}: {short_commit(change.commit or '')} is in the landing queue of {change.project}{behind}."


def _standing(overseer: Overseer, change: Change) -> str:
    work = change.work
    if not work.closed and work.turn(overseer.now()) == "owner":
        return f"{work.id} ({work.party}) {status_text.standing(work, overseer.now(), overseer.config.timezone)}."
    if not work.closed:
        earlier = work.terms.redo_of
        return f"{f'{earlier} was sent back, and ' if earlier else ''}{work.party} is working on it, as {work.id}."
    return f"{reviews.describe(work, change.acceptance)}."


@action(describe_landing, destructive=True)
def land(context: Context, arguments: LandArguments) -> ChangeResult:
    """Approve a change's present commit, which then goes into its project's landing queue."""
    overseer = context.overseer
    with overseer.home.lock("tick"):
        catch_up(overseer)
        with overseer.ledger.reading():
            change = changes.get(overseer, arguments.id)
            _check_commit(change, arguments.commit)
            if change.state is ChangeState.LANDED:
                return {"ok": True, **change.row(), "evidence": None}
            check_version(overseer, arguments.id, arguments.if_version)
            _check_can_land(overseer, change)
        assert change.commit
        line = review_orders.line(review_orders.RULING, change.work.id, "land", "", change.commit)
        return _result(overseer, change, post_order(overseer, change.work.id, line)[0])


def _check_commit(change: Change, seen: str | None) -> None:
    if seen and not (change.commit or "").startswith(seen.strip().lower()):
        now = f"its commit is {short_commit(change.commit)}" if change.commit else "it is being worked on"
        why = f"{change.id} has moved on from {seen[:40]}: {now}. Nothing was changed."
        raise Refusal("moved_on", why, command_hint=f"See: qm diff {change.id}", id=change.id)


def _check_can_land(overseer: Overseer, change: Change) -> None:
    change.workspace()  # It refuses if the project has been removed.
    acceptance = change.acceptance
    if acceptance.stage not in (Stage.TO_LAND, Stage.PUSHED, Stage.UNLANDED):
        if change.state is ChangeState.UNCHANGED:
            raise Refusal("not_ready", f"{change.id} has changed no file, so there is nothing to land.")
        how = _standing(overseer, change)
        is_stuck = change.state in (ChangeState.NEEDS_OWNER, ChangeState.FAILED)
        hint = f"Next: {as_commands(acceptance.next_steps[:2])}" if is_stuck else ""
        raise Refusal("not_ready", f"{change.id} can't land now: {how} Nothing was changed.", command_hint=hint)


def _describe_discard(context: Context, arguments: object, result: ChangeResult) -> str:
    if result["state"] == ChangeState.UNCHANGED:
        return f"{result['id']} has changed no file, so there is nothing to discard."
    with (ledger := context.overseer.ledger).reading():
        attempts = ledger.attempts_in(result["id"]).load()
        remote = next((work.landing.pushed.remote for work in attempts if work.landing.pushed), None)
        held_up = stuck.held_up_by(ledger, result["assignment"])
        waiting = f" It holds up {stuck.describe_all(ledger, held_up)}: see `qm inbox`." if held_up else ""
    saved = f"Its work is saved, and `qm workspace {result['id']}` says where."
    pushed = f" The branch {result['branch']} stays on {remote}, with any pull request." if remote else ""
    return f"{result['id']}: discarded. {saved}{pushed}{waiting}"


@action(_describe_discard, destructive=True)
def discard(context: Context, arguments: DiscardArguments) -> ChangeResult:
    """Give up a change. Its work is saved under a git ref, and its workspace is removed."""
    overseer = context.overseer
    with overseer.home.lock("tick"):
        catch_up(overseer)
        with overseer.ledger.reading():
            change = changes.get(overseer, arguments.id)
            if change.state is ChangeState.LANDED:
                landed = landing_text.describe_landed(change.work)
                raise Refusal("already_landed", f"{change.id} has {landed}. Nothing was changed.")
            if change.state in OVER:
                return {"ok": True, **change.row(), "evidence": None}
            check_version(overseer, arguments.id, arguments.if_version)
        work, review = change.work, change.acceptance.review
        if not work.closed:
            cancelled = cancel.run(context, CancelArguments(id=work.id, summary="discarded"))
            return _result(overseer, change, cancelled["evidence"])
        pointless = review.id if review and not review.closed else ""
        set_aside = work.ruling.cancels if work.ruling and not change.is_latest else ""  # That rework stays so.
        evidence = post_order(
            overseer, work.id, review_orders.line(review_orders.RULING, work.id, "discard", set_aside or pointless)
        )
        with overseer.ledger.reading():
            stopped = overseer.ledger.find(pointless)
        if stopped and stopped.closed and stopped.closed.outcome == "cancelled":
            with suppress(Refusal):  # The next tick tells its agent.
                post_cancel(overseer, stopped)
        return _result(overseer, change, evidence[0])


def _result(overseer: Overseer, change: Change, evidence: str) -> ChangeResult:
    with overseer.ledger.reading():
        return {"ok": True, **changes.get(overseer, change.id).row(), "evidence": evidence}
