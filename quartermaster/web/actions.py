"""The page's buttons that are more than one call of a tool. Each does what the command of its name does."""

from collections.abc import Mapping

from coop_substrate.names import is_team_room
from coop_substrate.times import parse_duration
from quartermaster.desk import inbox
from quartermaster.overseer import Overseer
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


def answer(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    return inbox.answer(overseer, item.id, item.text, item.shown)


def set_aside(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    inbox.check_still_stands(overseer, item.id, item.shown)
    inbox.set_aside(overseer, item.id, parse_duration(item.snooze) if item.snooze else None, item.shown)
    return {"id": item.id}


def accept(overseer: Overseer, item: Shown) -> Mapping[str, object]:
    inbox.check_still_stands(overseer, item.id, item.shown)
    return owners_word.accept(overseer, item.id)


def cancel(overseer: Overseer, words: Words) -> Mapping[str, object]:
    return owners_word.cancel(overseer, words.id, words.text.strip() or None)


def reassign(overseer: Overseer, move: Move) -> Mapping[str, object]:
    return owners_word.reassign(overseer, move.id, move.agent)


def redo(overseer: Overseer, words: Words) -> Mapping[str, object]:
    return owners_word.redo(overseer, words.id, words.text, key=words.key)
