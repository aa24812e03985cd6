"""The faults that people who run fleets meet, and the tests that hold each one off."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from quartermaster.tools import owners_word

# Each fault, and its tests as FILE:START OF THE NAME.
FAULTS = {
    "a misspelt agent": ["seven_rules:a_name_that_is_not_whole"],
    "posted taken for read": ["seven_rules:sent_is_not_taken_for_received"],
    "a chase typed over the owner's typing": ["scenarios:nothing_can_type_into_a_terminal"],
    "a post while nobody watched": ["coop_command:watch_delivers_once"],
    "a post whose fate is unknown": ["seven_rules:a_post_that_is_stored_and_then", "crashes:sigkill_at_any_step"],
    "a result while notices fail": ["tick:a_result_is_in_the_ledger_at_once", "phone:each_target_is_retried"],
    "slow taken for dead": ["seven_rules:time_closes_nothing"],
    "chasing an agent that waits for us": ["tick:a_question_is_the_owners_turn", "desk:a_dismissed_item_stays"],
    "a prompt that looks like work": ["terminals:a_permission_prompt_is_told"],
    "two under one nick": ["runner:a_second_runner_is_refused", "terminals:a_second_session_or_a_runner"],
    "our own post echoed back": ["seven_rules:a_bridges_echo", "scenarios:an_echo_at_the_desk"],
    "agents answering in a circle": ["brakes:a_ring_of_replies"],
    "a cost for no news": ["seven_rules:progress_gets_no_thanks", "brains:a_model_runs_only_for"],
    "a second server": ["up:a_second_server_is_refused"],
    "a model's say-so": ["seven_rules:a_close_without_the_right", "brains:a_hostile_model"],
    "a usage limit taken for failure": ["model_agents:a_usage_limit_pauses"],
    "alerts lost in quiet hours": ["phone:a_night_in_shanghai"],
    "done taken on trust": ["seven_rules:a_last_word_closes", "judgement:a_claim_keeps_the_work_open"],
}
TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_names_tests_that_exist(fault):
    for named in FAULTS[fault]:
        name = named.partition(":")[2]
        assert any(f"def test_{name}" in path.read_text() for path in TESTS.rglob("test_*.py")), named


def test_nothing_can_type_into_a_terminal():
    """A chase is a post. Only the pane that the owner types in, on the web desk, has a way to send keys."""
    sources = [*TESTS.parent.glob("quartermaster/**/*.py"), *TESTS.parent.glob("coop_substrate/runtimes/**/*.py")]
    ways = r"send-keys|paste-buffer|TIOCSTI|xdotool|keystroke|/dev/pts"
    assert [path.name for path in sources if re.search(ways, path.read_text())] == ["panes.py"]


def test_an_echo_at_the_desk_is_not_put_to_the_brain(world):
    world.ask()
    world.say("bee", "[a-1] done")
    world.qm.tick()
    world.say("sam", world.log("desk").read_text().rstrip(), "desk")
    before = world.footprint()
    assert world.qm.tick()["ok"] and world.footprint() == before


def test_work_can_be_reassigned_after_the_clock_was_set_back(world):
    world.add("ant")
    world.ask()
    world.wait(hours=-1)
    owners_word.reassign(world.overseer, "a-1", "ant")
    assert (world.row()["agent"], world.row()["room"]) == ("ant", "ant")


def test_one_members_decline_cannot_be_cited_for_the_whole_team(world):
    world.add("ant", room="hive")
    world.add("wasp", room="hive")
    world.ask(agent="hive")
    decline = world.say("ant", "[a-1] declined: not mine", "hive")
    answers = [world.qm.heard("a-1", decline), world.qm.close_assignment("a-1", decline, "declined")]
    assert [answer.get("code") for answer in answers] == ["wrong_sender"] * 2


def test_a_plain_line_delivered_twice_in_one_page_counts_once(world):
    world.echo("09:00 < bee> hello")
    page = world.rooms.read("bee", None)
    with world.overseer.ledger.writing():
        taken = world.overseer.bookmarks.take("bee", replace(page, messages=page.messages * 2), "2026-03-02T09:00:00Z")
    assert taken == page.messages
