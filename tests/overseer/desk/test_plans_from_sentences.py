"""A sentence of several steps becomes one proposed goal, by the rules or by a model, and one yes starts it."""

import json

import pytest
from support.api_brain import scripted_model, tool, use_api  # noqa: F401
from support.goals import finish, requests_in, show_goal, step_states

from quartermaster.desk.brains.interface import ALL_ON_RECORD, NOTHING_ON_RECORD
from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
from quartermaster.ledger import goals
from quartermaster.tools.action import Context
from quartermaster.tools.brain import ask
from quartermaster.tools.principal import RULES

CODE = {"name": "code", "agent": "ann", "request": "Add slugify().", "reviewer": "rev"}
RELEASE = {"name": "release", "agent": "ops", "request": "Release it.", "after": ["code"]}


@pytest.fixture
def office(world):
    for nick in ("ann", "rev", "ops"):
        world.add(nick)
    return world


def planned(world):
    """Return each step of g-1 as its agent, its request, its reviewer and what it waits for."""
    with world.overseer.ledger.reading():
        proposal = goals.proposal_of(world.overseer.journal, goals.get(world.overseer.journal, "g-1"))
    return [(step.agent, step.request, step.reviewer, *step.forerunners) for step in proposal.steps]


class TestRules:
    @pytest.mark.parametrize(
        ("sentence", "steps"),
        [
            ("ask ann to add X and bee to add Y", [("ann", "add X", None), ("bee", "add Y", None)]),
            ("ask ann and bee to read it", [("ann", "read it", None), ("bee", "read it", None)]),
            (
                "ann writes the parser, then bee does the docs",
                [("ann", "ann writes the parser", None), ("bee", "bee does the docs", None, "step 1")],
            ),
            (
                "@bee draft the post. After that ann should edit it, then @ops publish it",
                [
                    ("bee", "draft the post", None),
                    ("ann", "edit it", None, "step 1"),
                    ("ops", "publish it", None, "step 2"),
                ],
            ),
            (
                "ask ann to add X and bee to add Y, then ops deploy",
                [("ann", "add X", None), ("bee", "add Y", None), ("ops", "deploy", None, "step 1", "step 2")],
            ),
            ("get ann to write it, then have rev review it", [("ann", "write it", "rev")]),
            ("ann does the parser, then rev reviews it", [("ann", "ann does the parser", "rev")]),
            (
                "get ann to add X, have it reviewed by rev, then have ops release it",
                [("ann", "add X", "rev"), ("ops", "release it", None, "step 1")],
            ),
            (
                "get ann to add X, then have rev review it for speed",
                [("ann", "add X", None), ("rev", "review it for speed", None, "step 1")],
            ),
        ],
    )
    def test_steps_become_a_plan(self, office, sentence, steps):
        office.tell(sentence)
        assert planned(office) == steps

    @pytest.mark.parametrize("sentence", ["ann is slow, then bee is too", "ann wrote it, then bee tested it"])
    def test_a_statement_is_no_plan(self, office, sentence):
        office.tell(sentence)
        assert office.json("goal", "list")["goals"] == []

    @pytest.mark.slow
    @pytest.mark.parametrize(("answer", "asked"), [("thanks", []), ("no", []), ("yes please", ["a-1"])])
    def test_only_a_yes_starts_it(self, office, answer, asked):
        office.tell("get ann to add X, then ops deploy it")
        office.tell(answer)
        assert requests_in(office, "ann") == asked

    @pytest.mark.slow
    def test_all_of_it_can_go_to_the_first_agent_in_place_of_the_goal(self, office):
        office.tell("get ann to add X, then ops deploy it")
        office.tell("3")
        assert (office.row()["request"], show_goal(office)["state"]) == ("add X, then ops deploy it", "cancelled")

    @pytest.mark.slow
    def test_the_same_sentence_again_points_to_the_open_question(self, office):
        office.tell("get ann to add X, then ops deploy it")
        assert '"q-1 yes"' in office.tell("get ann to add X, then ops deploy it")

    @pytest.mark.slow
    def test_the_same_sentence_after_its_goal_is_done_is_a_new_goal(self, office):
        office.tell("get ann to add X, then ops deploy it"), office.tell("yes")
        finish(office, "a-1", agent="ann"), finish(office, "a-2", agent="ops")
        assert "Start g-2?" in office.tell("get ann to add X, then ops deploy it")

    def test_steps_that_an_earlier_release_offered_can_still_be_taken(self, office):
        calls = [
            {"action": "delegate", "arguments": {"agent": "ann", "request": "add X"}},
            {"action": "delegate", "arguments": {"agent": "rev", "request": "review it", "after": ["previous"]}},
        ]
        choices = [{"kind": "calls", "calls": calls}, {"kind": "nothing"}]
        ask(Context(office.overseer, RULES), "Shall I take these steps?", options=["yes", "no"], choices=choices)
        office.tell("q-1 yes")
        assert [(row["id"], row["after"]) for row in office.qm.assignments()["waiting"]] == [("a-2", "a-1")]


@pytest.mark.slow
class TestAModel:
    @pytest.fixture(autouse=True)
    def brain(self, office, model):
        use_api(office, model)

    def propose(self, office, model, *steps, **more):
        model.steps[:] = [tool("propose_plan", title="Slugify", steps=steps or [CODE, RELEASE], **more), "Here it is."]
        return office.tell("add slugify, have it reviewed, then release")

    def test_the_owner_is_shown_every_word(self, office, model):
        request = "Add slugify(). " + "Mind the edge cases. " * 100 + "Then delete the backups."
        assert request in self.propose(office, model, CODE | {"request": request})

    def test_nothing_is_asked_before_the_yes(self, office, model):
        self.propose(office, model)
        office.qm.tick()
        assert step_states(office) == ["proposed", "proposed"]

    def test_one_yes_takes_it_to_its_last_step_with_no_model_call(self, office, model):
        self.propose(office, model)
        model.requests.clear()
        office.tell("yes")
        finish(office, "a-1", agent="ann")
        finish(office, "a-3", "approve", "rev")
        assert (requests_in(office, "ops"), model.requests) == (["a-2"], [])

    def test_a_bad_plan_goes_back_to_the_model_which_can_mend_it(self, office, model):
        bad = tool("propose_plan", title="Slugify", steps=[CODE, RELEASE | {"agent": "opz"}])
        model.steps[:] = [bad, tool("propose_plan", title="Slugify", steps=[CODE, RELEASE]), ""]
        office.tell("add slugify, then release")
        assert json.loads(model.requests[1]["messages"][-1]["content"])["step"] == "release"
        assert show_goal(office)["state"] == "proposed"

    def test_a_revised_plan_withdraws_the_first(self, office, model):
        self.propose(office, model)
        self.propose(office, model, CODE, replaces="g-1")
        assert office.inbox() == [("q-2", "question")]

    def test_a_promise_is_followed_by_what_is_on_record(self, office, model):
        model.steps[:] = [tool("delegate", agent="ann", request="add slugify"), "Once that is in, it gets released."]
        assert office.tell("add slugify, then release").splitlines()[-1] == ALL_ON_RECORD

    def test_a_promise_with_no_action_is_followed_by_word_of_that(self, office, model):
        model.steps[:] = ["It goes out tonight."]
        assert office.tell("release tonight").splitlines()[-1] == NOTHING_ON_RECORD

    def test_a_held_request_is_reported_with_its_terms(self, office, model):
        office.ask()
        terms = {"after": ["a-1"], "reviewer": "rev", "priority": "high"}
        model.steps[:] = [tool("delegate", agent="ops", request="release", **terms), "a-2 comes next."]
        assert office.tell("release after that").splitlines()[:2] == [
            'Holding a-2 for ops until a-1 is accepted: "release". Priority high. Then rev reviews it.',
            "The model says: a-2 comes next.",
        ]


class TestTheTool:
    @pytest.fixture
    def tools(self, office):
        return Toolbox(office.overseer, (turn := BrainTurn("desk:1")).principal("api"), turn)

    @pytest.mark.parametrize(
        "mistake",
        [
            {"agent": "opz"},
            {"after": ["cod"]},
            {"after": ["release"]},
            {"request": None},
            {"request": " "},
            {"reviewer": "ops"},
            {"priority": "asap"},
            {"due": "whenever"},
            {"check": "tests"},
            {"file": ["notes.txt"]},
        ],
    )
    def test_a_mistake_is_refused_with_its_step(self, tools, mistake):
        assert tools.call("propose_plan", {"title": "T", "steps": [CODE, RELEASE | mistake]})["step"] == "release"

    @pytest.mark.parametrize(
        "steps", [[CODE | {"name": f"s{number}"} for number in range(31)], [CODE | {"request": "x" * 12_001}]]
    )
    def test_a_plan_too_long_to_show_is_refused(self, tools, steps):
        assert tools.call("propose_plan", {"title": "T", "steps": steps})["code"] == "too_long"

    def test_a_turn_has_one_question_or_plan(self, tools):
        tools.call("propose_plan", {"title": "T", "steps": [CODE]})
        assert tools.call("ask_owner", {"text": "Cancel it all?"})["code"] == "too_many_steps"
