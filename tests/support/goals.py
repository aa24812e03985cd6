"""Short ways to write plans, add them as goals and see how they stand."""

import json

from coop_substrate.rooms.history import history
from support.owner import does


def toml_plan(*steps, **top):
    """Write a plan. Each step is its name, or a dict. Its agent is bee and its request "do NAME", unless given."""
    tables = [{"name": step} if isinstance(step, str) else step for step in steps]
    tables = [{"agent": "bee", "request": f"do {step['name']}"} | step for step in tables]
    return "\n[[step]]\n".join(
        "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if value is not None)
        for table in [{"title": "Ship it"} | top, *tables]
    )


def chain(length, **top):
    return toml_plan(*({"name": f"s{n}", "after": f"s{n - 1}" if n > 1 else None} for n in range(1, length + 1)), **top)


def add_goal(world, text, **given):
    world.overseer.refresh()
    return does(world.overseer, "goal_add", text=text, **given)


def start_goal(world, text, **given):
    return add_goal(world, text, yes=True, **given)


def show_goal(world, id="g-1"):
    world.overseer.refresh()
    return does(world.overseer, "goal_show", id=id)


def step_states(world, id="g-1"):
    return [step["state"] for step in show_goal(world, id)["steps"]]


def finish(world, id, word="done: fine", agent="bee"):
    """Have an agent give its last word, and tick."""
    world.say(agent, f"[{id}] {word}")
    return world.qm.tick()


def requests_in(world, room="bee"):
    """Return the id of each request that has been posted in a room, in order."""
    lines = (message.said for message in history(world.rooms, room) if message.trust == "verified")
    return [said.tag for said in lines if said.verb == "request"]
