"""`assignments` with `id` or `since`, and what a model is told in place of a command."""

import json
import re

import pytest
from support.goals import chain, finish, start_goal

from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
from quartermaster.tools import one_assignment

LONG = "".join(f"line {number}\n" for number in range(5_000)) + "the end"


def pages(world, id):
    """Return every page, getting each as the one before says to."""
    found = [world.qm.assignments(id=id)]
    while following := found[-1]["page"]["next"]:
        found.append(world.qm.assignments(**following))
    return found


class TestById:
    def test_it_lists_that_one_and_still_counts_all(self, world):
        world.ask(), world.ask()
        answer = world.qm.assignments(id="2")
        assert ([row["id"] for row in answer["open"]], answer["total_open"]) == (["a-2"], 2)

    def test_the_pages_hold_the_whole_result(self, world):
        world.say("bee", f"[{world.ask()}] done: {LONG}")
        assert "".join(page["result"] or "" for page in pages(world, "a-1")) == LONG

    def test_the_pages_hold_the_whole_thread(self, world):
        world.say("bee", f"[{world.ask(LONG)}] progress: half")
        texts = [entry["text"] for page in pages(world, "a-1") for entry in page["thread"]]
        assert "".join(texts) == f"{LONG}half"

    def test_no_page_is_over_its_size(self, world):
        world.say("bee", f"[{world.ask(LONG)}] done: {LONG}")
        texts = ([page["result"] or "", *(entry["text"] for entry in page["thread"])] for page in pages(world, "a-1"))
        assert max(len("".join(page)) for page in texts) <= one_assignment.PAGE_CHARACTERS

    def test_one_page_of_several_says_that_it_is_short(self, world):
        assert not world.qm.assignments(id=world.ask(LONG))["bound"]["complete"]

    def test_a_waiting_request_is_given_whole(self, world):
        world.ask("x" * 900, after=world.ask())
        assert world.qm.assignments(id="a-2")["thread"][0]["text"] == "x" * 900

    def test_a_goal_gives_its_steps_in_pages(self, world, monkeypatch):
        monkeypatch.setattr(one_assignment, "PAGE_STEPS", 2)
        start_goal(world, chain(3))
        steps = [[step["id"] for step in page["goal"]["steps"]] for page in pages(world, "g-1")]
        assert steps == [["a-1", "a-2"], ["a-3"]]

    def test_the_command_prints_the_result(self, world):
        finish(world, world.ask(), "done: all filed")
        assert "Result: all filed" in world.cli("assignments", "--id", "a-1").stdout


class TestSince:
    @pytest.fixture
    def changed(self, world):
        """a-1 closed long ago and a-2 is as it was. In the last hour a-3 has had a word, and a-4 has closed."""
        for _ in range(4):
            world.ask()
        finish(world, "a-1")
        world.wait(hours=2)
        finish(world, "a-3", "progress: half"), finish(world, "a-4")
        return world

    def test_it_lists_what_has_changed_open_or_closed(self, changed):
        answer = changed.qm.assignments(since="1h")
        assert [row["id"] for row in answer["open"] + answer["closed"]] == ["a-3", "a-4"]

    def test_the_total_stays_true(self, changed):
        assert changed.qm.assignments(since="1h")["total_open"] == 2

    def test_a_limit_counts_only_what_was_asked_for(self, changed):
        assert changed.qm.assignments(since="1h", limit=1)["bound"]["rows_omitted"] == 1

    def test_the_time_of_the_last_answer_misses_nothing(self, world):
        world.ask()
        world.wait(hours=1)
        checked_at = world.qm.assignments()["checked_at"]
        world.say("bee", "[a-1] done: filed")
        assert [row["id"] for row in world.qm.assignments(since=checked_at)["closed"]] == ["a-1"]


@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"id": "a-9"}, "unknown_id"),
        ({"id": "g-9"}, "unknown_id"),
        ({"id": "a-1", "page": 2}, "bad_argument"),
        ({"page": 1}, "bad_argument"),
        ({"id": "a-1", "agent": "bee"}, "bad_argument"),
        ({"since": "1h", "window": 5}, "bad_argument"),
        ({"since": "lately"}, "bad_time"),
    ],
)
def test_what_cannot_be_answered_is_refused(world, given, code):
    world.ask()
    assert world.qm.assignments(**given)["code"] == code


def test_a_model_is_not_sent_every_waiting_request(world):
    start_goal(world, chain(4))
    answer = Toolbox(world.overseer).call("assignments", {"limit": 2})
    assert (len(answer["waiting"]), answer["bound"]["complete"]) == (2, False)


class TestARefusalToAModel:
    @pytest.fixture
    def office(self, world):
        """a-1 has failed, a-2 is at a gate, a-3 waits for it, and ant's room is gone."""
        world.add("ant")
        finish(world, world.ask(), "failed: no")
        world.ask("then this", after=world.ask())
        world.say("bee", '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money", "about": "a-2"}')
        world.log("ant").unlink()
        return world

    @pytest.mark.parametrize(
        ("name", "given", "tool"),
        [
            ("follow_up", {"id": "a-1", "text": "again"}, "delegate"),
            ("follow_up", {"id": "a-2", "text": "yes"}, "assignments"),
            ("follow_up", {"id": "a-3", "text": "now"}, "follow_up"),
            *(("follow_up", {"id": id, "text": "yes"}, "assignments") for id in ("q-1", "g-1", "p-1")),
            ("delegate", {"agent": "bee", "request": "x", "after": "a-1"}, "delegate"),
            ("delegate", {"agent": "ant", "request": "x"}, "fleet"),
            ("heard", {"id": "a-2", "message": "bee:99"}, "assignments"),
        ],
    )
    def test_it_names_a_tool_and_no_command(self, office, name, given, tool):
        refused = Toolbox(office.overseer).call(name, given)
        assert (refused["tool"], re.findall(r"\bqm \w+", json.dumps(refused))) == (tool, [])

    def test_it_names_no_tool_that_this_turn_lacks(self, office):
        line = office.say("bee", "that one failed")
        tools = Toolbox(office.overseer, (turn := BrainTurn(line, "bee")).principal("api"), turn)
        assert tools.call("heard", {"id": "a-3", "message": line})["tool"] == "assignments"

    def test_a_person_is_still_told_the_command(self, office):
        assert "qm redo a-1" in office.qm.follow_up("a-1", "again")["reason"]
