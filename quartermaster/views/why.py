"""The evidence on a change, from its request to its landing. Each fact says how it is known."""

from collections.abc import Iterator
from datetime import datetime

from typing_extensions import TypedDict

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted
from coop_substrate.protocol.grammar import short_form
from quartermaster.fold import Assignment, body_of
from quartermaster.journal.events import Amended, Deferred, Intended, StoredMessage
from quartermaster.ledger import goals, landing_text, status_text
from quartermaster.ledger.assignments import LedgerReader
from quartermaster.ledger.changes import Change
from quartermaster.ledger.nonces import without_check_failures
from quartermaster.ledger.senders import sender_of
from quartermaster.ledger.steps import short_commit
from quartermaster.overseer import Overseer
from quartermaster.results import Usage
from quartermaster.views.origins import Link, Origin


class Fact(TypedDict):
    kind: str
    id: str  # The assignment on whose timeline it is.
    by: str | None
    text: str
    known: str  # How it is known, in words.
    message: str | None  # The citation of the line that says so, if one does.


_LABELS = {"asker": "Asked by", "words": "Agent", "setback": "Sent back"}  # Any other kind is its own label.
_LINKS: dict[Link, tuple[str, str]] = {
    "landed": ("reached {target} as part of {id}", "the journal recorded it on seeing it there"),
    "own_commit": ("is one of the commits of {id}", "git has it in what the journal recorded for that change"),
    "merge": ("is the merge that brought {id} in", "its parent is the commit that the journal recorded as landed"),
    "same_edits": (
        "makes the same edits as {id}, as a squash, a rebase or a cherry-pick would",
        "git gives them the same patch id; who made this commit is not known",
    ),
}


def label(fact: Fact) -> str:
    return _LABELS.get(fact["kind"], fact["kind"].capitalize())


def _fact(kind: str, work: Assignment, text: str, known: str | StoredMessage, by: str | None = None) -> Fact:
    if isinstance(known, str):
        return {"kind": kind, "id": work.id, "by": by, "text": text, "known": known, "message": None}
    how = f"{short_form(known.citation)}, {sender_of(known)['text']}"
    return {"kind": kind, "id": work.id, "by": by or known.nick, "text": text, "known": how, "message": known.citation}


def evidence(overseer: Overseer, origin: Origin) -> list[Fact]:
    """List what is known of the change that a commit came from. Call it inside a transaction."""
    ledger, change = overseer.ledger, origin.change
    first, work = change.first, change.work
    facts = [_link(origin), _fact("request", first, first.terms.request, first.terms.message), _asker(overseer, first)]
    for attempt in ledger.attempts_in(change.id).load():
        facts += _further_words(attempt, first)
        if attempt.id == work.id:
            break
        facts += _setback(ledger, attempt)
    if work.closed and work.closed.outcome != "cancelled":
        facts.append(_fact("words", work, status_text.result_of(work), work.closed.message))
    if work.closed and work.closed.has_changes:
        facts += [*_checks(work), _review(ledger, work), *_approval(work), *_landing(work)]
    return [*facts, _cost(ledger, change)]


def _link(origin: Origin) -> Fact:
    change, (text, known) = origin.change, _LINKS[origin.link]
    landed = change.work.landing.landed
    target = landed.target if landed else change.settings.target if change.settings else "its target"
    said = f"{short_commit(origin.commit)} {text.format(id=change.id, target=target)}."
    if origin.link == "landed" and not _is_as_made(change.work):
        said += " The host is not known to have made it. As a squash, it may hold other edits too."
    if origin.others:
        said += f" It also holds {', '.join(other.id for other in origin.others)}."
    if origin.is_on_target is False:
        said += f" It is not on {target} now."
    return _fact("commit", change.work, said, known)


def _is_as_made(work: Assignment) -> bool:
    """Return whether what landed is a commit that the host made or rebased."""
    landing = work.landing
    assert landing.landed
    made = [landing.pushed.pushed_commit] if landing.pushed else [landing.checked.rebased] if landing.checked else []
    if not made and landing.order:  # Without a check, the journal does not name the rebased commit.
        return True
    return landing.landed.landed_commit in (landing.landed.commit, *made)


def _asker(overseer: Overseer, work: Assignment) -> Fact:
    ledger, terms = overseer.ledger, work.terms
    asking = next((event for event in ledger.events_of(work.id) if isinstance(event.data, Intended | Deferred)), None)
    if terms.requester:
        text = f"{terms.requester}, as part of {terms.parent}"
        return _fact("asker", work, text, f"its line on the timeline of {terms.parent}", terms.requester)
    if terms.schedule:
        return _fact("asker", work, f"the schedule {terms.schedule}", "the request's terms", terms.schedule)
    if not asking or terms.recovered:
        posted = work.posted_terms.get(terms.message.nonce or "")
        actor = posted.asked_by if posted else ""
        known = "the request's terms, as recovered from its room after a restored backup"
        return _fact("asker", work, _describe_actor(overseer, actor) or "not known", known, actor or None)
    said = _describe_actor(overseer, asking.actor)
    if goal := terms.goal and goals.find(overseer.journal, terms.goal):
        said = f'{asking.actor}, as the step {terms.step} of the goal {goal.id}, "{goal.title}"'
    at = datetime.fromisoformat(asking.at).astimezone(overseer.config.timezone)
    return _fact("asker", work, f"{said}, on {at:%Y-%m-%d at %H:%M}", f"the journal's event {asking.seq}", asking.actor)


def _describe_actor(overseer: Overseer, actor: str) -> str:
    way = actor.partition("/")[2]
    names = {"": actor, "mcp": "an MCP client", "rules": f"{overseer.config.owner}, in a sentence at the desk"}
    return "a program, through Python" if actor == OVERSEER else names.get(way, f"the overseer's model ({way})")


def _further_words(work: Assignment, first: Assignment) -> Iterator[Fact]:
    """Yield what was added to the request: the owner's words in a redo, amendments, and failed checks."""
    terms = work.terms
    words = terms.request[: terms.thread_at - 1 if terms.thread_at else None].strip()
    if words and work.id != first.id and not words.startswith(first.terms.request.strip()):
        yield _fact("rework", work, words, terms.message)
    from_people = without_check_failures(work)
    for sent in work.sent:
        if isinstance(sent, Amended):
            yield _fact("amendment" if sent in from_people else "setback", work, body_of(sent.message), sent.message)


def _setback(ledger: LedgerReader, work: Assignment) -> Iterator[Fact]:
    """Yield why an earlier attempt is not the one that stands."""
    if failed := work.landing.failed:
        text = f"{work.id} {landing_text.describe_failure(failed)}"
        yield _fact("setback", work, text, f"the host tried it on {short_commit(failed.onto)}")
    elif work.closed and work.closed.outcome != "done":
        text = f"{work.id} ended {work.closed.outcome}: {status_text.result_of(work)}"
        yield _fact("setback", work, text, work.closed.message)
    elif (review := _review(ledger, work))["message"]:
        yield {**review, "kind": "setback", "text": f"{work.id}: {review['text']}"}


def _checks(work: Assignment) -> Iterator[Fact]:
    assert work.closed and work.closed.commit
    again, landed, ran = work.landing.checked, work.landing.landed, "the host ran it in a fresh checkout"
    if work.closed.checked and work.terms.check:
        yield _fact("check", work, f"{work.terms.check} passed on {short_commit(work.closed.commit)}", ran)
    elif work.terms.check:
        text = f"{work.closed.judged_by or 'the owner'} accepted it without a pass of {work.terms.check}"
        yield _fact("check", work, text, "the close in the journal", work.closed.judged_by)
    elif not again:
        yield _fact("check", work, "none was run", "the request's terms name none")
    if again:
        text = f"{again.check} passed on top of the target, as {short_commit(again.rebased)}"
        if landed and landed.landed_commit != again.rebased:
            text += f"; {short_commit(landed.landed_commit)} itself was not checked"
        yield _fact("check", work, text, ran)


def _review(ledger: LedgerReader, work: Assignment) -> Fact:
    def worded(nick: str, verdict: str, remarks: str) -> str:
        on = short_commit((work.closed and work.closed.commit) or "")
        return f"{nick} {'approved' if verdict == 'approve' else 'rejected'} {on}" + f": {remarks}" * bool(remarks)

    if (ruled := work.ruling) and ruled.is_verdict:
        by = f"{ruled.message.nick}, overruling," if work.reviewer else ruled.message.nick
        return _fact("review", work, worded(by, ruled.ruling, ruled.remarks), ruled.message)
    for review in ledger.reviews_of(work.id).load(1):
        if review.closed and review.closed.verdict:
            verdict = review.closed.verdict
            text = worded(review.agent, verdict, status_text.result_of(review).removeprefix(verdict).lstrip(": \n"))
            return _fact("review", review, text, review.closed.message)
    text = f"{work.reviewer} has given no verdict" if work.reviewer else "it had no reviewer"
    return _fact("review", work, text, "the journal has no verdict on it")


def _approval(work: Assignment) -> Iterator[Fact]:
    order, landing, unrecorded = work.landing.order, work.landing, "the journal has no `qm land` for it"
    if order:
        yield _fact("approval", work, f"{order.message.nick} said to land {short_commit(order.commit)}", order.message)
    elif landing.pushed:
        text = f"the project's setting pushed it; who merges it on {landing.pushed.remote} is not known here"
        yield _fact("approval", work, text, unrecorded)
    elif landing.landed and landing.checked:
        text = "none needed: the project lands changes by itself"
        yield _fact("approval", work, text, f"{unrecorded}, and the queue took it")
    elif landing.landed and work.closed and work.closed.checked and work.terms.check:
        yield _fact("approval", work, "none: somebody merged it with git", f"{unrecorded}, nor the queue's check")
    elif landing.landed:
        yield _fact("approval", work, "none: it landed by itself, or somebody merged it with git", unrecorded)


def _landing(work: Assignment) -> Iterator[Fact]:
    if pushed := work.landing.pushed:
        text = f"pushed to {pushed.remote} as {short_commit(pushed.pushed_commit)}"
        yield _fact("push", work, text + f": {pushed.output}" * bool(pushed.output), "the host pushed it")
    if work.landing.landed:
        yield _fact("landing", work, landing_text.describe_landed(work), "the host saw that the target held it")
    else:
        yield _fact("landing", work, "it has not landed", "the host has not seen the target hold it")


def _parts(ledger: LedgerReader, change: Change) -> list[str]:
    """List the assignments that worked on a change: its attempts and their reviews."""
    return [
        id for attempt in ledger.attempts_in(change.id).ids() for id in (attempt, *ledger.reviews_of(attempt).ids())
    ]


def usage_of(ledger: LedgerReader, change: Change) -> Usage | None:
    """Add up what a change's attempts and reviews have reported. None if none has."""
    if not (found := [usage for id in _parts(ledger, change) if (usage := ledger.usage(id))]):
        return None
    costs = [usage["cost_usd"] for usage in found if usage["cost_usd"] is not None]
    return {
        "turns": sum(usage["turns"] for usage in found),
        "input_tokens": sum(usage["input_tokens"] for usage in found),
        "cached_tokens": sum(usage["cached_tokens"] for usage in found),
        "output_tokens": sum(usage["output_tokens"] for usage in found),
        "cost_usd": sum(costs) if costs else None,
        "context_tokens": None,
        "context_window": None,
    }


def _cost(ledger: LedgerReader, change: Change) -> Fact:
    parts = _parts(ledger, change)
    if not (usage := usage_of(ledger, change)):
        return _fact("cost", change.work, "not reported", f"no turn on {', '.join(parts)} reported any usage")
    text = status_text.describe_usage(usage)
    unpriced = [id for id in parts if not (own := ledger.usage(id)) or own["cost_usd"] is None]
    if unpriced and usage["cost_usd"] is not None:
        text += f", and no cost was reported for {counted(len(unpriced), 'assignment')}: {', '.join(unpriced)}"
    return _fact("cost", change.work, text, f"as the agents' programs reported it, for {', '.join(parts)}")
