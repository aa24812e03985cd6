"""Send the journal's outbox to the owner's phone, target by target, urgent notices first.

A notice is recorded as sent only after it was. A crash between the two repeats a notification; it never loses one.

A service answers a bad message and a bad token with the same status. So a failure is put down to the notice only
once the target has taken something else: a short pointer to that notice, or the next notice. Until then all waits.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from http import HTTPStatus
from typing import cast

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted
from quartermaster.journal.events import Event, NoticesSettled, OwnerTold
from quartermaster.ledger import desk_queries, questions
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.notify import target_health
from quartermaster.notify.drafts import draft_of
from quartermaster.notify.fit import Draft, fit_digest, fit_notice
from quartermaster.notify.target import SendFailed, Target
from quartermaster.notify.web_url import link_to
from quartermaster.overseer import Overseer

TITLE = "Quartermaster"
_DIGEST_TITLE = "Quartermaster: since quiet hours began"
_MOST_FAILURES_RUNNING = 2
# A message that keeps failing with no refusal may be what breaks the service, so every so often its pointer is tried.
_POINTER_EVERY = 3


@dataclass(frozen=True)
class _Queued:
    """A notice that waits for a target."""

    event: Event[OwnerTold]
    draft: Draft
    is_success: bool  # It says only that work ended in `done`.

    @property
    def is_question(self) -> bool:
        return self.draft.id.startswith(("q-", "p-"))


@dataclass(frozen=True)
class _Message:
    """One notification: a notice, or a digest of several. `pointer` is sent in its place if it is refused."""

    notices: list[_Queued]
    title: str
    body: str
    pointer: Draft
    is_digest: bool = False

    @property
    def seq(self) -> int:
        return self.notices[0].event.seq


def deliver(overseer: Overseer, skip: Collection[str] = ()) -> dict[str, str]:
    """Send the notices that are due, and return why each target failed, by its label.

    A failed target's notices stay in the outbox.
    """
    if not _waiting_targets(overseer, skip) or not (lock := overseer.home.lock("phone")).acquire():
        return {}
    failures: dict[str, str] = {}
    try:
        # Reports on failing targets go once every target has been tried: after an outage of all, none is true.
        for reports in (False, True):
            for label in _waiting_targets(overseer, [*skip, *failures]):
                if failure := _deliver_to(overseer, label, reports=reports):
                    failures[label] = failure.reason
    finally:
        lock.release()
    return failures


def describe_failures(overseer: Overseer) -> list[str]:
    """Describe each target whose last message failed, whichever process tried it, and how many notices wait."""
    with overseer.journal.reading():
        waiting = desk_queries.outbox_counts(overseer.journal)
        return [
            failures.reason + (f" Waiting for it: {counted(waiting[label], 'notice')}." if label in waiting else "")
            for label in target_health.configured(overseer)
            if (failures := target_health.failures_of(overseer, label))
        ]


def _waiting_targets(overseer: Overseer, skip: Collection[str]) -> list[str]:
    """List the targets for which notices wait. Those that are failing come last, since they can be slow to."""
    with overseer.ledger.reading():
        labels = [label for label in desk_queries.outbox_counts(overseer.journal) if label not in skip]
        return sorted(labels, key=lambda label: bool(target_health.failures_of(overseer, label)))


def _deliver_to(overseer: Overseer, label: str, *, reports: bool) -> Refusal | None:
    """Send one target either the reports on other targets or all its other notices. Return why not, if it failed."""
    with overseer.ledger.reading():
        waiting = cast(list[Event[OwnerTold]], desk_queries.outbox_for(overseer.journal, label))
    targets = target_health.configured(overseer)
    # A URL that was corrected has a new label. What waited for the old one goes to a target that is new since,
    # and several are paired in the order in which they are listed.
    earlier = dict.fromkeys(target for event in waiting for target in event.data.targets)
    gone, new = [old for old in earlier if old not in targets], [now for now in targets if now not in earlier]
    sent_to = label if label in targets else dict(zip(gone, new, strict=False)).get(label)
    if sent_to is None:
        _settle(overseer, label, waiting, "target_removed")
        return None
    due = _due(overseer, label, [event for event in waiting if (event.data.about == target_health.REPORT) == reports])
    if not due:
        return None
    with overseer.ledger.reading():
        failures = target_health.failures_of(overseer, sent_to)
    tries = Counter(failures.tries if failures else {})
    try:
        _Delivery(overseer, label, Target(overseer.home, targets[sent_to]), tries).send(due)
    except Refusal as refusal:
        if refusal.is_environment_error:
            raise
        target_health.note_failure(overseer, sent_to, refusal, tries)
        return refusal
    return None


def _due(overseer: Overseer, label: str, waiting: list[Event[OwnerTold]]) -> list[_Queued]:
    """Drop the notices that are no longer true, and return the rest. In quiet hours, look only at urgent ones."""
    quiet = overseer.config.quiet_hours
    if quiet and quiet.covers(overseer.now(), overseer.config.timezone):
        waiting = [event for event in waiting if event.data.urgent]
    if not waiting:
        return []
    newest = {event.data.need: event.seq for event in waiting}
    due, stale = [], []
    with overseer.ledger.reading():
        needs = {need.key: need for need in list_needs(overseer)}
        expired = {f"{question.id} expired" for question in questions.select(overseer.journal, questions.EXPIRED)}
        for event in waiting:
            if (need := event.data.need) and not (newest[need] == event.seq and (need in needs or need in expired)):
                stale.append(event)
                continue
            work = overseer.ledger.find(event.stream or "") if event.data.about == "closed" else None
            is_success = bool(
                work and work.closed and work.closed.outcome == "done" and work.closed.verdict != "reject"
            )
            due.append(_Queued(event, draft_of(overseer, event, needs), is_success))
    _settle(overseer, label, stale, "no_longer_true")
    return due


def _settle(overseer: Overseer, label: str, events: Sequence[Event], how: str, *, taken_by: str = "") -> None:
    """Take notices out of a target's outbox. `taken_by` is the target that has just shown that it works."""
    if not events:
        return
    with overseer.ledger.writing():
        settled = NoticesSettled(notices=sorted(event.seq for event in events), target=label, how=how)
        overseer.ledger.record(None, OVERSEER, settled)
        if taken_by:
            target_health.note_success(overseer, taken_by)
        elif label not in desk_queries.outbox_counts(overseer.journal):
            target_health.forget_unless_reported(overseer, label)


@dataclass(frozen=True)
class _Delivery:
    """One attempt to empty the outbox of `label`. `tries` counts each notice's failures, and is kept up to date."""

    overseer: Overseer
    label: str
    target: Target
    tries: Counter[int]

    def send(self, due: list[_Queued]) -> None:
        """Send all that the target will take. Raises the last SendFailed if anything is left waiting."""
        queue = self._messages(due)
        failed: list[tuple[_Message, SendFailed]] = []
        running = 0
        while queue and running < _MOST_FAILURES_RUNNING:
            # After a failure, try what has failed least, so that no run of bad notices can hide a good one.
            message = min(queue, key=lambda message: self.tries[message.seq]) if running else queue[0]
            queue.remove(message)
            try:
                queue += self._settle(message, self._send_or_point(message))
            except SendFailed as failure:
                self.tries.update(notice.event.seq for notice in message.notices)
                if failure.status == HTTPStatus.TOO_MANY_REQUESTS:
                    raise
                failed.append((message, failure))
                running += 1
                continue
            running = 0
            for refused, why in failed:
                queue += self._settle(refused, "refused") if why.is_permanent else []
            failed = [(message, why) for message, why in failed if not why.is_permanent]
        if failed:
            raise failed[-1][1]

    def _send_or_point(self, message: _Message) -> str:
        """Send a message or, if its text is what the target refuses, its pointer. Return how it was settled."""
        sent = "digest" if message.is_digest else "sent"
        try:
            self.target.send(message.title, message.body)
            return sent
        except SendFailed as failure:
            is_suspect = (self.tries[message.seq] + 1) % _POINTER_EVERY == 0
            if failure.status == HTTPStatus.TOO_MANY_REQUESTS or not (failure.is_permanent or is_suspect):
                raise
            self.target.send(TITLE, fit_notice(message.pointer, partial(self.target.fits, TITLE)))
            if failure.is_permanent:
                return "replaced"
        try:  # An outage may have ended between the two.
            self.target.send(message.title, message.body)
        except SendFailed:
            return "replaced"
        return sent

    def _settle(self, message: _Message, how: str) -> list[_Message]:
        """Record how a message ended. Return the questions of a digest that was refused, to be sent one by one."""
        again = [notice for notice in message.notices if notice.is_question and message.is_digest and how != "digest"]
        events = [notice.event for notice in message.notices if notice not in again]
        _settle(self.overseer, self.label, events, how, taken_by=self.target.label)
        for event in events:
            del self.tries[event.seq]
        return [self._single(notice) for notice in again]

    def _messages(self, due: list[_Queued]) -> list[_Message]:
        """Put the notices in the order of sending: the urgent, a digest of what waited for quiet to end, the rest."""
        config, now = self.overseer.config, self.overseer.now()
        woke_at = config.quiet_hours.last_end(now, config.timezone) if config.quiet_hours else None
        urgent = [notice for notice in due if notice.event.data.urgent]
        usual = [notice for notice in due if not notice.event.data.urgent]
        overnight = [notice for notice in usual if woke_at and datetime.fromisoformat(notice.event.at) < woke_at]
        digest = [self._digest(overnight)] if overnight else []
        in_digest = {notice.event.seq for message in digest for notice in message.notices}
        rest = [notice for notice in usual if notice.event.seq not in in_digest]
        return [
            *map(self._single, urgent),
            *(message for message in digest if message.notices),
            *map(self._single, rest),
        ]

    def _single(self, notice: _Queued) -> _Message:
        body = fit_notice(notice.draft, partial(self.target.fits, TITLE))
        return _Message([notice], TITLE, body, notice.draft.pointer())

    def _digest(self, notices: list[_Queued]) -> _Message:
        """Build the digest, questions first. A question for which it has no room is not among its notices."""
        zone, link = self.overseer.config.timezone, link_to(self.overseer) or ""
        finished = [notice for notice in notices if notice.is_success]
        listed = sorted(
            (notice for notice in notices if not notice.is_success), key=lambda notice: not notice.is_question
        )
        drafts = [
            replace(
                notice.draft,
                text=f"{datetime.fromisoformat(notice.event.at).astimezone(zone):%H:%M} {notice.draft.text}",
            )
            for notice in listed
        ]
        body, shown = fit_digest(drafts, len(finished), link, partial(self.target.fits, _DIGEST_TITLE))
        covered = [*listed[:shown], *(notice for notice in listed[shown:] if not notice.is_question), *finished]
        pointer = Draft(body, f"A digest of {counted(len(notices), 'notice')}", link=link).pointer()
        return _Message(covered, _DIGEST_TITLE, body, pointer, is_digest=True)
