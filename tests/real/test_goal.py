"""The real Claude Code, as the brain, takes a goal from one sentence and one yes to its release."""

from support.scripted_model import Call
from support.world import eventually

STEPS = [
    {"name": "code", "agent": "ann", "request": "Add slugify(), with docs.", "reviewer": "rev"},
    {"name": "release", "agent": "ops", "request": "Release slugify.", "after": ["code"]},
]
# The author forgets the docs until a review asks for them.
AUTHOR = """if grep -q "no docs"; then echo "slugify(text)" > docs.txt; echo "added docs" >> trail
else echo "added code" >> trail; fi
tail -1 trail"""
REVIEWER = """if [ -f docs.txt ]; then echo approved >> trail; echo approve
else echo rejected >> trail; echo "reject: there are no docs"; fi"""


def test_one_sentence_and_one_yes_lead_through_a_rejection_to_the_release(live, model):
    live.add_program("ann", AUTHOR)
    live.add_program("rev", REVIEWER)
    live.add_program("ops", "echo released >> trail; echo 1.0 is out")
    live.configure_table("brain", kind="claude")
    live.up()
    model.steps[:] = [
        Call("propose_plan", {"title": "Add slugify", "steps": STEPS}, "mcp__qm"),
        "Here is the plan.",
        Call("assignments", {"id": "a-2"}, "mcp__qm"),
        "Slugify is released.",
    ]
    shown = live.run("qm", "say", "add slugify, with docs, have it reviewed, then release").stdout
    assert all(step["request"] in shown for step in STEPS), shown
    assert not (live.path / "trail").exists()

    live.run("qm", "say", "yes")
    eventually(lambda: any("Slugify is released." in text for text in live.texts("desk")), 180)
    assert live.json("goal", "show", "g-1")["state"] == "done"
    trail = (live.path / "trail").read_text().splitlines()
    assert trail == ["added code", "rejected", "added docs", "approved", "released"]
    order = live.sql(
        "SELECT kind FROM events WHERE (kind = 'closed' AND json_extract(data, '$.verdict') = 'approve') "
        "OR (kind = 'intended' AND stream = 'a-2') ORDER BY seq"
    )
    assert order == [("closed",), ("intended",)]  # The approval was on record before the release was sent.
    assert live.verify()["closes"] == 5

    # Two requests for the plan, none while the goal ran, and two at its end.
    assert len(model.requests) == 4
    assert "1.0 is out" in model.seen(3)
    names = [tool["name"] for tool in model.requests[2]["tools"]]
    woken_with = {name.removeprefix("mcp__qm__") for name in names if name.startswith("mcp__qm__")}
    assert woken_with == {"fleet", "assignments", "ask_owner", "propose_plan"}
