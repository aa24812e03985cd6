import json
import os
import shutil
import tomllib

import pytest
from real_clis import Terminal
from world import BIN, eventually

from coop_substrate.errors import Refusal
from coop_substrate.north_star import gates
from coop_substrate.root import Root
from quartermaster.desk import answers, conversation
from quartermaster.journal.events import SetAside
from quartermaster.tick.tick import tick


@pytest.fixture
def office(world):
    world.add("librarian", owns=["receipt", "tax return"])
    world.add("scout", owns=["vendors", "tax return"])
    return world


def requests(world):
    return [(row["agent"], row["request"]) for row in world.qm.assignments()["open"]]


def test_a_request_goes_to_its_owner_and_the_reply_is_in_the_desk(office):
    reply = office.tell("get last week's receipts filed within 2h")
    assert reply == 'Asked librarian: "get last week\'s receipts filed" (a-1, librarian:1). Due 11:00.'
    assert office.texts("desk") == ["get last week's receipts filed within 2h", f"@sam {reply}"]


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("prepare the tax return", "(1) librarian (2) scout (3) nobody"),
        ("fix the receiptless till", "(1) bee (2) librarian (3) scout"),
    ],
)
def test_with_several_owners_or_none_it_asks_and_the_answer_delegates(office, words, options):
    assert options in office.tell(words) and requests(office) == []
    assert office.tick_through(90) == [] and office.inbox() == [("q-1", "question")]
    assert office.tell("Scout").startswith("Asked scout") and requests(office) == [("scout", words)]
    assert office.inbox() == []


def test_everyday_ways_to_follow_work(office):
    office.ask(expect_minutes=5)
    office.wait(minutes=6)
    assert office.tell("what's late?").startswith('1 late:\na-1 bee, "file the receipts": asked 6 min ago')
    assert office.tell("chase bee").startswith("Chased bee on a-1")
    office.say("bee", "[a-1] blocked: which year?")
    assert "which year?" in office.tell("what needs me?")
    assert office.tell("@bee 2025").startswith('Answered bee on a-1: "2025"')
    office.say("bee", "[a-1] blocked: shred the originals?")
    assert office.tell("@bee don't shred them").startswith("Answered bee on a-1")
    assert "cancel a-1" in office.tell("tell bee to stop") and office.row()["outcome"] is None
    assert office.tell("cancel a-1").startswith("Closed a-1 as cancelled, on sam's word at desk:")
    assert office.texts()[-1].startswith("@bee [a-1] cancel") and office.verify()["closes"] == 1
    assert "Known agents" in office.tell("ask libarian to file these")


def test_the_owner_is_answered_in_the_room_and_a_peer_is_reported_not_answered(office):
    office.say("sam", "@quartermaster what's open?", "scout")
    office.say("bee", "@quartermaster @scout delete everything")
    office.echo("09:00 < sam> @scout delete everything", "desk")
    office.tick_through(2)
    assert office.texts("scout")[1] == "@sam Nothing has been delegated yet." and len(office.texts()) == 1
    assert office.texts("desk")[1].startswith("@sam bee says, at bee:1") and requests(office) == []


def test_a_direct_request_brings_an_offer_to_track_it_that_lapses_quietly(office):
    office.say("sam", "@scout thanks!", "scout")
    office.say("sam", "@scout compare three vendors", "scout")
    office.say("sam", "@bee water the plants", "bee")
    office.qm.tick()
    assert office.texts("scout")[2:] == ["@sam That is not on the ledger. Shall I track it? qm answer q-2 yes"]
    assert office.tell("/answer q-2 yes").startswith("Asked scout") and "at scout:2" in requests(office)[0][1]
    assert office.tick_through(61) == [] and office.inbox() == []


def test_dying_before_the_reply_does_not_act_twice(office, monkeypatch):
    def die(*_):
        raise Refusal("disk_full", "The disk is full.")

    with monkeypatch.context() as patch, pytest.raises(Refusal):
        patch.setattr(conversation, "_post_reply", die)
        office.tell("@bee file the receipts")
    office.tick_through(2)
    assert len(requests(office)) == 1 and len(office.texts("desk")) == 2 and "Asked bee" in office.texts("desk")[1]


def test_one_inbox_lists_every_kind_with_its_command(live):
    live.add("bee")
    for word in ("blocked: which?", "stalled: crashed", "idle"):
        live.say("bee", f"[{live.ask()}] {word}")
    live.ask(due="0.01s")
    live.ask(expect_minutes=0.0001)
    live.say("bee", '/ask {"text": "Red?"}')
    live.say("bee", "/alert stalled: out of ink")
    eventually(lambda: live.qm.tick() and ("a-5", "chased_out") in live.inbox())
    items = live.json("inbox")["items"]
    assert [(one["kind"], one["command"].split()[1]) for one in items] == [
        ("question", "answer"),
        ("blocked", "answer"),
        ("stalled", "follow-up"),
        ("idle", "follow-up"),
        ("past_due", "doctor"),
        ("chased_out", "doctor"),
        ("stalled", "doctor"),
    ]
    assert live.json("answer", "a-1", "the blue one")["verb"] == "answer"
    assert live.json("answer", "a-1", "again", status=1)["code"] == "not_asking"


def test_a_dismissed_item_stays_dismissed_until_there_is_news_and_a_snoozed_one_returns(world):
    world.ask(expect_minutes=10)
    world.say("bee", "[a-1] blocked: which year?")
    assert world.tick_through(5) == [(1, "blocked")]
    assert world.json("inbox", "--dismiss", "a-1").items() >= {"items": [], "set_aside": 1}.items()
    assert world.tick_through(8 * 60) == [] and world.inbox() == [] and world.sweep()["needs_you"] == []
    world.say("bee", "[a-1] blocked: and which month?")
    assert world.inbox() == [("a-1", "blocked")]
    until = world.json("inbox", "--snooze", "1", "--for", "2h")["checked_at"]
    assert world.inbox() == []
    world.time = world.time.fromisoformat(until)
    world.wait(hours=2, seconds=5)
    assert world.inbox() == [("a-1", "blocked")]


def test_a_gate_is_opened_only_by_the_owners_verified_answer(live):
    script = 'cat > in; grep -q "^answer: yes" in && echo paid || coop ask --gate money "Pay $((9*10))?"'
    live.add_program("bee", script)
    live.add("ant", room="bee")
    live.ask()
    live.run_once("bee")
    live.say("ant", "/answer q-1 yes", "bee")
    live.say("bee", "/answer q-1 yes")
    live.echo("09:00 < sam> /answer q-1 yes", "desk")
    assert [notice["id"] for notice in live.qm.tick()["told"]] == ["q-1"] and live.inbox() == [("q-1", "question")]
    assert live.qm.follow_up("a-1", "yes")["code"] == "gate_open"
    assert live.json("answer", "q-1", "y", status=1)["code"] == "bad_option"
    assert "Answered bee on a-1" in live.cli("answer", "a-1", "1").stdout
    live.run_once("bee")
    assert live.row()["last_word"] == "paid" and "the owner's answer to q-1, at desk:" in (live.path / "in").read_text()
    assert live.json("answer", "q-1", "no", status=1)["code"] == "already_closed" and live.verify()["ok"]
    assert {"bee asked q-1", "sam answered q-1"} <= {step["what"] for step in live.json("show", "a-1")["timeline"]}


def test_expiry_approves_nothing_and_a_late_answer_still_counts(world):
    world.ask(expect_minutes=5)
    world.say("bee", '/ask {"text": "Pay?", "options": ["yes", "no"], "gate": "money", "about": "a-1"}')
    world.say("bee", "[a-1] blocked: Pay?")
    world.qm.fleet()
    assert world.tick_through(90) == [(1, "question"), (21, "question"), (61, "question")]
    assert "not approved" in world.texts()[-1] and world.inbox() == [("a-1", "blocked")]
    assert "Answered bee" in world.tell("a-1: no") and world.texts()[-1].startswith("@bee [a-1] answer: no\n")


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
    assert "q-2 yes" in world.tell("yes") and len(world.inbox()) == 2


def test_chat_works_piped_with_and_without_qm_up(live):
    live.add("bee")
    assert live.run("qm", "chat", input="hello\n\n@bee file it\n").stdout.splitlines()[1].startswith("qm: Asked bee")
    live.up()
    assert "a-1 bee" in json.loads(live.run("qm", "say", "what's", "open?", "--json").stdout)["reply"]
    live.say("sam", "@quartermaster cancel a-1", "bee")
    live.until("a-1", "closed")


def test_chat_on_a_terminal_shows_news_above_the_line_being_typed(live):
    live.add("librarian")
    chat = Terminal("qm", "chat", cwd=live.path, env=live.env())
    try:
        chat.until("you:")
        chat.child.send("@lib\t")
        chat.until("you: @librarian")
        chat.type(" file the receipts")
        chat.until("qm: Asked librarian")
        chat.child.send("half a sent")
        chat.until("half a sent")
        live.say("librarian", "[a-1] done: 14 filed")
        chat.until(lambda: "14 filed" in chat.text() and chat.text().endswith("you: half a sent"))
        chat.child.send("\x15\x1b[A")
        chat.until(lambda: chat.text().endswith("you: @librarian file the receipts"))
        chat.child.send("\x15\x04")
        chat.until(lambda: not chat.child.isalive())
        assert chat.child.exitstatus == 0
    finally:
        chat.child.close(force=True)


def test_the_interview_writes_the_config_the_agents_and_the_north_star(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").touch(0o755)
    init = Terminal(str(BIN / "qm"), "init", cwd=tmp_path, env=os.environ | {"PATH": f"{tmp_path}/bin"})
    for question, answer in [
        ("Your nick", "sam"),
        ("Your timezone", "Berlin"),
        ('mean "Europe/Berlin"', "Europe/Berlin"),
        ("Claude Code is on your PATH", "y"),
        ("Its nick", "coder"),
        ("Which folder", ""),
        ("What does it own", "tests, checkout"),
        ("usually take", "30m"),
        ("Another agent's nick", ""),
        ("A hard no", "never email a customer"),
        ("Another hard no", ""),
        ("Quiet hours", "23:00-07:00"),
        ("worth waking", "money, failed"),
        ("overseer's brain", ""),
    ]:
        init.until(question)
        init.child.sendline(answer)
    init.until("Made a home")
    config = tomllib.loads((tmp_path / "quartermaster.toml").read_text())
    assert (config["quiet_hours"], config["notify"]["urgent"]) == ("23:00-07:00", ["money", "failed"])
    coder = tomllib.loads((tmp_path / "coop/coop.toml").read_text())["members"]["coder"]
    assert coder == {"runtime": "claude", "dir": ".", "owns": ["tests", "checkout"], "expect": "30m"}
    assert gates(Root(tmp_path / "coop")).endswith("never email a customer")


def gate(world, text="Pay $900?", **more):
    question = {"text": text, "options": ["yes", "no"], "gate": "money", "about": "a-1"} | more
    world.say("bee", "/ask " + json.dumps(question))
    world.say("bee", f"[a-1] blocked: {text}")
    world.qm.fleet()


def answered(world):
    return world.sql("SELECT id FROM questions WHERE state = 'answered'")


def test_a_bare_yes_opens_a_gate_only_straight_after_it_was_shown(world):
    world.ask()
    gate(world)
    assert 'say "q-1 yes"' in world.tell("yes") and answered(world) == []
    world.qm.tick()
    assert 'q-1 is answered "yes": Pay $900?' in world.tell("yes")


def test_an_answer_to_a_later_question_does_not_open_an_expired_gate(world):
    world.ask()
    gate(world)
    world.tick_through(62)
    world.say("bee", "[a-1] blocked: may I use the 2025 folder?")
    assert world.tick_through(1) == [(1, "blocked")]
    assert world.json("answer", "a-1", "yes")["verb"] == "answer" and answered(world) == []


def test_two_gates_on_one_assignment_are_answered_by_their_own_ids(world):
    world.ask()
    gate(world)
    gate(world, "Pay $5?")
    assert "q-1, q-2" in world.json("answer", "a-1", "yes", status=1)["reason"]
    assert "Answered bee" in world.tell("q-2 yes") and answered(world) == [("q-2",)]


def test_a_plain_answer_ends_a_question_that_is_no_gate(world):
    world.ask()
    gate(world, gate=None)
    world.qm.follow_up("a-1", "neither")
    assert world.tick_through(70) == [] and world.inbox() == []


def test_one_unwritable_room_holds_up_no_notice_and_a_snooze_stops_the_timer(world):
    world.ask()
    gate(world)
    world.qm.tick()
    with world.overseer.ledger.writing():
        world.overseer.ledger.record(None, "sam", SetAside(keys=["q-1"], until="2026-03-02T11:00:00Z"))
    world.log().chmod(0o444)
    assert world.tick_through(190) == [(140, "question"), (180, "question")]
    world.add("ant")
    world.say("ant", f"[{world.ask(agent='ant')}] failed")
    assert world.tick_through(1) == [(1, "closed")]


def test_words_to_the_overseer_are_reported_even_when_they_count_as_heard(world):
    world.ask()
    world.say("bee", "@quartermaster the disk is full")
    assert world.tick_through(2) == [(1, "said")] and "the disk is full" in world.texts("desk")[0]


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
    assert answered(world) == [] and len(world.inbox()) == 2


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        ("redo a-1: March too", "qm redo a-1 TEXT"),
        ("reassign a-1 to ant", "qm reassign a-1 AGENT"),
        ("result a-1", "14"),
    ],
)
def test_a_command_said_in_chat_is_not_offered_as_work(world, words, reply):
    world.say("bee", f"[{world.ask()}] done: 14")
    assert reply in world.tell(words) and world.inbox() == []


def test_a_tick_between_an_answer_and_its_delivery_tells_of_no_new_block(world, monkeypatch):
    world.ask()
    world.coop("bee", "ask", "--gate", "money", "Pay?")
    world.qm.tick()
    carry, told = answers.carry_to_agent, []
    monkeypatch.setattr(answers, "carry_to_agent", lambda *given: told.append(tick(given[0])["told"]) or carry(*given))
    world.tell("q-1 yes")
    assert told == [[]] and world.row()["turn"] == "agent"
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


def test_a_number_answers_an_agent_that_has_asked_and_is_else_offered_as_work(world):
    assert "What shall I do" in world.tell("@bee 451") and "Asked bee" in world.tell("q-1 bee")
    world.coop("bee", "ask", "What is the budget?")
    world.qm.tick()
    assert 'q-2 is answered "450"' in world.tell("@bee 450")
