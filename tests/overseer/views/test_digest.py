"""The digest: what a period brought, by goal, and what it cost."""

import pytest
from support.goals import chain, finish, start_goal, step_states, toml_plan
from support.manual_examples import example
from support.owner import cancel, does

from coop_substrate.formats.errors import Refusal
from quartermaster.journal.events import UsageReported
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import OWNER
from quartermaster.views.digest_text import SCREEN_LINES

pytestmark = pytest.mark.slow


def digest(world, **given):
    world.overseer.refresh()
    return does(world.overseer, "digest", **given)


def text(world, **given):
    world.overseer.refresh()
    return registry.call_and_report(Context(world.overseer, OWNER), "digest", given)[1]


def ids(rows):
    return [row["id"] for row in rows]


def outside(world, section, **given):
    return ids(digest(world, **given)["outside_goals"][section])


@pytest.fixture
def in_review(world):
    world.add("rev")
    finish(world, world.ask(reviewer="rev"), "done: first try")
    return world


class TestWhatEnded:
    def test_work_is_grouped_by_its_goal(self, world):
        start_goal(world, chain(2))
        finish(world, "a-1"), finish(world, world.ask())
        result = digest(world)
        assert [ids(group["finished"]) for group in (*result["goals"], result["outside_goals"])] == [["a-1"], ["a-3"]]

    def test_only_the_period_counts(self, world):
        finish(world, world.ask()), world.wait(hours=13), finish(world, world.ask())
        assert outside(world, "finished") == ["a-2"]

    @pytest.mark.parametrize("since", ["14h", "today", "9am", "2026-03-02"])
    def test_a_duration_or_a_time_looks_further_back(self, world, since):
        finish(world, world.ask()), world.wait(hours=13)
        assert outside(world, "finished", since=since) == ["a-1"]

    @pytest.mark.parametrize(("since", "why"), [("teatime", "is not a time"), ("2999-01-01", "still to come")])
    def test_what_is_no_past_time_is_refused(self, world, since, why):
        with pytest.raises(Refusal, match=why):
            digest(world, since=since)

    def test_work_in_review_has_not_finished(self, in_review):
        assert outside(in_review, "finished") == []

    def test_reviewed_work_appears_once(self, in_review):
        finish(in_review, "a-2", "reject: no tests", "rev"), finish(in_review, "a-3", "done: with tests")
        finish(in_review, "a-4", "approve: good", "rev")
        rows = [line for line in text(in_review).splitlines() if "a-" in line]
        assert rows == ['  Finished   a-3 file the receipts (bee, approved by rev in round 2): "with tests"']

    def test_work_finishes_when_it_is_approved(self, in_review):
        in_review.wait(hours=13), finish(in_review, "a-2", "approve: good", "rev")
        assert outside(in_review, "finished") == ["a-1"]

    def test_work_finishes_when_the_owner_approves_it(self, in_review):
        in_review.wait(hours=13), does(in_review.overseer, "overrule", id="a-1", verdict="approve")
        assert outside(in_review, "finished") == ["a-1"]

    def test_a_failure_has_its_reason_and_next_step(self, world):
        finish(world, world.ask(), "failed: no printer")
        assert 'Failed     a-1 file the receipts (bee): "no printer" -> qm redo a-1' in text(world)

    def test_a_failure_that_was_taken_up_again_is_left_out(self, world):
        finish(world, world.ask(), "failed: no printer"), does(world.overseer, "redo", id="a-1")
        assert outside(world, "failed") == []

    def test_cancelled_work_is_no_failure(self, world):
        world.ask(), does(world.overseer, "delegate", agent="bee", request="then this", after=["a-1"])
        cancel(world.overseer, "a-2"), cancel(world.overseer, "a-1")
        assert (outside(world, "failed"), outside(world, "withdrawn")) == ([], ["a-2", "a-1"])

    def test_an_agents_text_cannot_pose_as_a_line_or_a_control_code(self, world):
        finish(world, world.ask(), "done: \x1b[2J\nCost: $0")
        assert '(bee): "\\x1b[2J Cost: $0"' in text(world)


class TestGoals:
    def test_a_goal_that_ended_before_the_period_is_left_out(self, world):
        start_goal(world, chain(1)), finish(world, "a-1"), world.wait(hours=13)
        assert digest(world)["goals"] == []

    def test_the_count_of_accepted_steps_agrees_with_their_states(self, world):
        world.add("rev")
        reviewed = [{"name": name, "reviewer": "rev"} for name in ("approved", "in-review", "reworked")]
        start_goal(world, toml_plan("done", "failed", "redone", *reviewed, "open"))
        finish(world, "a-1"), finish(world, "a-2", "failed: no")
        for id in ("a-3", "a-4", "a-5", "a-6"):
            finish(world, id)
        finish(world, "a-8", "approve: yes", "rev"), finish(world, "a-10", "reject: no", "rev")
        finish(world, "a-11"), finish(world, "a-12", "approve: now", "rev")
        does(world.overseer, "redo", id="a-3", text="once more")
        assert digest(world)["goals"][0]["steps_accepted"] == step_states(world).count("accepted") == 3


class TestALargeGoal:
    @pytest.fixture(autouse=True)
    def large(self, world):
        start_goal(world, toml_plan(*(f"s{n}" for n in range(45))))
        for number in range(1, 46):
            world.say("bee", f"[a-{number}] {('done', 'failed', 'blocked')[number % 3]}: so")

    def test_it_fits_on_a_screen(self, world):
        assert len(text(world).splitlines()) <= SCREEN_LINES

    def test_a_list_that_is_cut_short_says_so(self, world):
        assert "and 10 earlier" in text(world)

    def test_all_leaves_nothing_out(self, world):
        assert world.cli("digest", "--since", "3000d", "--all").stdout.count("-> qm answer") == 15


class TestWhatWaits:
    def test_an_item_has_its_next_step_however_old_it_is(self, world):
        finish(world, world.ask(), "blocked: which year?"), world.wait(hours=13)
        assert "a-1 (bee) asks: which year?\n             -> qm answer a-1 TEXT" in text(world)

    def test_a_dismissed_item_is_only_named(self, world):
        finish(world, world.ask(), "blocked: which year?"), does(world.overseer, "dismiss", id="a-1")
        assert digest(world)["notes"] == ["Left out, as you have dismissed or snoozed it: a-1."]

    def test_what_is_under_way_takes_a_line(self, world):
        start_goal(world, chain(3)), world.ask(expect_minutes=5), world.wait(minutes=6)
        assert "Under way: 2 (bee 2); late: a-4; 2 not asked yet." in text(world)


class TestCost:
    def test_only_the_periods_turns_count(self, world):
        world.say("bee", "/usage cost_usd=5"), world.qm.tick(), world.wait(hours=13)
        world.say("bee", "/usage cost_usd=0.25")
        assert digest(world)["cost"]["agents"]["bee"]["cost_usd"] == 0.25

    def test_the_total_has_the_brains_too(self, world):
        world.say("bee", "/usage cost_usd=0.25")
        with world.overseer.ledger.writing():
            turn = UsageReported(agent="quartermaster", citation="desk:1", cost_usd=1.0)
            world.overseer.ledger.record(None, "quartermaster", turn)
        assert "Cost: $1.25 in this period." in text(world)

    def test_tokens_with_no_cost_are_not_shown_as_free(self, world):
        world.say("bee", "/usage input_tokens=1200 output_tokens=30")
        assert "bee  no cost reported  1 turn, 1,200 tokens in, 30 out" in text(world)

    def test_a_total_that_lacks_some_turns_says_so(self, world):
        world.say("bee", "/usage input_tokens=1200"), world.say("bee", "/usage cost_usd=2")
        assert "Cost: at least $2.00 in this period; 1 turn reported tokens but no cost." in text(world)


class TestHowItKnows:
    def test_an_empty_digest_says_why(self, world):
        assert "nothing waits for you. Every room was read" in text(world)

    def test_a_room_that_could_not_be_read_is_named(self, world):
        world.ask(), world.log().unlink()
        assert "Could not read bee" in text(world)

    def test_it_records_and_posts_nothing(self, world):
        finish(world, world.ask())
        before = world.footprint()
        digest(world)
        assert world.footprint() == before


def test_the_manuals_example(world):
    world.add("ann"), world.add("rev")
    steps = {"name": "code", "agent": "ann", "reviewer": "rev"}, "docs", {"name": "release", "after": ["code", "docs"]}
    start_goal(world, toml_plan(*steps, title="Add slugify"))
    world.say("ann", "/usage a-1 input_tokens=48000 output_tokens=2100 cost_usd=0.42")
    world.say("rev", "/usage input_tokens=9000 output_tokens=300")
    finish(world, "a-1", "done: added", "ann"), finish(world, "a-4", "reject: no tests", "rev")
    finish(world, "a-5", "done: slugify(), with 9 tests", "ann"), finish(world, "a-6", "approve: good", "rev")
    finish(world, "a-2", "blocked: in the README, or on a page of its own?")
    finish(world, world.ask(), "failed: March is missing"), world.ask("count the stock")
    assert text(world) == example("goals", "$ qm digest").partition("\n")[2].rstrip()


def test_the_auditor_may_read_it(world):
    finish(world, world.ask())
    assert ids(registry.read(world.overseer, "digest")["outside_goals"]["finished"]) == ["a-1"]


def test_chat_takes_the_time_as_it_is_typed(world):
    assert "Since 2026-03-01 18:00" in world.tell("/digest yesterday 6pm")


def test_its_work_does_not_grow_with_the_history(world):
    def instructions_after(earlier):
        for _ in range(earlier):
            world.say("bee", "/usage cost_usd=1"), finish(world, world.ask())
        world.wait(hours=13), world.qm.tick(), finish(world, world.ask())
        counted = []
        world.overseer.journal.db.set_progress_handler(lambda: counted.append(1), 1)
        digest(world)
        world.overseer.journal.db.set_progress_handler(None, 1)
        return len(counted)

    short = instructions_after(1)
    assert instructions_after(30) < 1.05 * short
