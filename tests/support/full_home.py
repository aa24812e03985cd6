"""A home with something to show on every view of the web desk."""

import json

from support.changes import Shop
from support.goals import add_goal, start_goal, toml_plan
from support.mesh_world import MeshWorld

REPORT = """## March

| Shop | Total |
|---|--:|
| Bakery | 41.20 |

See [the ledger](https://example.com/ledger), and run:

```python
print(sum(totals))  # 41.20
```"""


def fill(world):
    """Add work in each state, questions, goals, a schedule, chat, mail, a task, karma, a mesh and changes.

    `bee` must exist.
    """
    world.add("ant", role="Writes the release notes")
    world.say("bee", f"[{world.ask('Add up the receipts for **March**')}] done: {REPORT}")
    world.say("bee", f"[{world.ask('Scan the paper receipts')}] failed: the scanner is off")
    world.say("ant", f"[{world.ask('Draft the release notes', 'ant', expect_minutes=30)}] progress: half way")
    world.ask("Order toner", expect_minutes=0.001)
    world.ask("Announce the release", "ant", after="a-3")
    world.say("bee", f"[{world.ask('File the receipts')}] blocked: Which folder?")
    world.say(
        "ant", "/ask " + json.dumps({"text": "Pay $90 for the fonts?", "options": ["yes", "no"], "gate": "money"})
    )
    start_goal(world, toml_plan({"name": "code", "reviewer": "ant"}, {"name": "release", "after": ["code"]}))
    add_goal(world, toml_plan("measure", {"name": "report", "after": ["measure"]}, title="Speed it up"))
    world.say("bee", "/usage a-1 cost_usd=0.42")
    world.cli("schedule", "add", "0 9 * * 1", "bee", "Check the receipts")
    world.coop("bee", "mail", "send", "ant", "Receipts", "The March receipts are in the blue folder.")
    world.coop("bee", "task", "open", "Sort the old receipts", "--priority", "urgent")
    world.say("bee", "Has anybody seen the receipts for April?")
    world.echo("< stranger> nobody signed this")
    world.cli("karma", "fund", "1000")
    world.cli("karma", "ship", "notes", "200", "--by", "ant")
    world.coop("ant", "karma", "page", "on")
    MeshWorld(world.path / "coop/conversations", world.home.coop).create("pair", "ant", "bee").do(
        "ant", "send", "bee", "hello"
    )
    _add_changes(world)
    world.qm.tick()
    world.sweep()
    world.tell("what's late?")


def _add_changes(world):
    """Add a change that is ready to land, and one that is being written."""
    files = {
        "README.md": "A shop that adds up.\n",
        "cart.py": 'def total(items):  # In cents.\n    return sum(items, 0) or "free"\n',
    }
    Shop(world).make(files, "ann")
    world.ask("Round the prices", "ann")
