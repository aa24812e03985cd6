from pathlib import Path

import pytest

from coop_substrate.rooms.parse import LineParser
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.views import room_index
from quartermaster.views.room_search import search_outside_journal


def test_no_talk_between_agents_is_hidden_from_the_owner(world):
    world.add("ant", room="bee")
    world.ask("buy paint")
    world.say("ant", "@bee shall we paint it green?", "bee")
    world.coop("ant", "mail", "send", "bee", "colours", "painting it red instead")
    world.coop("ant", "task", "open", "paint the shed")
    found = world.json("search", "painted")
    assert [match["kind"] for match in found["matches"]] == ["opened"]
    assert [match["kind"] for match in found["elsewhere"]["matches"]] == ["room", "mail", "task"]
    assert "bee:2" in world.cli("search", "green").stdout
    assert "Among the agents: 1 room line, 1 mail." in world.cli("sweep").stdout
    assert not world.sweep()["news"]


def found(world, words="green", limit=50):
    return search_outside_journal(world.overseer, words, limit, set())


@pytest.fixture
def index(world, monkeypatch):
    """The file of the index of bee's room, which counts as long, and has one line with "green" among thirty."""
    monkeypatch.setattr(room_index, "LONG_LOG_BYTES", 1)
    world.say("bee", "paint it green")
    world.rooms.post_all("bee", "bee", [(f"coat {number}", new_nonce()) for number in range(29)])
    found(world)
    return Path(world.home.coop.state_path("search", "bee.db"))


def test_a_later_search_reads_only_new_lines_and_its_matches(world, index, monkeypatch):
    world.say("bee", "one more coat")
    parsed, parse = [], LineParser.parse
    monkeypatch.setattr(LineParser, "parse", lambda *given: parsed.append(given[1]) or parse(*given))
    found(world)
    assert parsed == [31, 1]


def test_the_newest_matches_come_first_and_all_are_counted(world, index):
    result = found(world, "coats", limit=2)
    assert ([match["text"] for match in result["matches"]], result["total"]) == (["coat 28", "coat 27"], 29)


def test_a_line_that_is_delivered_again_after_a_search_is_found_once(world, index):
    world.echo(world.log("bee").read_text().splitlines()[0])
    assert found(world)["total"] == 1


def test_lines_that_the_room_has_lost_are_not_found(world, index):
    world.log("bee").write_text("".join(world.log("bee").read_text().splitlines(keepends=True)[1:]))
    assert (found(world)["total"], found(world, "coat")["total"]) == (0, 29)


def test_a_changed_key_changes_what_is_found_as_unverified(world, index):
    Path(world.home.coop.key("bee")).write_text("0" * 64)
    assert found(world, "green unverified")["total"] == 1


def test_a_damaged_index_is_replaced(world, index):
    index.write_bytes(b"not a database" * 100)
    assert [found(world)["total"], found(world)["total"]] == [1, 1]
    assert index.read_bytes().startswith(b"SQLite")


def test_the_index_of_a_removed_room_is_deleted(world, index):
    world.log("bee").parent.rename(world.path / "elsewhere")
    found(world)
    assert not index.exists()
