"""Proposing a goal, the owner's yes, importing again, and cancelling."""

import json

import pytest
from support.goals import add_goal, chain, finish, requests_in, show_goal, start_goal, step_states, toml_plan
from support.owner import answer, does

from coop_substrate.formats.errors import Refusal
from quartermaster.plans.plan import Plan, Step
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import MCP_CLIENT, SCRIPT, Principal, Role, Via
from quartermaster.tools.proposals import propose

BRAIN = Principal(Role.BRAIN, name="api")
CHECKLIST = "# Chores\n\n- [ ] wash\n- [ ] dry\n"


def issues(*numbers):
    url = "https://example.com/o/r/issues/"
    return json.dumps([{"number": n, "title": f"Bug {n}", "body": "", "url": f"{url}{n}"} for n in numbers])


class TestProposing:
    def test_a_proposal_posts_nothing_to_an_agent(self, world):
        add_goal(world, chain(2))
        world.qm.tick()
        assert world.lines() == []

    def test_a_proposal_is_a_question_in_the_inbox(self, world):
        add_goal(world, chain(2))
        assert world.inbox() == [("q-1", "question")]

    def test_the_question_never_expires(self, world):
        add_goal(world, chain(2))
        world.wait(days=2)
        world.qm.tick()
        assert world.inbox() == [("q-1", "question")]

    def test_the_question_of_a_long_plan_says_how_to_see_the_rest(self, world):
        add_goal(world, chain(60))
        assert "more: qm goal show g-1 --all (1) yes (2) no" in world.texts("desk")[-1]

    @pytest.mark.parametrize("words", ["yes", "q-1 yes", "/answer q-1 1", "/goal_start g-1"])
    def test_the_owners_yes_at_the_desk_starts_it(self, world, words):
        add_goal(world, chain(2))
        world.tell(words)
        assert requests_in(world) == ["a-1"]

    def test_a_plan_can_be_proposed_and_approved_in_chat(self, world):
        (world.path / "plan.toml").write_text(chain(2))
        world.overseer.refresh()
        does(world.overseer, "say", text=f"/goal_add {world.path / 'plan.toml'}")
        world.tell("yes")
        assert requests_in(world) == ["a-1"]

    def test_no_cancels_it(self, world):
        add_goal(world, chain(2))
        answer(world.overseer, "q-1", "no")
        assert show_goal(world)["state"] == "cancelled"

    def test_starting_it_settles_the_question(self, world):
        add_goal(world, chain(2))
        world.cli("goal", "start", "g-1")
        assert world.inbox() == []

    def test_starting_it_twice_starts_it_once(self, world):
        start_goal(world, chain(2))
        before = world.footprint()
        does(world.overseer, "goal_start", id="g-1")
        assert world.footprint() == before

    def test_a_yes_starts_the_plan_that_was_shown_though_its_file_has_changed(self, world):
        (file := world.path / "plan.toml").write_text(toml_plan("code"))
        add_goal(world, None, file=file)
        file.write_text(toml_plan("wipe"))
        answer(world.overseer, "q-1", "yes")
        assert world.texts() == ["@bee [a-1] request: do code"]

    def test_a_bare_yes_starts_only_the_proposal_shown_last(self, world):
        add_goal(world, toml_plan("one"))
        add_goal(world, toml_plan("two"))
        world.tell("yes")
        assert world.texts() == ["@bee [a-1] request: do two"]

    def test_an_agents_yes_starts_nothing(self, world):
        add_goal(world, chain(2))
        world.say("bee", "/answer q-1 yes")
        world.qm.tick()
        assert show_goal(world)["state"] == "proposed"

    @pytest.mark.parametrize("caller", [BRAIN, MCP_CLIENT, SCRIPT, Principal(Role.AGENT, name="bee")])
    def test_only_the_owner_may_start_one(self, world, caller):
        add_goal(world, chain(2))
        with pytest.raises(Refusal):
            registry.call(Context(world.overseer, caller), "goal_start", {"id": "g-1"})

    def test_with_no_terminal_it_says_how_to_start_it(self, world):
        assert "qm goal start g-1" in world.cli("goal", "add", "-", input=chain(2)).stderr

    @pytest.mark.parametrize("given", [{"file": "plan.toml"}, {"text": toml_plan({"name": "x", "file": "plan.toml"})}])
    def test_a_path_is_not_taken_over_http(self, world, given):
        world.overseer.refresh()
        with pytest.raises(Refusal) as refused:
            registry.call(Context(world.overseer, Principal(Role.OWNER, Via.HTTP)), "goal_add", given)
        assert refused.value.code == "host_only"

    def test_a_plans_text_is_taken_over_http(self, world):
        world.overseer.refresh()
        context = Context(world.overseer, Principal(Role.OWNER, Via.HTTP))
        assert registry.call(context, "goal_add", {"text": chain(1)})["state"] == "proposed"

    def test_a_brains_plan_may_be_proposed_again_once_it_is_done(self, world):
        world.overseer.refresh()
        plan, context = Plan(steps=(Step(name="x", agent="bee", request="x"),)), Context(world.overseer, BRAIN)
        ids = [propose(context, plan).goal.id, propose(context, plan).goal.id]
        answer(world.overseer, "q-1", "yes")
        finish(world, "a-1")
        assert [*ids, propose(context, plan).goal.id] == ["g-1", "g-1", "g-2"]


@pytest.mark.slow
class TestTerms:
    def test_a_step_takes_the_options_of_delegate(self, world):
        world.configure_table("checks", tests="true")
        start_goal(world, toml_plan({"name": "x", "priority": "high", "check": "tests", "expect": "30m", "due": "2h"}))
        terms = json.loads(world.lines()[0].split(" ", 2)[2])
        assert terms.items() >= {
            ("priority", "high"),
            ("check", "tests"),
            ("expect_minutes", 30),
            ("due_at", "2026-03-02T11:00:00.000Z"),
            ("goal", "g-1"),
            ("step", "x"),
        }

    def test_a_step_may_wait_for_work_outside_the_plan(self, world):
        world.ask()
        start_goal(world, toml_plan({"name": "x", "after": ["a-1"]}))
        before = step_states(world)
        finish(world, "a-1")
        assert (before, step_states(world)) == (["waiting"], ["working"])

    def test_ids_follow_the_plan_though_a_step_waits_for_a_later_one(self, world):
        start_goal(world, toml_plan({"name": "last", "after": "first"}, "first"))
        assert requests_in(world) == ["a-2"]

    def test_a_steps_file_is_attached(self, world):
        (notes := world.path / "notes.txt").write_text("hello")
        start_goal(world, toml_plan({"name": "x", "file": str(notes)}))
        assert "Attached: " in world.texts()[0]

    @pytest.mark.parametrize(
        ("step", "words"),
        [
            ({"agnet": "bee"}, 'there is no key "agnet"'),
            ({"agent": "nobody"}, '"nobody"'),
            ({"agent": None}, "names no agent"),
            ({"request": None}, "has no request"),
            ({"request": " "}, "empty"),
            ({"check": "lint"}, 'no check "lint"'),
            ({"after": ["frist"]}, '"frist", which is no step'),
            ({"after": ["a-9"]}, 'no assignment "a-9"'),
            ({"after": ["second"]}, "cycle"),
            ({"reviewer": "BEE"}, "own work"),
            ({"reviewer": "nobody"}, '"nobody"'),
            ({"due": "whenever"}, "deadline"),
            ({"expect": "soon"}, '"soon"'),
            ({"priority": "asap"}, "priority"),
            ({"value": True}, "value"),
        ],
    )
    def test_a_plan_with_a_mistake_is_refused_whole_and_names_the_step(self, world, step, words):
        world.qm.tick()
        before = world.footprint()
        with pytest.raises(Refusal) as refused:
            start_goal(world, toml_plan("first", {"name": "second"} | step))
        assert refused.value.reason.startswith('Step "second": ')
        assert words in refused.value.reason
        assert world.footprint() == before


@pytest.mark.slow
class TestImportingAgain:
    @pytest.mark.parametrize("yes", [False, True])
    @pytest.mark.parametrize("text", [chain(2), CHECKLIST, issues(1, 2)], ids=["toml", "checklist", "issues"])
    def test_the_same_plan_is_the_same_goal(self, world, text, yes):
        add_goal(world, text, agent="bee", yes=yes)
        before = world.footprint()
        assert add_goal(world, text, agent="bee", yes=yes)["id"] == "g-1"
        assert world.footprint() == before

    def test_a_plan_that_is_done_is_not_run_again(self, world):
        start_goal(world, chain(1))
        finish(world, "a-1")
        assert start_goal(world, chain(1))["state"] == "done"

    @pytest.mark.parametrize("ticks", [1, 2])
    def test_boxes_ticked_since_make_no_new_goal(self, world, ticks):
        start_goal(world, CHECKLIST, agent="bee")
        assert start_goal(world, CHECKLIST.replace("[ ]", "[x]", ticks), agent="bee")["id"] == "g-1"

    @pytest.mark.parametrize(
        ("first", "grown", "name"),
        [(CHECKLIST, CHECKLIST + "- [ ] fold\n", "fold"), (issues(1), issues(3, 1), "issue-3")],
    )
    def test_a_grown_list_adds_only_what_is_new(self, world, first, grown, name):
        start_goal(world, first, agent="bee")
        assert [step["name"] for step in start_goal(world, grown, agent="bee")["steps"]] == [name]

    def test_it_says_what_was_skipped(self, world):
        start_goal(world, CHECKLIST, agent="bee")
        again = add_goal(world, CHECKLIST.replace("[ ]", "[x]", 1) + "- [ ] fold\n", agent="bee")
        assert again["skipped"] == ['line 3, "wash", is ticked', "dry is a-2 in g-1"]

    def test_a_new_item_waits_for_one_that_was_imported_before(self, world):
        start_goal(world, "1. [ ] wash\n", agent="bee")
        assert start_goal(world, "1. [ ] wash\n2. [ ] dry\n", agent="bee")["steps"][0]["after"] == ["a-1"]

    def test_a_changed_list_replaces_its_proposal_whose_yes_then_starts_nothing(self, world):
        add_goal(world, CHECKLIST, agent="bee")
        add_goal(world, CHECKLIST + "- [ ] fold\n", agent="bee")
        world.tell("q-1 yes")
        assert [goal["state"] for goal in does(world.overseer, "goal_list")["goals"]] == ["cancelled", "proposed"]

    def test_a_cancelled_goal_can_be_imported_afresh(self, world):
        start_goal(world, chain(2))
        world.cli("goal", "cancel", "g-1")
        assert [step["id"] for step in start_goal(world, chain(2))["steps"]] == ["a-3", "a-4"]


@pytest.mark.slow
class TestCancelling:
    @pytest.fixture
    def cancelled(self, world):
        start_goal(world, chain(3))
        finish(world, "a-1")
        world.cli("goal", "cancel", "g-1")
        return world

    def test_open_and_waiting_steps_close(self, cancelled):
        assert step_states(cancelled) == ["accepted", "cancelled", "cancelled"]

    def test_it_is_one_line_of_the_owners(self, cancelled):
        assert [text for text in cancelled.texts("desk") if text.startswith("/")] == ["/cancel g-1"]

    def test_the_agent_is_told(self, cancelled):
        assert "[a-2] cancel" in cancelled.texts()[-1]

    def test_nothing_is_left_in_the_inbox(self, cancelled):
        assert cancelled.inbox() == []

    def test_the_journal_verifies(self, cancelled):
        assert cancelled.verify()["ok"]

    def test_it_cannot_be_started_again(self, cancelled):
        assert cancelled.json("goal", "start", "g-1", status=1)["code"] == "already_closed"

    def test_the_line_can_be_typed_in_chat(self, world):
        start_goal(world, chain(3))
        assert world.tell("/cancel g-1") == "g-1: cancelled, with all its open and waiting work."

    def test_a_redo_of_a_step_closes_too(self, world):
        start_goal(world, chain(2))
        finish(world, "a-1", "failed: no")
        world.cli("redo", "a-1", "again")
        world.cli("goal", "cancel", "g-1")
        assert world.row("a-3")["outcome"] == "cancelled"

    def test_a_line_that_only_mentions_the_goal_cancels_none_of_its_work(self, world):
        start_goal(world, chain(1))
        line = world.say("sam", "how is g-1", "desk")
        assert world.qm.close_assignment("a-1", line, "cancelled")["code"] == "wrong_tag"

    def test_a_goal_that_is_done_is_not_cancelled(self, world):
        start_goal(world, chain(1))
        finish(world, "a-1")
        assert world.json("goal", "cancel", "g-1", status=1)["code"] == "already_closed"
