import threading

import pytest

import coop_substrate
import quartermaster
from quartermaster import Quartermaster


def test_a_repeated_key_is_the_same_assignment_and_other_text_is_refused(world):
    world.add("ant")
    first = world.qm.delegate("bee", "x", key="k")
    assert world.qm.delegate("bee", "x", key="k") == first | {"repeated": True}
    assert {world.qm.delegate(*other, key="k")["code"] for other in [("bee", "y"), ("ant", "x")]} == {"key_conflict"}
    assert len(world.texts()) == 1


def test_the_normal_is_the_delegations_else_the_agents(world):
    world.add("ant", expect="1h30m")
    ids = [world.ask(agent="ant", expect_minutes=5), world.ask(agent="ant"), world.ask()]
    assert [(world.row(id)["expect_minutes"], world.row(id)["expect_source"]) for id in ids] == [
        (5, "delegation"),
        (90, "agent"),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("due", "moment"),
    [
        ("2h", "03-02T11:00:00.000"),
        ("09:30", "03-03T08:30:00.000"),
        ("2026-07-01T12:00", "07-01T10:00:00.000"),
        ("2026-03-02", "03-02T22:59:59.999"),
    ],
)
def test_a_deadline_is_read_in_the_owners_timezone(world, due, moment):
    world.cli("init", "--timezone", "Europe/Berlin")
    assert world.qm.delegate("bee", "x", due=due)["due_at"] == f"2026-{moment}Z"


def test_a_follow_up_answers_on_our_turn_chases_on_theirs_and_can_amend(world):
    world.ask()
    verbs = [world.qm.follow_up("a-1", "well?")["verb"]]
    world.say("bee", "[a-1] blocked: which year?")
    verbs += [world.qm.follow_up("a-1", "2025")["verb"], world.qm.follow_up("1", "2024 too", amend=True)["verb"]]
    assert verbs == ["chase", "answer", "amend"] and world.row()["turn"] == "agent"
    assert world.texts()[-2:] == ["@bee [a-1] answer: 2025", "@bee [a-1] amend: 2024 too"]


def test_a_follow_ups_key_makes_a_retry_safe(world):
    world.ask()
    world.say("bee", "[a-1] blocked: which year?")
    first = world.qm.follow_up("a-1", "2025", key="k")
    assert world.qm.follow_up("a-1", "2025", key="k") == first | {"repeated": True}
    assert world.qm.follow_up("a-1", "2024", key="k")["code"] == "key_conflict" and len(world.texts()) == 3


def test_a_follow_up_in_a_re_made_room_restates_the_request_once(world):
    world.ask()
    world.qm.follow_up("a-1", "March too", amend=True)
    world.remake()
    assert world.qm.follow_up("a-1", "well?")["rebound_from"] == "bee"
    assert "rebound_from" not in world.qm.follow_up("a-1", "hello?")
    assert world.texts()[:2] == ["@bee [a-1] request: file the receipts\n\namend: March too", "@bee [a-1] chase: well?"]


def test_a_follow_up_finds_an_agent_that_has_moved(world):
    world.ask()
    world.cli("agent", "set", "bee", "--room", "hive")
    world.cli("room", "remove", "bee")
    result = world.qm.follow_up("a-1", "well?")
    assert (result["room"], result["rebound_from"]) == ("hive", "bee")
    world.say("bee", "[a-1] done", "hive")
    assert world.row()["outcome"] == "done" and world.verify()["ok"]


def test_prose_is_heard_by_its_tag_or_as_the_only_open_work_and_else_is_shown(world):
    world.ask()
    world.say("bee", "only one open")
    world.ask("another")
    world.say("bee", "as for [a-2], fine")
    world.wait(minutes=3)
    loose = world.say("bee", "halfway")
    assert [world.row(id)["last_word"] for id in ("a-1", "a-2")] == ["only one open", "as for [a-2], fine"]
    assert [one["text"] for one in world.qm.assignments()["unattributed"]] == ["halfway"]
    assert "halfway" in world.cli("show", "a-1").stdout
    world.wait(minutes=7)
    assert [world.qm.heard("a-1", loose)["repeated"] for _ in range(2)] == [False, True]
    assert [world.row(id)["silent_for_minutes"] for id in ("a-1", "a-2")] == [7, 10]
    assert world.qm.assignments()["unattributed"] == []


def test_attributing_an_old_message_does_not_undo_newer_news(world):
    world.ask()
    world.ask()
    old = world.say("bee", "starting")
    world.wait(minutes=5)
    world.say("bee", "[a-1] progress: newer")
    world.say("bee", "[a-1] stalled: crashed")
    world.qm.heard("a-1", old)
    row = world.row()
    assert (row["state"], row["last_word"], row["silent_for_minutes"]) == ("stalled", "newer", 0)


def test_a_word_on_closed_work_is_recorded_against_it_and_changes_no_other(world):
    world.ask()
    world.ask()
    world.say("bee", "[a-1] done: first")
    world.say("bee", "[a-1] failed: second thoughts")
    assert (world.row()["outcome"], world.row()["last_word"]) == ("done", "first")
    assert world.row("a-2")["heard_at"] is None and world.kinds()[-1] == "heard"


def test_closing_on_prose_records_who_judged_and_the_citation_outlives_the_room(world):
    world.ask()
    world.say("bee", "all filed")
    world.row()
    citation = world.rooms.fetch("bee", 2).citation
    world.remake()
    result = world.qm.close_assignment("a-1", citation, summary="14 filed")
    assert (result["judged_by"], result["evidence"]) == ("quartermaster", citation)
    assert world.qm.close_assignment("a-1", citation)["repeated"]
    assert world.row()["standing"].startswith("taken as done by quartermaster")


def test_accept_cites_the_latest_prose_and_needs_some(world):
    world.ask()
    assert world.json("close", "a-1", "--accept", status=1)["code"] == "nothing_to_accept"
    world.say("bee", "working")
    world.say("bee", "all filed")
    world.say("bee", "[a-1] idle")
    assert world.row()["next_step"] == "qm close a-1 --accept"
    result = world.json("close", "a-1", "--accept")
    assert result["evidence"].startswith("bee:3@") and result["judged_by"] == "sam"
    assert world.qm.tick()["told"] == []


def test_a_cancel_cites_the_owner_and_reaches_the_agent_once_its_room_is_writable(live):
    live.add("bee")
    live.ask()
    live.log().chmod(0o444)
    result = live.json("close", "a-1", "--cancel")
    assert result["evidence"].startswith("desk:1@") and "has not been told" in result["note"]
    live.log().chmod(0o644)
    live.qm.tick()
    live.qm.tick()
    assert [text.split(":")[0] for text in live.texts()] == ["@bee [a-1] request", "@bee [a-1] cancel"]


def test_redo_is_linked_and_carries_the_thread(world):
    world.ask()
    assert world.json("redo", "a-1", "again", status=1)["code"] == "still_open"
    world.say("bee", "[a-1] done: 14 filed")
    assert world.json("redo", "a-1", "March is missing")["id"] == "a-2"
    row = world.row("a-2")
    assert row["redo_of"] == "a-1" and row["request"].startswith("March is missing\n")
    assert row["request"].endswith("request: file the receipts\ndone: 14 filed")


def test_overdue_comes_first_and_long_text_is_a_marked_excerpt(world):
    world.ask("x" * 2_000)
    world.ask(expect_minutes=10)
    world.ask(expect_minutes=1)
    world.wait(minutes=11)
    result = world.qm.assignments()
    assert [row["id"] for row in result["open"]] == ["a-3", "a-2", "a-1"] and result["overdue"] == ["a-3", "a-2"]
    assert result["open"][2]["request"].endswith("… [1,500 more characters]")


def test_a_window_says_exactly_what_it_hid(world):
    for _ in range(4):
        world.ask()
    world.say("bee", "[a-1] progress")
    world.say("bee", "[a-2] done")
    result = world.qm.assignments(window=4)
    assert [row["id"] for row in result["open"]] == ["a-4"] and result["total_open"] == 3
    counts = {"complete": False, "events_read": 4, "events_unread": 6, "assignments_unseen": 2, "rows_omitted": 0}
    assert result["bound"].items() >= counts.items()
    assert world.qm.assignments(window=4, include_closed=True)["bound"]["assignments_unseen"] == 3
    assert world.qm.assignments(window=10)["bound"]["complete"]


def test_the_default_read_folds_only_open_work(world):
    for number in range(1, 11):
        world.ask()
        world.say("bee", f"[a-{number}] done")
    world.ask()
    assert world.qm.assignments()["bound"].items() >= {"complete": True, "events_read": 2}.items()
    limited = world.qm.assignments(include_closed=True, limit=3)
    assert [row["id"] for row in limited["closed"]] == ["a-10", "a-9"] and limited["bound"]["rows_omitted"] == 8


def test_one_agents_work_can_be_listed_even_after_it_has_left(world):
    world.add("ant")
    world.ask()
    world.ask(agent="ant")
    world.cli("agent", "remove", "ant")
    assert [row["id"] for row in world.qm.assignments(agent="ANT")["open"]] == ["a-2"]
    assert world.qm.assignments(agent="an")["code"] == "unknown_agent"


def test_a_shell_agents_line_count_is_its_receipt(world):
    world.ask()
    world.ask()
    (world.log().parent / ".read-bee").write_text("1\n")
    assert [world.row(id)["state"] for id in ("a-1", "a-2")] == ["picked_up", "posted"]


@pytest.mark.parametrize(
    "terms", [{"expect_minutes": 0}, {"expect_minutes": float("nan")}, {"expect_minutes": 1e30}, {"key": ""}]
)
def test_bad_arguments_are_refusals(world, terms):
    assert world.qm.delegate("bee", "x", **terms)["code"] == "bad_argument"


def test_the_python_api_is_small_and_can_be_shared_between_threads(world):
    assert coop_substrate.__all__ == ["Room"] and all(hasattr(quartermaster, name) for name in quartermaster.__all__)
    with pytest.raises(Quartermaster.Error, match="qm init"):
        Quartermaster.open()
    with Quartermaster.open(world.path) as qm:
        threads = [threading.Thread(target=qm.delegate, args=("bee", "x")) for _ in range(5)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        coop_substrate.Room("bee", root=world.path / "coop", nick="bee").reply("a-3", "done")
        assert qm.assignments()["total_open"] == 4


def test_accept_does_not_take_prose_from_before_a_question(world):
    world.ask()
    world.say("bee", "on it")
    world.say("bee", "[a-1] blocked: cannot log in")
    assert "--message bee:2" in world.json("close", "a-1", "--accept", status=1)["reason"]
