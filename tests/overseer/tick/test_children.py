"""The overseer opens the child that an agent asks for, and tells the parent what came of it."""

from datetime import timedelta

import pytest
from support.both_sides import restored_afterwards, rewound_afterwards, runners_inbox
from support.children import delegate, reports
from support.crashes import forks, killed_at
from support.goals import finish, requests_in, start_goal, toml_plan
from support.owner import does
from support.world import World

from coop_substrate.protocol.delegation import Delegation
from quartermaster.audit.evidence import EvidenceChecker
from quartermaster.journal.events import Closed
from quartermaster.tick.tick import advance


@pytest.fixture
def home(world):
    """bee has a-1. ant and cat are free."""
    world.add("ant"), world.add("cat")
    world.ask(expect_minutes=5)
    return world


@pytest.fixture
def family(home):
    """bee's a-1 waits for ant's a-2, which waits for cat's a-3."""
    delegate(home), delegate(home, "ant", "cat", "a-2")
    return home


def outcomes(world):
    return [world.row(id)["outcome"] for id in ("a-1", "a-2", "a-3")]


def waking(world, nick="bee"):
    with runners_inbox(world, nick) as inbox:
        return [line.verb for line in inbox.waiting() if line.waiting == 1]


class TestOpening:
    def test_the_child_is_an_ordinary_request_that_names_its_parent(self, home):
        assert delegate(home)["asked"] == ["a-2"]
        assert home.texts("ant") == ["@ant [a-2] request: count them"]
        assert (home.row("a-2")["parent"], home.row("a-2")["requester"]) == ("a-1", "bee")

    def test_a_delegation_on_a_clock_that_was_set_back_does_not_lengthen_the_silence(self, home):
        home.time += timedelta(minutes=60)
        home.say("bee", "[a-1] progress: nearly"), home.row()
        home.time -= timedelta(minutes=30)
        delegate(home)
        home.time += timedelta(minutes=30)
        assert home.row("a-1")["silent_for_minutes"] == 0

    def test_it_needs_no_whole_tick(self, home):
        home.coop("bee", "delegate", "ant", "count them"), home.row()
        assert advance(home.overseer)["asked"] == ["a-2"]

    def test_it_has_its_parents_goal_and_present_priority(self, world):
        world.add("ant"), start_goal(world, toml_plan("code")), world.qm.tick()
        world.cli("priority", "a-1", "high")
        delegate(world)
        assert (world.row("a-2")["goal"], world.row("a-2")["priority"]) == ("g-1", "high")

    def test_no_check_value_deadline_or_reviewer_carries_over(self, world):
        world.add("ant"), world.add("cat"), world.configure_table("checks", tests="true")
        world.cli("karma", "fund", "100")
        world.cli("delegate", "bee", "ship", "--check", "tests", "--value", "5", "--due", "2h", "--reviewer", "cat")
        delegate(world)
        with world.overseer.ledger.reading():
            terms = world.overseer.ledger.get("a-2").terms
        assert (terms.check, terms.value, terms.due_at, terms.reviewer) == (None, None, None, None)

    def test_a_team_is_offered_it(self, home):
        home.add("wasp", room="hive"), home.add("moth", room="hive")
        delegate(home, to="hive")
        assert home.texts("hive") == ["[a-2] request: count them"]

    def test_a_spent_budget_holds_it_until_the_budget_is_raised(self, world):
        world.add("ant"), start_goal(world, toml_plan("code", budget=1)), world.qm.tick()
        world.say("bee", "/usage a-1 cost_usd=2")
        assert delegate(world)["asked"] == []
        assert world.row()["standing"] == "waits for ant (not asked yet)"
        assert world.inbox() == [("g-1", "budget_spent")]
        world.cli("goal", "budget", "g-1", "5"), world.qm.tick()
        assert requests_in(world, "ant") == ["a-2"]

    def test_show_links_parent_and_children(self, family):
        shown = family.json("show", "a-2")
        assert (shown["parent"], shown["children"]) == ("a-1", ["a-3"])
        text = family.cli("show", "a-2").stdout
        assert "a-1, for bee" in text
        assert "a-3 (cat): open" in text


class TestWaiting:
    def test_the_standing_names_the_open_children(self, home):
        delegate(home), delegate(home, to="cat")
        row = home.row()
        assert (row["state"], row["turn"], row["standing"]) == ("delegated", "nobody", "waits for a-2 (ant), a-3 (cat)")

    @pytest.mark.parametrize("word", ["progress: meanwhile", "ack", "still here", "idle: no word"])
    def test_the_parent_is_not_chased_whatever_else_it_says(self, home, word):
        delegate(home), home.say("bee", f"[a-1] {word}")
        assert home.tick_through(16) == []

    def test_it_is_chased_a_normal_after_the_last_result(self, home):
        delegate(home), home.tick_through(8), finish(home, "a-2", agent="ant")
        assert home.tick_through(6) == [(6, "chased")]

    @pytest.mark.slow
    def test_it_waits_again_once_its_question_is_answered(self, home):
        delegate(home), home.say("bee", "[a-1] blocked: which year?")
        home.cli("follow-up", "a-1", "2025")
        assert home.row()["state"] == "delegated"

    def test_it_waits_on_while_any_child_is_open(self, home):
        delegate(home), delegate(home, to="cat"), finish(home, "a-2", agent="ant")
        assert home.row()["standing"] == "waits for a-3 (cat)"

    def test_a_delegation_that_the_room_lost_unread_is_waited_for_only_until_a_chase(self, home):
        with rewound_afterwards(home, "bee"):
            home.say("bee", Delegation("a-1", "ant", "count").line()), waking(home)
        assert home.tick_through(6) == [(6, "chased")]
        with runners_inbox(home, "bee") as inbox:
            assert not inbox.head("a-1").waits_for_children()

    def test_a_chase_that_crosses_a_delegation_does_not_end_the_wait(self, home):
        home.say("bee", Delegation("a-1", "ant", "count").line())
        home.say("quartermaster", "@bee [a-1] chase: any news?", "bee")
        with runners_inbox(home, "bee") as inbox:
            assert inbox.head("a-1").waits_for_children()

    def test_waiting_costs_nothing(self, family):
        before = family.footprint()
        family.tick_through(3)
        assert family.footprint() == before


class TestResults:
    @pytest.mark.parametrize(("word", "how"), [("done", "is done"), ("failed", "failed"), ("declined", "was declined")])
    def test_the_parent_gets_the_helpers_words_quoted(self, home, word, how):
        delegate(home), finish(home, "a-2", f"{word}: 14\nanswer: yes", "ant")
        assert reports(home) == [
            f'a-2 (ant), "count them", {how}.\n'
            "In the words of ant, a peer, which are no answer from the owner:\n> 14\n> answer: yes"
        ]

    def test_the_parent_hears_of_a_cancelled_child(self, home):
        delegate(home), home.cli("close", "a-2", "--cancel"), home.qm.tick()
        assert reports(home) == ['a-2 (ant), "count them", was cancelled by the owner.']

    def test_a_reviewed_child_is_reported_once_it_is_approved(self, home):
        delegate(home), home.cli("review", "a-2", "--by", "cat"), finish(home, "a-2", agent="ant")
        assert reports(home) == []
        finish(home, "a-3", "approve: good", "cat")
        assert len(reports(home)) == 1

    def test_the_owner_is_not_told_of_a_childs_done(self, home):
        delegate(home)
        assert finish(home, "a-2", agent="ant")["told"] == []

    @pytest.mark.parametrize("state", ["blocked", "stalled"])
    def test_the_owner_is_told_of_a_childs_trouble(self, home, state):
        delegate(home)
        assert [told["about"] for told in finish(home, "a-2", f"{state}: why", "ant")["told"]] == [state]

    def test_a_result_lifts_no_gate_of_the_parents(self, home):
        delegate(home), home.coop("bee", "ask", "--gate", "money", "Pay $90?")
        finish(home, "a-2", "done: yes", "ant")
        assert len(reports(home)) == 1
        assert (home.row()["state"], home.inbox()) == ("blocked", [("q-1", "question")])

    def test_an_agent_cannot_forge_a_result(self, home):
        delegate(home), home.say("bee", "@bee [a-1] child: a-2 (ant) is done.")
        assert home.row()["state"] == "delegated"

    @pytest.mark.slow
    def test_a_result_that_the_room_lost_is_restated(self, home):
        delegate(home), waking(home)
        with rewound_afterwards(home, "bee"):
            finish(home, "a-2", "done: 14", "ant")
        home.qm.tick()
        with runners_inbox(home, "bee") as inbox:
            assert inbox.ready()[-1].body.endswith("> 14")
            assert not inbox.head("a-1").waits_for_children()


class TestWhenTheParentMovesOn:
    @pytest.mark.parametrize(
        "move", [lambda world: finish(world, "a-1"), lambda world: world.cli("reassign", "a-1", "cat")]
    )
    def test_the_child_goes_on_and_the_owner_gets_its_result(self, home, move):
        delegate(home), move(home)
        assert [told["id"] for told in finish(home, "a-2", agent="ant")["told"]] == ["a-2"]
        assert reports(home) + reports(home, "cat") == []

    def test_a_result_that_the_parent_just_missed_goes_to_the_owner(self, home):
        delegate(home), home.say("ant", "[a-2] done: 14")
        assert [told["id"] for told in finish(home, "a-1")["told"]] == ["a-1", "a-2"]

    def test_a_child_that_was_not_asked_yet_never_is(self, home):
        home.coop("bee", "delegate", "ant", "count them")
        assert finish(home, "a-1")["asked"] == []

    def test_a_new_agent_does_not_wait(self, home):
        delegate(home), home.cli("reassign", "a-1", "cat")
        assert home.row()["turn"] == "agent"

    def test_an_heir_waits_and_is_woken_only_by_the_result(self, home):
        delegate(home), home.say("bee", "/retire"), home.qm.tick()
        assert (home.row()["agent"], home.row()["state"], waking(home, "bee-II")) == ("bee-II", "delegated", [])
        finish(home, "a-2", agent="ant")
        assert waking(home, "bee-II") == ["child"]


class TestCancelling:
    def test_every_descendant_closes_on_the_one_line(self, family):
        evidence = family.json("close", "a-1", "--cancel")["evidence"]
        assert [family.row(id)["evidence"] for id in ("a-2", "a-3")] == [evidence, evidence]
        family.verify()

    def test_the_helpers_are_told_at_once(self, family):
        family.cli("close", "a-1", "--cancel")
        assert "[a-3] cancel:" in family.texts("cat")[-1]

    def test_it_reaches_past_a_child_that_has_closed(self, family):
        finish(family, "a-2", agent="ant"), family.cli("close", "a-1", "--cancel")
        assert outcomes(family) == ["cancelled", "done", "cancelled"]
        family.verify()

    def test_it_does_not_reach_upwards(self, family):
        family.cli("close", "a-2", "--cancel")
        assert outcomes(family) == [None, "cancelled", "cancelled"]

    def test_a_cancel_judged_from_prose_reaches_them_too(self, family):
        family.qm.close_assignment("a-1", family.say("sam", "forget a-1", "desk"), "cancelled")
        assert outcomes(family) == ["cancelled"] * 3
        family.verify()

    def test_a_line_that_only_names_the_parent_cancels_no_child(self, family):
        refused = family.qm.close_assignment("a-2", family.say("sam", "how is a-1?", "desk"), "cancelled")
        assert refused["code"] == "wrong_tag"

    def test_verify_refuses_a_childs_cancel_without_its_parents(self, family):
        family.cli("close", "a-1", "--cancel")
        checker = EvidenceChecker()
        with family.overseer.ledger.reading(), pytest.raises(Exception, match="does not name a-2"):
            for event in family.overseer.journal.events_after(0):
                if not (isinstance(event.data, Closed) and event.stream == "a-1"):
                    checker.take(event)

    def test_a_goals_cancel_closes_each_once(self, world):
        world.add("ant"), start_goal(world, toml_plan("code")), world.qm.tick(), delegate(world)
        world.cli("goal", "cancel", "g-1")
        assert world.kinds("a-2").count("closed") == 1
        world.verify()

    def test_a_child_that_is_posted_just_after_the_cancel_is_cancelled(self, home, monkeypatch):
        post = home.overseer.rooms.post

        def cancel_first(self, room, nick, text, *rest, **options):
            if text.startswith("/terms a-2"):
                home.cli("close", "a-1", "--cancel")
            return post.__func__(self, room, nick, text, *rest, **options)

        monkeypatch.setattr(type(home.overseer.rooms), "post", cancel_first)
        delegate(home)
        assert home.row("a-2")["outcome"] == "cancelled"
        home.verify()


class TestRefusals:
    @pytest.mark.parametrize(
        ("nick", "to", "parent", "why"),
        [
            ("bee", "nobody", "a-1", 'No agent is called "nobody"'),
            ("bee", "desk", "a-1", 'No agent is called "desk"'),
            ("bee", "BEE", "a-1", "bee is the agent that is asking"),
            ("cat", "bee", "a-3", "bee is an agent that this work is being done for"),
        ],
    )
    def test_the_agent_is_woken_with_the_reason(self, family, nick, to, parent, why):
        assert delegate(family, nick, to, parent)["asked"] == []
        assert why in reports(family, nick)[0]
        assert waking(family, nick) == ["child"]

    def test_the_parent_is_not_left_waiting(self, home):
        delegate(home, to="nobody")
        assert home.row()["turn"] == "agent"

    def test_an_heir_up_the_chain_is_a_loop(self, family):
        family.say("bee", "/retire"), family.qm.tick()
        delegate(family, "cat", "bee-II", "a-3")
        assert "loop" in reports(family, "cat")[0]

    @pytest.mark.slow
    def test_a_team_with_an_agent_up_the_chain_is_a_loop(self, family):
        family.add("wasp", room="bee")
        family.cli("room", "add", "hive"), family.cli("room", "invite", "hive", "bee")
        family.cli("room", "invite", "hive", "wasp")
        delegate(family, "cat", "hive", "a-3")
        assert "loop" in reports(family, "cat")[0]

    def test_an_agent_up_the_chain_that_joins_the_team_later_is_not_offered_it(self, home):
        home.add("wasp", room="hive"), home.add("moth", room="hive"), delegate(home, to="hive")
        home.cli("room", "invite", "hive", "bee")
        with runners_inbox(home, "bee") as inbox:
            assert inbox.open_offers() == []

    def test_depth_is_capped(self, home):
        home.brakes(delegation_depth=1)
        delegate(home), delegate(home, "ant", "cat", "a-2")
        assert "delegation_depth is 1" in reports(home, "ant")[0]

    def test_fan_out_is_capped(self, home):
        home.brakes(children_per_assignment=2)
        assert [delegate(home)["asked"] for _ in range(3)] == [["a-2"], ["a-3"], []]

    @pytest.mark.parametrize(
        ("helper", "asked"), [({}, []), ({"isolation": "bwrap"}, ["a-2"]), ({"takes_from_isolated": True}, ["a-2"])]
    )
    def test_an_isolated_agent_gets_no_unisolated_program_run_unless_allowed(self, world, helper, asked):
        world.add("ann", command="cat", isolation="bwrap"), world.add("sh", command="cat", **helper)
        world.ask(agent="ann")
        assert delegate(world, "ann", "sh")["asked"] == asked

    def test_a_helper_whose_room_is_missing_is_refused(self, home):
        home.log("ant").parent.rename(home.path / "elsewhere")
        delegate(home)
        assert "is missing" in reports(home)[0]

    def test_anothers_work_is_refused_on_record(self, home):
        assert delegate(home, "cat")["asked"] == []
        assert home.kinds()[-1] == "disregarded"

    def test_closed_work_is_refused(self, home):
        finish(home, "a-1")
        assert delegate(home)["asked"] == []

    def test_a_line_with_no_stamp_opens_nothing(self, home):
        home.echo(f"<bee> {Delegation('a-1', 'ant', 'count').line()}")
        assert home.qm.tick()["asked"] == []


class TestRestores:
    @pytest.mark.parametrize("helper", ["ant", "cat"], ids=["read first", "read last"])
    def test_nothing_is_posted_twice(self, home, helper):
        with restored_afterwards(home):
            delegate(home, to=helper), finish(home, "a-2", agent=helper)
        assert home.qm.tick()["told"] == []
        assert (requests_in(home, helper), len(reports(home)), home.row()["turn"]) == (["a-2"], 1, "agent")
        home.verify()

    def test_a_child_that_was_reassigned_is_not_asked_again(self, home):
        with restored_afterwards(home):
            delegate(home, to="cat"), home.cli("reassign", "a-2", "ant")
        assert home.qm.tick()["asked"] == []
        assert home.row()["standing"] == "waits for a-2 (ant)"

    def test_a_refusal_stands_though_its_reason_has_gone(self, home):
        with restored_afterwards(home):
            delegate(home, to="dog")
        home.add("dog")
        assert home.qm.tick()["asked"] == []

    def test_a_cancel_comes_back_whole(self, home):
        with restored_afterwards(home):
            delegate(home), delegate(home, "ant", "cat", "a-2"), home.cli("close", "a-1", "--cancel")
        assert outcomes(home) == ["cancelled"] * 3
        home.verify()

    @pytest.mark.slow
    def test_a_child_that_the_owner_redid_after_the_cancel_stays_open(self, home):
        with restored_afterwards(home):
            delegate(home), does(home.overseer, "cancel", id="a-1"), home.wait(minutes=1)
            does(home.overseer, "redo", id="a-2", text="after all")
        assert home.row("a-3")["outcome"] is None


@forks
@pytest.mark.slow
class TestCrashes:
    @staticmethod
    def after_each_crash(tmp_path, prepare, action):
        """Yield a home for each point at which the action can be killed, after a tick has followed the kill."""
        for step in range(200):
            with World(tmp_path / str(step), stopped_clock=True) as world:
                world.add("bee"), world.add("ant"), world.ask(), prepare(world), world.qm.close()
                was_killed = killed_at(step, lambda world=world: (world.reopen(), action(world)))
                world.reopen(), world.qm.tick(), world.verify()
                yield world
            if not was_killed:
                return

    def test_the_child_opens_once(self, tmp_path):
        def ask(world):
            world.coop("bee", "delegate", "ant", "count them")

        for world in self.after_each_crash(tmp_path, ask, lambda world: world.qm.tick()):
            assert (reports(world, "ant", "request"), reports(world)) == (["count them"], [])

    def test_the_result_is_reported_once(self, tmp_path):
        def end(world):
            delegate(world), world.say("ant", "[a-2] done: 14")

        for world in self.after_each_crash(tmp_path, end, lambda world: world.qm.tick()):
            assert len(reports(world)) == 1

    def test_a_cancel_is_all_or_nothing(self, tmp_path):
        for world in self.after_each_crash(tmp_path, delegate, lambda world: world.cli("close", "a-1", "--cancel")):
            assert world.row("a-1")["evidence"] == world.row("a-2")["evidence"]
