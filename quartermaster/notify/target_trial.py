"""Try each notification target, for `qm notify test`. A target passes only if real notices get through as well."""

from coop_substrate.formats.errors import Refusal
from quartermaster.ledger import desk_queries
from quartermaster.notify import phone, target_health
from quartermaster.notify.target import Target
from quartermaster.overseer import Overseer

_TEXT = "This is a test. Notices will reach you here."


def try_targets(overseer: Overseer) -> list[dict[str, object]]:
    """Send each target a test notice, then the notices that are due there, and return how each fared."""
    results = {label: _send_test(overseer, label, url) for label, url in target_health.configured(overseer).items()}
    unreached = [label for label, result in results.items() if result.get("ok") is False]
    for label, reason in phone.deliver(overseer, skip=unreached).items():
        if label in results:
            results[label] = Refusal("notify_failed", f"The test notice was sent, but then {reason}").as_result()
    with overseer.ledger.reading():
        waiting = desk_queries.outbox_counts(overseer.journal)
    return [{"target": label, **result, "waiting": waiting.get(label, 0)} for label, result in results.items()]


def _send_test(overseer: Overseer, label: str, reference: str) -> dict[str, object]:
    """Send one target the test notice. If it takes it, forget the target's failures."""
    try:
        reached_all = Target(overseer.home, reference).send(phone.TITLE, _TEXT)
    except Refusal as refusal:
        return refusal.as_result()
    with overseer.ledger.writing():
        earlier = target_health.failures_of(overseer, label)
        target_health.note_success(overseer, label)
    if not reached_all:
        return Refusal("notify_failed", f"{label} reached only some of its recipients. Check each one.").as_result()
    if earlier and earlier.code == "no_secret" and reference.startswith("env:"):
        return {
            "ok": True,
            "note": "The last process to try lacked that variable. Start `qm up`, or cron, with it set.",
        }
    return {"ok": True}
