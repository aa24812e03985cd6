"""What the rules do with a sentence: act when sure, and otherwise show what would be sent."""

import pytest

from quartermaster.desk.brains import registry_words, time_clauses
from quartermaster.tools import registry
from quartermaster.tools.principal import Principal, Role, Via


@pytest.fixture
def office(world):
    for nick in ("ann", "bob", "ops"):
        world.add(nick)
    world.ask("write the sync client", "ann")
    return world


def asked(world):
    """Return each request after a-1, as its agent, its text, and what it still waits for."""
    ledger = world.qm.assignments()
    rows = [row | {"after_all": []} for row in ledger["open"]] + ledger["waiting"]
    return [(row["agent"], row["request"], *row["after_all"]) for row in sorted(rows, key=lambda row: row["id"])][1:]


@pytest.mark.parametrize(
    ("sentence", "after_yes"),
    [
        ("ask ops to deploy once a-1 is done", [("ops", "deploy", "a-1")]),
        ("once a-1 is done, ask ops to deploy", [("ops", "deploy", "a-1")]),
        ("@ops after a-1, tag the release", [("ops", "tag the release", "a-1")]),
        ("when ann has finished, get ops to deploy", [("ops", "deploy", "a-1")]),
        ("when ann's done have ops deploy", [("ops", "deploy", "a-1")]),
        ("ask ops to deploy when the sync client is ready", [("ops", "deploy", "a-1")]),
        ("ask ops to deploy if the tests are green", [("ops", "deploy if the tests are green")]),
        ("if it rains, ask bob to move the party", [("bob", "if it rains, ask bob to move the party")]),
        ("ask ops to deploy if a-1 is not done", [("ops", "deploy if a-1 is not done")]),
        ("@ops wait for a-1 and deploy", [("ops", "wait for a-1 and deploy")]),
        ("@ops deploy after the review", [("ops", "deploy after the review")]),
        ("@ops check the logs every 2 days", [("ops", "check the logs every 2 days")]),
        ("ask ops to redo a-1", [("ops", "ask ops to redo a-1")]),
        ("@ops a-1, see why it is stuck", [("ops", "@ops a-1, see why it is stuck")]),
        ("ask ops to deploy at 5pm", [("ops", "deploy at 5pm")]),
        ("@bob back up the table then drop it", [("bob", "back up the table then drop it")]),
        ("@bob review the patch that ann wrote", [("bob", "review the patch that ann wrote")]),
        ("actually, ask bob to book the hall instead", [("bob", "book the hall instead")]),
    ],
)
def test_a_sentence_that_is_more_than_a_request_waits_for_a_yes(office, sentence, after_yes):
    shown = office.tell(sentence)
    assert asked(office) == []
    assert all(f"ask {agent}" in shown and f'"{text}"' in shown for agent, text, *_ in after_yes), shown
    office.tell("yes please")
    assert asked(office) == after_yes


def test_a_condition_is_kept_when_the_owner_has_to_pick_the_agent(office):
    office.tell("deploy the site once a-1 is done")
    office.tell("ops")
    office.tell("yes")
    assert asked(office) == [("ops", "deploy the site", "a-1")]


@pytest.mark.parametrize("doubt", ["sure?", "ok?", "yes?"])
def test_a_doubt_is_no_yes(office, doubt):
    office.tell("ask ops to deploy if it is green")
    office.tell(doubt)
    assert asked(office) == []


def test_a_late_yes_keeps_the_deadline_that_was_shown(office):
    assert "due 2026-03-03 09:00" in office.tell("@ops if it is green, deploy by tomorrow 9am")
    office.wait(hours=20)
    office.tell("q-1 yes")
    assert office.row("a-2")["due_at"].startswith("2026-03-03T09:00")


def test_steps_that_are_too_many_to_show_are_refused(office):
    assert "more steps than I can show" in office.tell(f"ask ops to check {'x' * 280}; " * 8 + "cancel a-1")
    assert office.inbox() == []


def test_words_that_a_command_would_leave_out_are_shown(office):
    assert 'I can\'t act on "but only after the release"' in office.tell(
        "cancel the sync client, but only after the release"
    )


@pytest.mark.parametrize(
    ("words", "state"), [("the duplicates can go", "heard"), ("the printer on floor 2 is broken", "blocked")]
)
def test_a_statement_answers_only_a_question_that_it_takes_up(office, words, state):
    office.say("ann", "[a-1] blocked: Shall I delete the duplicate?")
    office.tell(f"@ann I think {words}")
    assert office.row()["state"] == state


def test_a_fault_in_reading_one_message_holds_up_no_other(office, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(time_clauses, "repetition", lambda text: {}["missing"])
        assert "I failed on that message (KeyError)" in office.tell("@bob file it all")
    assert office.tell("@ops deploy the site").startswith("Asked ops")


def test_a_no_sends_nothing(office):
    office.tell("ask ops to deploy once a-1 is done")
    assert office.tell("no") == "Nothing was sent."
    assert (asked(office), office.inbox()) == ([], [])


def test_a_yes_confirms_only_straight_after_it_was_asked_for(office):
    office.tell("ask ops to deploy if the tests are green")
    office.tell("hello")
    assert 'say "q-1 yes"' in office.tell("yes")
    assert asked(office) == []


@pytest.mark.parametrize(
    "request_",
    [
        "delete the logs written before 5pm",
        "make sessions expire within 30 minutes",
        "check if the site is up",
        "find out when the shop opens",
        "when you get a minute, rename the scans",
    ],
)
def test_words_that_only_look_like_a_condition_or_a_deadline_are_sent_whole(office, request_):
    office.tell(f"@bob {request_}")
    assert asked(office) == [("bob", request_)]


@pytest.mark.parametrize(
    "words", ["actually make it async instead", "also handle timeouts", "for a-1, use websockets", "don't use threads"]
)
def test_a_correction_asks_whether_it_amends(office, words):
    assert "(1) amend a-1" in office.tell(f"@ann {words}")
    assert len(office.texts("ann")) == 1
    office.tell("1")
    assert office.texts("ann")[1:] == [f"@ann [a-1] amend: {words}"]


@pytest.mark.parametrize("question", ["[a-1] blocked: Shall I delete the duplicates?", '/ask {"text": "Delete them?"}'])
@pytest.mark.parametrize("words", ["call Acme", "delete the duplicates", "frobnicate"])
def test_ask_to_is_never_an_answer(office, question, words):
    office.say("ann", question)
    office.qm.tick()
    office.tell(f"ask ann to {words}")
    assert asked(office) == [("ann", words)]
    assert len(office.inbox()) == 1


@pytest.mark.parametrize(
    ("sentence", "line"),
    [
        (
            "ask ann whether the shop has finished its sale",
            "[a-2] request: ask ann whether the shop has finished its sale",
        ),
        ("@ann is the sync client working yet?", "[a-1] chase: is the sync client working yet?"),
        ("@ann how long will that take", "[a-1] chase: how long will that take"),
        ("chase a-1, the customer is waiting", "[a-1] chase: chase a-1, the customer is waiting"),
        ("nudge ann about the sync client", "[a-1] chase: nudge ann about the sync client"),
    ],
)
def test_the_agent_gets_the_owners_own_words(office, sentence, line):
    office.tell(sentence)
    assert office.texts("ann")[1:] == [f"@ann {line}"]


@pytest.mark.parametrize(
    ("words", "due"),
    [
        ("by EOD", "2026-03-02"),
        ("in 2 hours", "2026-03-02T11:00"),
        ("by next monday", "2026-03-09"),
        ("by 5pm", "2026-03-02T17:00"),
        ("by friday, it is for the bank", "2026-03-06"),
        ("today", "2026-03-02"),
    ],
)
def test_a_deadline_is_set_and_echoed(office, words, due):
    assert " Due " in office.tell(f"@bob send the report {words}")
    assert office.row("a-2")["due_at"].startswith(due)


@pytest.mark.parametrize("words", ["by 5:30", "by 3", "by the middle of next week"])
def test_a_deadline_that_is_unclear_is_not_dropped_in_silence(office, words):
    assert "it would have no deadline" in office.tell(f"@bob send the report {words}")
    assert asked(office) == []


class TestCommands:
    def test_pause_and_resume(self, office):
        assert office.tell("pause bob for now").startswith("bob is paused")
        assert "bob: 0 open; paused" in office.tell("who is paused?")
        assert office.tell("let bob carry on").startswith("bob is resumed")
        assert office.sql(
            "SELECT kind, actor FROM events WHERE kind LIKE '%ed' AND data LIKE '{\"agent\":\"bob\"}'"
        ) == [
            ("paused", "sam"),
            ("resumed", "sam"),
        ]

    @pytest.mark.parametrize("sentence", ["give a-1 to bob", "reassign a-1 from ann to bob.", "have bob take over a-1"])
    def test_reassign(self, office, sentence):
        assert office.tell(sentence).startswith("a-1: passed to bob")
        assert office.row()["agent"] == "bob"

    def test_stopping_everything_pauses_and_cancels_nothing(self, office):
        assert office.tell("stop everything").startswith("The fleet is paused")
        assert office.row()["outcome"] is None

    def test_redo(self, office):
        office.say("ann", "[a-1] done: written")
        office.tell("redo a-1: it drops the last page")
        assert office.row("a-2")["request"].startswith("it drops the last page\n\nThis takes up a-1 again")

    def test_retry_reruns_stalled_work(self, office):
        office.say("ann", "[a-1] stalled: the runner died")
        office.tell("retry a-1")
        assert office.texts("ann")[-1] == "@ann [a-1] answer: try again"

    def test_schedule(self, office):
        assert '(Tue 03 Mar 08:30, Wed 04 Mar 08:30, and so on): "check the logs"' in office.tell(
            "every weekday at 8:30am ask ops to check the logs"
        )
        assert office.tell("yes").startswith("s-1: ops is next asked at")
        assert 's-1 ops, "check the logs"' in office.tell("what's scheduled?")
        assert office.tell("cancel schedule s-1") == "Removed s-1."

    def test_work_named_by_its_words_is_shown_first(self, office):
        assert 'Shall I cancel a-1 (ann: "write the sync client")?' in office.tell("cancel the sync client")
        assert office.row()["outcome"] is None
        office.tell("yes")
        assert office.row()["outcome"] == "cancelled"

    def test_a_confirmed_command_is_bound_to_the_work_as_it_was_shown(self, office):
        office.tell("give the sync client to bob")
        office.qm.follow_up("a-1", "keep it yourself", amend=True)
        assert "moved on" in office.tell("q-1 yes")
        assert office.row()["agent"] == "ann"

    def test_several_are_steps_that_stop_at_a_refusal(self, office):
        assert "1. pause ann; 2. pass a-1" in office.tell("pause ann and give a-1 to nobody, then resume ops")
        assert "I stopped there, at step 2 of 3" in office.tell("yes")

    @pytest.mark.parametrize(
        "sentence",
        [
            "cancel a-1 if it is late",
            "cancel a-1, unless it is nearly done",
            "cancel a-1?",
            "pause ann after a-1",
            "pause ann for 2h",
            "cancel a-1. no don't",
            "cancel a-1, the tests part only",
            "stop a-1, I'll resume it tomorrow",
        ],
    )
    def test_one_with_a_condition_does_nothing_by_itself(self, office, sentence):
        office.tell(sentence)
        assert office.row()["outcome"] is None
        assert not any(agent["paused"] for agent in office.qm.fleet()["agents"])

    def test_any_other_action_is_reached_by_its_name_and_confirmed(self, office):
        assert "run /room_add room=design" in office.tell("add a room design")
        office.tell("yes")
        assert office.log("design").exists()

    def test_every_action_that_chat_offers_can_be_named(self):
        offered = registry.offered_to(Principal(Role.OWNER, Via.HOST_CHAT))
        unnamed = {name for name in offered if name not in dict(registry_words._names_in(name.replace("_", " ")))}
        assert unnamed == set(registry_words._NOT_BY_NAME)

    def test_the_nearest_is_named_when_it_does_not_understand(self, office):
        assert "The nearest command is /pause [NICK]" in office.tell("puase ann until lunch")


class TestQuestions:
    @pytest.fixture
    def busy(self, office):
        office.say("bob", f"[{office.ask('review our suppliers', 'bob')}] done: Acme is cheapest")
        office.say("ops", f"[{office.ask('deploy the shop', 'ops')}] failed: no disk space")
        office.ask("file the taxes", "bob", due="17:00")
        office.ask("plan the party", "bob", due="friday")
        for nick, cost in (("ann", 1.5), ("bob", 0.25)):
            office.say(nick, f"/usage input_tokens=9 cost_usd={cost}")
        return office

    @pytest.mark.parametrize(
        ("question", "ids", "words"),
        [
            ("is the supplier review done?", ["a-2"], "Acme is cheapest"),
            ("what did bob find out about suppliers?", ["a-2"], "Acme is cheapest"),
            ("who is working on the sync client", ["a-1"], "ann"),
            ("what failed?", ["a-3"], "no disk space"),
            ("what's due today?", ["a-4"], "due 17:00"),
            ("any deadlines?", ["a-4", "a-5"], "2 due"),
            ("what got done today?", ["a-2", "a-3"], "Finished since 00:00"),
            ("how much have we spent today?", [], "$1.75 since 00:00"),
            ("is the moon landing done?", ["a-1", "a-4", "a-5"], 'No request has the words "moon landing"'),
        ],
    )
    def test_are_answered_from_the_ledger(self, busy, question, ids, words):
        reply = busy.tell(question)
        assert sorted(line.split()[0] for line in reply.split("\n") if line.startswith("a-")) == ids, reply
        assert words in reply

    def test_yesterday_is_not_today(self, busy):
        busy.qm.fleet()
        busy.wait(days=1)
        assert busy.tell("did anything fail today?") == "Nothing has failed since 00:00."
        assert busy.tell("what have we spent today") == "No usage has been reported since 00:00."


@pytest.mark.parametrize(
    ("words", "cron"),
    [
        ("every day", "0 9 * * *"),
        ("each evening at 7", "0 19 * * *"),
        ("at 6:15am every Monday and Thursday", "15 6 * * 1,4"),
        ("on Sundays at noon", "0 12 * * 0"),
        ("every 15 minutes", "*/15 * * * *"),
        ("every week on Friday at 16:00", "0 16 * * 5"),
        ("send it monthly", "0 9 1 * *"),
        ("write the weekly report", None),
        ("every night at 2", "0 2 * * *"),
        ("every night at 11", "0 23 * * *"),
        ("every month on the 15th", "0 9 15 * *"),
        ("every 90 minutes", None),
        ("check it DA\u0130LY", None),
        ("every 3 days", None),
    ],
)
def test_a_repetition_is_read_as_a_cron_line(words, cron):
    assert ((repeats := time_clauses.repetition(words)) and repeats.cron == cron) or (repeats, cron) == (None, None)
