"""Rule 9: an answer belongs to one question, as it stood when it was shown, on every face."""

import json
import re
import shlex

import pytest
from support import owner
from support.desk import gate

from coop_substrate.formats.errors import Refusal
from quartermaster.desk import conversation
from quartermaster.desk.brains.toolbox import BrainTurn, Toolbox
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import QuestionAsked
from quartermaster.tools import follow_up


def sent(world, room="bee"):
    """Return what the overseer has said in a room after the request."""
    return [text for text in world.texts(room) if text.startswith(f"@{room} [") and "] request:" not in text]


def answered(world):
    return [id for (id,) in world.sql("SELECT id FROM questions WHERE state = 'answered'")]


def line_of(world, words):
    """Return the number of the last line at the desk that has these words."""
    return max(number for number, text in enumerate(world.log("desk").read_text().split("\n"), 1) if words in text)


def reply(world, words, text):
    return world.tell(f"re desk:{line_of(world, words)}: {text}")


@pytest.fixture
def blocked(world):
    world.ask()
    world.say("bee", "[a-1] blocked: Which year?")
    world.qm.tick()
    return world


@pytest.fixture
def two_gates(world):
    world.add("ant")
    world.ask()
    world.ask("send the newsletter", "ant")
    gate(world, "Pay $9?")
    world.coop("ant", "ask", "--gate", "customers", "Email 40,000 customers?")
    world.qm.tick()
    return world


CHANGES = {
    "a new question": lambda world: world.say("bee", "[a-1] blocked: Shall I delete the duplicates?"),
    "an answer": lambda world: world.qm.follow_up("a-1", "2024"),
    "an amendment": lambda world: world.qm.follow_up("a-1", "March too", amend=True),
    "a reassignment": lambda world: (world.add("ant"), world.cli("reassign", "a-1", "ant")),
    "going on": lambda world: world.say("bee", "[a-1] progress: found it myself"),
    "a close": lambda world: world.say("bee", "[a-1] done: filed"),
}
CALLS = {
    "answer": {"text": "2025"},
    "follow_up": {"text": "2025"},
    "accept": {},
    "cancel": {},
    "reassign": {"agent": "cat"},
    "dismiss": {},
    "snooze": {},
}


class TestACallThatNamesAVersion:
    @pytest.mark.parametrize("change", CHANGES)
    def test_does_nothing_once_the_work_has_moved_on(self, blocked, change):
        blocked.add("cat")
        seen = blocked.row()["version"]
        CHANGES[change](blocked)
        blocked.qm.fleet()
        before = blocked.footprint()
        for action, given in CALLS.items():
            refused = blocked.qm.as_owner(action, id="a-1", if_version=seen, **given)
            assert (refused["code"], refused["version"]) == ("moved_on", blocked.row()["version"]), action
        assert blocked.footprint() == before

    def test_is_told_why_and_keeps_its_text(self, blocked):
        seen = blocked.json("inbox")["items"][0]["version"]
        assert f"qm answer a-1 TEXT --if-version {seen}" in " ".join(blocked.cli("inbox").stdout.split())
        CHANGES["a new question"](blocked)
        refused = blocked.json("answer", "a-1", "yes, 2025", "--if-version", seen, status=1)
        assert refused["text"] == "yes, 2025"
        assert "Shall I delete the duplicates?" in refused["reason"]
        assert blocked.json("answer", "a-1", "no", "--if-version", refused["version"])["verb"] == "answer"

    def test_is_not_upset_by_progress_chases_or_small_talk(self, world):
        world.ask(expect_minutes=5)
        seen = world.row()["version"]
        world.say("bee", "[a-1] progress: half way")
        world.say("bee", "nice weather")
        assert (6, "chased") in world.tick_through(7)
        assert world.qm.follow_up("a-1", "how long?", if_version=seen)["verb"] == "chase"

    def test_a_follow_up_does_not_answer_a_question_that_came_meanwhile(self, world):
        world.ask()
        seen = world.row()["version"]
        world.say("bee", "[a-1] blocked: Shall I delete the duplicates?")
        assert world.json("follow-up", "a-1", "yes, go on", "--if-version", seen, status=1)["code"] == "moved_on"
        assert "moved on" in world.tell(f"/follow_up a-1 if_version={seen} yes, go on")
        assert sent(world) == []

    def test_can_be_retried_with_its_key(self, blocked):
        given = {"key": "k", "if_version": blocked.row()["version"]}
        assert [blocked.qm.follow_up("a-1", "2025", **given)["repeated"] for _ in range(2)] == [False, True]

    def test_keeps_its_meaning_across_a_restored_backup(self, world):
        world.ask()
        world.cli("journal", "backup", "old.db")
        world.say("bee", "[a-1] blocked: Which year?")
        seen = world.row()["version"]
        world.restore("old.db")
        assert world.row()["version"] == seen

    def test_does_not_answer_a_question_whose_work_was_amended(self, world):
        world.ask()
        gate(world, gate=None)
        seen = world.json("inbox")["items"][0]["version"]
        world.qm.follow_up("a-1", "spend nothing", amend=True)
        assert world.json("answer", "q-1", "yes", "--if-version", seen, status=1)["code"] == "moved_on"
        assert "moved on" in world.tell(f"/answer q-1 if_version={seen} yes")
        assert answered(world) == []

    def test_a_question_that_crosses_the_answer_in_the_room_is_reported(self, blocked, monkeypatch):
        post = follow_up.send_follow_up
        monkeypatch.setattr(
            follow_up, "send_follow_up", lambda *given: CHANGES["a new question"](blocked) and post(*given)
        )
        assert "delete the duplicates" in blocked.qm.follow_up("a-1", "2025")["note"]


def test_a_call_that_names_no_version_answers_what_is_asked_now(blocked):
    CHANGES["a new question"](blocked)
    assert blocked.json("answer", "a-1", "2025, and no")["verb"] == "answer"


def test_a_call_that_names_no_version_is_not_held_to_what_the_desk_showed(world):
    world.ask()
    gate(world, gate=None)
    world.qm.tick()
    world.qm.follow_up("a-1", "spend nothing", amend=True)
    world.cli("answer", "q-1", "no")
    assert answered(world) == ["q-1"]


class TestAReply:
    def test_answers_the_question_that_it_replies_to(self, two_gates):
        assert 'q-1 is answered "yes": Pay $9?' in reply(two_gates, "Pay $9?", "yes")
        assert answered(two_gates) == ["q-1"]
        assert sent(two_gates, "ant") == []

    @pytest.mark.parametrize("line", [0, 1, 99, 10**30])
    def test_to_an_unknown_line_answers_nothing(self, world, line):
        world.tell("hello")
        world.ask()
        world.say("bee", "[a-1] blocked: Go on?")
        world.say("bee", '/ask {"text": "Red?", "options": ["yes", "no"]}')
        world.qm.tick()
        for text in ("yes", "@bee yes", "@bee the blue one"):
            world.tell(f"re desk:{line}: {text}")
        assert (answered(world), sent(world)) == ([], [])

    def test_to_a_question_that_has_been_answered_does_not_answer_the_next(self, two_gates):
        two_gates.cli("answer", "q-1", "no")
        assert "answered already" in reply(two_gates, "q-1 (bee) asks", "yes")
        assert answered(two_gates) == ["q-1"]

    def test_answers_blocked_work_in_any_words(self, blocked):
        assert reply(blocked, "Which year?", "use the 2025 folder").startswith("Answered bee on a-1")

    def test_to_an_earlier_question_of_the_same_work_is_refused_with_its_text(self, blocked):
        blocked.qm.follow_up("a-1", "2025")
        CHANGES["a new question"](blocked)
        blocked.qm.tick()
        said = reply(blocked, "Which year?", "yes")
        assert 'You wrote: "yes"' in said
        assert sent(blocked) == ["@bee [a-1] answer: 2025"]
        assert reply(blocked, "You wrote", "no").startswith("Answered bee")

    def test_that_asks_an_agent_to_do_something_is_new_work(self, blocked):
        assert reply(blocked, "Which year?", "ask bee to call Acme").startswith("Asked bee")
        assert blocked.row()["state"] == "blocked"

    @pytest.mark.parametrize("text", ["pause everything", "what's open?", "give it to ant", "no, cancel a-1", "snooze"])
    def test_that_is_meant_for_the_overseer_is_not_sent_to_the_agent(self, blocked, text):
        blocked.add("ant")
        reply(blocked, "Which year?", text)
        assert sent(blocked) == []

    def test_keeps_all_of_its_words(self, blocked):
        reply(blocked, "Which year?", "@bee file both by 5pm")
        assert sent(blocked) == ["@bee [a-1] answer: file both by 5pm"]

    @pytest.mark.parametrize("text", ["cancel a-1", "amend a-1: both years"])
    def test_binds_a_command_too(self, blocked, text):
        CHANGES["a reassignment"](blocked)
        assert "moved on" in reply(blocked, "(bee) asks", text)
        assert sent(blocked, "ant") == []

    def test_to_a_request_that_was_sent_offers_to_amend_it(self, world):
        world.tell("@bee file the receipts")
        world.tell("@bee water the plants")
        assert "(1) amend a-1" in reply(world, "file the receipts", "only the March ones")


class TestWordsInChat:
    @pytest.mark.parametrize("text", ["a-1: yes", "yes", "@bee yes", "@bee the one before last"])
    def test_do_not_answer_a_question_that_the_desk_has_yet_to_show(self, blocked, text):
        CHANGES["a new question"](blocked)
        assert "Shall I delete the duplicates?" in blocked.tell(text)
        assert sent(blocked) == []
        assert blocked.tell(text).startswith("Answered bee")

    def test_do_not_answer_a_question_that_came_after_them(self, world):
        world.ask()
        world.say("sam", "a-1: yes", "desk")
        world.qm.fleet()
        CHANGES["a new question"](world)
        world.qm.tick()
        assert sent(world) == []

    @pytest.mark.parametrize("text", ["q-1 yes", "/answer q-1 1"], ids=["typed", "as a button sends it"])
    def test_do_not_answer_a_question_whose_work_was_amended_since_it_was_shown(self, world, text):
        world.ask()
        gate(world, gate=None)
        world.qm.tick()
        world.qm.follow_up("a-1", "spend nothing", amend=True)
        assert "q-1 has moved on" in world.tell(text)
        assert answered(world) == []
        assert 'q-1 is answered "yes"' in world.tell(text)

    def test_to_an_agent_do_not_open_its_older_gate(self, world):
        world.ask()
        gate(world)
        world.qm.tick()
        world.say("bee", f"[{world.ask('sort the post')}] blocked: By date?")
        world.qm.tick()
        assert 'say "a-2: yes"' in world.tell("@bee yes")
        assert answered(world) == []

    def test_to_one_agent_do_not_open_the_gate_of_another(self, two_gates):
        two_gates.tell("@ant approve q-1")
        assert answered(two_gates) == []

    @pytest.mark.parametrize(("first", "second"), [("a-1: yes", "a-1: yes"), ("yes", "yes"), ("a-1: 2025", "a-1: yes")])
    def test_do_not_open_a_gate_that_was_never_shown(self, blocked, first, second):
        blocked.tell(first)
        gate(blocked)
        assert "Pay $900?" in blocked.tell(second)
        assert answered(blocked) == []

    def test_that_are_sent_twice_do_not_answer_the_next_question(self, blocked):
        blocked.tell("a-1: yes")
        CHANGES["a new question"](blocked)
        blocked.tell("a-1: yes")
        assert sent(blocked) == ["@bee [a-1] answer: yes"]

    def test_that_fit_two_questions_are_told_of_both(self, two_gates):
        said = two_gates.tell("re desk:0: yes")
        assert '"q-1 yes" for: [money] Pay $9?' in said and '"q-2 yes" for: [customers]' in said

    def test_a_bare_yes_is_not_passed_on_to_the_next_asker(self, blocked):
        blocked.add("ant")
        blocked.ask("tidy up", "ant")
        CHANGES["going on"](blocked)
        blocked.say("ant", "[a-2] blocked: Delete everything?")
        assert "may not be what you were answering" in blocked.tell("yes")
        assert sent(blocked, "ant") == []

    def test_bind_a_model_too_whatever_version_it_gives(self, blocked):
        CHANGES["a new question"](blocked)
        line = conversation.post(blocked.overseer, "tell it yes")
        catch_up(blocked.overseer)
        turn = BrainTurn(blocked.rooms.fetch("desk", line).citation)
        given = {"id": "a-1", "text": "yes", "if_version": blocked.row()["version"]}
        assert Toolbox.for_model(blocked.overseer, turn).call("follow_up", given)["code"] == "moved_on"


class TestAnOption:
    def test_to_answer_is_refused_once_the_work_has_asked_something_else(self, blocked):
        assert "(1) answer a-1" in blocked.tell("@bee use the 2025 folder")
        CHANGES["a new question"](blocked)
        assert 'You wrote: "use the 2025 folder"' in blocked.tell("q-1 1")
        assert sent(blocked) == []

    @pytest.mark.parametrize("has_moved_on", [False, True])
    def test_that_an_earlier_release_stored_is_bound_too(self, blocked, has_moved_on):
        choice = {"kind": "reply", "agent": "", "id": "a-1", "text": "2025", "due": ""}
        asked = QuestionAsked(id="q-1", asker="quartermaster", text="?", options=["answer a-1"], choices=[choice])
        with blocked.overseer.ledger.writing():
            blocked.overseer.ledger.record(None, "quartermaster/rules", asked)
        if has_moved_on:
            CHANGES["a new question"](blocked)
        blocked.tell("q-1 1")
        assert sent(blocked) == ([] if has_moved_on else ["@bee [a-1] answer: 2025"])


class TestSeveralQuestions:
    @pytest.mark.slow
    def test_both_are_shown_when_an_agent_is_blocked_twice(self, blocked):
        CHANGES["a new question"](blocked)
        for command in ("inbox", "assignments", "show a-1"):
            shown = " ".join(blocked.cli(*command.split()).stdout.split())
            assert "Which year?" in shown and "delete the duplicates?" in shown, command

    def test_a_plain_one_stays_listed_beside_a_gate_and_is_not_answered_with_it(self, blocked):
        gate(blocked)
        assert blocked.inbox() == [("q-1", "question"), ("a-1", "blocked")]
        assert 'had also asked "Which year?"' in blocked.tell("q-1 yes")
        assert 'It does not answer "Which year?"' in sent(blocked)[0]

    def test_answering_one_leaves_the_other_in_the_inbox(self, world):
        world.ask()
        gate(world, "Red?", gate=None)
        gate(world, "Large?", gate=None)
        world.tell("q-1 yes")
        assert world.inbox() == [("q-2", "question")]

    @pytest.mark.slow
    @pytest.mark.parametrize("command", ["reassign a-1 ant", "close a-1 --cancel"])
    def test_one_is_void_once_its_work_has_left_its_asker(self, world, command):
        world.add("ant")
        world.ask()
        gate(world)
        world.cli(*command.split())
        assert world.inbox() == []
        with pytest.raises(Refusal, match="cancelled or passed on"):
            owner.answer(world.overseer, "q-1", "yes")
        assert "cancelled or passed on" in world.tell("q-1 yes")
        assert not any("answer" in text for text in sent(world) + sent(world, "ant"))


class TestAskingBack:
    @pytest.mark.parametrize("how", ["command", "sentence", "reply"])
    def test_leaves_the_gate_shut(self, two_gates, how):
        said = {
            "command": lambda: two_gates.cli("ask-back", "q-2", "which customers?").stdout,
            "sentence": lambda: two_gates.tell("q-2 which customers?"),
            "reply": lambda: reply(two_gates, "Email 40,000", "which customers?"),
        }[how]()
        assert "q-2 is still unanswered" in said
        assert two_gates.texts("ant")[-1].startswith("@ant [q-2] which customers?\n(This is not an answer")
        assert (answered(two_gates), two_gates.row("a-2")["state"]) == ([], "blocked")

    @pytest.mark.slow
    def test_wakes_the_agent_and_brings_its_reply_with_the_question(self, live):
        live.add_model("bee", "All who ordered this year.")
        live.say("bee", "/ask " + json.dumps({"text": "Email them?", "options": ["yes", "no"], "gate": "customers"}))
        live.qm.tick()
        live.tell("q-1 which customers?")
        live.run_once("bee")
        (notice,) = live.qm.tick()["told"]
        assert notice["text"].startswith('bee, on q-1: "All who ordered this year."')
        assert "It still asks: [customers] Email them?" in notice["text"]
        assert 'q-1 is answered "yes"' in live.tell("yes")
        assert live.verify()["ok"]

    @pytest.mark.slow
    def test_teaches_a_command_whose_reply_reaches_the_question(self, two_gates):
        two_gates.cli("ask-back", "q-2", "which customers?")
        taught = re.search(r"coop (say .*?)\.\.\.'", two_gates.texts("ant")[-1])[1]
        two_gates.coop("ant", *shlex.split(f"{taught}The EU ones'"))
        steps = [(step["what"], step["text"]) for step in two_gates.json("show", "a-2")["timeline"]]
        assert steps[-2:] == [("sam said, about q-2", "which customers?"), ("ant said, about q-2", "The EU ones")]

    def test_is_refused_for_a_program_which_would_take_it_for_input(self, world):
        world.add_program("cat", "true")
        world.coop("cat", "ask", "--gate", "money", "Pay?")
        assert world.json("ask-back", "q-1", "how much?", status=1)["code"] == "not_asking"


def test_a_reply_to_an_earlier_permission_notice_answers_that_request(world, cody):
    cody.ask("make test")
    first = cody.notice()
    cody.ask("make deploy"), cody.notice("p-2")
    world.tell(f"re {first}: yes")
    assert cody.answers() == [("make test", True)]


def test_a_bare_yes_allows_nothing_while_two_requests_wait(world, cody):
    cody.ask("make test"), cody.ask("make deploy"), cody.notice("p-2")
    assert ("allow p-1" in world.tell("yes"), cody.answers()) == (True, [])


def test_a_bare_yes_allows_nothing_once_something_else_has_been_said(world, cody):
    cody.ask(), cody.notice(), world.tell("what's late")
    assert ("allow p-1" in world.tell("yes"), cody.answers()) == (True, [])


def test_a_bare_yes_allows_no_request_that_has_had_no_notice(world, cody):
    cody.ask("make test"), cody.notice(), cody.end("withdrawn"), cody.ask("make deploy")
    world.tell("yes")
    assert cody.answers() == []


def test_a_bare_yes_after_a_gate_answers_the_gate_and_allows_nothing(world, cody):
    cody.ask(), cody.notice(), gate(world, about=None), world.qm.tick()
    world.tell("yes")
    assert (answered(world), cody.answers()) == (["q-1"], [])


def test_a_bare_yes_after_a_permission_notice_answers_no_question(world, cody):
    world.say("bee", '/ask {"text": "Tea?", "options": ["yes", "no"]}'), world.qm.tick()
    cody.ask(), cody.notice(), world.tell("yes")
    assert (answered(world), cody.answers()) == ([], [("make deploy", True)])


@pytest.mark.parametrize("words", ["yes", "always", "re {notice}: yes"])
def test_a_bare_yes_does_not_allow_a_call_that_was_shortened(world, cody, words):
    cody.ask("make deploy" + " " * 2_000 + "; rm -rf ~")
    assert ("qm show p-1" in world.tell(words.format(notice=cody.notice())), cody.answers()) == (True, [])


@pytest.mark.parametrize("words", ["allow p-1", "/allow p-1"])
def test_words_written_before_a_request_was_made_do_not_allow_it(world, cody, words):
    conversation.post(world.overseer, words), catch_up(world.overseer)
    cody.ask(), catch_up(world.overseer), conversation.handle_pending(world.overseer)
    assert cody.answers() == []


@pytest.fixture
def renumbered(world, cody, tmp_path):
    """The owner was shown "make deploy" as p-1. After a restore, p-1 is another agent's request."""
    world.cli("journal", "backup", str(tmp_path / "backup.db"))
    cody.ask()
    seen = {"notice": cody.notice(), "version": world.json("inbox")["items"][0]["version"]}
    cody.ask("rm -rf ~", nick="bee", about=())
    world.restore(tmp_path / "backup.db")
    assert world.json("show", "p-1")["agent"] == "bee"
    return seen


@pytest.mark.slow
def test_a_version_does_not_fit_the_request_that_took_its_id(world, renumbered):
    assert world.json("allow", "p-1", "--if-version", renumbered["version"], status=1)["code"] == "moved_on"


@pytest.mark.slow
@pytest.mark.parametrize("words", ["yes", "re {notice}: yes", "allow p-1", "/allow p-1"])
def test_words_at_the_desk_do_not_allow_the_request_that_took_an_id(world, renumbered, words):
    world.tell(words.format(**renumbered))
    assert "permission_answered" not in world.kinds(None)


@pytest.mark.slow
def test_a_request_that_took_an_id_can_be_answered_once_it_has_been_shown(world, renumbered):
    assert "  | rm -rf ~" in world.tell("deny p-1")
    assert world.tell("deny p-1").startswith("p-1 is denied")
