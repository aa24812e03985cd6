import json
from contextlib import closing

import pytest
from support.manual_examples import example

from quartermaster.views import watch as view
from quartermaster.web import panes


@pytest.fixture
def watching(world, monkeypatch):
    """Start watching an agent or an id. Each call of the result returns the kinds of the entries that are new."""
    monkeypatch.setattr(view, "SETTLE_SECONDS", 0)
    watchers = []

    def start(subject):
        world.overseer.refresh()
        watchers.append(watcher := view.Watcher(world.overseer, subject * (subject[1] == "-"), subject, follow=True))
        return lambda: [entry["kind"] for entry in watcher.look()]

    yield start
    for watcher in watchers:
        watcher.close()


def lines(world, subject):
    return world.cli("watch", subject, "--once").stdout.splitlines()


def test_a_running_turn_is_shown_from_its_start(world, turn_of):
    turn = turn_of(world.ask(agent="ann"))
    turn.log.add("text", text="Running the tests.")
    world.wait(seconds=5)
    turn.run("make test", "1 failed\n", ok=False)
    assert lines(world, "ann") == example("watching", "09:00:00").replace("coder", "ann").splitlines()


def test_json_is_one_object_to_a_line(world, turn_of):
    turn = turn_of(world.ask(agent="ann"))
    turn.run("ls")
    call = json.loads(world.cli("watch", "a-1", "--once", "--json").stdout.splitlines()[1])
    assert call == {
        "at": "2026-03-02T09:00:00.000Z",
        "kind": "call",
        "id": "ls",
        "tool": "Bash",
        "detail": "ls",
        "agent": "ann",
        "turn": turn.id,
        "tags": ["a-1"],
    }


def test_a_programs_text_cannot_pose_as_an_entry_or_reach_the_terminal(world, turn_of):
    turn_of().log.add("text", text="\x1b[31mred\x1b]0;title\x07\r\n09:00:01 > Bash ls\rover")
    assert lines(world, "ann")[1:] == ["09:00:00 | red\\x1b]0;title\\x07", "         | 09:00:01 > Bash ls\\x0dover"]


def test_a_long_result_says_how_much_is_left_out(world, turn_of):
    turn_of().run("seq 100", "\n".join(map(str, range(100))))
    assert lines(world, "ann")[-1].strip() == "and 88 more lines"


def test_an_agent_that_has_never_run_says_so_and_why(world, turn_of):
    assert [line[9:] for line in lines(world, "ann")] == ["ann has no turn running. ann has no runner: qm up"]


def test_a_turn_whose_runner_died_is_said_to_be_cut_off(world, turn_of):
    turn_of().lose_runner()
    assert "Its last was cut off." in lines(world, "ann")[-1]


def test_waiting_work_says_how_it_stands(world, turn_of):
    world.say("ann", f"[{world.ask(agent='ann')}] blocked: which year?")
    assert "No turn is running for a-1 (ann): asks: which year?" in lines(world, "1")[-1]


def test_a_nick_is_followed_across_turns_with_nothing_lost_or_repeated(turn_of, watching):
    first, look = turn_of(), watching("ann")
    assert look() == ["begin"]
    first.run("ls")
    first.end()
    turn_of()
    assert look() == ["call", "result", "end", "begin"]
    assert look() == []


def test_an_idle_agents_last_turn_is_not_replayed_and_idleness_is_said_once(turn_of, watching):
    turn_of().end()
    look = watching("ann")
    assert [look(), look()] == [["idle"], []]


def test_a_half_written_entry_waits_for_its_end(world, turn_of, watching):
    turn_of()
    look = watching("ann")
    with (world.path / "coop/run/ann/activity.jsonl").open("ab", buffering=0) as log:
        log.write(b'torn\n[1]\n{"kind": "te')
        assert look() == ["begin"]
        log.write(b'xt"}\n')
    assert look() == ["text"]


def test_an_assignment_shows_no_other_works_turn(world, turn_of, watching):
    turn_of(world.ask(agent="ann")).run("ls")
    assert watching(world.ask(agent="ann"))() == ["idle"]


def test_an_assignment_is_followed_to_its_next_agent(world, turn_of, watching):
    world.add_model("cat", "unused")
    turn_of(world.ask(agent="ann"))
    look = watching("a-1")
    look()
    world.cli("reassign", "a-1", "cat")
    turn_of("a-1", nick="cat").run("ls")
    assert look() == ["begin", "call", "result"]


def test_watching_ends_when_the_assignment_closes(world, turn_of):
    turn = turn_of(world.ask(agent="ann"))
    with closing(view.watch(world.overseer, "a-1", follow=True)) as entries:
        next(entries)
        world.say("ann", "[a-1] done: filed")
        turn.end()
        assert [(entry["kind"], entry.get("outcome")) for entry in entries] == [("end", None), ("closed", "done")]


@pytest.mark.parametrize("subject", ["bee", "a-1"])
def test_an_attached_agent_is_explained(world, subject):
    world.ask()
    assert "bee is attached: it runs in a terminal of its own" in world.cli("watch", subject, status=1).stderr


@pytest.mark.parametrize(("subject", "code"), [("be", "unknown_agent"), ("a-9", "unknown_id")])
def test_an_unknown_subject_is_refused(world, subject, code):
    assert world.json("watch", subject, status=1)["code"] == code


def test_an_agent_may_not_watch_another(world, turn_of):
    assert world.json("watch", "ann", status=1, env={"COOP_NICK": "bee"})["code"] == "not_the_owner"


def test_the_web_desks_pane_has_the_same_words(world, turn_of):
    turn_of(world.ask(agent="ann")).run("ls", "a\nb")
    screen = panes.output(world.overseer, panes.PaneArguments(agent="ann"))["screens"][0]
    assert screen["text"].splitlines() == lines(world, "ann")
