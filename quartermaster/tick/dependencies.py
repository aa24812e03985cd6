"""Post a deferred request once the work that it waits for is done."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt
from quartermaster.dispatch import request
from quartermaster.fold import Assignment
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger import status_text
from quartermaster.ledger.deferred import DeferredRequest
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult

_MOST_RESULT_CHARACTERS = 1_000_000


def post_deferred_request(overseer: Overseer, deferred: DeferredRequest, owners_note: str = "") -> Assignment:
    """Post a deferred request, with the result of the work that it waited for attached.

    If that work did not end in `done`, say how it ended instead.
    """
    earlier, parts = deferred.earlier, [deferred.terms.request.rstrip("\n")]
    if earlier and earlier.closed:
        ending = (
            "The result of" if deferred.is_ready else f"This waited for work that ended {deferred.earlier_outcome}:"
        )
        result = excerpt(status_text.result_of(earlier), _MOST_RESULT_CHARACTERS)
        parts.append(f"{ending} {earlier.id}, from {earlier.closed.message.nick}:\n{result}")
    terms = deferred.terms.model_copy(update={"request": "\n\n".join(filter(None, [*parts, owners_note]))})
    return request.send_request(overseer, terms, deferred.terms.nonce, deferred.actor, deferred_id=deferred.id)[0]


def post_ready_requests(overseer: Overseer, result: TickResult) -> None:
    """Post every deferred request that is ready, and tell the owner once about each that is stuck."""
    with overseer.ledger.reading():
        requests = ledger_deferred.find_all(overseer.ledger)
    for deferred in requests:
        about, key, text = "stranded", "stranded", f"{deferred.row()['standing']} -> {deferred.row()['next_step']}"
        if deferred.is_ready:
            try:
                result["asked"].append(post_deferred_request(overseer, deferred).id)
                continue
            except Refusal as refusal:
                about, key, text = "undelivered", f"undelivered {refusal.code}", f"could not be asked. {refusal.reason}"
        elif not deferred.needs_owner:
            continue
        if key not in deferred.told:
            whose = deferred.terms.agent or f"team {deferred.terms.room}"
            need = f"{deferred.id} stranded"
            result["told"].append(
                notices.tell_once(overseer, deferred.id, about, key, f"{deferred.id} ({whose}) {text}", need)
            )
