"""The `fleet` tool: list the agents and rooms."""

import os
from typing import cast

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import iso
from coop_substrate.runner.brakes import paused_nicks
from quartermaster.ingest.catch_up import Observation
from quartermaster.overseer import Overseer
from quartermaster.results import EdgeRow, FleetResult, RoomRow
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import ToolArguments
from quartermaster.tools.principal import EVERYONE
from quartermaster.tools.reports import describe_unreachable
from quartermaster.views.agent import agent_row

DESCRIPTION = "List the agents and rooms, and any room that can't be read."


class Arguments(ToolArguments):
    pass


def _edges(overseer: Overseer, observation: Observation) -> list[EdgeRow]:
    if not os.path.isdir(os.path.join(overseer.home.coop.path, "conversations")):
        return []
    from coop_substrate.mesh.api import edges

    found = edges(overseer.home.coop)
    for problem in found["unreadable"]:
        observation.failed(f"(mesh) {problem['what']}", Refusal(problem["code"], problem["reason"]))
    return [cast(EdgeRow, {name: row[name] for name in EdgeRow.__annotations__}) for row in found["edges"]]


def _report(context: Context, arguments: Arguments, result: FleetResult) -> str:
    agents = [
        f"{agent['nick']}: {agent['open_assignments']} open" + ", paused" * agent["paused"]
        for agent in result["agents"]
    ]
    return "\n".join([f"{counted(len(agents), 'agent')}.", *agents, *describe_unreachable(result)])


@action(_report, description=DESCRIPTION, who=EVERYONE, reads_only=True)
def fleet(context: Context, arguments: Arguments) -> FleetResult:
    overseer = context.overseer
    observation = context.catch_up()
    with overseer.ledger.reading():
        by_room, by_agent = overseer.ledger.open_counts("room"), overseer.ledger.open_counts("agent")
        bookmarks = {name: overseer.bookmarks.get(name) for name in observation.read.values()}
    paused = paused_nicks(overseer.home.coop)
    rooms: list[RoomRow] = []
    for name, bookmark in bookmarks.items():
        try:
            members = list(overseer.rooms.describe(name).members)
        except Refusal as refusal:
            observation.failed(name, refusal)
            continue
        remarks = [
            *([f"reread {counted(bookmark.reading - 1, 'time')}"] if bookmark.reading > 1 else []),
            *([f"{counted(bookmark.skipped, 'line')} skipped as not messages"] if bookmark.skipped else []),
        ]
        rooms.append(
            {
                "name": name,
                "members": members,
                "last_heard": bookmark.last_heard,
                "open_assignments": by_room.get(name.lower(), 0),
                "note": "; ".join(remarks) or None,
            }
        )
    result: FleetResult = {
        "ok": True,
        "checked_at": iso(observation.at),
        "rooms": rooms,
        "agents": [
            agent_row(overseer, member, by_agent.get(nick, 0), paused)
            for nick, member in overseer.roster.agents.items()
        ],
        "mesh": _edges(overseer, observation),
        "unreachable": observation.unreachable,
    }
    if not rooms and observation.unreachable:
        result["note"] = "No room could be read, so this says nothing about which rooms there are."
    elif not result["agents"]:
        result["note"] = "The rooms were read, and no agent has been added yet. Add one with `qm agent add NICK`."
    return result
