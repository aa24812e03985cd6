"""Gather what a queued notice must keep when it is shortened: its id, its options, how to answer it, and its link."""

from collections.abc import Mapping

from quartermaster.journal.events import Event, OwnerTold
from quartermaster.ledger import permissions, questions
from quartermaster.ledger.owner_inbox import Need
from quartermaster.notify import next_step
from quartermaster.notify.fit import Draft
from quartermaster.notify.web_url import link_to
from quartermaster.overseer import Overseer


def draft_of(overseer: Overseer, event: Event[OwnerTold], needs: Mapping[str, Need]) -> Draft:
    """Describe a notice for `fit`. `needs` is the owner's inbox, by key. Call it inside a transaction."""
    told = event.data
    need = needs.get(told.need or "")
    id = event.stream or (need.id if need else (told.need or "").partition(" ")[0])
    id = id or next(iter(told.shown.versions if told.shown else ()), "")
    work = overseer.ledger.find(id)
    change = work.terms.change if work and work.closed and work.closed.commit else None
    link = link_to(overseer, f"changes/{change}" if change else id) or ""
    if id.startswith("q-") and (question := questions.get(overseer.journal, id)).state in questions.UNANSWERED:
        return Draft(
            told.text, id, question.asked.options, next_step.how_to_answer(overseer, question), link, "qm inbox"
        )
    if permissions.is_id(id):  # A notice that is cut must not invite the owner to allow what it left out.
        return Draft(told.text, id, (), f"qm show {id}", link, f"qm show {id}")
    how = ""
    if need:
        how = need.command if need.command in told.text else next_step.phrase_step(overseer, need.steps[0])
    return Draft(told.text, id, (), how, link, f"qm show {id}" if event.stream else "qm inbox" if need else "qm chat")
