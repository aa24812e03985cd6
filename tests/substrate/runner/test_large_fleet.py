"""A host's work follows what has changed, however many agents it runs."""

import shutil
from pathlib import Path

import pytest

from coop_substrate.membership.enrol import add_member, change_member
from coop_substrate.rooms.folder import RoomFolder, rooms_of
from coop_substrate.rooms.seating import Seating
from coop_substrate.routing.rooms import open_rooms
from coop_substrate.runner.audience import Audience
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.runner.runner import Runner

AGENTS = {"ant", "cat", "dog"}


@pytest.fixture
def root(world):
    """A coop whose three programs each have a room, and share the lounge."""
    for nick in sorted(AGENTS):
        add_member(world.home.coop, nick, {"command": "cat"})
    return world.home.coop


@pytest.fixture
def steps_after(root, monkeypatch):
    """Run a host that has started, with stand-ins for the steps. Return whom it steps once a change is noticed."""
    stepped = []
    monkeypatch.setattr(Runner, "step", lambda runner: stepped.append(runner.member.nick))

    def run(change, room):
        pool = RunnerPool(root, holder="a test")

        def events():
            yield [{"lounge", *AGENTS}]
            stepped.clear()
            change()
            yield [{room}]
            yield [None]

        script = events()
        monkeypatch.setattr("coop_substrate.runner.pool.drain", lambda *_: next(script))
        pool.run()
        return set(stepped)

    return run


@pytest.mark.parametrize(
    ("speaker", "text", "readers"),
    [
        ("sam", "@ant hello", {"ant"}),
        ("cat", "I asked @Ant.", {"ant", "cat"}),
        ("sam", "hello all", set()),
        ("quartermaster", "an order may name nobody", AGENTS),
        ("sam", "@gone, who may have an heir", AGENTS),
    ],
)
def test_a_lounge_line_is_read_by_those_it_may_concern(world, steps_after, speaker, text, readers):
    assert steps_after(lambda: world.say(speaker, text, "lounge"), "lounge") == readers


def test_a_line_to_an_elder_is_read_by_its_heir(world, root, steps_after):
    change_member(root, "ant", {"heir": "cat"})
    assert "cat" in steps_after(lambda: world.say("sam", "@ant hello", "lounge"), "lounge")


def test_a_team_s_line_is_read_by_the_whole_team(world, root, steps_after):
    RoomFolder(root, "ant").seat("cat")
    assert steps_after(lambda: world.say("sam", "@ant hello", "ant"), "ant") == {"ant", "cat"}


def test_an_agent_reads_the_lounge_on_joining_it(root, steps_after):
    (lounge := RoomFolder(root, "lounge")).unseat("dog")
    assert steps_after(lambda: lounge.seat("dog"), "lounge") == {"dog"}


def test_everybody_reads_a_lounge_that_has_been_cut_short(world, root, steps_after):
    world.say("sam", "hello all", "lounge")
    assert steps_after(lambda: Path(RoomFolder(root, "lounge").log).write_text(""), "lounge") == AGENTS


def test_a_line_that_was_half_written_is_not_missed(world, root):
    world.say("sam", "@ant hello", "lounge")
    line = (log := Path(RoomFolder(root, "lounge").log)).read_text()
    log.write_text(line[:20])
    (audience := Audience(open_rooms(root))).among(AGENTS, "lounge")
    with log.open("a") as rest:
        rest.write(line[20:])
    assert audience.among(AGENTS, "lounge") == {"ant"}


def test_starting_reads_each_room_s_participants_once(root, monkeypatch):
    read, participants = [], RoomFolder.participants
    monkeypatch.setattr(RoomFolder, "participants", lambda folder: read.append(folder.name) or participants(folder))
    script = iter([[], [None]])
    monkeypatch.setattr("coop_substrate.runner.pool.drain", lambda *_: next(script))
    RunnerPool(root, holder="a test").run()
    assert read.count("desk") == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda root: RoomFolder(root, "lounge").unseat("ant"),
        lambda root: shutil.rmtree(RoomFolder(root, "ant").path),
        lambda root: shutil.copytree(RoomFolder(root, "ant").path, RoomFolder(root, "annex").path),
    ],
    ids=["unseated", "room removed", "room added"],
)
def test_the_index_has_these_changes_without_being_told(root, change):
    (seating := Seating(root)).rooms_of("ant")
    change(root)
    assert seating.rooms_of("Ant") == [folder.name for folder in rooms_of(root, "ant")]


@pytest.mark.parametrize("rooms", [{"cat"}, None])
def test_the_index_has_a_new_seat_once_its_room_is_read_again(root, rooms):
    (seating := Seating(root)).rooms_of("ant")
    RoomFolder(root, "cat").seat("ant")
    seating.read_again(rooms)
    assert seating.rooms_of("ant") == ["ant", "cat", "lounge"]
