import fcntl
import os
import re
import shutil
import threading

import pytest
from hypothesis import HealthCheck, given, settings
from support.rooms import TRICKY, messages, room

from coop_substrate import Room
from coop_substrate.rooms import cursor as cursors
from coop_substrate.rooms import post as posting


def test_a_line_has_the_documented_shape(world):
    world.ask()
    stamp = r"<!-- v1 2026-03-02T09:00:00Z [0-9a-f]{20} [0-9a-f]{32} -->"
    assert re.fullmatch(
        rf"09:00 < quartermaster> @bee \[a-1\] request: file the receipts {stamp}\n", world.log().read_text()
    )


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
@given(TRICKY.filter(str.strip))
def test_any_text_is_one_line_and_comes_back_exactly(world, text):
    line = room(world).say(text)
    assert len(world.log().read_bytes().decode().splitlines()) == line
    assert world.log().read_bytes().splitlines()[-1].count(b"<!--") == 1
    message = world.rooms.fetch("bee", line)
    assert (message.text, message.trust) == (text, "verified")


def test_long_text_goes_to_a_file_and_a_changed_file_is_noticed(world):
    assert room(world).say("x" * 8_000)
    assert not os.listdir(world.log().parent / "files")
    text = "é\n" * 5_000
    line = room(world).say(text)
    assert len(world.log().read_text().splitlines()[-1]) < 1_000
    assert world.rooms.fetch("bee", line).text == text
    next((world.log().parent / "files").iterdir()).write_text("something else")
    altered = world.rooms.fetch("bee", line)
    assert not altered.whole
    assert "could not be read or checked" in altered.text


@pytest.mark.parametrize(
    ("text", "code"), [("é" * 5_000_001, "too_long"), (" \n", "empty_text")], ids=["long", "empty"]
)
def test_text_that_is_too_long_or_empty_is_refused(world, text, code):
    with pytest.raises(Room.Error) as refused:
        room(world).say(text)
    assert refused.value.code == code
    assert world.log().read_text() == ""


def test_a_half_written_line_is_waited_out_and_other_lines_are_counted(world):
    world.echo(b"# Notes\n\n10:00 < bee> hal")
    page = world.rooms.read("bee", None)
    assert (list(page.messages), page.skipped, page.last_line) == ([], 1, 2)
    world.echo(b"f\n")
    assert [(message.line, message.text) for message in world.rooms.read("bee", page.cursor).messages] == [(3, "half")]


def test_a_writer_ends_a_torn_line_first(world):
    world.echo(b"10:00 < bee> [a-1] do")
    assert room(world).say("next") == 2
    assert [(message.text, message.trust) for message in messages(world)] == [
        ("[a-1] do", "unverified"),
        ("next", "verified"),
    ]


def test_a_line_too_long_to_be_a_message_is_skipped(world, monkeypatch):
    monkeypatch.setattr(cursors, "MOST_TEXT_BYTES", 200)
    world.echo("10:00 < bee> " + "x" * 1_000)
    world.say("bee", "after")
    page = world.rooms.read("bee", None)
    assert page.skipped == 1
    assert [(message.line, message.text) for message in page.messages] == [(2, "after")]


def test_line_numbers_stay_right_whatever_else_writes(world):
    assert room(world).say("one") == 1
    world.echo(b"x\n" * 5)
    assert room(world).say("seven") == 7
    world.log().write_text("short\n")
    assert room(world).say("two") == 2
    (world.log().parent / ".lines").write_text("nonsense")
    assert room(world).say("three") == 3


def cut_short(world):
    world.log().write_bytes(b"".join(world.log().read_bytes().splitlines(keepends=True)[:3]))


def replace(world):
    world.log().write_bytes(b"# An editor added this\n" + world.log().read_bytes())


@pytest.mark.parametrize(
    ("how", "damage"), [("cut short", cut_short), ("replaced", replace), ("re-made", lambda w: w.remake())]
)
def test_a_changed_room_is_reported_and_read_afresh_with_nothing_counted_twice(world, how, damage):
    world.cli("agent", "set", "bee", "--unsigned")
    world.ask()
    world.say("bee", "[a-1] progress: stamped")
    world.echo("09:00 < bee> [a-1] progress: plain")
    world.say("bee", "[a-1] progress: last")
    world.row()
    damage(world)
    world.say("bee", "[a-1] done: after")
    assert world.row()["outcome"] == "done"
    assert world.kinds() == ["intended", "opened", "heard", "heard", "heard", "closed"]
    assert any(f"bee was found {how}" in notice["text"] for notice in world.qm.tick()["told"])
    assert world.verify()["closes"] == 1


def test_an_identical_copy_of_the_log_is_the_same_room_but_an_edited_copy_is_not(world):
    for number in range(20):
        world.say("bee", f"line {number}")
    cursor, copy = world.rooms.read("bee", None).cursor, world.path / "copy"
    shutil.copy(world.log(), copy)
    copy.replace(world.log())
    page = world.rooms.read("bee", cursor)
    assert page.reset is None
    copy.write_text(world.log().read_text().replace("line 10", "LINE 10"))
    copy.replace(world.log())
    assert world.rooms.read("bee", page.cursor).reset == "replaced"


def test_two_plain_lines_alike_to_the_letter_are_two_messages(world):
    world.cli("agent", "set", "bee", "--unsigned")
    world.ask()
    world.echo("09:00 < bee> still here")
    world.echo("09:00 < bee> still here")
    world.row()
    assert world.kinds().count("heard") == 2


def test_a_post_never_creates_a_room_or_a_log(world):
    seat = room(world)
    world.log().unlink()
    with pytest.raises(Room.Error, match="qm room add bee"):
        seat.say("hello")
    with pytest.raises(Room.Error, match="Known rooms: bee, desk"):
        Room("../elsewhere", root=world.home.coop.path, nick="bee")
    assert not world.log().exists()


def test_a_link_in_place_of_the_log_is_not_followed(world):
    target = world.path / "precious"
    target.write_text("")
    seat = room(world)
    world.log().unlink()
    world.log().symlink_to(target)
    with pytest.raises(Room.Error):
        seat.say("hello")
    assert target.read_text() == ""
    assert world.qm.fleet()["unreachable"][0]["room"] == "bee"


def test_only_participants_post(world):
    with pytest.raises(Room.Error) as refused:
        Room("desk", root=world.home.coop.path, nick="bee").say("hello")
    assert refused.value.code == "not_a_participant"


def test_a_held_lock_times_out(world, monkeypatch):
    monkeypatch.setattr(posting, "POST_TIMEOUT_SECONDS", 0.05)
    with world.log().open() as held, pytest.raises(Room.Error) as refused:
        fcntl.flock(held, fcntl.LOCK_EX)
        room(world).say("hello")
    assert refused.value.code == "busy"


def test_writers_at_once_get_a_whole_line_and_a_number_each(world):
    numbers = {}

    def write(writer):
        for count in range(20):
            numbers[room(world).say(f"{writer} {count}")] = f"{writer} {count}"

    writers = [threading.Thread(target=write, args=(writer,)) for writer in range(6)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert len(numbers) == 120
    assert {message.line: message.text for message in messages(world) if message.proven} == numbers


def test_a_room_that_lost_only_its_id_gets_it_back(world):
    world.say("bee", "still mine")
    (world.log().parent / "room-id").unlink()
    world.cli("room", "add", "bee")
    assert [message.trust for message in messages(world)] == ["verified"]
