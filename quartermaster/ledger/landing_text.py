"""Say how the landing of a change stands, and what it needs of the owner. Pure."""

from typing import NamedTuple

from coop_substrate.formats.names import listed
from coop_substrate.formats.text import one_line
from quartermaster.fold import Assignment
from quartermaster.journal.events import LandingFailed
from quartermaster.ledger.acceptance import Acceptance
from quartermaster.ledger.changes import Change, ChangeState
from quartermaster.ledger.steps import NextStep, StepAction, land_step, short_commit

READY_TO_LAND, LANDING_BLOCKED, PUSHED, WORKSPACE_KEPT = KINDS = (
    "ready_to_land",
    "landing_blocked",
    "pushed",
    "workspace_kept",
)
_NEEDS_A_REDO: dict[str, StepAction] = {"new_commit": "redo", "unknown_agent": "redo_by"}  # By why it is blocked.


class LandingNeed(NamedTuple):
    """What a change needs of the owner."""

    kind: str
    key: str
    text: str
    steps: tuple[NextStep, ...]


def need_of(change: Change) -> LandingNeed | None:
    """Return what the owner has to do for a change to land, or for its workspace to go. None if nothing."""
    work, landing, id = change.work, change.work.landing, change.work.id
    diff, discard = NextStep("diff", id), NextStep("discard", id)
    order = landing.order.message.citation if landing.order else ""

    def need(kind: str, occasion: str, text: str, *steps: NextStep) -> LandingNeed:
        return LandingNeed(kind, f"{id} {kind} {order} {occasion}", text, steps)

    if landing.kept:
        text = f"is over, but its workspace stays: {one_line(landing.kept.reason, 400)}"
        return need(WORKSPACE_KEPT, "", text, NextStep("workspace", id))
    if change.state not in (ChangeState.READY, ChangeState.LANDING, ChangeState.PUSHED):
        return None
    if not change.settings:
        return need(LANDING_BLOCKED, "", f'can\'t land: the project "{change.project}" has been removed', discard)
    target = change.settings.target
    if change.state is ChangeState.READY:
        text = f"is ready to land on {target} ({_assurances(change.acceptance)}): {change.title}"
        return need(READY_TO_LAND, "", text, land_step(work), diff, NextStep("redo", id, "TEXT"), discard)
    if (pushed := landing.pushed) and pushed.trouble:
        text = f"is pushed as {change.branch}, but `{pushed.command}` failed: {one_line(pushed.trouble, 400)}"
        return need(LANDING_BLOCKED, "after_push", text, land_step(work), discard)
    if pushed:
        said = f": {one_line(pushed.output[-200:], 200)}" if pushed.output else ""
        text = f"is pushed as {change.branch}, and waits to be merged into {pushed.remote}/{target}{said}"
        return need(PUSHED, "", text, diff, discard)
    if blocked := landing.blocked:
        text = (
            f"waits to land on {target}, and does so by itself once this is put right: {one_line(blocked.reason, 600)}"
        )
        if action := _NEEDS_A_REDO.get(blocked.code):
            text = f"can't land on {target}. {one_line(blocked.reason, 600)}"
            return need(LANDING_BLOCKED, blocked.code, text, NextStep(action, id, "TEXT"), discard)
        return need(LANDING_BLOCKED, blocked.code, text, land_step(work), NextStep("redo", id, "TEXT"), discard)
    return None


def _assurances(acceptance: Acceptance) -> str:
    """Say what a commit has passed: "checked, approved by rev"."""
    _, _, work, review = acceptance
    assert work and work.closed
    judge = work.ruling.message.nick if work.ruling else review.agent if review else ""
    checked = "checked" if work.closed.checked else "not checked"
    return f"{checked}, {f'approved by {judge}' if judge else 'not reviewed'}"


def describe_failure(failed: LandingFailed) -> str:
    """Word why a commit did not land, to follow "it"."""
    if failed.check:
        return f"failed the check {failed.check} on top of the target: {one_line(failed.output[-200:], 200)}"
    return f"conflicts with the target, in {one_line(listed(failed.conflicts, 5), 300)}"


def describe_landed(work: Assignment) -> str:
    assert work.landing.landed
    return f"landed on {work.landing.landed.target} as {short_commit(work.landing.landed.landed_commit)}"
