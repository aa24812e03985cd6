"""Sending the journal's outbox to the owner's phone through Apprise, target by target.

A notice is recorded as sent only after it was. A crash between the two repeats a buzz; it never loses one.
"""

import logging
from collections.abc import Collection
from datetime import datetime

from coop_substrate.errors import Refusal
from coop_substrate.names import OVERSEER
from coop_substrate.text import counted
from quartermaster import questions, secrets
from quartermaster.desk.links import link_to
from quartermaster.journal.events import Event, NoticesSettled, OwnerTold
from quartermaster.overseer import Overseer
from quartermaster.tick.needs import needs

TIMEOUT_SECONDS = 20
_FAILED = "notify_failed "
_WAITS = "SELECT 1 FROM outbox WHERE target = ?"


def buzz(overseer: Overseer, reference: str, title: str, body: str) -> None:
    """Raises Refusal, which never holds the URL: that is usually a secret."""
    import apprise

    logging.getLogger("apprise").propagate = False
    target = apprise.Apprise()
    if not target.add(secrets.reveal(overseer.home, reference)):
        raise Refusal("bad_config", f"{secrets.label(reference)} under [notify] is not a URL that Apprise knows.")
    # A URL may stand for several recipients. Once one has it, trying again would buzz that one twice.
    result = target.notify(body, title, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS)
    if not result.success_count:
        raise Refusal("notify_failed", f"{secrets.label(reference)} did not take the notice.")


def deliver(overseer: Overseer, skip: Collection[str] = ()) -> dict[str, str]:
    """Send what is due. Returns why each target failed, by its label; their notices stay in the outbox."""
    with overseer.ledger.reading():
        labels = [
            label for (label,) in overseer.journal.db.execute("SELECT DISTINCT target FROM outbox") if label not in skip
        ]
    if not labels or not (lock := overseer.home.lock("phone")).acquire():
        return {}
    references, failures = {secrets.label(one): one for one in overseer.config.notify.urls}, {}
    try:
        for label in labels:
            try:
                _deliver_to(overseer, label, references.get(label))
            except Refusal as refusal:
                failures[label] = refusal.reason
                _note_failure(overseer, label, refusal.reason)
    finally:
        lock.release()
    return failures


def _note_failure(overseer: Overseer, label: str, reason: str) -> None:
    if (overseer.journal.mark(_FAILED + label) or "") != reason:
        with overseer.journal.writing():
            overseer.journal.set_mark(_FAILED + label, reason)


def failing(overseer: Overseer) -> list[str]:
    """Why notices wait, for each target that refused its last one. Whichever process tried."""
    with overseer.journal.reading():
        waiting = overseer.journal.db.execute("SELECT target, count(*) FROM outbox GROUP BY 1").fetchall()
        return [
            f"{reason} Waiting for it: {counted(count, 'notice')}."
            for label, count in waiting
            if (reason := overseer.journal.mark(_FAILED + label))
        ]


def _with_link(overseer: Overseer, text: str, item: str) -> str:
    return f"{text}\n{link}" if (link := link_to(overseer, item)) else text


def _deliver_to(overseer: Overseer, label: str, reference: str | None) -> None:
    now, quiet, zone = overseer.now(), overseer.config.quiet_hours, overseer.config.timezone
    with overseer.ledger.reading():
        waiting = list(overseer.journal.select("seq IN (SELECT seq FROM outbox WHERE target = ?)", label))
        true_now = {need.key for need in needs(overseer)}
        true_now |= {f"{one.id} expired" for one in questions.where(overseer.journal, "state = 'expired'")}
        work = {event.seq: overseer.ledger.find(event.stream or "") for event in waiting}

    def told(event: Event) -> OwnerTold:
        assert isinstance(event.data, OwnerTold)
        return event.data

    def settle(events: list[Event], how: str) -> None:
        if events:
            with overseer.ledger.writing():
                overseer.ledger.record(
                    None, OVERSEER, NoticesSettled(notices=[one.seq for one in events], target=label, how=how)
                )
                if how != "no_longer_true" or not overseer.journal.db.execute(_WAITS, (label,)).fetchone():
                    overseer.journal.set_mark(_FAILED + label, "")

    # A URL that was corrected has a new label. What waited for the old one goes to a target that is new since.
    had = {target for event in waiting for target in told(event).targets}
    reference = reference or next((url for url in overseer.config.notify.urls if secrets.label(url) not in had), None)
    if reference is None:
        settle(waiting, "target_removed")
        return
    if quiet and quiet.covers(now, zone):
        waiting = [event for event in waiting if told(event).urgent]
    newest = {told(event).need: event for event in waiting}
    stale = [
        one
        for one in waiting
        if told(one).need and (told(one).need not in true_now or newest[told(one).need] is not one)
    ]
    settle(stale, "no_longer_true")
    waiting = [event for event in waiting if event not in stale]
    woke_at = quiet.last_end(now, zone) if quiet else None
    overnight = [
        one for one in waiting if woke_at and not told(one).urgent and datetime.fromisoformat(one.at) < woke_at
    ]
    if overnight:
        ended = {seq: one.closed.outcome for seq, one in work.items() if one and one.closed}
        finished = [one for one in overnight if told(one).about == "closed" and ended.get(one.seq) == "done"]
        lines = [
            f"{datetime.fromisoformat(one.at).astimezone(zone):%H:%M} {told(one).text}"
            for one in overnight
            if one not in finished
        ]
        lines += [f"{counted(len(finished), 'assignment')} finished: qm assignments --all"] if finished else []
        buzz(overseer, reference, "Quartermaster: since quiet hours began", _with_link(overseer, "\n".join(lines), ""))
        settle(overnight, "digest")
    for event in waiting:
        if event not in overnight:
            item = event.stream or (told(event).need or "").partition(" ")[0]
            buzz(overseer, reference, "Quartermaster", _with_link(overseer, told(event).text, item))
            settle([event], "sent")
