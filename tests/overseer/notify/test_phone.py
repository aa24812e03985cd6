"""Notices through Apprise to a receiver on loopback."""

import json
import re
from datetime import UTC, datetime

import pytest
from support.phones import ask
from support.world import eventually


def set_up(world, phone, zone, start, quiet="23:00-08:00", **notify):
    world.home.config.write_text(f'owner = "sam"\ntimezone = "{zone}"\nquiet_hours = "{quiet}"\n')
    world.configure_table("notify", urls=[phone.url], **notify)
    world.time = datetime.fromisoformat(start).astimezone(UTC)


def buzzes_until(world, phone, end):
    """Tick every five minutes. Returns (local time, text) for each buzz."""
    heard = []
    while world.time < datetime.fromisoformat(end):
        world.wait(minutes=5)
        world.qm.tick()
        heard += [(f"{world.time.astimezone(world.overseer.config.timezone):%H:%M}", body) for body in phone.bodies]
        phone.bodies.clear()
    return heard


def restart(world):
    world.qm.close()
    world.reopen()


@pytest.mark.slow
def test_a_night_in_shanghai_with_a_restart_ends_in_one_digest_of_what_is_still_true(world, phones):
    set_up(world, phones[0], "Asia/Shanghai", "2026-03-02T23:30+08:00")
    for _ in range(3):
        world.say("bee", f"[{world.ask()}] blocked: which?")
    assert buzzes_until(world, phones[0], "2026-03-03T00:56+08:00") == []
    restart(world)
    world.say("bee", "[a-2] progress: found it myself")
    ((at, digest),) = buzzes_until(world, phones[0], "2026-03-03T12:00+08:00")
    assert at == "08:00"
    assert [line[:3] + line[6:9] for line in digest.splitlines()] == ["23:a-1", "23:a-3"]
    assert world.verify()["ok"]


def test_a_question_buzzes_when_asked_at_20_minutes_and_at_60(world, phones):
    set_up(world, phones[0], "UTC", "2026-03-02T12:00Z")
    ask(world)
    heard = buzzes_until(world, phones[0], "2026-03-02T15:00Z")
    assert [at for at, _ in heard] == ["12:05", "12:25", "13:05"]
    assert "nothing is approved" in heard[2][1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("evening", "noon"),
    [("2026-03-28T22:50+01:00", "2026-03-29T12:00+02:00"), ("2026-10-24T22:50+02:00", "2026-10-25T12:00+01:00")],
)
def test_a_questions_timers_stand_still_through_a_night_when_the_clocks_change(world, phones, evening, noon):
    set_up(world, phones[0], "Europe/Berlin", evening, "23:00-07:00")
    ask(world)
    assert [at for at, _ in buzzes_until(world, phones[0], noon)] == ["22:55", "07:15", "07:55"]


@pytest.mark.slow
@pytest.mark.parametrize("marked", [{"urgent": True}, {"gate": "money"}])
def test_only_what_is_urgent_buzzes_at_night(world, phones, marked):
    set_up(world, phones[0], "UTC", "2026-03-02T23:50Z", urgent=["money"])
    ask(world, **marked)
    ask(world, gate="direction")
    heard = buzzes_until(world, phones[0], "2026-03-03T08:00Z")
    assert [(at, re.search(r"[aq]-\d", text)[0]) for at, text in heard] == [
        ("23:55", "q-1"),
        ("00:15", "q-1"),
        ("00:55", "q-1"),
        ("08:00", "q-2"),
    ]


def test_each_target_is_retried_by_itself_across_a_restart(world, phones):
    world.configure_table("notify", urls=[phone.url for phone in phones])
    phones[1].down = True
    world.say("bee", f"[{world.ask()}] done: 14 filed")
    assert len(world.qm.tick()["not_notified"]) == 1
    assert world.row()["outcome"] == "done"
    restart(world)
    phones[1].down = False
    world.tick_through(3)
    assert phones[0].bodies == phones[1].bodies == ['a-1 (bee) said done at 09:00: "14 filed" (bee:2)']
    before = world.footprint()
    world.tick_through(3)
    assert world.footprint() == before
    assert "s3cret" not in world.cli("journal", "export").stdout


@pytest.mark.slow
def test_qm_up_buzzes_and_keeps_a_secret_url_from_its_agents(live, phones):
    live.configure_table("notify", urls=["env:MY_PHONE"])
    live.add_program("bee", 'echo "I see ${MY_PHONE:-nothing}"')
    server = live.up(env={"MY_PHONE": phones[0].url})
    live.ask()
    assert "I see nothing" in eventually(lambda: phones[0].bodies)[0]
    assert "s3cret" not in server.log.read_text()


def test_notify_test_says_how_each_target_fared(world, phones):
    assert world.json("notify", "test", status=1)["code"] == "bad_config"
    world.configure_table("notify", urls=[phones[0].url, "nonsense://s3cret", "env:NOT_SET"])
    result = world.json("notify", "test", status=1)
    assert [target["ok"] for target in result["targets"]] == [True, False, False]
    assert "s3cret" not in json.dumps(result)
    assert len(phones[0].bodies) == 1


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('quiet_hours = "11pm-7am"', '"23:00-07:00"'),
        ('[notify]\nquiet_hours = "23:00-07:00"', "belongs at the top"),
        ('[notify]\nurls = ["s3cret"]', "Apprise URL"),
        ('[brain]\napi_key = "s3cret"', "not the key itself"),
        ('brain = "api"', "needs brain.model"),
        ('[brain]\nkind = "claud"', 'Did you mean "claude"?'),
    ],
)
def test_a_mistake_in_these_settings_is_named_without_echoing_a_secret(world, text, hint):
    world.home.config.write_text(f'owner = "sam"\n{text}\n')
    reason = world.json("inbox", status=1)["reason"]
    assert hint in reason
    assert "s3cret" not in reason


def test_correcting_two_urls_at_once_sends_each_phone_what_was_waiting(world, phones):
    world.configure_table("notify", urls=[f"{phone.url}-typo" for phone in phones])
    for phone in phones:
        phone.down = True
    ask(world)
    world.qm.tick()
    for phone in phones:
        phone.down = False
    world.home.config.write_text(world.home.config.read_text().replace("-typo", ""))
    world.qm.tick()
    assert [len(phone.bodies) for phone in phones] == [1, 1]


def test_correcting_a_mistyped_url_sends_what_was_waiting(world, phones):
    world.configure_table("notify", urls=[phones[0].url.replace("json", "jsno")])
    world.say("bee", f"[{world.ask()}] blocked: which?")
    assert "not a URL that Apprise knows" in world.qm.tick()["not_notified"][0]
    world.home.config.write_text(world.home.config.read_text().replace("jsno", "json"))
    world.tick_through(2)
    assert len(phones[0].bodies) == 1


def test_the_digest_counts_what_is_done_and_spells_out_what_failed(world, phones):
    set_up(world, phones[0], "UTC", "2026-03-03T07:00Z")
    world.say("bee", f"[{world.ask()}] done")
    world.say("bee", f"[{world.ask()}] failed: they said done but were not")
    ((_, digest),) = buzzes_until(world, phones[0], "2026-03-03T08:10Z")
    assert "a-2 (bee) said failed" in digest
    assert "1 assignment finished" in digest


def test_status_doctor_and_the_sweep_say_when_a_target_is_failing(world, phones):
    set_up(world, phones[0], "UTC", "2026-03-02T22:50+00:00")
    phones[0].down = True
    world.say("bee", f"[{world.ask()}] done: 14")
    world.qm.tick()
    world.wait(minutes=14)  # Quiet hours have begun, so nothing is tried.
    world.qm.tick()
    for command in ("status", "doctor"):
        shown = " ".join(world.cli(command, status=None).stdout.split())
        assert "did not take the notice" in shown
        assert "s3cret" not in shown
    world.home.config.write_text(world.home.config.read_text().replace("23:00-08:00", ""))
    assert "did not take the notice" in world.cli("sweep").stdout
    phones[0].down = False
    world.qm.tick()
    assert world.json("status")["not_notified"] == []
