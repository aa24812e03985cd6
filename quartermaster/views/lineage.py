"""The lineage view: each line of agents, from its founder to the current heir."""

from typing import Any

from quartermaster.journal.events import Retired, RetirementAsked
from quartermaster.overseer import Overseer


def lineages(overseer: Overseer) -> dict[str, Any]:
    """List every line of agents with its generations, oldest first.

    An agent that never retired is a line of one. Agents' memories are private, and are not shown.
    """
    with overseer.ledger.reading():
        retired = {event.data.agent.lower(): (event.data, event.at) for event in overseer.journal.home_events(Retired)}
        asked = {event.data.agent.lower() for event in overseer.journal.home_events(RetirementAsked)}
    heirs = {data.heir.lower() for data, _ in retired.values()}
    everyone = {nick: data.agent for nick, (data, _) in retired.items()}
    everyone |= {nick: member.nick for nick, member in overseer.roster.agents.items()}
    lines = []
    for founder in sorted(everyone.keys() - heirs):
        nick, generations = everyone[founder], list[dict[str, str | None]]()
        while nick.lower() in retired and len(generations) <= len(retired):
            data, at = retired[nick.lower()]
            generations.append({"nick": nick, "state": "retired", "retired_at": at})
            nick = data.heir
        state = "removed" if not overseer.roster.find(nick) else "retiring" if nick.lower() in asked else "active"
        lines.append(
            {
                "name": everyone[founder],
                "generations": [*generations, {"nick": nick, "state": state, "retired_at": None}],
            }
        )
    return {"ok": True, "lineages": lines}


def lineage_of(overseer: Overseer, nick: str) -> list[str]:
    """Return the nicks of every generation in this agent's line, oldest first."""
    lines = ([str(generation["nick"]) for generation in line["generations"]] for line in lineages(overseer)["lineages"])
    return next((line for line in lines if nick.lower() in map(str.lower, line)), [nick])
