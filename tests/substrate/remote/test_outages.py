"""An outage is not silence, and loses nothing. These rules are the same for every service, so the stand-in serves."""

import json
import shutil
import sys
import time
from contextlib import closing
from email.utils import formatdate

import pytest
from support.agent_update_stand_in import TOKEN
from support.remote_world import join_agent_update, linked, service, troubles, unhurried  # noqa: F401
from support.synapse_server import free_port
from support.world import REPO, eventually, needs

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.records import read_record
from coop_substrate.remote import access, http, local_log, mirror
from coop_substrate.remote.accounts import REMOTE_SETTINGS, Account
from coop_substrate.remote.spool import Spool
from coop_substrate.remote.status import LinkStatus, link_lock
from coop_substrate.rooms.stamp import new_nonce

pytestmark = pytest.mark.slow

DOWN = (503, {}, {"error": "down"})


@pytest.fixture
def home(world, service):  # noqa: F811
    """`bee` is in a remote room, and `ant` in a local one."""
    join_agent_update(world, service)
    world.add("ant")
    world.service, world.room = service, service.make_room("bee", "Bee")
    assert world.qm.fleet()["unreachable"] == []
    return world


def status(world):
    return LinkStatus.load(world.home.coop, "agent-update")


def end_the_rest(world):
    rested = status(world)
    rested.retry_at = 0
    rested.save(world.home.coop, "agent-update")


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        (DOWN, "remote_unreachable"),
        ((200, {}, b"<html>Sign in to this network</html>"), "remote_unreachable"),
        ((200, {}, {"rooms": None}), "remote_unreachable"),
        ((429, {}, {}), "rate_limited"),
        ((401, {}, {"error": f"no such token as {TOKEN}"}), "token_refused"),
        ((403, {}, {}), "remote_refused"),
        (None, None),
    ],
)
def test_each_outage_is_its_own_answer_and_none_is_no_rooms(live, service, failure, code):  # noqa: F811
    join_agent_update(live, service)
    service.failure = failure
    fleet = live.qm.fleet()
    assert troubles(fleet) == ({"agent-update:*": code} if code else {})
    assert {room["name"] for room in fleet["rooms"]} == {"desk", "bee"}
    listed = live.cli("remote", "list").stdout
    assert ("has no room" in listed) == (code is None)
    assert TOKEN not in listed + json.dumps(fleet)


def test_work_in_a_room_that_cannot_be_read_says_so_and_is_not_chased(home):
    home.ask(expect_minutes=1)
    home.ask(agent="ant", expect_minutes=1)
    home.service.failure = DOWN
    home.wait(minutes=2)
    assert home.qm.tick()["chased"] == ["a-2"]
    assert (home.row("a-1")["observed"], home.row("a-2")["observed"]) == (False, True)
    refused = home.qm.delegate("bee", "more")
    assert refused["code"] == "remote_unreachable"
    assert "Nothing was sent" in refused["reason"]
    home.service.failure = None
    assert home.qm.tick()["chased"] == ["a-1"]
    assert len(home.service.posted()) == 2


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_by_every_later_command(home, as_date):
    home.service.failure = (
        429,
        {"Retry-After": formatdate(time.time() + 3600, usegmt=True) if as_date else "3600"},
        {},
    )
    home.qm.fleet()
    home.service.failure, calls = None, len(home.service.calls)
    assert home.json("delegate", "bee", "work", status=1)["code"] == "rate_limited"
    assert home.json("remote", "list")["remotes"][0]["code"] == "rate_limited"
    assert "limiting" in home.cli("doctor", status=1).stdout
    assert len(home.service.calls) == calls
    assert status(home).retry_at > time.time() + 3000
    end_the_rest(home)
    assert home.qm.delegate("bee", "work")["ok"]


def test_the_backoff_doubles_up_to_a_cap_with_jitter():
    for failures, longest in ((1, 0.5), (2, 1), (5, 8), (5_000, 30)):
        rests = {http.backoff_seconds(failures, Refusal("remote_unreachable", "")) for _ in range(50)}
        assert len(rests) > 40
        assert longest / 2 <= min(rests)
        assert max(rests) <= longest


def test_a_request_whose_answer_was_lost_opens_once_and_before_its_reply(home):
    home.service.loses_answers = True
    assert home.qm.delegate("bee", "work")["code"] == "unknown_outcome"
    home.service.say(home.room, "[a-1] done: quick", "Bee")
    assert "Still being sent" in home.qm.assignments()["bound"]["note"]
    home.service.loses_answers = False
    assert home.row()["outcome"] == "done"
    assert len(home.service.posted()) == 1


def test_a_post_that_the_service_refuses_opens_nothing_and_keeps_its_text(home):
    home.service.post_failure = (400, {}, {"error": "not allowed \x1b[2J"})
    refused = home.qm.delegate("bee", "precious words")
    assert refused["code"] == "remote_refused"
    assert "\x1b" not in refused["reason"]
    assert home.kinds() == ["intended", "undelivered"]
    assert home.qm.fleet()["unreachable"] == []
    (kept,) = home.json("remote", "list")["remotes"][0]["refused"]
    assert "precious words" in (home.path / kept).read_text()


def test_an_agents_words_wait_out_an_outage_in_order(home):
    home.cli("room", "invite", "bee", "ant")
    home.service.failure = DOWN
    home.qm.fleet()
    for words in (("one", "--key", "k"), ("two",), ("one", "--key", "k")):
        assert home.coop("ant", "say", "bee", *words, "--json")["queued"]
    home.service.failure = None
    home.qm.fleet()
    assert [message["body"] for message in home.service.posted()] == ["<ant> one", "<ant> two"]
    assert home.coop("ant", "say", "bee", "one", "--key", "k") == "bee:1\n"


def test_what_had_arrived_is_still_shown_in_an_outage(home):
    home.service.say(home.room, "before the storm")
    home.cli("remote", "list")
    home.service.failure = DOWN
    home.cli("remote", "list")
    read = home.coop("bee", "read", "bee", "--json")
    assert [message["text"] for message in read["messages"]] == ["before the storm"]
    assert "503" in read["notes"][0]
    assert home.coop("bee", "read", "bee", "--json", status=1)["code"] == "remote_unreachable"
    tail = home.json("room", "tail", "bee")
    assert len(tail["messages"]) == 1
    assert not tail["complete"]


def test_a_server_that_hangs_holds_up_neither_local_work_nor_the_next_command(home, monkeypatch):
    monkeypatch.setattr(access, "READ_SECONDS", 0.05)
    home.service.awake.clear()
    home.ask(agent="ant")
    home.say("ant", "[a-1] done")
    assert home.row()["outcome"] == "done"
    assert troubles(home.qm.fleet())["bee"] == "remote_unreachable"
    assert status(home).retry_at > status(home).heard_at
    home.service.awake.set()


def test_under_qm_up_local_agents_work_while_a_post_hangs(live, service):  # noqa: F811
    join_agent_update(live, service, desk=True)
    live.add("counter", command="wc -w")
    linked(live, "agent-update", live.up())
    service.awake.clear()
    for number in range(3):  # Each ending is a notice for the desk, which takes none.
        id = live.ask("one two", agent="counter")
        eventually(lambda: len(live.sql("SELECT 1 FROM events WHERE kind = 'closed'")) > number)  # noqa: B023
    assert service.posted() == []
    service.awake.set()
    eventually(
        lambda: any(id in message["body"] for message in service.posted()), seconds=120
    )  # It rests if it timed out.
    assert len(service.posted()) == 3


@pytest.mark.parametrize("variables", [{"AU_TOKEN": ""}, {"AU_TOKEN": "au_live_stale"}])
def test_a_process_without_a_good_token_does_not_keep_qm_up_from_the_service(live, service, variables):  # noqa: F811
    live.cli("remote", "add", "agent-update", "--url", service.url, "--token-env", "AU_TOKEN", env={"AU_TOKEN": TOKEN})
    live.add("counter", command="wc -w")
    runner = live.start("coop", "run", "counter", env=variables)
    eventually(lambda: "Running" in runner.log.read_text() and (status(live).code or not variables["AU_TOKEN"]))
    up = live.up(env={"AU_TOKEN": TOKEN})
    eventually(lambda: link_lock(live.home.coop, "agent-update").holder() == (up.pid, "link"))
    eventually(lambda: live.qm.fleet()["unreachable"] == [])


@pytest.mark.parametrize("step", ["spool", "log", "after the log"])
def test_a_crash_while_copying_neither_loses_a_line_nor_doubles_one(home, monkeypatch, step):
    def crash(*_):
        raise OSError(5, "Input/output error")

    for text in ("one", "two"):
        home.service.say(home.room, text, "Bee")
    add = Spool.add
    with monkeypatch.context() as patch:
        if step == "spool":
            patch.setattr(Spool, "add", lambda *given: crash() if given[2].text == "two" else add(*given))
        else:
            patch.setattr(*((local_log, "write_all") if step == "log" else (Spool, "set_line")), crash)
        assert troubles(home.qm.fleet())["bee"] == "io_error"
    assert home.qm.fleet()["unreachable"] == []
    assert home.texts() == ["one", "two"]
    assert home.log().read_text().count("\n") == 2


@pytest.mark.parametrize("lost", ["run/.remote", "rooms/bee"])
def test_a_lost_spool_or_folder_is_made_again_with_the_same_lines(home, lost):
    home.ask()
    home.service.say(home.room, "[a-1] progress: half", "Bee")
    home.qm.fleet()
    shutil.rmtree(home.path / "coop" / lost)
    home.service.say(home.room, "[a-1] done: all", "Bee")
    assert home.row()["evidence"].startswith("bee:3@")
    assert home.kinds().count("heard") == 1


def test_local_work_is_restated_when_its_room_moves_to_a_service(home):
    home.ask(agent="ant")
    home.service.make_room("ant")
    home.qm.tick()
    assert [message["body"] for message in home.service.posted() if not read_record(message["body"])] == [
        "@ant [a-1] request: file the receipts"
    ]
    assert "file the receipts" in next(home.path.glob("coop/removed/ant-*/chat-log.md")).read_text()


def test_removing_a_service_leaves_local_rooms_with_their_lines(home):
    home.ask()
    assert home.json("room", "remove", "bee", status=1)["code"] == "still_open"
    assert home.json("remote", "remove", "agent-update")["rooms"] == ["bee"]
    calls = len(home.service.calls)
    home.say("bee", "[a-1] done")
    assert home.row()["outcome"] == "done"
    assert len(home.service.calls) == calls
    assert home.json("remote", "remove", "agent-update", status=1)["code"] == "bad_config"


def test_nothing_is_saved_until_the_service_has_taken_the_token(live, service, monkeypatch):  # noqa: F811
    monkeypatch.setenv("GOOD", TOKEN)
    monkeypatch.setenv("WRONG", "au_live_wrong")
    monkeypatch.setenv("TWO", f"{TOKEN}\n{TOKEN}")
    for url, flags, code in (
        (service.url, (), "bad_argument"),
        (service.url, ("--token-file", "nowhere"), "no_secret"),
        (service.url, ("--token-env", "TWO"), "no_secret"),
        (service.url, ("--token-env", "WRONG"), "token_refused"),
        (service.url.replace("//", "//me:hunter2@"), ("--token-env", "GOOD"), "bad_setting"),
        ("127.0.0.1", ("--token-env", "GOOD"), "bad_setting"),
        (f"http://127.0.0.1:{free_port()}", ("--token-env", "GOOD"), "remote_unreachable"),
    ):
        refused = live.json("remote", "add", "agent-update", "--url", url, *flags, status=1)
        assert refused["code"] == code
        assert not any(word in refused["reason"] for word in ("au_live", "hunter2"))
    config = live.path / "coop/remote.toml"
    assert not config.exists()
    live.cli("remote", "add", "agent-update", "--url", service.url, "--token-env", "GOOD", "--desk")
    config.write_text(config.read_text() + "# Mine.\n")
    (token_file := live.path / "token").write_text(TOKEN)
    token_file.chmod(0o644)
    again = live.json("remote", "add", "agent-update", "--url", service.url, "--token-file", str(token_file))
    assert "chmod 600" in again["note"]
    assert [room["name"] for room in again["rooms"]] == ["desk"]
    assert "# Mine." in config.read_text()
    assert TOKEN not in config.read_text()


def test_a_mistake_in_the_settings_stops_only_the_remote_rooms(home):
    config = home.path / "coop/remote.toml"
    good = config.read_text()
    for bad, hint in (
        (good.replace("url", "urll"), 'Did you mean "url"'),
        (good.replace('"file:', f'"{TOKEN}'), "env:"),
    ):
        config.write_text(bad)
        fleet = home.qm.fleet()
        assert troubles(fleet)["remote:*"] == "bad_config"
        assert hint in fleet["unreachable"][0]["reason"]
        assert TOKEN not in json.dumps(fleet)
        assert home.qm.delegate("ant", "work")["ok"]


def test_no_two_members_share_an_address_and_a_launched_agent_has_none(home):
    home.add("counter", command="wc -w")
    for nick, address, code in (
        ("ant", "Bee", "bad_setting"),
        ("counter", "C", "not_attached"),
        ("x", "X", "unknown_agent"),
    ):
        assert home.json("remote", "map", "agent-update", nick, address, status=1)["code"] == code
    home.cli("remote", "map", "agent-update", "bee", "--remove")
    home.service.say(home.room, "who am I?", "Bee")
    home.qm.fleet()
    assert home.rooms.fetch("bee", 1).trust == "unverified"


@pytest.mark.parametrize(
    ("title", "name"),
    [("Front Desk", "Front-Desk"), ("DESK", "desk"), ("../../keys", "keys"), ("???", ""), ("postman", "")],
)
def test_a_rooms_title_becomes_a_name_or_none(title, name):
    assert mirror.name_for(title) == name


def test_a_local_agent_in_a_home_with_a_remote_needs_only_the_standard_library(home):
    home.ask(agent="ant")
    calls, package = len(home.service.calls), local_log.__file__.rpartition("/coop_substrate/")[0]
    script = f"import sys; sys.path.append({package!r}); from coop_substrate.cli.main import main; main()"
    script += "; assert not [name for name in sys.modules if '.remote' in name]"
    for words in (("say", "ant", "hello"), ("reply", "a-1", "ack"), ("read",)):
        home.run(sys.executable, "-I", "-S", "-c", script, *words, nick="ant")
    assert len(home.service.calls) == calls


def test_an_agent_in_a_sandbox_speaks_in_a_remote_room_without_the_token(live, service):  # noqa: F811
    needs(shutil.which("bwrap"), "bubblewrap")
    join_agent_update(live, service)
    service.make_room("walled")
    live.add(
        "walled",
        command=f"coop reply $COOP_TAG done $(cat {live.path.parent}/au.token || echo no token)",
        isolation="bwrap",
    )
    live.ask(agent="walled")
    live.start("coop", "run", "walled")
    live.until("a-1", "closed")
    assert [message["body"] for message in service.posted()][1:] == ["<walled> @quartermaster [a-1] done: no token"]


def test_the_manual_names_every_setting():
    manual = (REPO / "docs/remote.md").read_text()
    assert [key for table in REMOTE_SETTINGS.values() for key in table if f"`{key}`" not in manual] == []


def test_a_nonce_cannot_name_a_file(home):
    with pytest.raises(Refusal, match="hex digits"):
        home.rooms.post("bee", "quartermaster", "text", "../" + new_nonce())


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        ((404, {}, b"404 page not found"), "remote_unreachable"),
        ((302, {"Location": "/maintenance"}, b""), "remote_unreachable"),
        ((404, {}, {"errcode": "M_NOT_FOUND"}), "remote_refused"),
        ((413, {}, b"<html>Too large</html>"), "remote_refused"),
        ((429, {}, {"retry_after_ms": 10**400}), "rate_limited"),
    ],
)
def test_a_proxy_with_no_homeserver_behind_it_refuses_no_post(service, failure, code):  # noqa: F811
    service.failure = failure
    with (
        closing(http.HttpClient(Account("matrix", service.url, "env:T"), TOKEN)) as caller,
        pytest.raises(Refusal) as raised,
    ):
        caller.json("POST", "/send", json={})
    assert raised.value.code == code


def test_a_bad_proxy_setting_or_a_pasted_token_is_refused_and_not_repeated(live, service):  # noqa: F811
    adding = ("remote", "add", "agent-update", "--url", service.url, "--token-env")
    proxy = service.url.replace("http://", "odd://me:hidden@")
    ran = live.cli(*adding, "T", env={"T": TOKEN, "all_proxy": proxy}, status=1)
    assert "PROXY" in ran.stderr
    assert "hidden" not in ran.stderr
    assert TOKEN not in live.cli(*adding, TOKEN, status=1).stderr


def test_a_karma_order_or_a_retirement_that_waits_for_the_service_is_not_called_a_failure(home):
    home.cli("agent", "set", "ant", "--room", "bee")
    home.service.failure = DOWN
    home.qm.fleet()
    for command in (("karma", "page", "on"), ("retire", "dear heir")):
        assert home.coop("ant", *command, "--json")["queued"]


def test_after_a_restore_an_outage_holds_up_no_local_work(home, tmp_path):
    home.configure_table("checks", tests="true")
    home.cli("journal", "backup", str(tmp_path / "backup.db"))
    home.ask()
    home.restore(tmp_path / "backup.db")
    home.service.failure = DOWN
    assert home.ask(agent="ant") == "a-2"
