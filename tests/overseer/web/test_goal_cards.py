"""The cards of reviews and goals on the Today view, in Chromium."""

import pytest
from support.browser import button, sign_in
from support.goals import chain, finish, show_goal, start_goal, step_states, toml_plan
from support.world import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def unreviewed(page, live):
    live.add("bee"), live.add("rev")
    start_goal(live, toml_plan({"name": "code", "reviewer": "rev"}))
    finish(live, "a-1"), finish(live, "a-2", "declined", "rev")
    sign_in(page, live)


@pytest.fixture
def spent(page, live):
    live.add("bee")
    start_goal(live, chain(2, budget=1))
    live.say("bee", "/usage a-1 cost_usd=1")
    finish(live, "a-1")
    sign_in(page, live)


def test_work_with_no_verdict_is_approved_from_its_card(page, live, unreviewed):
    button(page, "Approve a-1").click()
    eventually(lambda: step_states(live) == ["accepted"])


@pytest.mark.lengthy
def test_work_with_no_verdict_is_reviewed_again_from_its_card(page, live, unreviewed):
    button(page, "Review a-1 again").click()
    page.get_by_role("combobox").select_option("rev")
    button(page, "Send").click()
    eventually(lambda: step_states(live) == ["in_review"])


@pytest.mark.lengthy
def test_a_spent_budget_is_raised_from_its_card(page, live, spent):
    button(page, "Change the budget").click()
    page.get_by_label("US dollars").fill("5")
    button(page, "Set it").click()
    eventually(lambda: step_states(live) == ["accepted", "working"])


@pytest.mark.lengthy
def test_a_goal_is_cancelled_from_its_card(page, live, spent):
    button(page, "Cancel g-1").click()
    button(page, "Cancel the goal").click()
    eventually(lambda: show_goal(live)["state"] == "cancelled")
