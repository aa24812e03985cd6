"""Each line of agents, from its founder to whoever carries on now."""

from typing import Any

from quartermaster.journal.events import Retired, RetirementAsked
from quartermaster.overseer import Overseer


def lineages(overseer: Overseer) -> dict[str, Any]:
    """An agent that never retired is a line of one. What agents remember is theirs, and is not shown."""
    with overseer.ledger.reading():
        retired = {one.data.agent.lower(): (one.data, one.at) for one in overseer.journal.home_events(Retired)}
        asked = {one.data.agent.lower() for one in overseer.journal.home_events(RetirementAsked)}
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


def line_of(overseer: Overseer, nick: str) -> list[str]:
    """Every generation of this agent's line, oldest first."""
    lines = ([str(one["nick"]) for one in line["generations"]] for line in lineages(overseer)["lineages"])
    return next((line for line in lines if nick.lower() in map(str.lower, line)), [nick])
