"""`qm agent retire` and `qm agent lineage`: replacing an agent with its heir, and listing the generations."""

from typing import Any

from quartermaster.cli.completion import Nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import table

app = group("")


@command(app, "retire", "qm agent retire amber-fox")
def retire(call: Call, nick: Nick) -> None:
    """Have an heir take over, between the agent's turns."""
    call.perform("agent_retire", nick=nick)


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
