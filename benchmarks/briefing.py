"""How much of a second turn's prompt is our own text, with little work open and with a great deal."""

from pathlib import Path

from benchmarks.measuring import Figure, new_home
from coop_substrate.inbox import TAKEN, Inbox, notes
from coop_substrate.membership.enrol import add_member
from coop_substrate.routing.rooms import open_rooms
from coop_substrate.runtimes.briefing.inheritance import write_karma
from coop_substrate.runtimes.briefing.prompt import Prompt, turn_prompt
from quartermaster import Quartermaster

NEWS = "Fix the rounding in total()."


def _own_characters(path: Path, open_work: int) -> tuple[int, int]:
    """Return the size of a first and a second prompt without the request. That has every kind of term."""
    home = new_home(path)
    member = add_member(home.coop, "coder", {"runtime": "claude", "role": "keeps the shop's code"})
    with home.config.open("a") as config:
        config.write('\n[checks]\ntests = "python -m pytest -q"\n')
    write_karma(home.coop, "coder", balance=1_000, index_lines=0)
    prompts = [Prompt("", "")]
    with Quartermaster.open(path) as qm, Inbox.open(str(path / "inbox.db"), open_rooms(home.coop), "coder") as inbox:
        inbox.set_note(notes.CONTEXT_FILL, 0.8)
        for _ in range(open_work):
            qm.delegate("coder", "An earlier job. " * 30)
        for _ in range(2):
            inbox.catch_up()
            inbox.mark(inbox.waiting(), TAKEN)
            asked = qm.as_owner("delegate", agent="coder", request=NEWS, due="2h", check="tests", priority="high")
            qm.delegate("bee", "Release it.", after=asked["id"])
            inbox.catch_up()
            prompts.append(turn_prompt(inbox, member, inbox.waiting(), prompts[-1].briefed))
    first, second = (len(prompt.text) - len(NEWS) for prompt in prompts[1:])
    assert NEWS in prompts[-1].text
    return first, second


def run(scratch: Path) -> Figure:
    sizes = {count: _own_characters(scratch / str(count), count) for count in (0, 1_000)}
    detail = "; ".join(
        f"with {count:,} others open: {second}, after a first of {first:,}" for count, (first, second) in sizes.items()
    )
    return Figure(
        "A second turn: characters of our own beside its news", max(size[1] for size in sizes.values()), 599, detail
    )
