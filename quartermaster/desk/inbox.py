"""What the owner does with an item of the inbox, on any face: answer it, or set it aside."""

from datetime import timedelta
from typing import Any

from coop_substrate.errors import Refusal
from coop_substrate.times import iso
from quartermaster import questions
from quartermaster.desk import conversation
from quartermaster.journal.events import SetAside
from quartermaster.ledger import canonical_id
from quartermaster.overseer import Overseer
from quartermaster.questions import Question
from quartermaster.tick.needs import needs


def question_meant(overseer: Overseer, id: str) -> Question | None:
    """The question that an answer to `id` answers. None where a plain follow-up is the answer.

    Raises Refusal if nothing is being asked.
    """
    id = canonical_id(id)
    with overseer.ledger.reading():
        if id.startswith("q-"):
            return questions.get(overseer.journal, id)
        if (work := overseer.ledger.get_open(id)).turn(overseer.now()) == "owner":
            return questions.meant_by(overseer.journal, work)
    raise Refusal(
        "not_asking", f"{work.agent} has asked nothing on {id}. To chase or amend it: qm follow-up {id} TEXT [--amend]"
    )


def answer_question(overseer: Overseer, question: Question, words: str) -> dict[str, Any]:
    """Post the owner's answer at the desk, and return what came of it."""
    question.check_answer(words)
    handled = conversation.say(overseer, f"/answer {question.id} {words}")
    return {"ok": True, "id": question.id, "message": handled.citation, "reply": handled.reply, "did": handled.did}


def set_aside(overseer: Overseer, id: str, span: timedelta | None) -> None:
    """Hide an item for `span`, or with None until something new happens to it."""
    with overseer.ledger.writing():
        keys = [need.key for need in needs(overseer, with_set_aside=True) if need.id == canonical_id(id)]
        if not keys:
            raise Refusal("unknown_id", f'"{id[:40]}" is not in the inbox. `qm inbox` lists what is.')
        until = iso(overseer.now() + span) if span else None
        overseer.ledger.record(None, overseer.actor, SetAside(keys=keys, until=until))
