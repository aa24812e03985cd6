"""Proposing and approving a goal over HTTP."""

import pytest
from support.goals import chain, requests_in

pytestmark = pytest.mark.slow


def test_a_plan_is_proposed_as_text_and_its_cards_yes_starts_it(desk, live):
    desk.owner.post("/api/goal_add", text=chain(2))
    (card,) = desk.owner.get("/page/today")["needs"]
    desk.owner.post("/api/answer", id=card["id"], text=card["options"][0], if_version=card["version"])
    assert requests_in(live) == ["a-1"]


def test_the_auditor_cannot_start_a_goal(desk):
    desk.owner.post("/api/goal_add", text=chain(2))
    assert desk.auditor.post("/api/goal_start", id="g-1")["code"] == "read_only"


def test_the_auditor_reads_the_digest(desk):
    desk.owner.post("/api/goal_add", text=chain(2))
    assert [goal["state"] for goal in desk.auditor.get("/api/digest?since=2h")["goals"]] == ["proposed"]
