"""Answer the owner's questions about the ledger, for the rules brain. Nothing is changed."""

import re
from datetime import datetime, time, timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_moment
from quartermaster.desk import summaries
from quartermaster.desk.brains import finding
from quartermaster.desk.brains.intents import Intent
from quartermaster.desk.summaries import ShownVersions
from quartermaster.ledger import goal_status, goals, questions, versions
from quartermaster.overseer import Overseer
from quartermaster.views import goal_text

KINDS = ("status", "question", "late", "finished", "failed", "due", "spend", "schedules", "inbox", "fleet")


def look_up(overseer: Overseer, intent: Intent, shown: ShownVersions) -> str:
    """Return the reply to an intent of one of `KINDS`, and note in `shown` the work that it shows."""
    kind, agent = intent.kind, intent.agent
    match kind:
        case "inbox":
            return summaries.of_inbox(overseer, shown)
        case "fleet":
            return summaries.of_fleet(overseer)
        case "schedules":
            return summaries.of_schedules(overseer)
        case "spend":
            return summaries.of_spend(overseer, agent, intent.id, _since(overseer, intent.text))
        case "due":
            return summaries.of_deadlines(overseer, agent, _until(overseer, intent.text), shown)
        case "finished" | "failed":
            return summaries.of_closed(overseer, agent, _since(overseer, intent.text), shown, failed=kind == "failed")
        case "late":
            return summaries.of_late(overseer, agent, shown)
    if intent.id.startswith("q-"):
        with overseer.ledger.reading():
            question = questions.get(overseer.journal, intent.id)
            shown[question.id] = versions.of_question(overseer.ledger, question)
        return f"{question.id} ({question.state}) asks: {question.wording()}"
    if intent.id:
        return summaries.of_assignments(overseer, [intent.id], shown)
    return _by_words(overseer, intent, shown)


def _by_words(overseer: Overseer, intent: Intent, shown: ShownVersions) -> str:
    found = finding.by_words(overseer, intent.text, intent.agent)
    words = " ".join(found.words)
    if id := next(filter(goals.is_id, found.words), None):
        with overseer.ledger.reading():
            status = goal_status.status_of(overseer, goals.get(overseer.journal, id))
            return goal_text.draw(overseer, status, goal_text.outlook(overseer, status))
    if found.words and found.assignments:
        heading = "" if found.is_exact else f'No request has all of "{words}". The closest:\n'
        return heading + summaries.of_assignments(overseer, [work.id for work in found.assignments], shown)
    if intent.kind == "question":
        return 'I know only the ledger. Nothing was sent. To put it to an agent: "@nick ...".'
    return (f'No request has the words "{words}".\n' if words else "") + summaries.of_open(
        overseer, intent.agent, shown
    )


def _since(overseer: Overseer, text: str) -> datetime | None:
    """Return the start of the period that a question names, such as "today" or "this week", if any."""
    now = overseer.now().astimezone(overseer.config.timezone)
    midnight, text = datetime.combine(now.date(), time(), now.tzinfo), text[:400].lower()
    starts = {
        "yesterday": midnight - timedelta(days=1),
        "overnight|last night": midnight - timedelta(hours=6),
        "today|this (?:morning|afternoon|evening)": midnight,
        "this week": midnight - timedelta(days=now.weekday()),
        "this month": midnight.replace(day=1),
    }
    named = next((start for words, start in starts.items() if re.search(words, text)), None)
    return named or _moment(overseer, r"\b(?:since|in the (?:last|past)) (.+?)", text, ahead=False)


def _until(overseer: Overseer, text: str) -> datetime | None:
    """Return the end of the period in a question such as "what's due tomorrow?", if it names one."""
    return _moment(
        overseer, r"\b(?:due|deadlines?) (.+?)", text[:400].lower().replace("this week", "sunday"), ahead=True
    )


def _moment(overseer: Overseer, pattern: str, text: str, *, ahead: bool) -> datetime | None:
    try:
        words = re.search(rf"{pattern}[?.! ]*\Z", text)
        return parse_moment(words[1], overseer.now(), overseer.config.timezone, ahead=ahead) if words else None
    except Refusal:
        return None  # The reply names the period that it covers.
