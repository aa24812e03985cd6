import pytest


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


@pytest.mark.slow
def test_a_word_on_closed_work_is_recorded_against_it_and_changes_no_other(world):
    world.ask()
    world.ask()
    world.say("bee", "[a-1] done: first")
    world.say("bee", "[a-1] failed: second thoughts")
    assert (world.row()["outcome"], world.row()["last_word"]) == ("done", "first")
    assert world.row("a-2")["heard_at"] is None
    assert world.kinds()[-1] == "heard"
