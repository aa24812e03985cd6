"""A file as an editor saves it reads as the clean one does, or is refused with the cause."""

from pathlib import Path

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.mail.tasks import read_queue
from coop_substrate.mesh.topology_files import SHIPPED_FOLDER, file_in, parse_topology
from coop_substrate.roster.members import load_roster
from coop_substrate.runtimes.briefing.north_star import gates
from coop_substrate.system.toml_file import read_edited

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last line break": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n\n{text}\n\n".encode(),
}


def topology(world):
    return parse_topology("t.yaml", read_edited(str(world.path / "t.yaml")))


def task(world):
    return [task.as_json() for task in read_queue(world.home.coop, "bee")]


# Each file, how it is read, and its text if a new home has none.
FILES = {
    "quartermaster.toml": (lambda world: world.home.load_config(), None),
    "coop/coop.toml": (lambda world: load_roster(world.home.coop).agents, None),
    "northstar.md": (lambda world: gates(world.home.coop), "# Ours\n\n## Gates\nNo money.\nNo mail.\n"),
    "coop/rooms/bee/participants.txt": (lambda world: world.rooms.describe("bee").members, None),
    "coop/mail/bee/issues/open/001-x.md": (task, "---\npriority: high\n---\n\n# Café\n"),
    "t.yaml": (topology, Path(file_in(SHIPPED_FOLDER, "ring")).read_text()),
}


def clean(world, name):
    path, (read, text) = world.path / name, FILES[name]
    if text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path, read


@pytest.mark.parametrize("name", FILES)
def test_it_reads_the_same_however_it_was_saved(world, name):
    path, read = clean(world, name)
    text, expected = path.read_text(), read(world)
    assert expected
    for how, save in SAVED.items():
        path.write_bytes(save(text))
        assert read(world) == expected, how


@pytest.mark.parametrize("name", ["coop/coop.toml", "t.yaml"])
def test_a_stray_byte_in_settings_is_refused_by_file_and_line(world, name):
    path, read = clean(world, name)
    path.write_bytes(b"#\n# caf\xe9\n" + path.read_bytes())
    with pytest.raises(Refusal, match=f"{name}, line 2, is not UTF-8"):
        read(world)


def test_a_stray_byte_in_the_north_star_makes_agents_ask_first(world):
    world.home.northstar.write_bytes(b"## Gates\ncaf\xe9")
    assert "ask before" in gates(world.home.coop)
    assert "line 2, is not UTF-8" in gates(world.home.coop)


def test_participants_may_be_typed_loosely_and_hold_stray_bytes(world):
    (world.log().parent / "participants.txt").write_bytes(b"# caf\xe9\r\n @BEE, sam;\tquartermaster \r\n")
    assert world.rooms.describe("bee").members == ["BEE", "sam", "quartermaster"]
    assert world.ask() == "a-1"


def test_stray_bytes_in_a_chat_log_are_counted_and_hide_no_word(world):
    world.ask()
    world.echo(b"\xff\xfe\x00\x1a junk\r\n")
    world.echo(b"\x00\xe9")
    world.say("bee", "[a-1] done: 14 filed")
    note = next(room["note"] for room in world.qm.fleet()["rooms"] if room["name"] == "bee")
    assert world.row()["last_word"] == "14 filed"
    assert note == "2 lines skipped as not messages"


def test_a_chat_log_saved_again_in_mid_work_counts_nothing_twice(world):
    world.ask()
    world.say("bee", "[a-1] progress: half")
    world.row()
    world.log().write_bytes(world.log().read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    world.say("bee", "[a-1] done")
    assert world.row()["outcome"] == "done"
    assert world.kinds() == ["intended", "opened", "heard", "closed"]
