import pytest


def test_accept_cites_the_latest_prose_and_needs_some(world):
    world.ask()
    assert world.json("close", "a-1", "--accept", status=1)["code"] == "nothing_to_accept"
    world.say("bee", "working")
    world.say("bee", "all filed")
    world.say("bee", "[a-1] idle")
    assert world.row()["next_step"] == "qm close a-1 --accept"
    result = world.json("close", "a-1", "--accept")
    assert result["evidence"].startswith("bee:3@")
    assert result["judged_by"] == "sam"
    assert world.qm.tick()["told"] == []


def test_a_cancel_cites_the_owner_and_reaches_the_agent_once_its_room_is_writable(live):
    live.add("bee")
    live.ask()
    live.log().chmod(0o444)
    result = live.json("close", "a-1", "--cancel")
    assert result["evidence"].startswith("desk:1@")
    assert "has not been told" in result["note"]
    live.log().chmod(0o644)
    live.qm.tick()
    live.qm.tick()
    assert [text.split(":")[0] for text in live.texts()] == ["@bee [a-1] request", "@bee [a-1] cancel"]


@pytest.mark.slow
def test_redo_is_linked_and_carries_the_thread(world):
    world.ask()
    assert world.json("redo", "a-1", "again", status=1)["code"] == "still_open"
    world.say("bee", "[a-1] done: 14 filed")
    assert world.json("redo", "a-1", "March is missing")["id"] == "a-2"
    row = world.row("a-2")
    assert row["redo_of"] == "a-1"
    assert row["request"].startswith("March is missing\n")
    assert row["request"].endswith("request: file the receipts\ndone: 14 filed")


def test_accept_does_not_take_prose_from_before_a_question(world):
    world.ask()
    world.say("bee", "on it")
    world.say("bee", "[a-1] blocked: cannot log in")
    assert "--message bee:2" in world.json("close", "a-1", "--accept", status=1)["reason"]
