"""Summarising what was done for one message, from the journal. No brain's own account is used."""

import re
from datetime import timedelta

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.journal import events
from quartermaster.journal.events import Event
from quartermaster.ledger import questions, status_text, versions
from quartermaster.ledger.nonces import nonce_for
from quartermaster.overseer import Overseer

ACTORS = tuple(f"{OVERSEER}/{brain}" for brain in ("rules", "claude", "codex", "api"))
_CLAIMS_AN_ACTION = re.compile(
    r"(?i)\b(?:I|we|I've|I'll)\b[^.?!]{0,25}\b(?:delegat|ask|assign|hand|sen[dt]|told|tell|clos|cancel|chas|nudg|forward|pass|approv)\w*"
    r"|(?:^|[.!]\s+)(?:delegated|asked|assigned|sent|closed|cancell?ed|chased|done)\b"
    r"|\b(?:has|have) been (?:delegated|asked|assigned|sent|approved)\b"
)


def actions_since(overseer: Overseer, turn: BrainTurn, after_seq: int) -> list[str]:
    """Return a sentence for each action taken for this message, and note in `turn` the work that they show.

    Messages are handled one at a time, so the desk's events after `after_seq` all belong to this one.
    """
    sentences = []
    with overseer.ledger.reading():
        for event in list(overseer.journal.events_after(after_seq)):
            if sentence := _describe_action(overseer, turn, event):
                sentences.append(sentence)
                # If the agent has asked something since, these sentences do not show it.
                if (work := overseer.ledger.find(event.stream or "")) and work.turn(overseer.now()) != "owner":
                    turn.shown[work.id] = versions.of_assignment(work)
    return sentences


def _describe_action(overseer: Overseer, turn: BrainTurn, event: Event) -> str:
    """Describe an event in a sentence, or return "" if it is not one of the brain's actions."""
    data, id = event.data, event.stream or ""
    if isinstance(data, events.Sent) and data.message.nonce == nonce_for(id, turn.follow_up_key()):
        did = {"chase": "Chased", "answer": "Answered", "amend": "Sent the change to"}[data.verb]
        return (
            f"{did} {overseer.ledger.get(id).party} on {id}{status_text.quoted(data.message)} ({data.message.place})."
        )
    if event.actor not in ACTORS:
        return ""
    match data:
        case events.Opened():
            due = (
                f" Due {status_text.local_time(data.due_at, overseer.now(), overseer.config.timezone)}."
                if data.due_at
                else ""
            )
            normal = (
                f" I chase after {format_duration(timedelta(minutes=data.expect_minutes))} of silence"
                + (f" ({status_text.describe_normal(data)})." if data.expect_source == "learned" else ".")
                if data.expect_minutes
                else ""
            )
            whom = data.agent or f"the team in {data.room}"
            return f'Asked {whom}: "{one_line(data.request, 200)}" ({id}, {data.message.place}).{due}{normal}'
        case events.Intended() if overseer.ledger.is_pending(id):
            return f"It is not known yet whether {id} reached {data.agent or data.room}."
        case events.Closed():
            return f"Closed {id} as {data.outcome}, on {data.message.nick}'s word at {data.message.place}."
        case events.Heard():
            return f"Counted {data.message.place} as {data.message.nick}'s word on {id}."
        case events.QuestionAsked() if not data.choices:
            return f"{data.id}: {questions.get(overseer.journal, data.id).wording()}"
        case events.AgentNoted():
            return f"Kept a note on {data.agent} ({data.status})."
    return ""


def agrees_with_journal(overseer: Overseer, prose: str, actions: list[str]) -> bool:
    """Return whether a model's text may be shown to the owner.

    It may not if it names an id that does not exist, or claims an action when there was none.
    """
    with overseer.ledger.reading():
        ids = {id.lower() for id in re.findall(r"(?i)(?<![\w-])[aq]-\d{1,18}\b", prose)}
        invented = any(not (overseer.ledger.find(id) or questions.select(overseer.journal, id=id)) for id in ids)
    return not invented and bool(actions or not _CLAIMS_AN_ACTION.search(prose))
