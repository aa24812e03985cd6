"""Record an agent's `/delegation` line, and carry the owner's cancel down to the work that was delegated."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.protocol.delegation import COMMAND, read_delegation
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.protocol.lifecycle import Disregard, Verb, next_state, role_of
from quartermaster.ingest.outcome import PendingEvent, clamp_time, disregard
from quartermaster.journal.events import Closed, Delegated, Opened, StoredMessage
from quartermaster.ledger.assignments import Ledger
from quartermaster.ledger.snapshot import Snapshot


def interpret(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> PendingEvent:
    """Return the event for a delegation, or one that records why it does not count.

    Whether the child may be opened is the tick's to say, since it can tell the agent why not.
    """
    if not (message.trust == "verified" and message.nonce):
        raise Refusal("unverified", "it takes a stamp")
    if not (delegation := read_delegation(said.body)):
        raise Refusal("bad_argument", "it takes a JSON object, which `coop delegate` writes")
    parent = snapshot.ledger.get(delegation.parent)
    role = role_of(message.nick, parent.agent)
    following = next_state(parent.phase, role, Verb.DELEGATE, same(message.room, parent.room))
    if isinstance(following, Disregard) or parent.id != delegation.parent:
        why = f"/{COMMAND} was refused: {parent.id} is not open work of {message.nick}'s in this room"
        return disregard(parent.id, message, why, restate=following is Disregard.WRONG_ROOM)
    delegated = Delegated(
        message=clamp_time(message, parent.terms.message.at),
        key=delegation.key(message.nonce),
        to=delegation.to,
        request=delegation.request,
        number=parent.times_delegated + 1,
    )
    return PendingEvent(parent.id, message.nick, delegated)


def follow_cancels(ledger: Ledger, event: PendingEvent) -> None:
    """Cancel what lies below cancelled work, after an event that cancels some or opens a child.

    Call it in the transaction that recorded the event, so that a crash never leaves a cancel half done.
    """
    if isinstance(event.data, Closed) and event.stream:
        _cancel_below(ledger, event.stream)
    elif isinstance(event.data, Opened) and event.data.delegation:  # It may have been on its way as the owner spoke.
        for ancestor in event.data.ancestors or ():
            _cancel_below(ledger, ancestor)


def _cancel_below(ledger: Ledger, id: str) -> None:
    """Close a cancelled assignment's open descendants, on the same line of the owner's."""
    if not ((work := ledger.find(id)) and (closed := work.closed) and closed.outcome == "cancelled"):
        return
    order, below = closed.message, ledger.children_of(id).load()
    while below:
        child = below.pop(0)
        if child.terms.redo_of and child.terms.message.at > order.at:  # The owner has taken it up again since.
            continue
        below += ledger.children_of(child.id).load()
        if not child.closed:
            cited = clamp_time(order, child.terms.message.at)
            ledger.record(child.id, order.nick, Closed(message=cited, outcome="cancelled", judged_by=closed.judged_by))
