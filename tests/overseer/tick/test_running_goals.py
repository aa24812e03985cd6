"""A goal once it has started: its state, its end, its budget, and what crashes and restored backups do to it."""

import itertools
import shutil
from unittest.mock import patch

import pytest
from support.both_sides import restored_afterwards
from support.crashes import forks, killed_at
from support.goals import add_goal, chain, finish, requests_in, show_goal, start_goal, step_states, toml_plan
from support.owner import does
from support.world import World

from coop_substrate.formats.errors import Refusal
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.backup import backup as write_backup
from quartermaster.journal.store import Journal
from quartermaster.ledger.owner_inbox import without_a_mover
from quartermaster.plans.plan import MOST_STEPS

pytestmark = pytest.mark.slow

REVIEWED = toml_plan({"name": "code", "reviewer": "rev"}, {"name": "release", "after": "code"})


def told(world):
    return [kind for (kind,) in world.sql("SELECT data ->> 'about' FROM events WHERE kind = 'owner_told'")]


def endings(world):
    return [state for (state,) in world.sql("SELECT data ->> 'state' FROM events WHERE kind = 'goal_ended'")]


def cancel(world):
    return does(world.overseer, "goal_cancel", id="g-1")


@pytest.fixture
def reviewed(world):
    world.add("rev")
    start_goal(world, REVIEWED)
    finish(world, "a-1")
    return world


class TestState:
    def test_a_step_is_posted_when_the_one_before_is_done(self, world):
        start_goal(world, chain(3))
        finish(world, "a-1")
        assert step_states(world) == ["accepted", "working", "waiting"]

    def test_a_rework_stands_in_for_its_step(self, reviewed):
        finish(reviewed, "a-3", "reject: no tests", "rev")
        step = show_goal(reviewed)["steps"][0]
        assert (step["id"], step["current_id"], step["state"]) == ("a-1", "a-4", "working")

    def test_the_owner_hears_only_of_the_end_of_a_goal_that_goes_well(self, reviewed):
        finish(reviewed, "a-3", "approve: good", "rev")
        finish(reviewed, "a-2")
        reviewed.tick_through(2)
        assert (told(reviewed), endings(reviewed)) == (["goal"], ["done"])

    def test_only_the_end_goes_to_the_phone(self, world, phones):
        world.configure_table("notify", urls=[phones[0].url])
        start_goal(world, chain(2))
        finish(world, "a-1")
        finish(world, "a-2")
        assert phones[0].bodies == ['g-1, "Ship it", is done: 2 steps. See: qm goal show g-1']

    def test_a_goal_with_no_news_costs_nothing(self, world):
        start_goal(world, chain(3))
        world.qm.tick()
        before = world.footprint()
        world.tick_through(2)
        assert world.footprint() == before

    @pytest.mark.parametrize("word", ["blocked: which?", "failed: no", "declined: no", "reject: no"])
    @pytest.mark.parametrize("length", [1, 3])
    def test_a_step_that_needs_the_owner_is_one_item_and_the_goal_needs_the_owner(self, world, word, length):
        start_goal(world, chain(length))
        finish(world, "a-1", word)
        assert (len(world.inbox()), show_goal(world)["state"]) == (1, "needs_owner")

    def test_a_goal_needs_the_owner_when_outside_work_that_it_awaits_has_failed(self, world):
        world.ask()
        start_goal(world, toml_plan({"name": "x", "after": "a-1"}, {"name": "y", "after": "a-1"}))
        finish(world, "a-1", "failed: no")
        assert show_goal(world)["state"] == "needs_owner"

    def test_a_goal_needs_the_owner_when_only_outside_work_waits_for_its_failed_step(self, world):
        start_goal(world, chain(1))
        world.ask(after="a-1")
        finish(world, "a-1", "failed: no")
        assert show_goal(world)["state"] == "needs_owner"

    def test_a_dismissed_failure_leaves_the_goal_without_a_mover(self, world):
        start_goal(world, chain(1))
        finish(world, "a-1", "failed: no")
        does(world.overseer, "dismiss", id="g-1")
        with world.overseer.ledger.reading():
            assert [need.id for need in without_a_mover(world.overseer)] == ["g-1"]

    def test_a_skipped_step_lets_the_goal_end(self, world):
        start_goal(world, chain(1))
        finish(world, "a-1", "failed: no")
        does(world.overseer, "skip", id="a-1")
        assert show_goal(world)["state"] == "done"

    def test_a_redo_reopens_a_goal_that_was_done(self, world):
        start_goal(world, chain(1))
        finish(world, "a-1")
        does(world.overseer, "redo", id="a-1", text="again")
        between = does(world.overseer, "goal_list")["goals"][0]["state"]
        finish(world, "a-2")
        assert (between, endings(world)) == ("running", ["done", "done"])

    def test_it_is_not_done_while_an_early_step_is_open(self, world):
        start_goal(world, toml_plan("a", "b", "c"))
        finish(world, "a-3")
        finish(world, "a-2")
        assert endings(world) == []

    def test_a_step_reads_as_many_events_in_a_long_goal_as_in_a_short_one(self, tmp_path):
        def reads_for_a_step(length):
            with World(tmp_path / str(length), stopped_clock=True) as world:
                world.add("bee")
                start_goal(world, chain(length))
                finish(world, "a-1")
                with patch.object(Journal, "select", autospec=True, side_effect=Journal.select) as select:
                    finish(world, "a-2")
                return select.call_count

        assert reads_for_a_step(300) == reads_for_a_step(10)

    def test_the_longest_chain_starts_is_drawn_briefly_and_is_cancelled(self, world):
        start_goal(world, chain(MOST_STEPS))
        assert len(world.cli("goal", "show", "g-1").stdout.splitlines()) < 50
        assert {step["state"] for step in cancel(world)["steps"]} == {"cancelled"}


class TestCancellingReviewedWork:
    @pytest.mark.parametrize(
        ("action", "given"), [("review", {"by": "rev"}), ("overrule", {"verdict": "reject", "text": "no"})]
    )
    def test_an_accepted_step_of_a_cancelled_goal_is_not_taken_up_again(self, world, action, given):
        world.add("rev"), start_goal(world, chain(2)), finish(world, "a-1"), cancel(world)
        with pytest.raises(Refusal, match="which is cancelled"):
            does(world.overseer, action, id="a-1", **given)

    def test_an_open_review_closes_and_nothing_is_left(self, reviewed):
        cancel(reviewed)
        assert (reviewed.row("a-3")["outcome"], reviewed.inbox()) == ("cancelled", [])
        assert reviewed.verify()["ok"]

    def test_a_rework_that_was_due_is_never_asked(self, reviewed):
        reviewed.say("rev", "[a-3] reject: no tests")
        cancel(reviewed)
        reviewed.qm.tick()
        assert (requests_in(reviewed), step_states(reviewed)) == (["a-1"], ["cancelled", "cancelled"])

    def test_outside_work_that_awaited_it_goes_to_the_owner(self, reviewed):
        waiter = reviewed.ask(after=["a-1"])
        reviewed.say("rev", "[a-3] reject: no tests")
        cancel(reviewed)
        assert reviewed.inbox() == [(waiter, "stranded")]

    def test_none_of_its_work_can_be_taken_up_again(self, reviewed):
        cancel(reviewed)
        with pytest.raises(Refusal, match="g-1, which is cancelled"):
            does(reviewed.overseer, "redo", id="a-1", text="again")


class TestBudget:
    @pytest.fixture
    def spent(self, world):
        world.add("rev")
        steps = (
            "first",
            {"name": "next", "after": "first"},
            {"name": "code", "reviewer": "rev"},
            {"name": "slow", "expect": "1m"},
        )
        start_goal(world, toml_plan(*steps, budget=1))
        world.say("bee", "/usage a-1 a-3 cost_usd=1")
        world.say("bee", "[a-3] done: written")
        finish(world, "a-1")
        return world

    def test_no_step_or_review_is_posted_once_it_is_spent(self, spent):
        assert step_states(spent) == ["accepted", "waiting", "needs_review", "working"]

    def test_it_is_one_item_and_one_notice_and_nobody_is_chased(self, spent):
        assert spent.tick_through(5) == []
        assert (spent.inbox(), told(spent)) == ([("g-1", "budget_spent")], ["goal"])

    def test_a_higher_budget_lets_it_go_on(self, spent):
        does(spent.overseer, "goal_budget", id="g-1", amount="2")
        assert (step_states(spent), spent.inbox()) == (["accepted", "working", "in_review", "working"], [])

    def test_it_can_be_lifted_in_chat(self, spent):
        assert spent.tell("/budget g-1 none") == "g-1 now has no budget."

    def test_an_agent_cannot_raise_it(self, spent):
        spent.say("bee", "/budget g-1 100")
        assert show_goal(spent)["budget"] == 1

    def test_only_the_goals_share_of_a_turn_counts(self, world):
        start_goal(world, chain(2), budget="1")
        world.say("bee", f"/usage a-1 {world.ask()} cost_usd=1.5")
        assert show_goal(world)["cost_usd"] == 0.75

    @pytest.mark.parametrize("amount", ["0", "-1", "1,5", "nan", "1e3", "20 euros"])
    def test_an_unclear_amount_is_refused(self, world, amount):
        with pytest.raises(Refusal, match="not a budget"):
            add_goal(world, chain(1), budget=amount)

    def test_work_that_is_open_gets_no_turn_until_the_budget_is_raised(self, live):
        live.add_program("bee", "echo ran")
        start_goal(live, toml_plan("a", "b", budget=1))
        live.say("bee", "/usage a-1 cost_usd=1")
        live.qm.tick()
        live.run_once("bee")
        held = live.row("a-2")["state"]
        does(live.overseer, "goal_budget", id="g-1", amount="2")
        live.run_once("bee")
        assert (held, show_goal(live)["state"]) == ("held", "done")


class TestRestoring:
    @pytest.fixture(params=["before the proposal", "before the start", "after the start"])
    def backup(self, request, world, tmp_path):
        """The file of a backup, in a home where a chain of four has its first step done."""
        for moment, step in {
            "before the proposal": lambda: add_goal(world, chain(4)),
            "before the start": lambda: world.tell("q-1 yes"),
            "after the start": lambda: finish(world, "a-1"),
        }.items():
            if moment == request.param:
                write_backup(world.overseer.journal, tmp_path / "backup.db")
            step()
        return tmp_path / "backup.db"

    def test_the_goal_goes_on_with_no_step_lost_or_asked_twice(self, world, backup):
        world.restore(backup)
        for id in ("a-2", "a-3", "a-4"):
            finish(world, id)
        assert (requests_in(world), endings(world)) == (["a-1", "a-2", "a-3", "a-4"], ["done"])
        assert world.verify()["ok"]

    def test_a_cancelled_goal_stays_cancelled(self, world, backup):
        cancel(world)
        world.restore(backup)
        world.qm.tick()
        assert (show_goal(world)["state"], world.qm.assignments()["open"], world.inbox()) == ("cancelled", [], [])
        assert world.verify()["ok"]

    def test_a_waiting_step_that_the_owner_cancelled_is_not_asked(self, world, backup):
        does(world.overseer, "cancel", id="a-3")
        world.restore(backup)
        finish(world, "a-2")
        assert requests_in(world) == ["a-1", "a-2"]

    def test_a_changed_budget_comes_back(self, world, backup):
        does(world.overseer, "goal_budget", id="g-1", amount="7.5")
        world.restore(backup)
        assert show_goal(world)["budget"] == 7.5

    def test_the_plan_is_still_known_when_it_is_added_again(self, world, backup):
        world.restore(backup)
        assert start_goal(world, chain(4))["id"] == "g-1"

    def test_the_id_of_a_lost_proposal_is_not_used_again(self, world, backup):
        add_goal(world, toml_plan("lost"))
        world.restore(backup)
        assert add_goal(world, toml_plan("new"))["id"] == "g-3"

    def test_a_goal_that_was_done_is_not_run_again_though_its_room_is_lost_too(self, world, tmp_path):
        write_backup(world.overseer.journal, tmp_path / "backup.db")
        start_goal(world, chain(1))
        finish(world, "a-1")
        world.remake()
        world.restore(tmp_path / "backup.db")
        world.qm.tick()
        assert (requests_in(world), show_goal(world)["state"]) == ([], "done")

    def test_a_step_that_waits_for_a_lost_request_goes_to_the_owner(self, world):
        world.ask()
        with restored_afterwards(world):
            world.ask(after="a-1")
            start_goal(world, toml_plan({"name": "x", "after": "a-2"}))
        assert [notice["id"] for notice in world.qm.tick()["told"]] == ["a-3"]
        assert [need["id"] for need in show_goal(world)["needs_you"]] == ["a-3"]
        world.qm.follow_up("a-3", "go ahead")
        assert step_states(world) == ["working"]

    def test_a_drop_that_is_read_again_spares_a_goal_that_was_added_after_it(self, world):
        world.ask(), world.ask(after="a-1"), finish(world, "a-1", "failed: no")
        with restored_afterwards(world):
            does(world.overseer, "drop", id="a-1"), does(world.overseer, "redo", id="a-1")
            start_goal(world, toml_plan({"name": "x", "after": "a-1"}))
        assert step_states(world) == ["waiting"]

    def test_a_damaged_copy_is_reported(self, world, tmp_path):
        write_backup(world.overseer.journal, tmp_path / "backup.db")
        start_goal(world, chain(2))
        (world.path / "coop/.state/goals/g-1.json").write_text('{"version": 1}')
        world.restore(tmp_path / "backup.db")
        assert [problem["code"] for problem in catch_up(world.overseer).unreachable] == ["state_damaged"]


@forks
class TestKills:
    def after_each_kill(self, world, tmp_path, action):
        """Yield a copy of the home for each change to the disk at which `action` can be killed."""
        world.qm.close()
        for step in itertools.count():
            path = shutil.copytree(world.path, tmp_path / str(step))
            if not killed_at(step, lambda path=path: action(World(path, stopped_clock=True, existing=True))):
                break
            with World(path, stopped_clock=True, existing=True) as copy:
                copy.qm.tick()
                yield copy
        world.reopen()
        assert step > 2

    def test_a_goal_that_was_approved_runs_each_step_once(self, world, tmp_path):
        add_goal(world, chain(2))
        world.say("sam", "/answer q-1 yes", "desk")
        for copy in self.after_each_kill(world, tmp_path, lambda copy: copy.qm.tick()):
            (first,) = requests_in(copy)
            finish(copy, first)
            assert step_states(copy) == ["accepted", "working"]

    def test_a_cancel_is_whole_or_has_not_happened(self, reviewed, tmp_path):
        for copy in self.after_each_kill(reviewed, tmp_path, cancel):
            assert step_states(copy) in (["in_review", "waiting"], ["cancelled", "cancelled"])
            assert copy.verify()["ok"]
