"""Letters between rooms."""

import os
import sys

import pytest
from support.world import eventually

from coop_substrate.mail.postman import make_round
from coop_substrate.roster.members import load_roster

LETTER = "---\nto: ant@den\nfrom: bee\nsubject: @cat the plan\n---\nMeet at noon.\n"


@pytest.fixture
def rooms(world):
    world.add("ant", room="den", role="digs"), world.add("cat", room="den")
    return world.path / "coop/rooms"


def drop(rooms, content=LETTER, name="plan.md"):
    (rooms / "bee/outbox" / name).write_bytes(content.encode())
    os.utime(rooms / "bee/outbox" / name, (1, 1))


def go_round(world):
    return make_round(world.home.coop, load_roster(world.home.coop))


@pytest.mark.parametrize("letter", [LETTER, "\ufeff" + LETTER.replace("\n", "\r\n").replace("ant@den", '"ANT@Den"')])
def test_a_letter_is_delivered_announced_and_archived(world, rooms, letter):
    drop(rooms, letter)
    assert world.coop("", "postman", "--json")["letters"][0]["to"] == "ant@den"
    (delivered,), (archived,) = (rooms / "den/inbox").iterdir(), (rooms / "bee/sent").iterdir()
    assert delivered.read_bytes() == archived.read_bytes() == letter.encode()
    assert not os.listdir(rooms / "bee/outbox")
    assert world.texts("den") == [f'@ant A letter from the room bee, signed "bee": "cat the plan" {delivered}']
    assert world.json("search", "noon")["elsewhere"]["matches"][0]["kind"] == "letter"
    assert "1 letter" in world.cli("sweep").stdout
    assert world.qm.assignments()["unattributed"] == []


@pytest.mark.parametrize(
    ("to", "reason"),
    [
        ("ant@dem", 'no room "dem" takes letters. Did you mean "den"?'),
        ("bee@den", '"bee" is not in the room den'),
        ("sam@desk", "takes letters"),
        ("ant@../../keys", "is not an address"),
        ("", "no `to:` line"),
    ],
)
def test_a_bad_address_bounces_with_the_reason(world, rooms, to, reason):
    drop(rooms, LETTER.replace("ant@den", to))
    go_round(world), go_round(world)
    (bounce,) = world.texts("bee")
    assert bounce.startswith("@bee Not delivered")
    assert reason in bounce
    assert len(os.listdir(rooms / "bee/bounced")) == 1
    assert not list(rooms.glob("*/inbox/*"))


@pytest.mark.parametrize(
    "plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path), lambda _, path: os.mkdir(path)]
)
def test_only_a_plain_file_is_sent(world, rooms, plant):
    (secret := world.path / "secret.md").write_text(LETTER)
    plant(secret, rooms / "bee/outbox/plan.md")
    os.utime(rooms / "bee/outbox/plan.md", (1, 1), follow_symlinks=False)
    assert [one["outcome"] for one in go_round(world).done] == ["bounced"]
    assert secret.exists()


@pytest.mark.parametrize("folder", ["bee/outbox", "bee/sent", "den/inbox"])
def test_a_folder_that_is_a_link_is_not_followed_and_nothing_is_lost(world, rooms, folder):
    drop(rooms)
    elsewhere = world.path / "elsewhere"
    (rooms / folder).rename(elsewhere) if folder == "bee/outbox" else elsewhere.mkdir()
    (rooms / folder).symlink_to(elsewhere)
    before = os.listdir(elsewhere)
    assert "it is a link" in go_round(world).errors[0]
    assert os.listdir(elsewhere) == before
    (rooms / folder).unlink()
    elsewhere.rename(rooms / folder)
    assert len(go_round(world).done) == len(world.texts("den")) == 1


def test_a_draft_and_a_file_still_being_written_wait(world, rooms):
    drop(rooms, name="plan.md.tmp")
    (rooms / "bee/outbox/fresh.md").write_text("---\nto: a")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coop_substrate.mail.postman.MIN_AGE_SECONDS", 600)
        assert go_round(world) == ([], [], {"bee"})


DYING_POSTMAN = """
import os, sys
from coop_substrate.cli.main import main
left, sync = int(sys.argv.pop()), os.fsync
def fsync(fd):
    global left
    if (left := left - 1) < 0:
        os._exit(9)
    sync(fd)
os.fsync = fsync
main()
"""


@pytest.mark.parametrize("step", range(5))
def test_once_across_a_crash_at_any_step(world, rooms, step):
    drop(rooms)
    world.run(sys.executable, "-c", DYING_POSTMAN, "postman", str(step), status=9)
    go_round(world)
    assert [len(list(rooms.glob(f"{folder}/[!.]*"))) for folder in ("den/inbox", "bee/sent", "bee/.sending")] == [
        1,
        1,
        0,
    ]
    assert len(world.texts("den")) == 1


def test_each_room_lists_who_can_be_reached(world, rooms):
    assert (rooms / "bee/ROSTER.md").read_text().endswith("- bee@bee\n- ant@den: digs\n- cat@den\n")
    world.cli("agent", "remove", "cat"), world.cli("room", "invite", "den", "bee")
    assert (rooms / "bee/ROSTER.md").read_text().endswith("- bee@bee\n- ant@den: digs\n- bee@den\n")


def test_a_new_agent_changes_no_file_in_the_other_rooms(world, rooms):
    before = {path: path.lstat().st_ino for path in (rooms / "den").iterdir()}
    world.add("doe")
    assert {path: path.lstat().st_ino for path in (rooms / "den").iterdir()} == before
    assert (rooms / "den/ROSTER.md").read_text().endswith("- doe@doe\n")


def test_a_rooms_own_copy_of_the_list_is_not_left_stale(world, rooms):
    (rooms / "den/ROSTER.md").unlink(), (rooms / "den/ROSTER.md").write_text("- bee@bee\n")
    world.add("doe")
    assert (rooms / "den/ROSTER.md").read_text().endswith("- doe@doe\n")


def test_a_link_planted_in_place_of_the_list_is_not_followed(world, rooms, tmp_path):
    (listing := world.path / "coop/mail/.roster.md").unlink()
    (tmp_path / "victim").write_text("kept"), listing.symlink_to(tmp_path / "victim")
    world.add("doe")
    assert (tmp_path / "victim").read_text() == "kept"
    assert (rooms / "den/ROSTER.md").read_text().endswith("- doe@doe\n")


@pytest.mark.slow
def test_qm_up_carries_a_letter_and_its_addressee_is_woken(live):
    live.add("bee"), live.add_model("ant", "(no reply)", room="den")
    live.up()
    (live.path / "coop/rooms/bee/outbox/plan.md").write_text(LETTER)
    assert "A letter from the room bee" in eventually(lambda: live.prompts("ant"))[0]
