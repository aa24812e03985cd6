"""Post a deferred request once the work that it waits for is done."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt
from quartermaster.dispatch import request
from quartermaster.fold import Assignment
from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import dead_ends, status_text
from quartermaster.ledger.deferred import DeferredRequest, find_all
from quartermaster.ledger.snapshot import Snapshot
from quartermaster.ledger.steps import as_commands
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
        requests = find_all(overseer.ledger)
    for deferred in requests:
        obstacle = None
        if deferred.is_ready:
            try:
                result["asked"].append(post_deferred_request(overseer, deferred).id)
                continue
            except Refusal as refusal:
                obstacle = refusal
        if (notice := _notice(overseer, deferred, obstacle)) and notice.key not in deferred.told:
            result["told"].append(notices.tell_once(overseer, deferred.id, notice))


def _notice(snapshot: Snapshot, deferred: DeferredRequest, obstacle: Refusal | None) -> OwnerTold | None:
    """Return the notice for a deferred request that is stuck. `obstacle` is why it could not be posted just now."""
    id, whose = deferred.id, deferred.terms.agent or f"team {deferred.terms.room}"
    about, key, why = "stranded", "stranded", None
    if obstacle:
        about, key = "undelivered", f"undelivered {obstacle.code}"
        text = why = f"could not be asked. {obstacle.reason}"
    elif dead_end := dead_ends.removed_agent(snapshot, deferred.terms.agent):
        key, text = dead_end.kind, f"not asked: {dead_end.text} -> {as_commands(dead_ends.ways_out(id))}"
    elif deferred.needs_owner:
        text = f"{deferred.row()['standing']} -> {as_commands(deferred.steps)}"
    else:
        return None
    return OwnerTold(about=about, key=key, text=f"{id} ({whose}) {text}", need=f"{id} stranded", obstacle=why)
