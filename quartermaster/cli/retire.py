"""`qm agent retire` and `qm agent lineage`: replacing an agent with its heir, and listing the generations."""

import time
from typing import Any

from quartermaster.cli.completion import Nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import table

app = group("")

_PATIENCE_SECONDS = 5


@command(app, "retire", "qm agent retire amber-fox")
def retire(call: Call, nick: Nick) -> None:
    """Have an heir take over, between the agent's turns."""
    from coop_substrate.rooms.stamp import new_nonce
    from quartermaster.dispatch.handover import complete_retirements
    from quartermaster.dispatch.remote_agents import describe_remote_heir

    overseer = call.as_owner()
    member = overseer.roster.active_agent(nick)
    catch_up_with_progress(
        overseer
    )  # Lets a room just created on a remote service replace the local one before the post.
    line = overseer.rooms.post(member.room, overseer.config.owner, f"@{member.nick} /retire", new_nonce())
    catch_up_with_progress(overseer)
    deadline = time.monotonic() + _PATIENCE_SECONDS
    complete_retirements(overseer)
    while not (heir := overseer.roster.agent(nick).heir) and time.monotonic() < deadline:
        time.sleep(0.1)  # The agent's runner creates the heir, at once if the agent is idle.
        overseer.refresh()
    catch_up_with_progress(overseer)
    said = f"{member.nick} is in a turn, and retires when that has ended. You will be told."
    if heir:
        start = "" if member.launched else f" You start it: see `qm agent attach {heir}` or `qm agent env {heir}`."
        start = f" {elsewhere}" if (elsewhere := describe_remote_heir(overseer, heir)) else start
        said = f"{member.nick} has retired to the room elders, and {heir} carries on.{start}"
    call.answer({"ok": True, "nick": member.nick, "heir": heir or None, "message": f"{member.room}:{line}"}, said)


@command(app, "lineage", "qm agent lineage")
def lineage(call: Call) -> None:
    """List each line of agents, from its founder on."""
    from quartermaster.views.lineage import lineages

    def describe_generation(generation: dict[str, Any]) -> str:
        aside = f"retired {generation['retired_at'][:10]}" if generation["retired_at"] else generation["state"]
        return str(generation["nick"]) + ("" if aside == "active" else f" ({aside})")

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    result = lineages(overseer)
    note = {} if result["lineages"] else {"note": "No agent has been added yet."}
    rows = [(line["name"], " -> ".join(map(describe_generation, line["generations"]))) for line in result["lineages"]]
    call.answer(result | note, lambda _: table(("Line", "Generations"), rows))
