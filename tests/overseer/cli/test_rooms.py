import pytest
from support.world import eventually


def test_a_removed_room_is_kept(world):
    world.say("bee", "precious")
    kept = world.json("room", "remove", "bee")["kept_in"]
    assert "precious" in (world.path / kept / "chat-log.md").read_text()
    assert not world.log().exists()


@pytest.mark.slow
def test_tail_follows_a_room_and_says_when_it_is_re_made(live):
    live.add("bee")
    for text in ("one", "two"):
        live.say("bee", text)
    assert not live.json("room", "tail", "bee", "-n", "1")["complete"]
    follower = live.start("qm", "room", "tail", "bee", "-f", "-n", "1")
    eventually(follower.log.read_text)
    live.remake()
    live.say("bee", "three")
    eventually(lambda: "three" in follower.log.read_text() and "re-made" in follower.log.read_text())
    assert follower.log.read_text().startswith("bee:2 <bee> two\n")
