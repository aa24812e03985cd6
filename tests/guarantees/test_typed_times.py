"""Every face reads a typed time alike, and says which moment it chose. The clock shows Monday 2 March, 09:00 UTC."""

import time

import pytest
import time_machine
import tzlocal


@pytest.fixture
def home(world):
    world.cli("init", "--timezone", "Europe/Berlin")
    with time_machine.travel(world.time, tick=False):
        yield world


@pytest.fixture
def host_in_tokyo(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        tzlocal.reload_localzone()
        yield
    time.tzset()
    tzlocal.reload_localzone()


@pytest.mark.parametrize(
    ("due", "echo"),
    [
        ("5pm", "17:00"),
        ("tomorrow at 9:00", "2026-03-03 09:00"),
        ("in 2 hours", "12:00"),
        ("EOD", "23:59"),
        ("next monday", "2026-03-09 23:59"),
        ("17:00 UTC", "18:00"),
    ],
)
def test_the_command_line_echoes_a_deadline(home, due, echo):
    assert f"Due {echo}." in " ".join(home.cli("delegate", "bee", "x", "--due", due).stdout.split())


def test_a_slash_line_echoes_a_deadline(home):
    assert "Due 2026-03-06 15:00." in home.tell('/delegate bee due="friday 3pm" file them')


def test_a_tool_call_returns_the_deadline(home):
    assert home.qm.delegate("bee", "x", due="by noon tomorrow")["due_at"] == "2026-03-03T11:00:00.000Z"


def test_a_request_that_waits_for_other_work_echoes_its_deadline(home):
    said = home.cli("delegate", "bee", "y", "--after", home.ask(), "--due", "end of week").stdout
    assert "Due 2026-03-06 23:59." in " ".join(said.split())


def test_a_deadline_that_has_passed_is_refused_with_how_it_was_read(home):
    assert home.qm.delegate("bee", "x", due="today 9am")["reason"] == (
        'The deadline "today 9am" means 2026-03-02 09:00, which has already passed. '
        "Give a later time. Nothing was sent."
    )


@pytest.mark.parametrize(
    ("typed", "echo"),
    [
        ("30", "10:30"),
        ("for half an hour", "10:30"),
        ("until tomorrow 9am", "2026-03-03 09:00"),
        ("friday", "2026-03-06 00:00"),
        ("for today", "23:59"),
    ],
)
def test_a_snooze_takes_a_duration_or_a_time_and_echoes_it(home, typed, echo):
    home.say("bee", f"[{home.ask()}] blocked: which?")
    assert home.tell(f"/snooze a-1 {typed}") == f"a-1 is hidden until {echo}."


def test_a_snooze_ends_at_the_time_that_the_command_line_and_a_sentence_echo(home):
    home.say("bee", f"[{home.ask()}] blocked: which?")
    assert "until 17:00" in home.tell("snooze a-1 until 5pm")
    assert "until 2026-03-03 09:00" in home.cli("inbox", "--snooze", "a-1", "--until", "tomorrow 9am").output
    home.wait(hours=22, minutes=59)
    assert home.inbox() == []
    home.wait(minutes=1)
    assert home.inbox() == [("a-1", "blocked")]


@pytest.mark.parametrize(("typed", "code"), [("soon", "bad_duration"), ("today 9am", "bad_time")])
def test_a_snooze_with_no_end_to_come_is_refused(home, typed, code):
    assert home.json("inbox", "--snooze", "a-1", "--for", typed, status=1)["code"] == code


def test_as_of_looks_back_and_echoes(home):
    home.ask()
    assert home.json("assignments", "--as-of", "yesterday 5pm")["as_of"] == "2026-03-01T16:00:00.000Z"


@pytest.mark.parametrize(
    ("typed", "until", "why"),
    [
        ("until tomorrow 9am, the bank is shut", "2026-03-03T09:00:00+09:00", ", the bank is shut"),
        ("until mar 5, 9am - waiting, still", "2026-03-05T09:00:00+09:00", " - waiting, still"),
        ("for 2 hours", "2026-03-02T20:00:00+09:00", ""),
        ("until 2026-03-02T17:00, as it was", "2026-03-02T17:00", ", as it was"),
    ],
)
def test_an_agents_pause_is_read_in_its_hosts_zone_and_posted_as_an_iso_time(host_in_tokyo, home, typed, until, why):
    assert f"paused until {until}\n" in home.coop("bee", "reply", home.ask(), "paused", typed)
    assert home.texts()[-1].endswith(f"paused: until {until}{why}")
    assert home.row()["state"] == "paused"


@pytest.mark.parametrize("typed", ["until the bank opens", "until 5, lunch", "for now", "until today 1am, x"])
def test_a_pause_with_no_time_to_come_is_refused(host_in_tokyo, home, typed):
    assert home.coop("bee", "reply", home.ask(), "paused", typed, "--json", status=1)["code"] == "bad_time"
