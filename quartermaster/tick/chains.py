"""Posting a held request once the work that it waits for is done."""

from coop_substrate.errors import Refusal
from coop_substrate.text import excerpt
from quartermaster import waiting, wording
from quartermaster.fold import Assignment
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tick import asking, notices
from quartermaster.waiting import Waiting

_MOST_RESULT_CHARACTERS = 1_000_000


def release(overseer: Overseer, held: Waiting, owners_note: str = "") -> Assignment:
    """With the earlier result, or with how that work ended instead."""
    earlier, parts = held.earlier, [held.terms.request.rstrip("\n")]
    if earlier and earlier.closed:
        ending = "The result of" if held.is_ready else f"This waited for work that ended {held.earlier_outcome}:"
        result = excerpt(wording.result_of(earlier), _MOST_RESULT_CHARACTERS)
        parts.append(f"{ending} {earlier.id}, from {earlier.closed.message.nick}:\n{result}")
    terms = held.terms.model_copy(update={"request": "\n\n".join(filter(None, [*parts, owners_note]))})
    return asking.ask(overseer, terms, held.terms.nonce, held.actor, held_as=held.id)[0]


def move_on(overseer: Overseer, result: TickResult) -> None:
    with overseer.ledger.reading():
        everything = waiting.everything(overseer.ledger)
    for held in everything:
        about, key, text = "stranded", "stranded", f"{held.row()['standing']} -> {held.row()['next_step']}"
        if held.is_ready:
            try:
                result["asked"].append(release(overseer, held).id)
                continue
            except Refusal as refusal:
                about, key, text = "undelivered", f"undelivered {refusal.code}", f"could not be asked. {refusal.reason}"
        elif not held.needs_owner:
            continue
        if key not in held.told:
            whose = held.terms.agent or f"team {held.terms.room}"
            need = f"{held.id} stranded"
            result["told"].append(notices.tell_once(overseer, held.id, about, key, f"{held.id} ({whose}) {text}", need))
