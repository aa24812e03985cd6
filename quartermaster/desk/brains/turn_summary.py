"""Summarising what was done for one message, from the journal. No brain's own account is used."""

import re
from datetime import timedelta

from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration
from quartermaster.desk.brains.toolbox import BrainTurn
from quartermaster.journal import events
from quartermaster.journal.events import Event
from quartermaster.ledger import deferred, goal_status, goals, questions, status_text, versions
from quartermaster.ledger.nonces import nonce_for
from quartermaster.overseer import Overseer
from quartermaster.views import goal_text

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
    if isinstance(data, events.DeferredAmended) and data.message.nonce == nonce_for(id, turn.follow_up_key()):
        return f'Amended {id}, which is not asked yet: "{one_line(data.text, 200)}".'
    if event.actor not in ACTORS:
        return ""
    match data:
        case events.Opened():
            normal = (
                f" I chase after {format_duration(timedelta(minutes=data.expect_minutes))} of silence"
                + (f" ({status_text.describe_normal(data)})." if data.expect_source == "learned" else ".")
                if data.expect_minutes
                else ""
            )
            whom, terms = data.agent or f"the team in {data.room}", _describe_terms(overseer, data)
            return f'Asked {whom}: "{one_line(data.request, 200)}" ({id}, {data.message.place}).{terms}{normal}'
        case events.Deferred():
            waiting = deferred.find(overseer.ledger, id)
            how = f"until {' and '.join(data.forerunners)} {'are' if data.after_all else 'is'} accepted"
            whom, terms = data.agent or f"the team in {data.room}", _describe_terms(overseer, data)
            return f'{"Holding" if waiting else "Held"} {id} for {whom} {how}: "{one_line(data.request, 200)}".{terms}'
        case events.GoalProposed():
            return for_its_room(_describe_proposal(overseer, turn, goals.get(overseer.journal, data.id)), turn)
        case events.GoalReplaced():
            return f"Withdrew the proposal {data.id}."
        case events.Intended() if overseer.ledger.is_pending(id):
            return f"It is not known yet whether {id} reached {data.agent or data.room}."
        case events.Closed():
            return f"Closed {id} as {data.outcome}, on {data.message.nick}'s word at {data.message.place}."
        case events.Heard():
            return f"Counted {data.message.place} as {data.message.nick}'s word on {id}."
        case events.QuestionAsked() if not data.choices:
            turn.shown.update(versions.by_id(overseer.ledger, [data.id]))
            return f"{data.id}: {questions.get(overseer.journal, data.id).wording()}"
        case events.AgentNoted():
            return f"Kept a note on {data.agent} ({data.status})."
    return ""


def _describe_terms(overseer: Overseer, terms: events.Terms) -> str:
    due = terms.due_at and status_text.local_time(terms.due_at, overseer.now(), overseer.config.timezone)
    said = {" Due {}.": due, " Priority {}.": terms.priority, " Then {} reviews it.": terms.reviewer}
    return "".join(sentence.format(value) for sentence, value in said.items() if value)


def _describe_proposal(overseer: Overseer, turn: BrainTurn, goal: goals.Goal) -> str:
    """Draw a proposed goal with every word of its requests, and ask whether to start it."""
    status, question = goal_status.status_of(overseer, goal), questions.get(overseer.journal, goal.question or "")
    turn.shown.update(versions.by_id(overseer.ledger, [question.id]))
    plan = goal_text.draw(overseer, status, goal_text.outlook(overseer, status), whole=True)
    return f"{plan}\n{question.id}: Start {goal.id}?{question.numbered_options}"


def for_its_room(text: str, turn: BrainTurn) -> str:
    """Take the mentions and tags out of text for a room that agents read, which must not take it for a line to them."""
    is_at_the_desk = turn.goal or same(turn.citation.partition(":")[0], DESK)
    return text if is_at_the_desk else re.sub(r"@(?=\w)|\[(?=\w-\d+\])|(?<=\d)\]", "", text)


def agrees_with_journal(overseer: Overseer, prose: str, actions: list[str]) -> bool:
    """Return whether a model's text may be shown to the owner.

    It may not if it names an id that does not exist, or claims an action when there was none.
    """
    with overseer.ledger.reading():
        ids = {id.lower() for id in re.findall(r"(?i)(?<![\w-])[agq]-\d{1,18}\b", prose)}
        invented = any(not _exists(overseer, id) for id in ids)
    return not invented and bool(actions or not _CLAIMS_AN_ACTION.search(prose))


def _exists(overseer: Overseer, id: str) -> bool:
    journal = overseer.journal
    return bool(
        next(overseer.ledger.events_of(id), None) or goals.find(journal, id) or questions.select(journal, id=id)
    )
