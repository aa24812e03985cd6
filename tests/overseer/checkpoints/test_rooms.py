import json
import shutil
from hashlib import sha256

import pytest
from support.checkpoints import audit
from support.remote_world import join_agent_update, service, unhurried  # noqa: F401

from coop_substrate.rooms.folder import RoomFolder, set_aside
from quartermaster.checkpoints.signing import make_checkpoint
from quartermaster.ingest.catch_up import catch_up


def talk(world, *lines):
    for line in lines:
        world.say("bee", line)
    catch_up(world.overseer)
    make_checkpoint(world.overseer)


def edit(world, old, new):
    world.log().write_bytes(world.log().read_bytes().replace(old, new))


def digests(world):
    rows = world.sql("SELECT data FROM events WHERE kind = 'rooms_digested'")
    return [digest for (data,) in rows for digest in json.loads(data)["rooms"]]


@pytest.fixture(autouse=True)
def talked(world):
    """Lines 1 to 3, and then 4 to 6. The long ones keep the others away from the edges that a reader checks."""
    talk(world, "x" * 300, "first", "second")
    talk(world, "third", "fourth", "y" * 300)


def test_a_digest_covers_just_the_lines_read_since_the_last(world):
    world.say("bee", "not read yet")
    make_checkpoint(world.overseer)
    lines = world.log().read_bytes().splitlines(keepends=True)
    expected = [sha256(b"".join(part)).hexdigest() for part in (lines[:3], lines[3:6])]
    assert [digest["sha256"] for digest in digests(world)] == expected
    assert audit(world)["checkpoints"]["rooms"] == {"lines": 6, "missing": [], "removed": [], "lost": []}


def test_an_edit_that_the_reader_never_notices_is_caught(world):
    edit(world, b"third", b"thirt")
    talk(world, "more")
    refusal = audit(world, status=1)
    assert (refusal["code"], refusal["room"]) == ("room_altered", "bee")
    assert "lines 4-6." in refusal["reason"]


def test_an_edit_between_reading_and_digesting_is_caught(world):
    world.say("bee", "fifth")
    world.say("bee", "z" * 300)
    catch_up(world.overseer)
    edit(world, b"fifth", b"sixth")
    make_checkpoint(world.overseer)
    assert "lines 7-8." in audit(world, status=1)["reason"]


def cut_short(world):
    world.log().write_bytes(b"".join(world.log().read_bytes().splitlines(keepends=True)[:4]))


@pytest.mark.parametrize(
    ("lose", "how", "lines"), [(cut_short, "cut short", 8), (lambda world: world.remake(), "re-made", 1)]
)
def test_lost_lines_fail_with_their_record_until_they_are_accepted(world, lose, how, lines):
    lose(world)
    make_checkpoint(world.overseer)
    talk(world, "afterwards")
    refusal = audit(world, status=1)
    assert f"it was found {how}" in refusal["reason"]
    assert audit(world, "--accept-loss", refusal["loss"])["checkpoints"]["rooms"]["lines"] == lines


def test_accepting_lost_lines_excuses_no_edit_of_the_others(world):
    cut_short(world)
    loss = audit(world, status=1)["loss"]
    edit(world, b"first", b"worst")
    assert audit(world, "--accept-loss", loss, status=1)["code"] == "room_altered"


def test_a_removed_room_is_checked_where_it_was_put(world):
    set_aside(world.home.coop, RoomFolder(world.home.coop, "bee"))
    assert audit(world)["checkpoints"]["rooms"]["lines"] == 6


def test_a_clean_copy_among_the_removed_rooms_hides_no_edit(world):
    shutil.copytree(world.log().parent, f"{world.home.coop.removed}/copy")
    edit(world, b"third", b"thirt")
    assert audit(world, status=1)["code"] == "room_altered"


def test_the_auditor_is_told_that_a_room_of_the_same_name_is_not_the_one_checked(world):
    shutil.copytree(world.log().parent, f"{world.home.coop.removed}/copy")
    (world.log().parent / "room-id").write_text("0" * 16)
    assert audit(world)["checkpoints"]["rooms"]["removed"] == ["bee"]


def test_a_room_that_is_gone_is_named(world):
    shutil.rmtree(world.log().parent)
    assert audit(world)["checkpoints"]["rooms"]["missing"] == ["bee"]


@pytest.mark.slow
def test_a_remote_room_is_digested_as_its_copy_here(world, service):  # noqa: F811
    join_agent_update(world, service)
    service.say(service.make_room("office", "Bee"), "from afar", agent="Bee")
    world.overseer.refresh()
    talk(world)
    assert audit(world)["checkpoints"]["rooms"]["lines"] == 7
    world.log("office").write_text(world.log("office").read_text().replace("afar", "near"))
    assert audit(world, status=1)["room"] == "office"
