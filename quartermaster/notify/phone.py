"""Sending the journal's outbox to the owner's phone through Apprise, target by target.

A notice is recorded as sent only after it was. A crash between the two repeats a notification; it never loses one.
"""

import logging
from collections.abc import Collection
from datetime import datetime

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted
from quartermaster.home import secret_refs
from quartermaster.journal.events import Event, NoticesSettled, OwnerTold
from quartermaster.ledger import desk_queries, questions
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.notify.web_url import link_to
from quartermaster.overseer import Overseer

TIMEOUT_SECONDS = 20
_FAILURE_MARK_PREFIX = "notify_failed "


def send_notification(overseer: Overseer, reference: str, title: str, body: str) -> None:
    """Send one notification to the target that `reference` names.

    On failure it raises Refusal, which never contains the URL: that is usually a secret.
    """
    import apprise

    logging.getLogger("apprise").propagate = False
    target = apprise.Apprise()
    if not target.add(secret_refs.reveal(overseer.home, reference)):
        raise Refusal("bad_config", f"{secret_refs.label(reference)} under [notify] is not a URL that Apprise knows.")
    # A URL may stand for several recipients. Once one has it, trying again would notify that one twice.
    result = target.notify(body, title, body_format=apprise.NotifyFormat.TEXT, timeout=TIMEOUT_SECONDS)
    if not result.success_count:
        raise Refusal("notify_failed", f"{secret_refs.label(reference)} did not take the notice.")


def deliver(overseer: Overseer, skip: Collection[str] = ()) -> dict[str, str]:
    """Send the notices that are due, and return why each target failed, by its label.

    A failed target's notices stay in the outbox.
    """
    with overseer.ledger.reading():
        labels = [label for label in desk_queries.outbox_counts(overseer.journal) if label not in skip]
    if not labels or not (lock := overseer.home.lock("phone")).acquire():
        return {}
    references, failures = {secret_refs.label(url): url for url in overseer.config.notify.urls}, {}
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
    if (overseer.journal.mark(_FAILURE_MARK_PREFIX + label) or "") != reason:
        with overseer.journal.writing():
            overseer.journal.set_mark(_FAILURE_MARK_PREFIX + label, reason)


def describe_failures(overseer: Overseer) -> list[str]:
    """Describe each target that refused its last notice, whichever process tried it, and how many notices wait."""
    with overseer.journal.reading():
        waiting = desk_queries.outbox_counts(overseer.journal).items()
        return [
            f"{reason} Waiting for it: {counted(count, 'notice')}."
            for label, count in waiting
            if (reason := overseer.journal.mark(_FAILURE_MARK_PREFIX + label))
        ]


def _with_link(overseer: Overseer, text: str, item: str) -> str:
    return f"{text}\n{link}" if (link := link_to(overseer, item)) else text


def _deliver_to(overseer: Overseer, label: str, reference: str | None) -> None:
    """Send one target's queued notices, dropping those that are no longer true.

    In quiet hours only urgent notices are sent. The others go in one digest afterwards.
    """
    now, quiet, zone = overseer.now(), overseer.config.quiet_hours, overseer.config.timezone
    with overseer.ledger.reading():
        waiting = desk_queries.outbox_for(overseer.journal, label)
        true_now = {need.key for need in list_needs(overseer)}
        true_now |= {f"{question.id} expired" for question in questions.select(overseer.journal, questions.EXPIRED)}
        work = {event.seq: overseer.ledger.find(event.stream or "") for event in waiting}

    def notice_of(event: Event) -> OwnerTold:
        assert isinstance(event.data, OwnerTold)
        return event.data

    def mark_handled(events: list[Event], how: str) -> None:
        if events:
            with overseer.ledger.writing():
                overseer.ledger.record(
                    None, OVERSEER, NoticesSettled(notices=[event.seq for event in events], target=label, how=how)
                )
                if how != "no_longer_true" or label not in desk_queries.outbox_counts(overseer.journal):
                    overseer.journal.set_mark(_FAILURE_MARK_PREFIX + label, "")

    # A URL that was corrected has a new label. What waited for the old one goes to a target that is new since.
    earlier_targets = {target for event in waiting for target in notice_of(event).targets}
    reference = reference or next(
        (url for url in overseer.config.notify.urls if secret_refs.label(url) not in earlier_targets), None
    )
    if reference is None:
        mark_handled(waiting, "target_removed")
        return
    if quiet and quiet.covers(now, zone):
        waiting = [event for event in waiting if notice_of(event).urgent]
    newest = {notice_of(event).need: event for event in waiting}
    stale = [
        event
        for event in waiting
        if notice_of(event).need
        and (notice_of(event).need not in true_now or newest[notice_of(event).need] is not event)
    ]
    mark_handled(stale, "no_longer_true")
    waiting = [event for event in waiting if event not in stale]
    woke_at = quiet.last_end(now, zone) if quiet else None
    overnight = [
        event
        for event in waiting
        if woke_at and not notice_of(event).urgent and datetime.fromisoformat(event.at) < woke_at
    ]
    if overnight:
        ended = {seq: assignment.closed.outcome for seq, assignment in work.items() if assignment and assignment.closed}
        finished = [
            event for event in overnight if notice_of(event).about == "closed" and ended.get(event.seq) == "done"
        ]
        lines = [
            f"{datetime.fromisoformat(event.at).astimezone(zone):%H:%M} {notice_of(event).text}"
            for event in overnight
            if event not in finished
        ]
        lines += [f"{counted(len(finished), 'assignment')} finished: qm assignments --all"] if finished else []
        send_notification(
            overseer, reference, "Quartermaster: since quiet hours began", _with_link(overseer, "\n".join(lines), "")
        )
        mark_handled(overnight, "digest")
    for event in waiting:
        if event not in overnight:
            item = event.stream or (notice_of(event).need or "").partition(" ")[0]
            send_notification(overseer, reference, "Quartermaster", _with_link(overseer, notice_of(event).text, item))
            mark_handled([event], "sent")
