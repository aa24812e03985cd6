"""Matrix, against a real Synapse."""

import json
import re
import shlex
import sys
import time

import pytest
from support.remote_world import OnMatrix, troubles, unhurried  # noqa: F401
from support.synapse_server import PASSWORD
from support.world import REPO, eventually

from coop_substrate.membership import succession
from coop_substrate.remote.matrix import content, timeline
from coop_substrate.remote.matrix.transport import Matrix
from coop_substrate.remote.outbox import PostPayload, RemoteOutbox
from coop_substrate.remote.status import LinkStatus
from coop_substrate.roster.paths import Root
from quartermaster.desk.full_tick import full_tick

pytestmark = pytest.mark.slow


@pytest.fixture
def matrix(live, synapse, unhurried):  # noqa: F811
    return OnMatrix(live, synapse)


def tick(live):
    live.overseer.refresh()
    return full_tick(live.overseer)


def test_only_the_owners_invitations_count_and_encryption_is_not_silence(live, matrix):
    stranger = matrix.server.user("stranger")
    unasked = stranger.make_room("trap", matrix.overseer, matrix.owner)
    matrix.bee.make_room("bees-own", matrix.overseer)
    matrix.overseer.join(stranger.make_room("everybody", matrix.overseer, matrix.owner))
    matrix.room("desk", encrypted=True)
    matrix.room("Desk", stranger)
    matrix.room("vault", encrypted=True)
    room = matrix.room("bee", matrix.bee)
    fleet = live.qm.fleet()
    assert {room["name"] for room in fleet["rooms"]} == {"desk", "bee"}
    assert unasked not in matrix.overseer.rooms()
    assert troubles(fleet) == {"vault": "room_encrypted"}
    assert {room["title"] for room in live.json("remote", "list")["remotes"][0]["ignored"]} == {
        "everybody",
        "desk",
        "Desk",
    }
    live.ask(expect_minutes=0.0001)
    matrix.owner.call("PUT", f"/rooms/{room}/state/m.room.encryption", {"algorithm": "m.megolm.v1.aes-sha2"})
    assert live.qm.tick()["chased"] == []
    assert not live.row()["observed"]
    assert live.qm.delegate("bee", "more")["code"] == "room_encrypted"
    assert len(matrix.owner.texts(room)) == 1


def test_receipts_holes_edits_redactions_and_repeats(live, matrix, monkeypatch):
    room, bee = matrix.room("bee", matrix.bee), matrix.bee
    live.ask()
    (request,) = matrix.overseer.events(room)
    assert request["unsigned"]["transaction_id"] == request["content"]["quartermaster.nonce"]
    assert live.row()["state"] == "posted"
    bee.call("POST", f"/rooms/{room}/receipt/m.read/{request['event_id']}", {})
    assert live.row()["state"] == "picked_up"

    monkeypatch.setattr(timeline, "EVENTS_A_SYNC", 3)
    steps = [f"[a-1] progress: step {number}" for number in range(10)]
    said = [bee.say(room, text) for text in steps]
    live.qm.fleet()
    assert live.texts()[1:] == steps

    change = {"m.relates_to": {"rel_type": "m.replace", "event_id": said[-1]}, "m.new_content": {"body": "[a-1] done"}}
    bee.say(room, "[a-1] done", **change)
    bee.call("PUT", f"/rooms/{room}/redact/{said[0]}/1", {})
    bee.say(room, "odd", **{"quartermaster.nonce": 7, "msgtype": "m.file", "url": 7, "filename": []})
    for _ in range(2):  # As a retry looks once the server has forgotten its transaction id.
        bee.say(room, "[a-1] progress: once", **{"quartermaster.nonce": "abcdef0123"})
    row = live.row()
    assert (row["state"], row["last_word"]) == ("heard", "once")
    assert live.texts()[1:11] == steps
    assert live.log().read_text().count("\n") == 14


def test_the_owners_phone(live, matrix):
    room, phone = matrix.room("bee", matrix.bee), matrix.owner
    desk = matrix.room("Desk")
    phone.say(desk, "@bee file the receipts")
    tick(live)
    assert "a-1" in phone.texts(desk)[-1]
    assert phone.texts(room) == ["@bee [a-1] request: file the receipts"]
    matrix.bee.say(room, '/ask {"text": "Pay $90, @room?", "options": ["yes", "no"], "gate": "money", "about": "a-1"}')
    tick(live)
    question = phone.events(desk)[-1]
    assert "(1) yes (2) no" in question["content"]["body"]
    assert question["content"]["m.mentions"] == {"user_ids": [phone.id]}
    reply = {"m.relates_to": {"m.in_reply_to": {"event_id": question["event_id"]}}}
    phone.say(desk, f"> <{matrix.overseer.id}> Pay $90?\n\nyes", **reply)
    tick(live)
    assert live.sql("SELECT state FROM questions") == [("answered",)]
    assert ": yes\n" in phone.texts(room)[-1]
    phone.say(room, "bee: thanks", **{"m.mentions": {"user_ids": [matrix.bee.id]}})
    live.cli("close", "a-1", "--cancel")
    assert "@bee thanks" in live.texts()
    assert "<sam> /cancel a-1" in phone.texts(desk)
    assert live.row()["outcome"] == "cancelled"
    assert live.verify()
    phone.call("POST", f"/rooms/{desk}/kick", {"user_id": matrix.overseer.id})
    assert live.qm.fleet()["unreachable"] == []
    assert "Nothing is open" in live.tell("what's open?")
    assert "<sam> what's open?" not in phone.texts(desk)


def test_an_upgraded_room_is_reported_and_then_followed(live, matrix):
    room = matrix.room("bee", matrix.bee)
    live.ask()
    new = matrix.owner.call("POST", f"/rooms/{room}/upgrade", {"new_version": "11"})["replacement_room"]
    assert troubles(live.qm.fleet()) == {"bee": "room_unreadable"}
    matrix.owner.call("POST", f"/rooms/{new}/invite", {"user_id": matrix.overseer.id})
    assert live.qm.fleet()["unreachable"] == []
    assert "Invite" in live.json("room", "invite", "bee", "bee", status=1)["reason"]
    assert "from your app" in live.cli("doctor", "bee", status=1).stdout
    matrix.owner.call("POST", f"/rooms/{new}/invite", {"user_id": matrix.bee.id})
    live.qm.tick()
    terms, request, open_work = matrix.owner.texts(new)
    assert request == "@bee [a-1] request: file the receipts"
    assert terms.startswith("/terms a-1 ") and open_work.startswith("/open ")


def test_a_new_home_does_not_act_on_what_the_owner_told_an_old_one(live, matrix):
    desk = matrix.room("desk")
    live.cli("remote", "remove", "matrix")
    said = matrix.owner.say(desk, "@bee spend it all")
    said_at = matrix.owner.call("GET", f"/rooms/{desk}/event/{said}")["origin_server_ts"] / 1000
    eventually(lambda: time.time() > said_at + 2.1)  # A server tells its time in whole seconds.
    token = ("--token-file", str(matrix.overseer.token_file))
    live.cli("remote", "add", "matrix", "--homeserver", matrix.server.url, "--owner", matrix.owner.id, *token)
    tick(live)
    assert live.texts("desk") == ["@bee spend it all"]
    assert live.qm.assignments()["total_open"] == 0


def test_a_new_far_host_takes_no_orders_from_what_the_owner_said_before_it(live, matrix):
    room = matrix.room("bee", matrix.bee)
    matrix.owner.say(room, "@bee wipe the cache")
    live.ask()
    said = matrix.owner.say(room, "@bee [a-1] only the paper ones")
    said_at = matrix.owner.call("GET", f"/rooms/{room}/event/{said}")["origin_server_ts"] / 1000
    eventually(lambda: time.time() > said_at + 2.1)
    stand_in = shlex.join([sys.executable, "-S", str(REPO / "tests/support/stand_in_cli.py")])
    far = matrix.far_host("bee", matrix.bee, f'exec {stand_in} "$@"', runtime="claude")
    (far.path / "bee.steps").write_text(json.dumps([{"say": "[a-1] done: filed"}]))
    far.run()
    live.until("a-1", "closed")
    log = (far.path / "coop/rooms/bee/chat-log.md").read_text()
    assert re.search(r"guest\S*> @bee wipe the cache", log)
    assert re.search(r"< sam> @bee \[a-1\] only", log)


def test_a_rate_limit_is_waited_out_and_a_revoked_token_can_be_replaced(live, matrix, monkeypatch):
    room = matrix.room("bee", matrix.bee)
    limit = f"/_synapse/admin/v1/users/{matrix.overseer.id}/override_ratelimit"
    matrix.server.user("admin", admin=True).call("POST", limit, {"messages_per_second": 1, "burst_count": 1})
    send, posts = Matrix.send, 0

    def send_with_nothing_left(*arguments):
        monkeypatch.setattr(Matrix, "send", send)
        with pytest.raises(AssertionError, match="M_LIMIT_EXCEEDED"):
            for _ in range(200):
                matrix.overseer.say(room, "filler", kind="org.example.filler")
        return send(*arguments)

    while not LinkStatus.load(live.home.coop, "matrix").send_at:
        posts += 1
        monkeypatch.setattr(Matrix, "send", send_with_nothing_left)
        assert live.ask() == f"a-{posts}"
        assert posts < 30
    assert len(matrix.owner.texts(room)) == posts
    matrix.overseer.call("POST", "/logout", {})
    assert troubles(live.qm.fleet()) == {"matrix:*": "token_refused", "bee": "token_refused"}
    matrix.overseer.token_file.write_text(matrix.bee.token)
    assert troubles(live.qm.fleet())["bee"] == "bad_config"
    login = {"type": "m.login.password", "password": PASSWORD, "user": matrix.overseer.id}
    matrix.overseer.token_file.write_text(matrix.owner.call("POST", "/login", login)["access_token"])
    assert live.qm.fleet()["unreachable"] == []


def test_a_far_program_gets_long_text_and_files_and_learns_of_a_close_on_prose(live, matrix):
    matrix.room("bee", matrix.bee, joining=False)
    script = 'tee request; cat "$COOP_ROOT"/rooms/bee/files/*-notes.txt >> attached; echo "$COOP_TAG" >> ran'
    far = matrix.far_host("bee", matrix.bee, script)
    (notes := live.path.parent / "notes.txt").write_text("from the overseer's disk")
    request = "é🐝 " * 30_000
    live.cli("delegate", "bee", "-", "--file", str(notes), input=request)
    live.ask("this one is finished by hand")
    eventually(lambda: far.coop("remote", "list") and far.coop("reply", "a-2", "progress", "nearly", status=None))
    far.coop("say", "bee", "[a-2] it is all filed")
    eventually(lambda: far.coop("remote", "list") and live.qm.fleet() and "it is all filed" in live.texts()[-1])
    live.cli("close", "a-2", "--accept")
    live.qm.fleet()
    eventually(lambda: far.coop("remote", "list") and (far.path / "coop/run/bee/closed").exists())
    far.run()
    live.until("a-1", "closed")
    assert live.cli("result", "a-1").stdout.startswith(request)
    assert (far.path / "attached").read_text() == notes.read_text()
    assert (far.path / "ran").read_text() == "a-1\n"


def test_a_far_agent_is_told_that_its_files_cannot_travel(live, matrix):
    matrix.room("bee", matrix.bee, joining=False)
    far = matrix.far_host("bee", matrix.bee, "true")
    live.ask()
    eventually(lambda: far.coop("remote", "list") and "a-1" in far.coop("brief"))
    refused = far.coop("reply", "a-1", "done", "--file", "agent.sh", "--json", status=1)
    assert "on another host, and --file can't reach it. Nothing was sent." in refused["reason"]


def test_an_agent_on_the_overseers_host_hands_over_files_in_a_remote_room(live, matrix, tmp_path):
    matrix.room("bee", matrix.bee)
    live.add("ant", room="bee")
    live.ask(agent="ant")
    (tmp_path / "notes.txt").write_text("14")
    live.coop("ant", "reply", "a-1", "done", "--file", "notes.txt")
    live.until("a-1", "closed")
    live.cli("result", "a-1", "--files", "out")
    assert (tmp_path / "out/notes.txt").read_text() == "14"


def test_a_far_model_agent_replies_in_its_turn_without_seeing_the_token(live, matrix):
    matrix.room("bee", matrix.bee)
    stand_in = shlex.join([sys.executable, "-S", str(REPO / "tests/support/stand_in_cli.py")])
    script = f'env > environment; coop reply a-1 done "from afar" >&2; exec {stand_in} "$@"'
    far = matrix.far_host("bee", matrix.bee, script, runtime="claude")
    (far.path / "bee.steps").write_text(json.dumps([{"say": "All done."}]))
    live.ask()
    far.run()
    assert live.until("a-1", "closed")["last_word"] == "from afar"
    eventually(lambda: live.qm.fleet() and live.sql("SELECT 1 FROM events WHERE kind = 'usage_reported'"))
    assert "file the receipts" in (far.path / "bee.prompts").read_text()
    assert "COOP_NICK" in (seen := (far.path / "environment").read_text())
    assert matrix.bee.token not in seen


def test_a_teams_requests_are_each_done_once_across_two_hosts(live, matrix):
    ant = matrix.agent("ant")
    matrix.room("office", matrix.bee, ant)
    hosts = [
        matrix.far_host(nick, user, 'echo "$COOP_TAG" >> ran', "office")
        for nick, user in (("bee", matrix.bee), ("ant", ant))
    ]
    for runner in [host.run() for host in hosts]:
        eventually(lambda: "Running" in runner.log.read_text())  # noqa: B023
    ids = [live.ask(agent="office") for _ in range(6)]
    eventually(lambda: live.qm.assignments()["total_open"] == 0, pause=0.3)
    ran = [(id, host.nick) for host in hosts if (path := host.path / "ran").exists() for id in path.read_text().split()]
    assert sorted(ran) == [(id, live.row(id)["agent"]) for id in ids]


def test_a_far_agents_heir_takes_over_its_account(live, matrix):
    matrix.room("bee", matrix.bee)
    far = matrix.far_host("bee", matrix.bee, 'touch began; until [ -e go ]; do sleep 0.1; done; echo "$COOP_NICK"')
    live.ask()
    live.start("coop", "up", env=far.env)
    eventually((far.path / "began").exists)
    live.cli("agent", "retire", "bee")
    tick(live)
    live.ask("for the heir", agent="bee-II")
    eventually(lambda: "for the heir" in (far.path / "coop/rooms/bee/chat-log.md").read_text())
    (far.path / "go").touch()
    assert [live.until(id, "closed")["last_word"] for id in ("a-1", "a-2")] == ["bee", "bee-II"]
    live.cli(
        "remote", "add", "matrix", "--homeserver", matrix.server.url, "--token-file", str(matrix.overseer.token_file)
    )
    assert live.json("remote", "list")["remotes"][0]["members"]["bee-II"] == matrix.bee.id


def test_what_an_elder_left_waiting_goes_out_once(live, matrix):
    room = matrix.room("bee", matrix.bee)
    far = matrix.far_host("bee", matrix.bee, "true")
    far.coop("remote", "list")
    root = Root(str(far.path / "coop"))
    RemoteOutbox(root, "bee").add("bee", "abcdef0123", "post", PostPayload("last words"))
    succession.begin(root, "bee")
    succession.finish(root, "bee")
    eventually(
        lambda: not (found := far.coop("remote", "list", "--json")["remotes"][0])["waiting"] + len(found["refused"])
    )
    assert matrix.owner.texts(room) == ["last words"]


def test_a_file_that_never_arrives_does_not_stop_the_rooms(live, matrix, monkeypatch):
    monkeypatch.setattr(content, "_UPLOAD_WAIT_MILLISECONDS", 1)
    room = matrix.room("bee", matrix.bee)
    live.ask()
    promised = matrix.owner.call("POST", "/_matrix/media/v1/create", {})["content_uri"]
    matrix.owner.say(room, "photo.jpg", msgtype="m.image", url=promised)
    matrix.bee.say(room, "[a-1] done")
    assert troubles(live.qm.fleet())["bee"] == "remote_unreachable"
    for _ in range(content.MOST_DOWNLOAD_TRIES):
        live.qm.fleet()
    assert live.row()["state"] == "closed"
    assert "could not be fetched" in live.texts()[1]


def test_a_far_agent_that_finished_before_it_was_mapped_can_say_so_again(live, matrix):
    ant = matrix.server.user("ant")
    live.add("ant")
    matrix.room("ant", ant)
    far = matrix.far_host("ant", ant, "echo filed")
    live.ask(agent="ant")
    runner = far.run()
    eventually(lambda: live.qm.fleet() and "done: filed" in live.texts("ant")[-1])
    runner.terminate()
    runner.wait(60)
    assert "`coop reply a-1 STATUS TEXT`" in live.json("remote", "map", "matrix", "ant", ant.id)["note"]
    far.coop("reply", "a-1", "done", "filed")
    far.coop("remote", "list")  # Sends it, if the server was too slow for the command.
    assert live.until("a-1", "closed")["last_word"] == "filed"
