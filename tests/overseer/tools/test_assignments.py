import pytest


def test_overdue_comes_first_and_long_text_is_a_marked_excerpt(world):
    world.ask("x" * 2_000)
    world.ask(expect_minutes=10)
    world.ask(expect_minutes=1)
    world.wait(minutes=11)
    result = world.qm.assignments()
    assert [row["id"] for row in result["open"]] == ["a-3", "a-2", "a-1"]
    assert result["overdue"] == ["a-3", "a-2"]
    assert result["open"][2]["request"].endswith("… [1,500 more characters]")


def test_a_window_says_exactly_what_it_hid(world):
    for _ in range(4):
        world.ask()
    world.say("bee", "[a-1] progress")
    world.say("bee", "[a-2] done")
    result = world.qm.assignments(window=4)
    assert [row["id"] for row in result["open"]] == ["a-4"]
    assert result["total_open"] == 3
    counts = {"complete": False, "events_read": 4, "events_unread": 6, "assignments_unseen": 2, "rows_omitted": 0}
    assert result["bound"].items() >= counts.items()
    assert world.qm.assignments(window=4, include_closed=True)["bound"]["assignments_unseen"] == 3
    assert world.qm.assignments(window=10)["bound"]["complete"]


@pytest.mark.slow
def test_the_default_read_folds_only_open_work(world):
    for number in range(1, 11):
        world.ask()
        world.say("bee", f"[a-{number}] done")
    world.ask()
    assert world.qm.assignments()["bound"].items() >= {"complete": True, "events_read": 2}.items()
    limited = world.qm.assignments(include_closed=True, limit=3)
    assert [row["id"] for row in limited["closed"]] == ["a-10", "a-9"]
    assert limited["bound"]["rows_omitted"] == 8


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
