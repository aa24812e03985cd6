"""The data of the page's Team view: that of `qm stats` and `qm team`, and the overview of karma."""

from typing import Any

from coop_substrate.formats.names import is_team_room
from quartermaster.ledger import status_text
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views.patrons import patrons
from quartermaster.views.stats import stats

LATEST = 50


class AgentFilter(ToolArguments):
    agent: Text | None = None


def agents(overseer: Overseer, wanted: AgentFilter) -> dict[str, Any]:
    """List every agent or just one, each with its `pace`: statistics over its latest assignments."""
    fleet = registry.read(overseer, "fleet")
    figures = stats(overseer, wanted.agent, LATEST)
    paces = {row["nick"]: row for row in figures["agents"]}
    rows = [
        row | {"pace": paces[row["nick"]], "usage": row["usage"] and status_text.describe_usage(row["usage"])}
        for row in fleet["agents"]
        if row["nick"] in paces
    ]
    brain_usage = figures["brain_usage"] and status_text.describe_usage(figures["brain_usage"])
    return {"agents": rows, "brain_usage": brain_usage, "unreachable": fleet["unreachable"]}


def addressees(overseer: Overseer) -> dict[str, Any]:
    """List whom work can be delegated to: each agent, and each team room that is not also an agent's name."""
    fleet, roster = registry.read(overseer, "fleet"), overseer.roster
    teams = [
        room["name"]
        for room in fleet["rooms"]
        if is_team_room(room["name"]) and not roster.find(room["name"]) and len(roster.among(room["members"])) > 1
    ]
    return {"agents": [agent for agent in fleet["agents"] if not agent["heir"]], "teams": teams}


def patron_pages(overseer: Overseer) -> dict[str, Any]:
    return patrons(overseer)
