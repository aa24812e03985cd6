"""Turn a `/turn` line into events. An agent can post one too, so all of it is bounded and checked again here."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import same
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import iso, read_iso
from coop_substrate.protocol.records import filled
from coop_substrate.protocol.slash_commands import TurnSummary
from quartermaster.fold import Assignment
from quartermaster.ingest.outcome import PendingEvent
from quartermaster.journal.events import StoredMessage, TurnRecorded
from quartermaster.ledger.snapshot import Snapshot

MOST_TAGS, MOST_CALLS, MOST_CALL_CHARACTERS, MOST_TOTAL_CALLS = 50, 30, 300, 10**9


def interpret(snapshot: Snapshot, message: StoredMessage, arguments: str) -> list[PendingEvent]:
    """Return an event for each of the speaker's own assignments that the turn served, or one for no assignment."""
    nick = snapshot.roster.agent(message.nick).nick
    if not (summary := filled(TurnSummary(), arguments)):
        raise Refusal("bad_argument", "it takes the summary of a turn, as a JSON object")
    calls, active_at = summary.calls[:MOST_CALLS], read_iso(summary.active_at)
    record = TurnRecorded(
        agent=nick,
        citation=message.citation,
        turn=one_line(summary.turn, 64),
        calls=[one_line(call, MOST_CALL_CHARACTERS) for call in calls],
        total_calls=min(max(summary.total_calls, len(summary.calls)), MOST_TOTAL_CALLS),
        active_at=min(iso(active_at), message.seen_at) if active_at else None,
    )
    named = filter(None, map(snapshot.ledger.find, dict.fromkeys(summary.about[:MOST_TAGS])))
    return [
        PendingEvent(work.id, nick, record.model_copy(update={"steered": _steered(work, summary)}))
        for work in named
        if same(work.agent, nick)
    ] or [PendingEvent(None, nick, record)]


def _steered(work: Assignment, summary: TurnSummary) -> list[str]:
    """Return the citations of this assignment's follow-ups that the turn took in while it ran."""
    sent = {line.message.place.lower(): line.message.citation for line in work.sent}
    return [sent[place] for place in dict.fromkeys(map(str.lower, summary.steered)) if place in sent]
