"""Each gets one clear message and no traceback, and nothing is lost or half-recorded."""

import json
import shlex
import shutil
import subprocess
import sys
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.world import needs

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import parse_duration


@pytest.mark.parametrize(
    ("line", "code", "hint"),
    [
        ("delegate bea x", "unknown_agent", "Known agents: bee."),
        ("delegate bee ' '", "empty_text", "Nothing was sent"),
        ("delegate bee x --expect soon", "bad_duration", "1h30m"),
        ("delegate bee x --expect 0", "bad_duration", "1h30m"),
        ("delegate bee x --wait --timeout never", "bad_duration", "1h30m"),
        ("delegate bee x --due 2020-01-01", "bad_time", "already passed"),
        ("delegate bee x --due teatime", "bad_time", "17:00"),
        ("delegate bee x --file nowhere.txt", "bad_file", "nowhere.txt"),
        ("follow-up a-1 more", "already_closed", "qm redo a-1"),
        ("close a-1 --cancel", "already_closed", "bee:3"),
        ("close a-9 --cancel", "unknown_id", "Open now: a-2."),
        ('show "a-1\' OR 1"', "unknown_id", "Open now: a-2."),
        ("result a-2", "still_open", "qm wait a-2"),
        ("heard a-2 --message nowhere:1", "room_missing", "Known rooms"),
        ("assignments --as-of never", "bad_time", "17:00"),
        ("init --timezone Berlin", "bad_timezone", "Europe/Berlin"),
        ("init --timezone ../../etc/passwd", "bad_timezone", "not a timezone"),
        ("init --owner bee", "name_taken", "is an agent"),
        ("agent add BEE", "name_taken", "qm agent set"),
        ("agent add sam", "name_taken", "owner"),
        ("agent add lounge", "reserved_name", "reserved"),
        ("agent add ../x", "bad_name", "letters"),
        ("agent add ant --room desk", "reserved_name", "reserved"),
        ("agent add ant --runtime command", "bad_setting", "--command"),
        ("agent add ant --runtime comand --command cat", "bad_setting", 'Did you mean "command"?'),
        ('agent add ant --command "echo \'open"', "bad_setting", "quotation"),
        ("agent add ant --isolation jail", "bad_setting", "not one of"),
        ("agent add ant --isolation bwrap", "bad_config", "can't be isolated"),
        ("room remove desk", "reserved_name", "can't be removed"),
        ("room invite desk bee", "reserved_name", "alone"),
        ("journal verify --anchor 7", "bad_anchor", "SEQ:HASH"),
    ],
)
def test_a_refusal_is_one_message_and_changes_nothing(world, line, code, hint):
    world.ask()
    world.ask()
    world.say("bee", "[a-1] done")
    world.row()
    before = world.footprint(), (world.path / "coop/coop.toml").read_text()
    as_json, as_text = world.json(*shlex.split(line), status=1), world.cli(*shlex.split(line), status=1)
    assert as_json["code"] == code
    assert hint in as_json["reason"]
    assert (as_text.stdout, as_text.stderr) == ("", as_json["reason"] + "\n")
    assert (world.footprint(), (world.path / "coop/coop.toml").read_text()) == before


@pytest.mark.parametrize(
    "line", ["close a-1", "close a-1 --accept --cancel", "delegate bee", "assignments --window 0", "nonsense"]
)
def test_wrong_usage_exits_2(world, line):
    assert "Usage" in world.cli(*line.split(), status=2).stderr


@pytest.mark.parametrize(
    ("file", "content", "hint"),
    [
        ("quartermaster.toml", b'owner = "sam"\ntimezone = UTC\n', "line 2"),
        ("quartermaster.toml", b'owner = "sam"\ntimzone = "UTC"\n', '"timzone". Did you mean "timezone"?'),
        ("quartermaster.toml", b'owner = "sam"\ntimezone = "Europe/Berln"\n', 'Did you mean "Europe/Berlin"?'),
        ("quartermaster.toml", b'owner = "sam"\nsweep = "61 * * * *"\n', 'sweep: "61" is not a cron minute'),
        ("quartermaster.toml", b'owner = "sam"\n# caf\xe9\n', "line 2, is not UTF-8"),
        ("quartermaster.toml", b'owner = "kim"\n', "qm init --owner kim"),
        ("quartermaster.toml", b"", "names no owner"),
        ("coop/coop.toml", b'owner = "sam"\n[member.bee]\n', 'Did you mean "members"?'),
        ("coop/coop.toml", b'owner = "sam"\n[members.bee]\nunsigned = "no"\n', "members.bee.unsigned"),
        ("coop/coop.toml", b'owner = "sam"\n[members.bee]\n[members.BEE]\n', "named twice"),
        ("coop/coop.toml", b'owner = "sam"\n[[members]]\n', "[members.NICK]"),
    ],
)
def test_a_bad_config_names_the_file_and_the_mistake(world, file, content, hint):
    (world.path / file).write_bytes(content)
    refused = world.json("assignments", status=1)
    assert refused["code"] == "bad_config"
    assert file in refused["reason"]
    assert hint in refused["reason"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_as_windows_saves_it_is_read(world, encoding):
    world.home.config.write_bytes(world.home.config.read_text().replace("\n", "\r\n").encode(encoding))
    assert world.qm.fleet()["ok"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("15m", 900), ("1h30m", 5400), ("2d", 172800), ("2 Hours", 7200), ("5", 300), ("1.5h", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.slow
@given(st.text(alphabet="0123456789.-e hmsdinf"))
def test_a_duration_is_positive_or_refused(text):
    try:
        assert parse_duration(text) > timedelta(0)
    except Refusal as refusal:
        assert refusal.code == "bad_duration"


def test_no_home(world):
    shutil.move(world.path, "moved")
    assert world.json("fleet", status=1)["code"] == "no_home"


@pytest.mark.parametrize(
    ("code", "harm"),
    [
        ("room_missing", lambda world: shutil.rmtree(world.log().parent)),
        ("not_permitted", lambda world: world.log().chmod(0o444)),
    ],
)
def test_a_missing_or_read_only_room_opens_nothing(world, code, harm):
    harm(world)
    refused = world.json("delegate", "bee", "x", status=1)
    assert refused["code"] == code
    assert "Nothing was sent" in refused["reason"]
    assert world.kinds() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "harm"),
    [
        ("journal_newer", lambda data: data[:60] + (99).to_bytes(4) + data[64:]),
        ("journal_damaged", lambda data: b"not a database" * 100),
        ("journal_damaged", lambda data: data[: len(data) // 2]),
        ("journal_damaged", lambda data: data[:4096] + b"\xff" * (len(data) - 4096)),
        ("journal_damaged", lambda data: b""),
    ],
)
def test_a_damaged_or_newer_journal_is_refused_untouched(world, code, harm):
    world.ask()
    world.qm.close()
    world.home.journal.write_bytes(harmed := harm(world.home.journal.read_bytes()))
    for line in ("delegate bee x", "assignments", "journal verify", "tick", "init"):
        assert world.json(*line.split(), status=1)["code"] == code, line
    assert world.home.journal.read_bytes() == harmed
    assert len(world.texts()) == 1


def test_a_missing_journal_is_not_silently_begun_again(world):
    world.home.journal.unlink()
    assert world.qm.delegate("bee", "x")["code"] == "journal_replaced"
    assert world.json("assignments", status=1)["code"] == "no_journal"
    assert not world.home.journal.exists()


FILL_THE_DISK = """
import json, os, subprocess
from pathlib import Path
from typer.testing import CliRunner
from quartermaster.cli.commands import app

def qm(*arguments):
    result = CliRunner().invoke(app, [*arguments, "--json", "--home", "disk/home"], catch_exceptions=False)
    return json.loads(result.stdout)

qm("init"), qm("agent", "add", "bee")
answers = []
for free_pages in range(60):
    space = os.statvfs("disk")
    Path("disk/filler").write_bytes(bytes((space.f_bavail - free_pages) * space.f_frsize))
    answer = qm("delegate", "bee", f"{free_pages} " + "x" * 5000)
    os.unlink("disk/filler")
    lines = Path("disk/home/coop/rooms/bee/chat-log.md").read_text().count("-->\\n")
    answers.append([answer.get("code", "ok"), qm("assignments")["total_open"], lines])
print(json.dumps([answers, qm("journal", "verify")["ok"]]))
"""


@pytest.mark.slow
def test_a_really_full_disk_at_every_stage_of_a_delegation(tmp_path):
    (tmp_path / "disk").mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=8m none disk && exec "$@"', "sh"]
    needs(shutil.which("unshare") and subprocess.run([*mount, "true"]).returncode == 0, "a private tmpfs")
    ran = subprocess.run([*mount, sys.executable, "-c", FILL_THE_DISK], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    answers, verified = json.loads(ran.stdout)
    assert verified
    assert {code for code, *_ in answers} == {"disk_full", "unknown_outcome", "ok"}
    expected = 0
    for code, assignments, requests in answers:
        expected += code != "disk_full"
        assert assignments == requests == expected
