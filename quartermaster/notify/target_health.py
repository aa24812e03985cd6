"""Keep count of each target's failures, and report a target that keeps failing.

The counts are marks, which any process can read. Being reported, and being cleared, are events.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta

from pydantic import BaseModel

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from quartermaster.home import secret_refs
from quartermaster.journal.events import OwnerTold, TargetCleared, TargetFailing
from quartermaster.ledger import desk_queries
from quartermaster.ledger.failing_targets import failing_targets
from quartermaster.ledger.owner_inbox import failing_target_need
from quartermaster.notify.target import SendFailed
from quartermaster.overseer import Overseer

REPORT_AFTER = timedelta(minutes=10)
REST_AFTER_REFUSAL = timedelta(minutes=15)
REPORT = "target_failing"  # What the notice to the other targets is `about`.
_MARK_PREFIX = "notify_failures "


class Failures(BaseModel):
    """A target's failures since it last took a message."""

    code: str
    reason: str
    is_permanent: bool
    first_at: datetime
    last_at: datetime
    tries: dict[int, int]  # How often each notice has failed, by its seq.


def configured(overseer: Overseer) -> dict[str, str]:
    """Return the entries of `urls` under [notify], by their labels."""
    return {secret_refs.label(url): url for url in overseer.config.notify.urls}


def failures_of(overseer: Overseer, label: str) -> Failures | None:
    """Return a target's failures, or None if its last message went through. Call it inside a transaction."""
    stored = overseer.journal.mark(_MARK_PREFIX + label)
    return Failures.model_validate_json(stored) if stored else None


def note_failure(overseer: Overseer, label: str, refusal: Refusal, tries: Mapping[int, int]) -> None:
    """Count a failed delivery. Report the target if it has refused twice running, or failed for `REPORT_AFTER`."""
    now, is_permanent = overseer.now(), isinstance(refusal, SendFailed) and refusal.is_permanent
    with overseer.ledger.writing():
        earlier = failures_of(overseer, label)
        failures = Failures(
            code=refusal.code,
            reason=refusal.reason,
            is_permanent=is_permanent,
            first_at=earlier.first_at if earlier else now,
            last_at=now,
            tries=dict(tries),
        )
        overseer.journal.set_mark(_MARK_PREFIX + label, failures.model_dump_json())
        keeps_failing = earlier and ((is_permanent and earlier.is_permanent) or now - earlier.first_at >= REPORT_AFTER)
        if keeps_failing and label not in failing_targets(overseer.journal):
            _report(overseer, label, refusal.reason)


def _report(overseer: Overseer, label: str, reason: str) -> None:
    """Put a target in the owner's inbox, and queue one notice about it for the other targets."""
    overseer.ledger.record(None, OVERSEER, TargetFailing(target=label, reason=reason))
    need = failing_target_need(failing_targets(overseer.journal)[label])
    if others := [other for other in configured(overseer) if other != label]:
        text = f"{need.id}: {need.text} -> {need.command}"
        overseer.ledger.record(
            None, OVERSEER, OwnerTold(about=REPORT, key=need.key, text=text, targets=others, need=need.key)
        )


def note_success(overseer: Overseer, label: str) -> None:
    """Forget a target's failures, and take it out of the inbox. Call it inside a write transaction."""
    if overseer.journal.mark(_MARK_PREFIX + label):
        overseer.journal.set_mark(_MARK_PREFIX + label, "")
    if label in failing_targets(overseer.journal):
        overseer.ledger.record(None, OVERSEER, TargetCleared(target=label))


def forget_unless_reported(overseer: Overseer, label: str) -> None:
    """Forget the failures of a target for which nothing waits any more. Call it inside a write transaction."""
    if label not in failing_targets(overseer.journal):
        note_success(overseer, label)


def resting(overseer: Overseer) -> list[str]:
    """List the reported targets that have just refused all that waits. Services block clients that keep trying."""
    with overseer.ledger.reading():
        return [
            label
            for label in desk_queries.outbox_counts(overseer.journal)
            if (failures := failures_of(overseer, label))
            and failures.is_permanent
            and timedelta(0) <= overseer.now() - failures.last_at < REST_AFTER_REFUSAL
            and label in failing_targets(overseer.journal)
            and all(event.seq in failures.tries for event in desk_queries.outbox_for(overseer.journal, label))
        ]
