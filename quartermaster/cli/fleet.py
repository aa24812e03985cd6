"""`qm fleet`, and the tables of agents and rooms."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import format_duration
from quartermaster.cli.display import ago, catch_up_with_progress, show_unreachable
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import Cell, table

if TYPE_CHECKING:
    from quartermaster.results import AgentRow, FleetResult, RoomRow

app = group("")


def describe_presence(agent: "AgentRow") -> str:
    """Describe whether an agent is paused or has no runner, or else its last status and how old that is."""
    seen = agent["presence"]
    shown = [f"{seen['status']}, {format_duration(timedelta(seconds=seen['age_seconds']))} ago"] if seen else []
    return "; ".join(["paused"] * agent["paused"] + (["no runner"] if agent["runner"] == "stopped" else shown)) or "-"


def show_agents(agents: Sequence["AgentRow"]) -> None:
    from quartermaster.ledger.status_text import describe_usage

    def about(agent: "AgentRow") -> Cell:
        facts = [f"retired; {agent['heir']} carries on"] if agent["heir"] else []
        facts += [f"project {agent['project']}"] if agent["project"] else []
        facts += [f"owns {', '.join(agent['owns'])}"] if agent["owns"] else []
        facts += (
            [f"normal {format_duration(timedelta(minutes=agent['expect_minutes']))}"] if agent["expect_minutes"] else []
        )
        facts += [describe_usage(agent["usage"])] if agent["usage"] else []
        return Cell(agent["role"], more="; ".join(facts))

    def seen(agent: "AgentRow") -> Cell:
        return Cell(describe_presence(agent), "yellow" if agent["paused"] or agent["runner"] == "stopped" else "")

    rows = [
        (agent["nick"], agent["runtime"], seen(agent), str(agent["open_assignments"]), about(agent)) for agent in agents
    ]
    table(("Agent", "Runs as", "Seen", "Open", "About"), rows)


def show_rooms(rooms: Sequence["RoomRow"]) -> None:
    rows = [
        (
            room["name"],
            str(room["open_assignments"]),
            ago(room["last_heard"]),
            Cell(", ".join(room["members"]), more=room["note"] or ""),
        )
        for room in rooms
    ]
    table(("Room", "Open", "Last heard", "Members"), rows)


@command(app, "fleet", "qm fleet")
def fleet(call: Call) -> None:
    """List the agents and rooms as they are right now."""
    from quartermaster.ledger.status_text import describe_usage
    from quartermaster.tools import registry

    def show(result: "FleetResult") -> None:
        show_agents(result["agents"])
        with overseer.ledger.reading():
            if usage := overseer.ledger.usage(f"@{OVERSEER}"):
                print(f"The overseer's brain: {describe_usage(usage)}")
        print(end="\n" if result["agents"] else "")
        show_rooms(result["rooms"])
        print(end="\n" if result["mesh"] else "")
        table(
            ("Mesh edge", "Turn"), [(f"{edge['topology']}/{edge['edge']}", edge["standing"]) for edge in result["mesh"]]
        )
        show_unreachable(result)

    overseer = call.overseer()
    if sys.stderr.isatty():
        catch_up_with_progress(overseer)
    call.answer(registry.read(overseer, "fleet"), show)
