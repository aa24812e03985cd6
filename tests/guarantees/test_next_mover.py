"""Rule 8. Open work is with an agent that can see it, waits for something that will move, or is in the inbox."""

import shutil
from datetime import timedelta

import pytest
from support.children import delegate

from coop_substrate.formats.times import iso
from coop_substrate.protocol.permissions import PermissionRequest


def remove_the_agent(world):
    world.ask()
    world.cli("agent", "remove", "bee")


def remove_the_agent_of_a_waiting_request(world):
    world.ask(agent="ant")
    world.cli("delegate", "bee", "then this", "--after", "a-1")
    world.cli("agent", "remove", "bee")


def remove_the_taker(world):
    world.add("wasp", room="hive"), world.add("moth", room="hive")
    world.ask(agent="hive")
    world.say("wasp", "[a-1] claimed", "hive"), world.row()
    world.cli("agent", "remove", "wasp")


def delete_the_room(world):
    world.ask()
    shutil.rmtree(world.log().parent)


def ask_a_question(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which year?")


def use_coop_ask(world):
    world.ask()
    world.coop("bee", "ask", "which year?")


def ask_permission(world):
    world.ask()
    until = iso(world.now() + timedelta(hours=1))
    world.say("bee", PermissionRequest("t1", 1, "Bash", "make deploy", about=("a-1",), until=until).line())


def remove_an_agent_that_waits_for_permission(world):
    ask_permission(world), world.row()
    world.cli("agent", "remove", "bee")


def stall(world):
    world.ask()
    world.say("bee", "[a-1] stalled: interrupted")


def fail_what_is_waited_for(world):
    world.ask()
    world.cli("delegate", "ant", "then this", "--after", "a-1")
    world.say("bee", "[a-1] failed: no receipts")


def drop_what_is_waited_for(world):
    world.ask()
    world.cli("delegate", "ant", "then this", "--after", "a-1")
    world.cli("delegate", "ant", "and this", "--after", "a-2")
    world.cli("close", "a-2", "--cancel")


def remove_a_helper(world):
    world.add("cat"), world.ask(), delegate(world, to="cat")
    world.cli("agent", "remove", "cat")


def block_a_child(world):
    world.ask(), delegate(world)
    world.say("ant", "[a-2] blocked: which year?")


def remove_a_waiting_parent(world):
    world.ask(), delegate(world)
    world.cli("agent", "remove", "bee")


# What leaves no agent to move some work, and the inbox item that it should lead to.
NO_AGENT_WILL = {
    remove_the_agent: ("a-1", "agent_removed"),
    remove_the_agent_of_a_waiting_request: ("a-2", "stranded"),
    remove_the_taker: ("a-1", "agent_removed"),
    delete_the_room: ("a-1", "no_room"),
    ask_a_question: ("a-1", "blocked"),
    use_coop_ask: ("q-1", "question"),
    ask_permission: ("p-1", "permission"),
    remove_an_agent_that_waits_for_permission: ("a-1", "agent_removed"),
    remove_a_helper: ("a-2", "agent_removed"),
    block_a_child: ("a-2", "blocked"),
    remove_a_waiting_parent: ("a-1", "agent_removed"),
    stall: ("a-1", "stalled"),
    fail_what_is_waited_for: ("a-2", "stranded"),
    drop_what_is_waited_for: ("a-3", "stranded"),
}


@pytest.fixture
def home(live):
    """bee and ant are attached, and something is ticking. `qm doctor ant` finds no fault with ant itself."""
    live.add("bee"), live.add("ant")
    live.cli("tick")
    return live


def rule_8_findings(world):
    findings = world.json("doctor", status=None)["findings"]
    return [
        finding["text"] for finding in findings if (finding["check"], finding["level"]) == ("next_mover", "problem")
    ]


class TestOpenWorkHasANextMover:
    def test_work_that_an_agent_can_see_and_work_that_waits_for_it_need_nobody_else(self, home):
        home.ask()
        home.cli("delegate", "ant", "then this", "--after", "a-1")
        home.coop("bee", "read")
        assert home.inbox() == []
        assert "Found nothing wrong" in home.cli("doctor").stdout

    @pytest.mark.parametrize("mishap", NO_AGENT_WILL)
    def test_work_that_no_agent_will_move_is_in_the_inbox(self, home, mishap):
        mishap(home)
        assert home.inbox() == [NO_AGENT_WILL[mishap]]

    @pytest.mark.slow
    @pytest.mark.parametrize("mishap", NO_AGENT_WILL)
    def test_doctor_finds_a_problem_once_that_item_is_dismissed(self, home, mishap):
        mishap(home)
        home.coop("ant", "read"), home.cli("tick")
        home.cli("inbox", "--dismiss", NO_AGENT_WILL[mishap][0])
        assert rule_8_findings(home)
        assert "nothing wrong" not in home.cli("doctor", "ant", status=1).stdout

    def test_doctor_names_a_removed_agents_work_even_while_it_is_in_the_inbox(self, home):
        remove_the_agent(home)
        assert rule_8_findings(home) == ["No agent will move a-1 on: bee has been removed, so nobody will do it"]

    def test_each_way_out_that_doctor_offers_names_the_home(self, home):
        remove_the_agent(home)
        qm = f"qm --home {home.path}"
        assert f"$ {qm} reassign a-1 AGENT, or {qm} close a-1 --cancel" in home.cli("doctor", status=1).stdout

    def test_a_snoozed_item_will_come_back_so_the_rule_holds(self, home):
        ask_a_question(home), home.cli("tick")
        home.cli("inbox", "--snooze", "a-1")
        assert rule_8_findings(home) == []

    def test_work_whose_permission_request_is_never_ended_is_chased_and_then_goes_to_the_owner(self, world, cody):
        cody.ask(minutes=5)
        assert world.tick_through(36) == [(1, "permission"), (16, "chased"), (26, "chased"), (36, "late")]

    def test_work_that_is_reassigned_no_longer_waits_for_its_old_agents_request(self, world, cody):
        cody.ask(), world.cli("reassign", "a-1", "bee")
        assert (world.inbox(), world.row()["turn"]) == ([], "agent")

    def test_a_parent_whose_child_has_an_agent_needs_nobody_else(self, home):
        home.ask(), delegate(home)
        assert (home.inbox(), rule_8_findings(home)) == ([], [])

    def test_a_parent_that_ignores_a_refusal_is_chased_and_then_goes_to_the_owner(self, world):
        world.ask(expect_minutes=5), delegate(world, to="nobody")
        assert world.tick_through(16) == [(6, "chased"), (11, "chased"), (16, "late")]

    def test_a_request_that_nobody_claims_goes_to_the_owner(self, world):
        world.add("ant", room="hive"), world.add("wasp", room="hive")
        world.ask(agent="hive")
        world.wait(minutes=11)
        assert world.inbox() == [("a-1", "unclaimed")]

    def test_making_the_room_again_gives_the_work_back_to_its_agent(self, home):
        delete_the_room(home)
        home.cli("room", "add", "bee"), home.cli("tick")
        assert "[a-1] request: file the receipts" in home.coop("bee", "read")
        assert home.inbox() == []

    @pytest.mark.slow
    def test_a_retired_agents_work_is_its_heirs(self, home):
        home.ask()
        home.say("bee", "/retire"), home.cli("tick")
        assert rule_8_findings(home) == []

    @pytest.mark.slow
    def test_queued_work_is_not_forgotten_when_its_agent_comes_back_without_a_runner(self, world):
        world.add_program("ant", "true"), world.run_once("ant")
        world.ask(agent="ant", expect_minutes=1)
        world.say("ant", "[a-1] queued: behind another turn")
        world.cli("agent", "remove", "ant"), world.cli("agent", "add", "ant")
        assert world.tick_through(5) or world.inbox()

    def test_a_removed_agents_work_is_shown_as_the_owners_turn(self, home):
        remove_the_agent(home)
        assert home.row()["turn"] == "owner"

    def test_an_item_about_a_removed_agents_waiting_work_also_names_the_stuck_work_before_it(self, live):
        live.add("ant"), live.add("bee")
        live.cli("delegate", "ant", "first"), live.cli("delegate", "bee", "second", "--after", "a-1")
        live.say("ant", "[a-1] failed: no paper"), live.cli("agent", "remove", "bee")
        (item,) = live.json("inbox")["items"]
        assert item["text"].startswith("bee has been removed, so nobody will do it; not asked: it waited for a-1")
        assert "qm redo a-1" in item["command"]
        assert "No agent will move a-2 on: bee has been removed" in live.cli("doctor", status=1).stdout
