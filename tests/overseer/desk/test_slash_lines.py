"""The owner's actions, called from chat."""

import pytest

from coop_substrate.formats.errors import Refusal
from coop_substrate.runner.brakes import paused_nicks
from quartermaster.desk import conversation, handling, slash_lines, slash_syntax
from quartermaster.tools import registry
from quartermaster.tools.principal import Principal, Role, Via


def parsed(text):
    line = slash_syntax.split(text)
    return line.name, slash_syntax.parse(registry.find(line.name), line.rest)


def count(world, kind):
    return world.kinds(None).count(kind)


def die(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("text", "name", "given"),
    [
        ("/pause", "pause", {}),
        ("@quartermaster /Pause ann ", "pause", {"nick": "ann"}),
        ("/schedule remove s-1", "schedule_remove", {"id": "s-1"}),
        ('/redo a-3 it\'s  "March"\ntoo', "redo", {"id": "a-3", "text": 'it\'s  "March"\ntoo'}),
        ("/redo a-3 due=2h x=1 is wrong", "redo", {"id": "a-3", "due": "2h", "text": "x=1 is wrong"}),
        ("/redo a-3 due=2h due=2h again", "redo", {"id": "a-3", "due": "2h", "text": "again"}),
        ('/redo a-3 "set due=2h"', "redo", {"id": "a-3", "text": "set due=2h"}),
        ("/follow-up amend=yes a-3 more", "follow_up", {"id": "a-3", "amend": "yes", "text": "more"}),
        ("/agent_set ann owns=tax owns='a b' role=", "agent_set", {"nick": "ann", "owns": ["tax", "a b"], "role": ""}),
        (
            "/schedule_add \u201c0 9 * * *\u201d ann go",
            "schedule_add",
            {"cron": "0 9 * * *", "agent": "ann", "request": "go"},
        ),
    ],
)
def test_a_line_gives_its_arguments(text, name, given):
    assert parsed(text) == (name, given)


@pytest.mark.parametrize(
    "text", ["/pause ann bob", '/pause "ann', "/redo a-3 again due=2h", "/redo a-3 --due 2h again", "/pause a nick=b"]
)
def test_a_doubtful_line_is_refused(text):
    with pytest.raises(Refusal):
        parsed(text)


@pytest.mark.parametrize("text", ["/tmp is full", "/etc/hosts", "/help", "/cancel a-1, wrong one", "please /pause"])
def test_other_lines_are_left_to_the_brain(text):
    assert slash_lines.recognise(text) is None


def test_the_list_has_every_action_that_chat_offers(world):
    listed = {line.split()[0] for line in world.tell("/actions").splitlines()}
    assert listed == {"/actions", *(f"/{name}" for name in registry.offered_to(Principal(Role.OWNER, Via.HOST_CHAT)))}


def test_a_line_that_worked_is_answered_and_is_the_owners_deed(world):
    assert world.cli("say", "/pause bee").stdout.startswith("bee is paused.")
    assert world.sql("SELECT actor FROM events WHERE kind = 'paused'") == [("sam",)]


def test_a_mistake_gets_the_usage_and_exits_1(world):
    assert (
        "Usage: /redo ID [expect=] [due=] [agent=] [no_thread=] [if_version=] [TEXT]"
        in world.cli("say", "/redo", status=1).stderr
    )


@pytest.mark.parametrize(
    ("text", "reply", "told"),
    [("/cancel a-1", "a-1: cancelled.", "cancel"), ("/reassign a-1 ant", "a-1: passed to ant", "handover")],
)
def test_an_older_slash_line_that_worked_exits_0(world, text, reply, told):
    world.add("ant")
    world.ask()
    assert world.cli("say", text).stdout.startswith(reply)
    assert f"[a-1] {told}" in world.texts()[-1]


def test_piped_chat_knows_the_agent_that_it_has_just_added(world):
    assert "a-1: asked ant" in world.cli("chat", input="/agent_add ant\n/delegate ant count\n").stdout


def test_a_line_in_another_room_is_answered_there(world):
    world.say("sam", "@quartermaster /pause bee", "bee")
    world.qm.tick()
    assert world.texts()[-1].startswith("@sam bee is paused.")


def test_nobody_but_the_owner_calls_an_action(world):
    world.say("bee", "@quartermaster /pause")
    world.echo("sam: /pause", "desk")
    world.qm.tick()
    assert paused_nicks(world.home.coop) == set()


def test_a_line_that_was_not_typed_on_the_host_sets_no_command(world):
    world.say("sam", "/agent_set bee command=true", "desk")
    world.qm.tick()
    assert "is not taken from a line in a room" in world.texts("desk")[-1]
    assert count(world, "agent_configured") == 0


def test_a_line_typed_on_the_host_takes_paths_from_its_own_folder(world, tmp_path, monkeypatch):
    world.qm.as_owner("say", text="/journal_backup copy.db", wait=False)
    monkeypatch.chdir(world.path)
    world.qm.tick()
    assert (tmp_path / "copy.db").exists()


def test_no_token_is_ever_said_in_chat(world):
    assert "qm_" not in world.cli("say", "/web_token", status=1).output


def test_a_crash_before_the_reply_repeats_only_the_reply(world, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(handling, "_post_reply", die)
        world.tell('/schedule_add "0 9 * * *" bee file them')
    world.qm.tick()
    assert count(world, "schedule_added") == 1
    assert world.texts("desk")[-1].startswith("@sam s-1: bee is next asked")


def test_a_crash_inside_the_action_is_reported_and_not_retried(world, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("quartermaster.tools.owner.schedules.next_time", die)
        world.tell('/schedule_add "0 9 * * *" bee file them')
    world.qm.tick()
    assert count(world, "schedule_added") == 1
    assert "may or may not have been done" in world.texts("desk")[-1]


def test_a_restored_journal_runs_no_answered_line_again(world, tmp_path):
    world.cli("journal", "backup", "before.db")
    world.tell("/room_add attic")
    world.cli("room", "remove", "attic")
    world.restore(tmp_path / "before.db")
    world.qm.tick()
    assert not world.log("attic").exists()


def test_a_reassignment_that_was_refused_as_it_was_read_is_not_done_later(world):
    world.add("ant")
    world.say("sam", "/reassign a-1 ant", "desk"), world.qm.fleet()
    world.ask()
    (handled,) = conversation.handle_pending(world.overseer)
    assert "could not be done when it was read" in handled.reply
    assert world.row()["agent"] == "bee"


def test_an_option_with_two_values_is_refused_with_both(world):
    assert 'due is given twice, as "2h" and "3h"' in world.tell("/delegate bee due=2h due=3h file them")
    assert world.texts() == []
