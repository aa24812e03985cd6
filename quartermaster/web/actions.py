"""The page's buttons that are more than one call of a tool. Each does what the command of its name does."""

from collections.abc import Mapping

from coop_substrate.errors import Refusal
from coop_substrate.names import is_team_room
from coop_substrate.times import iso, parse_duration
from quartermaster.desk import inbox
from quartermaster.journal.events import SetAside
from quartermaster.overseer import Overseer
from quartermaster.tick.listen import catch_up
from quartermaster.tick.needs import needs
from quartermaster.tools import owners_word, registry
from quartermaster.tools.arguments import Id, Key, Text, ToolArguments


class Delegation(ToolArguments):
    agent: Text
    request: Text
    expect: Text = ""
    due: Text = ""
    key: Key = None


class Words(ToolArguments):
    id: Id
    text: Text = ""
    key: Key = None


class Move(ToolArguments):
    id: Id
    agent: Text


class Shown(ToolArguments):
    """An item of the inbox, with the key that it had when the page showed it."""

    id: Id
    shown: Text
    text: Text = ""
    snooze: Text = ""


def addressees(overseer: Overseer) -> Mapping[str, object]:
    """Whom work can be delegated to: each agent, and each room that seats a team and is not an agent's name."""
    fleet, roster = registry.call(overseer, "fleet", {}), overseer.roster
    teams = [
        room["name"]
        for room in fleet["rooms"]
        if is_team_room(room["name"]) and not roster.find(room["name"]) and len(roster.among(room["members"])) > 1
    ]
    return {"agents": [agent for agent in fleet["agents"] if not agent["heir"]], "teams": teams}


def delegate(overseer: Overseer, asked: Delegation) -> Mapping[str, object]:
    minutes = parse_duration(asked.expect).total_seconds() / 60 if asked.expect.strip() else None
    terms = {"expect_minutes": minutes, "due": asked.due.strip() or None, "key": asked.key}
    return dict(registry.call(overseer, "delegate", {"agent": asked.agent, "request": asked.request, **terms}))


def _check_still_stands(overseer: Overseer, item: Shown) -> None:
    """A page may be out of date, and a "yes" to one question must not land on the next."""
    catch_up(overseer)
    with overseer.ledger.reading():
        if not any((need.id, need.key) == (item.id, item.shown) for need in needs(overseer, with_set_aside=True)):
            raise Refusal("not_asking", f"{item.id[:40]} has moved on since this was shown. Nothing was done.")


def answer(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    with overseer.home.lock("answering"):  # Or two pages could both find it unanswered.
        _check_still_stands(overseer, item)
        if question := inbox.question_meant(overseer, item.id):
            return inbox.answer_question(overseer, question, item.text)
        return dict(registry.call(overseer, "follow_up", {"id": item.id, "text": item.text}))


def set_aside(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    """Only the card that was shown: the same assignment may have others, such as a question."""
    _check_still_stands(overseer, item)
    until = iso(overseer.now() + parse_duration(item.snooze)) if item.snooze else None
    with overseer.ledger.writing():
        overseer.ledger.record(None, overseer.actor, SetAside(keys=[item.shown], until=until))
    return {"id": item.id}


def accept(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    _check_still_stands(overseer, item)
    return owners_word.accept(overseer, item.id)


def cancel(overseer: Overseer, words: Words) -> Mapping[str, object]:
    # Checked here because the owner's line, once posted, cancels by itself.
    if len(words.text) > 2_000:
        raise Refusal("too_long", "The reason is over 2,000 characters. Nothing was cancelled.")
    return owners_word.cancel(overseer, words.id, words.text.strip() or None)


def reassign(overseer: Overseer, move: Move) -> Mapping[str, object]:
    return owners_word.reassign(overseer, move.id, move.agent)


def redo(overseer: Overseer, words: Words) -> Mapping[str, object]:
    return owners_word.redo(overseer, words.id, words.text, key=words.key)
