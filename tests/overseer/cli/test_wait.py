import pytest


@pytest.mark.parametrize(("word", "status"), [("done: x", 0), ("failed: x", 1), ("blocked: x", 3), ("progress: x", 4)])
def test_wait_exits_by_how_it_ended(world, word, status):
    world.ask()
    world.say("bee", f"[a-1] {word}")
    assert world.json("wait", "a-1", "--timeout", "0.01s", status=status)["ok"] == (status == 0)
