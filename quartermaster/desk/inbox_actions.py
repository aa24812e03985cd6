"""Answering, dismissing and snoozing items of the owner inbox, for the command line and the web desk alike."""

from datetime import timedelta
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from quartermaster.desk import conversation
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import SetAside
from quartermaster.ledger import questions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.owner_inbox import list_needs
from quartermaster.ledger.questions import Question
from quartermaster.overseer import Overseer
from quartermaster.tools import registry


def check_unchanged(overseer: Overseer, id: str, shown: str) -> None:
    """Raise Refusal unless the inbox item still has the key `shown`, which it had on the page.

    A page may be out of date, and a "yes" must not be applied to the next item.
    """
    catch_up(overseer)
    with overseer.ledger.reading():
        if not any((need.id, need.key) == (id, shown) for need in list_needs(overseer, with_set_aside=True)):
            raise Refusal("not_asking", f"{id[:40]} has moved on since this was shown. Nothing was done.")


def answer(overseer: Overseer, id: str, text: str, shown: str | None = None) -> dict[str, Any]:
    """Answer a question, or an assignment that is waiting for the owner.

    For a question, returns the desk's `reply`. For an agent that asked in plain text, returns the result of
    `follow_up`. Raises Refusal if nothing is being asked.
    """
    with overseer.home.lock("answering"):  # Or two answers at once could both find it unanswered.
        catch_up(overseer) if shown is None else check_unchanged(overseer, id, shown)
        if not (question := _question_meant(overseer, canonical_id(id))):
            return dict(registry.call(overseer, "follow_up", {"id": id, "text": text}))
        question.check_answer(text)
        handled = conversation.say(overseer, f"/answer {question.id} {text}")
    return {"ok": True, "id": question.id, "message": handled.citation, "reply": handled.reply, "did": handled.did}


def _question_meant(overseer: Overseer, id: str) -> Question | None:
    """Find the question that an answer to `id` is for. Return None if a plain follow-up is the answer."""
    with overseer.ledger.reading():
        if id.startswith("q-"):
            return questions.get(overseer.journal, id)
        if (work := overseer.ledger.get_open(id)).turn(overseer.now()) == "owner":
            return questions.question_to_answer(overseer.journal, work)
    raise Refusal(
        "not_asking", f"{work.party} has asked nothing on {id}. To chase or amend it: qm follow-up {id} TEXT [--amend]"
    )


def set_aside(overseer: Overseer, id: str, span: timedelta | None, shown: str | None = None) -> None:
    """Hide every inbox item with this id, or only the item `shown`: for `span`, or with None until it changes."""
    with overseer.ledger.writing():
        listed = [need.key for need in list_needs(overseer, with_set_aside=True) if need.id == canonical_id(id)]
        if not (keys := [key for key in listed if shown in (None, key)]):
            raise Refusal("unknown_id", f'"{id[:40]}" is not in the inbox. `qm inbox` lists what is.')
        until = iso(overseer.now() + span) if span else None
        overseer.ledger.record(None, overseer.actor, SetAside(keys=keys, until=until))
