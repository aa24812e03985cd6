"""Handlers for the page's buttons that need more than one tool call. Each matches the command of its name."""

from collections.abc import Mapping

from coop_substrate.formats.names import is_team_room
from coop_substrate.formats.times import parse_duration
from quartermaster.desk import inbox_actions
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.arguments import Id, Key, Text, ToolArguments
from quartermaster.tools.owner import assignments


class DelegateArguments(ToolArguments):
    agent: Text
    request: Text
    expect: Text = ""
    due: Text = ""
    key: Key = None


class IdAndText(ToolArguments):
    id: Id
    text: Text = ""
    key: Key = None


class ReassignArguments(ToolArguments):
    id: Id
    agent: Text


class InboxItemArguments(ToolArguments):
    """An item of the inbox, with the key that it had when the page showed it."""

    id: Id
    shown: Text
    text: Text = ""
    snooze: Text = ""


def addressees(overseer: Overseer) -> Mapping[str, object]:
    """List whom work can be delegated to: each agent, and each team room that is not also an agent's name."""
    fleet, roster = registry.call(overseer, "fleet", {}), overseer.roster
    teams = [
        room["name"]
        for room in fleet["rooms"]
        if is_team_room(room["name"]) and not roster.find(room["name"]) and len(roster.among(room["members"])) > 1
    ]
    return {"agents": [agent for agent in fleet["agents"] if not agent["heir"]], "teams": teams}


def delegate(overseer: Overseer, arguments: DelegateArguments) -> Mapping[str, object]:
    minutes = parse_duration(arguments.expect).total_seconds() / 60 if arguments.expect.strip() else None
    terms = {"expect_minutes": minutes, "due": arguments.due.strip() or None, "key": arguments.key}
    return dict(registry.call(overseer, "delegate", {"agent": arguments.agent, "request": arguments.request, **terms}))


def answer(overseer: Overseer, item: InboxItemArguments) -> Mapping[str, object]:
    return inbox_actions.answer(overseer, item.id, item.text, item.shown)


def set_aside(overseer: Overseer, item: InboxItemArguments) -> Mapping[str, object]:
    inbox_actions.check_unchanged(overseer, item.id, item.shown)
    inbox_actions.set_aside(overseer, item.id, parse_duration(item.snooze) if item.snooze else None, item.shown)
    return {"id": item.id}


def accept(overseer: Overseer, item: InboxItemArguments) -> Mapping[str, object]:
    inbox_actions.check_unchanged(overseer, item.id, item.shown)
    return assignments.accept(overseer, item.id)


def cancel(overseer: Overseer, arguments: IdAndText) -> Mapping[str, object]:
    return assignments.cancel(overseer, arguments.id, arguments.text.strip() or None)


def reassign(overseer: Overseer, arguments: ReassignArguments) -> Mapping[str, object]:
    return assignments.reassign(overseer, arguments.id, arguments.agent)


def redo(overseer: Overseer, arguments: IdAndText) -> Mapping[str, object]:
    return assignments.redo(overseer, arguments.id, arguments.text, key=arguments.key)
