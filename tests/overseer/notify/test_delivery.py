"""Notices through Apprise's real plugins, to services on loopback that have limits, refuse things and go down."""

import json
import logging
import re

import pytest
import time_machine
from support.phones import ask
from support.push_services import SECRET, URLS, services  # noqa: F401

from quartermaster.daemon import workers

LONG = "Which of <these> & those 🙂 should I take? " * 44


@pytest.fixture
def pushover(world, services):  # noqa: F811
    return set_up(world, services["pushover"])[0]


@pytest.fixture
def pair(world, services):  # noqa: F811
    return set_up(world, services["pushover"], services["discord"])


@pytest.fixture(params=URLS)
def service(request, world, services):  # noqa: F811
    return set_up(world, services[request.param])[0]


@pytest.fixture
def telegram(services):  # noqa: F811
    return services["telegram"]


def set_up(world, *targets):
    world.configure('quiet_hours = "10:00-11:00"')  # The world's clock starts at 09:00.
    world.configure_table("notify", urls=[target.url for target in targets])
    world.configure_table("web", url="https://desk.example")
    return targets


def finish(world, *results):
    for result in results:
        world.say("bee", f"[{world.ask()}] failed: {result}")


def ids(texts):
    return [re.search(r"[aqn]-\d+|$", text)[0] for text in texts]


def settled(world):
    return [json.loads(data)["how"] for (data,) in world.sql("SELECT data FROM events WHERE kind = 'notices_settled'")]


def failing(world):
    return [id for id, kind in world.inbox() if kind == "target_failing"]


def test_a_long_gate_is_cut_to_the_limit_and_can_still_be_answered(world, service):
    ask(world, text=LONG.replace("should I take", "&🙂&🙂&🙂&&&&&&&"), gate="money")
    world.qm.tick()
    (text,) = service.taken
    assert service.refused == []
    assert len(text) > service.limit * 0.9
    assert "q-1 (bee) asks: [money] Which of" in text
    assert re.search(r"more characters\] \(1\) yes \(2\) no -(>|&gt;) qm answer q-1 N", text)
    assert text.endswith("In full: https://desk.example/#/q-1")


@pytest.mark.slow
def test_a_long_digest_is_fitted_with_a_count_and_holds_up_nothing(world, service):
    world.wait(hours=1)
    finish(world, *[LONG] * 24)
    world.qm.tick()
    world.wait(hours=1)
    ask(world, urgent=True)
    world.qm.tick()
    urgent, digest = service.taken
    assert service.refused == []
    assert ids([urgent]) == ["q-1"]
    assert digest.count("said failed") + int(re.search(r"(\d+) more notices", digest)[1]) == 24
    assert digest.endswith("https://desk.example/#/")


def test_a_gate_for_which_the_digest_has_no_room_comes_by_itself(world, pushover):
    world.wait(hours=1)
    for number in range(6):
        ask(world, text=f"{number} {LONG}", gate="money")
    world.qm.tick()
    world.wait(hours=1)
    world.qm.tick()
    assert 1 < len(pushover.taken) < 6
    assert re.findall(r"qm answer (q-\d) N", "".join(pushover.taken)) == [f"q-{number}" for number in range(1, 7)]


def test_an_agents_reply_about_its_gate_keeps_how_to_answer_it(world, pushover):
    ask(world, gate="money")
    world.qm.tick()
    world.cli("ask-back", "q-1", "which invoice?")
    world.say("bee", f"[q-1] {LONG}")
    world.qm.tick()
    assert pushover.taken[-1].endswith("(1) yes (2) no -> qm answer q-1 N\nIn full: https://desk.example/#/q-1")


def test_a_url_that_asks_for_splitting_gets_the_whole_text(world, telegram):
    telegram.url += "?overflow=split"
    set_up(world, telegram)
    ask(world, text="&" * 1500)
    world.qm.tick()
    assert "".join(telegram.taken).count("&amp;") == 1500


def test_a_notice_that_is_always_refused_is_replaced_by_a_pointer_and_blocks_nothing(world, service):
    service.fail(400, when="poison")
    ask(world, text="poison?")
    finish(world, "fine")
    assert world.qm.tick()["not_notified"] == []
    assert sorted(ids(service.taken)) == ["a-1", "q-1"]
    assert any("refused the text" in text and "qm answer q-1 N" in text for text in service.taken)
    world.tick_through(2)
    assert len(service.refused) == 1


def test_the_gates_of_a_refused_digest_come_one_by_one(world, pushover):
    pushover.fail(400, when="poison")
    world.wait(hours=1)
    finish(world, "poison")
    ask(world)
    world.qm.tick()
    world.wait(hours=1)
    world.qm.tick()
    assert pushover.taken[0].startswith("A digest of 2 notices")
    assert ids(pushover.taken[1:]) == ["q-1"]


def test_a_notice_that_breaks_the_service_blocks_nothing_and_is_replaced_in_the_end(world, pushover):
    pushover.fail(500, when="poison")
    finish(world, "poison", "fine")
    world.qm.tick()
    assert ids(pushover.taken) == ["a-2"]
    world.tick_through(2)
    assert settled(world) == ["sent", "replaced"]


def test_a_run_of_notices_whose_pointers_are_refused_too_hides_no_good_one(world, pushover):
    pushover.answer = lambda text, fields: None if "fine" in text else 400
    finish(world, "x", "x", "x", "fine")
    world.tick_through(3)
    assert ids(pushover.taken) == ["a-4"]
    assert "refused" in settled(world)


@pytest.mark.parametrize("status", [400, 401, 429, 503])
def test_while_a_target_takes_nothing_nothing_is_lost_and_then_the_urgent_goes_first(world, pushover, status):
    pushover.fail(status)
    finish(world, "one", "two", "three")
    world.tick_through(2)
    ask(world, urgent=True)
    world.tick_through(3)
    pushover.fail(None)
    world.qm.tick()
    assert ids(pushover.taken) == ["q-1", "a-1", "a-2", "a-3"]
    assert settled(world) == ["sent"] * 4


def test_an_outage_that_ends_just_before_a_pointer_still_delivers_the_text(world, pushover):
    pushover.answer = lambda text, fields: 503 if len(pushover.refused) < 3 else None
    finish(world, "the shop is down")
    world.tick_through(3)
    assert "the shop is down" in pushover.taken[-1]


def test_a_target_that_keeps_failing_is_in_the_inbox_and_reported_once_until_it_works(world, pair):
    broken, working = pair
    broken.fail(503)
    finish(world, "one")
    world.tick_through(2)
    assert failing(world) == []
    for _ in range(3):
        world.wait(minutes=10)
        world.qm.tick()
    (item,) = failing(world)
    assert ids(working.taken) == ["a-1", item]
    assert "HTTP 503" in working.taken[1]
    broken.fail(None)
    world.qm.tick()
    assert failing(world) == []
    assert ids(broken.taken) == ["a-1"]
    assert world.verify()["ok"]


def test_after_an_outage_of_every_target_none_is_told_that_another_is_failing(world, pair):
    for target in pair:
        target.fail(503)
    finish(world, "one")
    world.qm.tick()
    world.wait(minutes=10)
    world.qm.tick()
    assert len(failing(world)) == 2
    for target in pair:
        target.fail(None)
    world.tick_through(2)
    assert [ids(target.taken) for target in pair] == [["a-1"], ["a-1"]]


def test_a_refusing_target_is_reported_at_once_and_leaves_the_inbox_with_its_url(world, service):
    service.fail(401)
    finish(world, "one")
    world.tick_through(2)
    assert len(failing(world)) == 1
    world.home.config.write_text('owner = "sam"\n')
    assert failing(world) == []


def test_the_daemon_rests_a_refusing_target_until_there_is_something_new(world, pushover):
    pushover.fail(401)
    finish(world, "one")
    world.tick_through(2)
    pushover.fail(None)
    workers.make_notify_job()(world.overseer)
    assert pushover.taken == []
    world.wait(minutes=15)
    workers.make_notify_job()(world.overseer)
    assert ids(pushover.taken) == ["a-1"]


@pytest.mark.slow
def test_no_secret_is_shown_or_stored_though_the_service_quotes_it(world, service, capfd, monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler()])  # As under `qm up`.
    service.fail(401)
    finish(world, "one")
    world.tick_through(2)
    commands = ("notify test", "tick", "status", "doctor", "inbox", "sweep", "journal export")
    shown = "".join(world.cli(*command.split(), status=None).output for command in commands)
    assert "HTTP 401" in shown
    assert SECRET not in shown + "".join(capfd.readouterr()) + str(world.sql("SELECT * FROM marks"))


class TestNotifyTest:
    @pytest.fixture(autouse=True)
    def same_clock(self, world):
        with time_machine.travel(world.time, tick=False):
            yield

    def test_it_fails_if_the_test_gets_through_and_real_notices_do_not(self, world, pushover):
        pushover.fail(503, when="a-1")
        finish(world, "one")
        world.qm.tick()
        (target,) = world.json("notify", "test", status=1)["targets"]
        assert (target["ok"], target["waiting"]) == (False, 1)
        assert target["reason"].startswith("The test notice was sent, but")

    def test_it_sends_what_waited_and_clears_the_inbox(self, world, pushover):
        pushover.fail(401)
        finish(world, "one")
        world.qm.tick(), world.qm.tick()
        pushover.fail(None)
        assert world.json("notify", "test")["targets"][0]["waiting"] == 0
        assert ids(pushover.taken) == ["", "a-1"]
        assert failing(world) == []

    def test_it_says_when_only_some_recipients_are_reached_and_those_get_a_notice_once(self, world, telegram):
        telegram.url += "/200"
        telegram.answer = lambda text, fields: 400 if int(fields["chat_id"]) == 200 else None
        set_up(world, telegram)
        assert "only some of its recipients" in world.json("notify", "test", status=1)["reason"]
        finish(world, "one")
        world.tick_through(3)
        assert ids(telegram.taken) == ["", "a-1"]

    def test_it_says_that_another_process_lacked_the_variable(self, world, telegram):
        world.configure_table("notify", urls=["env:MY_PHONE"])
        finish(world, "one")
        world.qm.tick()
        assert "lacked that variable" in world.cli("notify", "test", env={"MY_PHONE": telegram.url}).output


@pytest.mark.parametrize("prefix", ["env:", "file:"])
def test_a_url_written_after_env_or_file_is_not_echoed(world, prefix):
    world.configure_table("notify", urls=[prefix + URLS["pushover"]])
    assert SECRET not in world.cli("notify", "test", status=1).output
