import pytest

from coop_substrate.formats.times import iso
from coop_substrate.protocol.slash_commands import TurnSummary


def post(world, about=("a-1",), **fields):
    world.say("bee", TurnSummary("t1", about, **fields).line())


def recorded(world, id="a-1"):
    return [step for step in world.json("show", id)["timeline"] if step["kind"] == "turn_recorded"]


def test_show_lists_every_command_on_record(world):
    world.ask()
    calls = tuple(f"Bash make target-{number} {'x' * 100} (ok)" for number in range(30))
    post(world, calls=calls, total_calls=42)
    shown = world.cli("show", "a-1").stdout
    assert "bee's turn made 42 tool calls (12 in the middle not listed)" in shown
    assert [call for call in calls if call not in shown] == []


def test_an_amendment_that_reached_the_turn_is_marked_and_a_later_one_is_not(world):
    world.ask()
    for text in ("use tabs", "use spaces"):
        world.cli("follow-up", "a-1", text, "--amend")
    post(world, steered=("bee:2", "bee:99", "desk:3"))
    steps = world.json("show", "a-1")["timeline"]
    assert [step["what"] for step in steps[-3:]] == [
        "amended (reached it mid-turn)",
        "amended",
        "bee's turn made 0 tool calls, and took in bee:2 while it ran",
    ]


def test_it_is_recorded_on_work_that_the_turn_has_closed(world):
    world.say("bee", f"[{world.ask()}] done")
    post(world, calls=("Bash ls (ok)",))
    assert recorded(world)[0]["calls"] == ["Bash ls (ok)"]


def test_it_is_no_word_of_the_agents(world):
    world.ask()
    post(world, calls=("Bash ls (ok)",))
    assert world.row()["heard_at"] is None


def test_it_is_kept_off_another_agents_work(world):
    world.add("ant")
    post(world, about=(world.ask(agent="ant"), "a-99"), calls=("Bash rm -r * (ok)",))
    assert (recorded(world), world.kinds(None)[-1]) == ([], "turn_recorded")


def test_an_oversized_one_is_bounded(world):
    world.ask()
    post(world, about=("a-1",) * 200, calls=("x" * 1_000,) * 100, total_calls=10**30)
    world.row()
    assert world.sql("SELECT sum(length(data)) < 10000 FROM events WHERE kind = 'turn_recorded'") == [(1,)]


@pytest.mark.slow
def test_control_codes_and_line_breaks_are_not_kept(world):
    world.ask()
    post(world, calls=("Bash ls\n\x1b[2J\ud800",))
    assert recorded(world)[0]["calls"] == ["Bash ls \\x1b[2J\\ud800"]


def test_activity_cannot_be_dated_ahead(world):
    world.ask()
    post(world, active_at="2999-01-01T00:00:00Z")
    assert world.row()["active_at"] == iso(world.now())


@pytest.mark.parametrize("text", ["", "ran things", "[1]", '{"calls": [1]}', '{"total_calls": "9"}'])
def test_a_malformed_one_is_on_record_as_refused(world, text):
    world.say("bee", f"/turn {text}")
    world.qm.fleet()
    assert world.kinds(None)[-1] == "disregarded"


def test_a_failed_turns_alert_stays_until_a_later_turn_has_run(world):
    world.add_model("ann", "unused")
    for line in (
        "/alert stalled: overloaded",
        TurnSummary("t1", calls=("Bash ls (ok)",)).line(),
        "/usage input_tokens=1",
    ):
        world.say("ann", line)
    assert [kind for _, kind in world.inbox()] == ["stalled"]
    world.say("ann", "/usage input_tokens=1")
    assert world.inbox() == []
