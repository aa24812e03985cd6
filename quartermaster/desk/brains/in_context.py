"""Read the owner's message in the light of the line that it replies to."""

import re
from dataclasses import replace

from coop_substrate.formats.names import OVERSEER, same
from quartermaster.desk import slash_lines
from quartermaster.desk.brains import phrases
from quartermaster.desk.brains.intents import Intent, bare_sentence, named_agents, parse_intent, yes_or_no
from quartermaster.desk.owner_view import OwnerView
from quartermaster.ledger import questions, versions
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import split_version
from quartermaster.overseer import Overseer
from quartermaster.tools import registry

_MAY_BE_ANSWERS = ("reply", "work", "remark", "negation", "question", "greeting")
_SURELY_FOR_THE_OVERSEER = re.compile(
    r"(?i)(?:what(?:['\u2019]?s| is)? (?:late|open|failed|needs me)|inbox|status|help)\W*\Z"
)


def read_in_context(overseer: Overseer, view: OwnerView) -> Intent:
    """Parse the owner's message, and give it the id and version of what it replies to. Call it inside a transaction.

    Words for a question that has options become a question back, if they ask one.
    """
    intent, text = parse_intent(view.text, overseer.roster.agents), bare_sentence(view.text)
    if intent.id and intent.agent and _is_addressed_past(overseer, intent):
        return Intent("work", intent.agent, text=text, aside=text, verb="ask")  # The aside has it confirmed.
    if intent.id:
        version, words = split_version(intent.text) if intent.kind == "reply" else (None, intent.text)
        intent = replace(intent, text=words, version=version or view.replied_to.get(intent.id, ""))
    elif len(view.replied_to) == 1 and not (intent.explicit or _SURELY_FOR_THE_OVERSEER.match(text)):
        intent = _as_a_reply_to(overseer, intent, view.text.removeprefix(f"@{OVERSEER}").strip(), view.replied_to)
    if intent.kind == "reply" and intent.text.rstrip().endswith("?") and (question := question_named(overseer, intent)):
        if question.asked.options and question.choose(intent.text) is None:
            return replace(intent, kind="ask_back")
    return intent


def _party_to(overseer: Overseer, id: str) -> str:
    """Return who has an assignment or asked a question, or "" if nobody."""
    work, asked = overseer.ledger.find(id), questions.select(overseer.journal, id=id)
    return overseer.roster.current(work.agent if work else asked[0].asked.asker if asked else "")


def _is_addressed_past(overseer: Overseer, intent: Intent) -> bool:
    """Return whether words for one agent would go to another, because they name that one's work."""
    if intent.kind not in ("reply", "amend", "chase", "redo", "retry", "cancel", "accept"):
        return False
    return bool(party := _party_to(overseer, intent.id)) and not same(party, intent.agent)


def _as_a_reply_to(overseer: Overseer, intent: Intent, text: str, replied_to: dict[str, str]) -> Intent:
    ((id, version),) = replied_to.items()
    work, party = overseer.ledger.find(id), _party_to(overseer, id)
    if intent.agent and party != OVERSEER and not same(intent.agent, party):
        return intent
    question = next(iter(questions.select(overseer.journal, id=id)), None)
    words = re.sub(rf"(?i)\A@?{re.escape(party)}[,:]? +", "", text) if intent.agent else text
    names_others = phrases.ASSIGNMENT_ID.search(words) or set(named_agents(words, overseer.roster.agents)) - {
        party.lower()
    }
    is_a_command = words.lower() in registry.NAMES and words.lower() not in slash_lines.PERMITS
    is_an_answer = intent.kind in _MAY_BE_ANSWERS and not names_others and not is_a_command
    if question:
        is_for_it = question.choose(words) is not None or yes_or_no(words) or words.endswith("?")
        return Intent("reply", id=id, text=words, version=version) if is_an_answer or is_for_it else intent
    is_stale = versions.current(overseer.ledger, id) != version
    is_blocked = work and work.state(overseer.now()) == "blocked"
    if (is_blocked and (is_an_answer or yes_or_no(words))) or (is_stale and intent.kind == "reply"):
        return Intent("reply", id=id, text=words, version=version)
    if is_blocked and intent.kind in (*phrases.TOPICS, "status"):  # Such as "all but the late ones?"
        intent = Intent("remark", text=words)
    is_about_it = intent.kind in (*_MAY_BE_ANSWERS, "chase", "cancel", "status") and not intent.about
    return replace(intent, id=id, version=version) if is_about_it else intent


def question_named(overseer: Overseer, intent: Intent) -> Question | None:
    """Return the question that an intent's id names, or that the assignment which it names waits on."""
    if intent.id.startswith("q-"):
        return questions.get(overseer.journal, intent.id)
    work = overseer.ledger.find(intent.id)
    return questions.question_to_answer(overseer.journal, work) if work else None
