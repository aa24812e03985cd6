"""Write and read the owner's lines about done work, which `qm review`, `overrule`, `land` and `discard` post.

    /reviewer ID NICK cancels=ID
    /ruling ID approve|reject|discard cancels=ID REMARKS
    /ruling ID land cancels= COMMIT

Each names the very assignment that it is about, so it means the same when a restored journal reads it again. After
`cancels=` comes the review or rework that it sets aside, if there is one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import NAME, same
from coop_substrate.protocol.grammar import TAG, ParsedLine
from quartermaster.ingest.outcome import PendingEvent, cancelled_on, disregard
from quartermaster.journal.events import LandOrdered, ReviewerSet, Ruled, StoredMessage
from quartermaster.ledger import citation_rules
from quartermaster.ledger.snapshot import Snapshot

REVIEWER, RULING = COMMANDS = ("reviewer", "ruling")


def line(command: str, id: str, word: str, cancels: str, remarks: str = "") -> str:
    return f"/{command} {id} {word} cancels={cancels} {remarks}".rstrip()


def interpret(snapshot: Snapshot, message: StoredMessage, said: ParsedLine) -> Iterator[PendingEvent]:
    """Yield the events for one of these lines, or one that records why it was disregarded."""
    ledger, owner = snapshot.ledger, snapshot.roster.owner
    found = re.fullmatch(rf"(?s)({TAG}) ({NAME}) cancels=({TAG})?(?: (.*))?", said.body)
    if not (found and same(message.nick, owner) and message.trust == "verified"):
        yield disregard(None, message, f"/{said.command} counts only as `qm review` or `qm overrule` posts it")
        return
    id, word, cancels, remarks = found.groups("")
    # A restored journal may read this before the work's own room. A line that holds the work back must outlast that.
    if said.command == REVIEWER:
        yield PendingEvent(id, message.nick, ReviewerSet(message=message, reviewer=word))
    elif word == "land" and ledger.find(id):
        yield PendingEvent(id, message.nick, LandOrdered(message=message, commit=remarks))
    elif word in ("reject", "discard") or (word == "approve" and ledger.find(id)):
        ruled = Ruled(message=message, ruling=word, remarks=remarks, cancels=cancels or None)
        yield PendingEvent(id, message.nick, ruled)
    else:
        yield disregard(None, message, f"/{said.command} does not fit {id}")
        return
    if cancels:
        with suppress(Refusal):  # It has just ended by itself.
            pointless = ledger.get_open(cancels)
            citation_rules.check_close(pointless, message, "cancelled", owner)
            yield cancelled_on(message, pointless)
