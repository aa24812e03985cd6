import json
import shutil

import pytest
from support.desk import gate

from quartermaster.desk import answers
from quartermaster.tick.tick import tick


@pytest.mark.slow
def test_a_gate_is_opened_only_by_the_owners_verified_answer(live):
    script = 'cat > in; grep -q "^answer: yes" in && echo paid || coop ask --gate money "Pay $((9*10))?"'
    live.add_program("bee", script)
    live.add("ant", room="bee")
    live.ask()
    live.run_once("bee")
    live.say("ant", "/answer q-1 yes", "bee")
    live.say("bee", "/answer q-1 yes")
    live.echo("09:00 < sam> /answer q-1 yes", "desk")
    assert [notice["id"] for notice in live.qm.tick()["told"]] == ["q-1"]
    assert live.inbox() == [("q-1", "question")]
    assert live.qm.follow_up("a-1", "yes")["code"] == "gate_open"
    assert live.json("answer", "q-1", "y", status=1)["code"] == "bad_option"
    assert "Answered bee on a-1" in live.cli("answer", "a-1", "1").stdout
    live.run_once("bee")
    assert live.row()["last_word"] == "paid"
    assert "the owner's answer to q-1, at desk:" in (live.path / "in").read_text()
    assert live.json("answer", "q-1", "no", status=1)["code"] == "already_closed"
    assert live.verify()["ok"]
    assert {"bee asked q-1", "sam answered q-1"} <= {step["what"] for step in live.json("show", "a-1")["timeline"]}


@pytest.mark.slow
def test_expiry_approves_nothing_and_a_late_answer_still_counts(world):
    world.ask(expect_minutes=5)
    world.say("bee", '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money", "about": "a-1"}')
    world.say("bee", "[a-1] blocked: Pay?")
    world.qm.fleet()
    assert world.tick_through(90) == [(1, "question"), (21, "question"), (61, "question")]
    assert "not approved" in world.texts()[-1]
    assert world.inbox() == [("a-1", "blocked")]
    assert "Answered bee" in world.tell("a-1: no")
    assert world.texts()[-1].startswith("@bee [a-1] answer: no\n")


@pytest.mark.slow
def test_a_question_with_no_assignment_wakes_its_asker_with_the_answer(live):
    live.add_model("bee", "(no reply)")
    live.run("coop", "ask", "Red or blue?", "--option", "red", "--option", "blue", nick="bee")
    assert "Passed on to bee" in live.tell("2")
    live.run_once("bee")
    assert "[q-1] answer: blue" in live.prompts("bee")[0]


def test_a_bare_yes_answers_nothing_when_two_things_wait(world):
    for text in ("Pay?", "Ship?"):
        world.say("bee", "/ask " + json.dumps({"text": text, "options": ["yes", "no"]}))
    world.qm.fleet()
    assert "q-2 yes" in world.tell("yes")
    assert len(world.inbox()) == 2


def answered(world):
    return world.sql("SELECT id FROM questions WHERE state = 'answered'")


def test_a_bare_yes_opens_a_gate_only_straight_after_it_was_shown(world):
    world.ask()
    gate(world)
    assert 'say "q-1 yes"' in world.tell("yes")
    assert answered(world) == []
    world.qm.tick()
    assert 'q-1 is answered "yes": Pay $900?' in world.tell("yes")


@pytest.mark.slow
def test_an_answer_to_a_later_question_does_not_open_an_expired_gate(world):
    world.ask()
    gate(world)
    world.tick_through(62)
    world.say("bee", "[a-1] blocked: may I use the 2025 folder?")
    assert world.tick_through(1) == [(1, "blocked")]
    assert world.json("answer", "a-1", "yes")["verb"] == "answer"
    assert answered(world) == []


def test_two_gates_on_one_assignment_are_answered_by_their_own_ids(world):
    world.ask()
    gate(world)
    gate(world, "Pay $5?")
    assert "q-1, q-2" in world.json("answer", "a-1", "yes", status=1)["reason"]
    assert "Answered bee" in world.tell("q-2 yes")
    assert answered(world) == [("q-2",)]


@pytest.mark.slow
def test_a_plain_answer_ends_a_question_that_is_no_gate(world):
    world.ask()
    gate(world, gate=None)
    world.qm.follow_up("a-1", "neither")
    assert world.tick_through(70) == []
    assert world.inbox() == []


def test_work_that_ends_with_its_gate_unanswered_says_so(world):
    world.ask()
    gate(world)
    world.say("bee", "[a-1] done: paid")
    assert world.qm.tick()["told"][0]["text"].endswith("You never answered its gate q-1 (money).")


def test_after_a_restored_backup_an_old_answer_opens_no_other_gate(world):
    world.add("ant")
    world.cli("journal", "backup", "old.db")
    for nick in ("bee", "ant"):
        world.say(nick, '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money"}')
        world.qm.fleet()
    world.tell("/answer q-1 yes")
    world.qm.close()
    shutil.copy("old.db", world.home.journal)
    world.wait(minutes=5)
    world.reopen()
    world.qm.tick()
    assert answered(world) == []
    assert len(world.inbox()) == 2


def test_a_tick_between_an_answer_and_its_delivery_tells_of_no_new_block(world, monkeypatch):
    world.ask()
    world.coop("bee", "ask", "--gate", "money", "Pay?")
    world.qm.tick()
    carry, told = answers.forward_to_agent, []
    monkeypatch.setattr(
        answers, "forward_to_agent", lambda *given: told.append(tick(given[0])["told"]) or carry(*given)
    )
    world.tell("q-1 yes")
    assert told == [[]]
    assert world.row()["turn"] == "agent"
    world.say("bee", "[a-1] blocked: Pay?")
    assert [notice["about"] for notice in world.qm.tick()["told"]] == ["blocked"]


def test_every_view_of_gated_work_shows_the_gate_and_the_options(world):
    world.ask()
    world.coop("bee", "ask", "--gate", "money", "Pay?")
    world.qm.tick()
    world.wait(minutes=61)
    world.qm.tick()  # It has expired, and can still be answered.
    for command in ("assignments", "show a-1", "wait a-1", "doctor", "inbox"):
        shown = " ".join(world.cli(*command.split(), status=None).output.split())
        assert "[money] Pay? (1) yes (2) no" in shown and "answer q-1 N" in shown, command
