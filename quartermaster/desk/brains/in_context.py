"""Read the owner's message in the light of the line that it replies to."""

from dataclasses import replace

from coop_substrate.formats.names import OVERSEER, same
from quartermaster.desk.brains.intents import Intent, parse_intent
from quartermaster.desk.owner_view import OwnerView
from quartermaster.ledger import questions, versions
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import split_version
from quartermaster.overseer import Overseer

_NEVER_ANSWERS = ("late", "inbox", "fleet", "help", "finished", "cancel")


def read_in_context(overseer: Overseer, view: OwnerView) -> Intent:
    """Parse the owner's message, and give it the id and version of what it replies to. Call it inside a transaction.

    Words for a question that has options become a question back, if they ask one.
    """
    intent = parse_intent(view.text, overseer.roster.agents)
    if intent.kind == "reply" and intent.id:
        version, text = split_version(intent.text)
        intent = replace(intent, text=text, version=version or view.replied_to.get(intent.id, ""))
    elif len(view.replied_to) == 1 and not (intent.id or intent.explicit or intent.kind in _NEVER_ANSWERS):
        intent = _as_a_reply_to(overseer, intent, view.text.removeprefix(f"@{OVERSEER}").strip(), view.replied_to)
    if intent.kind == "reply" and intent.text.rstrip().endswith("?") and (question := question_named(overseer, intent)):
        if question.asked.options and question.choose(intent.text) is None:
            return replace(intent, kind="ask_back")
    return intent


def _as_a_reply_to(overseer: Overseer, intent: Intent, text: str, replied_to: dict[str, str]) -> Intent:
    ((id, version),) = replied_to.items()
    work, asked = overseer.ledger.find(id), questions.select(overseer.journal, id=id)
    party = work.agent if work else asked[0].asked.asker if asked else ""
    if intent.agent and party != OVERSEER and not same(intent.agent, party):
        return intent
    is_as_shown = versions.current(overseer.ledger, id) == version
    if asked or (work and work.state(overseer.now()) == "blocked") or (not is_as_shown and intent.kind == "reply"):
        words = intent.text if intent.agent and intent.text and party != OVERSEER else text
        return Intent("reply", id=id, text=words, version=version)
    return replace(intent, id=id, version=version)


def question_named(overseer: Overseer, intent: Intent) -> Question | None:
    """Return the question that an intent's id names, or that the assignment which it names waits on."""
    if intent.id.startswith("q-"):
        return questions.get(overseer.journal, intent.id)
    work = overseer.ledger.find(intent.id)
    return questions.question_to_answer(overseer.journal, work) if work else None
