"""What the owner is shown and offered as the steps of a goal are changed, or get stuck."""

import shlex

import pytest
from support.goals import chain, finish, show_goal, start_goal, step_states, toml_plan
from support.owner import does

from coop_substrate.formats.errors import Refusal

pytestmark = pytest.mark.slow


@pytest.fixture
def chained(world):
    world.add("ann"), world.add("rev")
    start_goal(world, chain(2))
    return world


@pytest.fixture
def rejected(world):
    world.add("rev")
    start_goal(world, toml_plan({"name": "code", "reviewer": "rev"}, {"name": "release", "after": "code"}))
    for work, review in (("a-1", "a-3"), ("a-4", "a-5"), ("a-6", "a-7")):
        finish(world, work), finish(world, review, "reject: do not ship", "rev")
    return world


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("reassign a-2 ann", "s2 (a-2, ann)"),
        ("priority a-2 urgent", "priority urgent"),
        ("priority a-1 low", "priority low"),
        ("review a-2 --by rev", "reviewer rev"),
        ("review a-1 --by rev", "reviewer rev"),
        ("follow-up a-2 --amend 'tag it'", "amend: tag it"),
    ],
)
def test_a_goal_is_drawn_with_the_changes_to_its_steps(chained, change, shown):
    chained.cli(*shlex.split(change))
    assert shown in chained.cli("goal", "show", "g-1", "--all").stdout


def test_reassigning_failed_work_names_the_command_that_does_it(chained):
    finish(chained, "a-1", "failed")
    with pytest.raises(Refusal) as refused:
        does(chained.overseer, "reassign", id="a-1", agent="ann")
    chained.cli(*shlex.split(refused.value.command_hint.partition(": qm ")[2]))
    assert show_goal(chained)["steps"][0]["agent"] == "ann"


def test_waiting_for_a_step_far_behind_a_failure_ends_with_the_owner_needed(world):
    start_goal(world, chain(3))
    finish(world, "a-1", "failed")
    assert world.cli("wait", "a-3", "--timeout", "1s", status=None).exit_code == 3


@pytest.mark.parametrize("id", ["a-1", "a-2", "a-3"], ids=["unreviewed", "waiting", "open"])
def test_waiting_for_work_that_a_budget_holds_ends_with_the_owner_needed(world, id):
    world.add("rev")
    steps = {"name": "code", "reviewer": "rev"}, {"name": "release", "after": "code"}, "docs"
    start_goal(world, toml_plan(*steps, budget=1))
    world.say("bee", "/usage a-1 cost_usd=1")
    finish(world, "a-1")
    assert world.cli("wait", id, status=None).exit_code == 3


def test_the_desk_says_how_a_goal_stands(chained):
    assert 'g-1 "Ship it": running' in chained.cli("say", "how is g-1 going?").stdout


def test_the_item_for_what_a_rejection_holds_up_quotes_the_remarks(rejected):
    (item,) = show_goal(rejected)["needs_you"]
    assert 'rev said: "reject: do not ship"' in item["text"]


def test_going_ahead_is_not_the_first_choice_after_a_rejection(rejected):
    (item,) = show_goal(rejected)["needs_you"]
    assert item["command"].startswith("qm redo a-6 TEXT, or qm overrule a-6 approve")


def test_waiting_for_rejected_work_suggests_a_redo_that_is_not_refused(rejected):
    with pytest.raises(Refusal) as refused:
        does(rejected.overseer, "delegate", agent="bee", request="announce it", after="a-1")
    rejected.cli(*shlex.split(refused.value.command_hint.partition(": qm ")[2]))
    assert step_states(rejected) == ["working", "waiting"]


def test_a_follow_up_that_sends_a_stuck_request_says_what_it_went_without(rejected):
    result = does(rejected.overseer, "follow_up", id="a-2", text="ship it")
    assert result["note"] == "It has gone ahead without waiting for a-1 (now a-6)."
