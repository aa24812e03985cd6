"""How far the sender of a close is known."""

import hashlib

import pytest
from support.remote_world import join_agent_update, service, unhurried  # noqa: F401

from coop_substrate.remote.setup import remove_account
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.rooms.turn_nonce import turn_nonce, turn_of
from coop_substrate.runtimes.activity import read_status
from quartermaster.journal.backup import backup
from quartermaster.ledger.senders import sender_kind


def sender(world, id="a-1"):
    return world.json("result", id)["sender"]


def test_an_agents_own_reply_is_known_by_its_key(world):
    world.coop("bee", "reply", world.ask(), "done", "filed")
    assert sender(world).items() >= {"kind": "key", "nick": "bee", "turn": None}.items()


def test_a_cancel_is_known_by_the_owners_key(world):
    world.cli("close", world.ask(), "--cancel")
    assert sender(world).items() >= {"kind": "key", "nick": "sam"}.items()


def test_a_line_with_no_stamp_is_unsigned(world):
    world.add("cron", unsigned=True)
    world.echo(f"< cron> [{world.ask(agent='cron')}] done", "cron")
    assert sender(world)["kind"] == "unsigned"


def test_open_work_has_no_sender(world):
    assert world.json("show", world.ask())["sender"] is None


def test_show_and_result_say_it_in_words(world):
    world.say("bee", f"[{world.ask()}] done: filed")
    assert "stamped with bee's key" in world.cli("show", "a-1").stdout
    assert "stamped with bee's key" in world.cli("result", "a-1").stderr


@pytest.mark.slow
def test_a_runner_names_the_turn_whose_result_it_posts(live):
    live.add_program("bee", "echo filed")
    live.ask()
    live.run_once("bee")
    turn = read_status(live.home.coop.agent_run_path("bee")).turn
    assert sender(live).items() >= {"kind": "runner", "turn": turn}.items()


@pytest.mark.slow
def test_a_reply_that_the_program_posts_in_its_turn_is_not_the_runners(live):
    live.add_program("bee", 'coop reply "$COOP_TAG" done filed')
    live.ask()
    live.run_once("bee")
    assert sender(live)["kind"] == "key"


@pytest.mark.slow
def test_prose_that_a_runner_posted_is_still_the_runners_when_the_owner_accepts_it(live):
    live.add_model("bee", {"say": "I filed them."})
    live.ask()
    live.run_once("bee")
    live.cli("close", "a-1", "--accept")
    assert sender(live)["kind"] == "runner"


def test_a_scripts_nonce_of_the_same_length_names_no_turn():
    assert turn_of(hashlib.sha1(b"a script's own").hexdigest()) is None


def test_a_turns_posts_each_have_their_own_nonce():
    turn = new_nonce()
    assert turn_nonce(turn, "a-1 done") != turn_nonce(turn, "a-2 done")


@pytest.mark.parametrize(
    ("via", "kind"), [(None, "key_or_server"), ("chat_server", "chat_server"), ("folder", "runner")]
)
def test_a_named_turn_counts_only_in_a_room_that_is_known_to_be_local(world, via, kind):
    world.rooms.post("bee", "bee", f"[{world.ask()}] done", turn_nonce(new_nonce(), "done"))
    world.qm.fleet()
    with world.overseer.ledger.reading():
        message = world.overseer.ledger.get("a-1").closed.message
    assert sender_kind(message.model_copy(update={"via": via})) == kind


@pytest.fixture
def far(live, service):  # noqa: F811
    join_agent_update(live, service)
    room = service.make_room("bee", "Bee")
    live.say_there = lambda text: service.say(room, text, "Bee")
    return live


def test_a_far_agents_word_is_the_chat_servers(far):
    far.say_there(f"[{far.ask()}] done: filed")
    assert sender(far)["kind"] == "chat_server"


def test_so_is_its_prose_when_the_owner_cites_it(far):
    far.ask(), far.say_there("All filed."), far.qm.fleet()
    far.cli("close", "a-1", "--message", "bee:2")
    assert sender(far)["kind"] == "chat_server"


def test_a_room_that_has_become_local_still_knows_which_lines_were_the_servers(far, tmp_path):
    backup(far.overseer.journal, tmp_path / "before.db")
    far.say_there(f"[{far.ask()}] done: filed"), far.qm.fleet()
    remove_account(far.home.coop, "agent-update")
    far.say("bee", f"[{far.ask()}] done: filed here")
    far.restore(tmp_path / "before.db")
    assert [sender(far, id)["kind"] for id in ("a-1", "a-2")] == ["chat_server", "key"]


def test_verify_counts_the_closes_of_each_kind(world):
    world.say("bee", f"[{world.ask()}] done"), world.say("bee", f"[{world.ask()}] failed")
    world.rooms.post("bee", "bee", f"[{world.ask()}] done", turn_nonce(new_nonce(), "done"))
    world.qm.fleet()
    assert world.verify()["senders"] == {"runner": 1, "key": 2, "chat_server": 0, "key_or_server": 0, "unsigned": 0}
    assert "2 stamped with the sender's key" in world.cli("journal", "verify").stdout
