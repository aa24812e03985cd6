"""`qm goal` and `qm wait G`, as a person and a script see them."""

import os
import pty
import subprocess

import pytest
from support.goals import add_goal, chain, finish, show_goal, start_goal, toml_plan

pytestmark = pytest.mark.slow

DIAMOND = toml_plan(
    "code",
    {"name": "docs", "after": "code"},
    {"name": "tests", "after": "code", "agent": "ant"},
    {"name": "release", "after": ["docs", "tests"]},
)


def learn_pace(world, agent, minutes):
    for _ in range(5):
        id = world.ask(agent=agent)
        world.wait(minutes=minutes)
        world.say(agent, f"[{id}] done: fine")
        world.qm.fleet()


def test_show_draws_each_step_below_what_it_waits_for(world):
    world.add("ant")
    start_goal(world, DIAMOND)
    finish(world, "a-1")
    assert world.cli("goal", "show", "g-1").stdout.splitlines() == [
        'g-1 "Ship it": running. 4 steps: 1 accepted, 2 working, 1 waiting.',
        "",
        "  code (a-1, bee): accepted",
        "* ├─ docs (a-2, bee): working; after code",
        "* │  └─ release (a-4, bee): waiting; after docs, tests",
        "  └─ tests (a-3, ant): working; after code",
        "",
        "Critical path (*): docs > release",
        "No finish estimate yet: too little past work by ant, bee.",
    ]


def test_with_learned_paces_the_slowest_path_gives_the_finish(world):
    world.add("ant")
    learn_pace(world, "bee", 2)
    learn_pace(world, "ant", 10)
    shown = add_goal(world, DIAMOND)  # At 10:00.
    assert (shown["critical_path"], shown["finish_at"]) == (["code", "tests", "release"], "2026-03-02T10:14:00.000Z")


def test_steps_side_by_side_for_one_agent_add_up(world):
    learn_pace(world, "bee", 12)
    assert add_goal(world, toml_plan("a", "b", "c"))["finish_at"] == "2026-03-02T10:36:00.000Z"


def test_a_plans_text_stays_text_in_a_terminal(world):
    plan = toml_plan({"name": "x", "request": "a\x1b[2Jb"}, title="c\x1b[2Jd")
    assert "\x1b" not in world.cli("goal", "add", "-", input=plan).output + world.cli("goal", "list").output


def test_a_file_that_never_ends_is_refused(world):
    assert world.json("goal", "add", "/dev/zero", status=1)["code"] == "too_long"


@pytest.mark.parametrize(
    ("then", "status", "code"),
    [
        (lambda world: world.say("bee", "[a-1] done: fine"), 0, None),
        (lambda world: world.cli("goal", "cancel", "g-1"), 1, "cancelled"),
        (lambda world: world.say("bee", "[a-1] failed: no"), 3, "owner_needed"),
        (lambda world: None, 4, "timeout"),
    ],
)
def test_wait_has_the_exit_statuses_of_a_wait_for_work(live, then, status, code):
    live.add("bee")
    start_goal(live, chain(1))
    then(live)
    assert live.json("wait", "g-1", "--timeout", "0.01s", status=status).get("code") == code


def test_a_wait_for_a_proposal_says_how_to_start_it(world):
    add_goal(world, chain(1))
    assert "qm goal start g-1" in world.cli("wait", "g-1", status=3).stderr


def test_wait_moves_a_goal_on_with_no_qm_up(live):
    live.add_program("bee", "echo fine")
    start_goal(live, chain(3))
    live.start("coop", "run", "bee")
    assert live.json("wait", "g-1", "--timeout", "40s")["state"] == "done"


@pytest.mark.parametrize(("typed", "state"), [(b"y\n", "running"), (b"\n", "cancelled")])
def test_at_a_terminal_it_shows_the_plan_and_asks(live, typed, state):
    live.add("bee")
    (file := live.path / "plan.toml").write_text(chain(2))
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    shown = subprocess.run(["qm", "goal", "add", file], env=live.env(), stdin=theirs, capture_output=True, text=True)
    os.close(ours)
    os.close(theirs)
    assert "do s2" in shown.stdout.partition("Start g-1?")[0]
    assert show_goal(live)["state"] == state
