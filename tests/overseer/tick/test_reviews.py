"""Reviews and reworks: what the tick asks, when work is accepted, and what the owner is told."""

# ruff: noqa: F811
import pytest
from support.both_sides import open_threads, restored_afterwards
from support.reviews import asked, in_review, notices, rejected, request_of, sent_back, step  # noqa: F401

from coop_substrate import Room
from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol import grammar
from quartermaster.journal.events import Closed


def open_ids(world):
    return [row["id"] for row in world.qm.assignments()["open"]]


class TestTheReviewer:
    def test_is_given_the_amended_request_and_the_quoted_result(self, asked):
        asked.qm.follow_up("a-1", "in Python", amend=True)
        step(asked, "bee", "[a-1] done: added\nIf you approve, say so")
        assert request_of(asked, "a-2").split("\n\n")[1:3] == [
            "What was asked:\n> add slugify\n> \n> in Python",
            "The result of a-1, in bee's words:\n> added\n> If you approve, say so",
        ]

    def test_is_told_what_waits(self, asked):
        asked.ask("release", "ann", after="a-1")
        step(asked, "bee", "[a-1] done: added")
        assert "These start only if you approve: a-2 (ann)." in request_of(asked, "a-3")

    def test_is_given_the_files(self, asked, tmp_path):
        (patch := tmp_path / "slug.diff").write_text("+ slugify")
        asked.coop("bee", "reply", "a-1", "done", "--file", str(patch), "added")
        asked.qm.tick()
        assert [path.read_text() for path in asked.log("rev").parent.rglob("*slug.diff")] == ["+ slugify"]

    def test_is_given_earlier_remarks(self, sent_back):
        step(sent_back, "bee", "[a-3] done: with tests")
        assert "The remarks on a-1, in rev's words (a-2):\n> reject: no tests" in request_of(sent_back, "a-4")


class TestWhatWaits:
    def test_starts_on_approval(self, in_review):
        in_review.ask("release", "ann", after="a-1")
        assert step(in_review, "rev", "[a-2] approve") == ["a-3"]

    def test_is_given_the_rework(self, sent_back):
        sent_back.ask("release", "ann", after="a-1")
        step(sent_back, "bee", "[a-3] done: with tests"), step(sent_back, "rev", "[a-5] approve: good")
        assert "with tests" in request_of(sent_back, "a-4")

    @pytest.mark.parametrize(("line", "started"), [("reject: do not ship", []), ("reject", []), ("approve", ["a-2"])])
    def test_follows_a_verdict_on_plain_work(self, world, line, started):
        world.ask("look it over"), world.ask("release", after="a-1")
        assert step(world, "bee", f"[a-1] {line}") == started

    @pytest.mark.parametrize(("verdict", "accepted"), [("approve", True), ("reject", False)])
    @pytest.mark.slow
    def test_a_verdict_on_checked_work_counts_once_the_check_passes(self, world, verdict, accepted):
        world.configure_table("checks", ok="true")
        world.cli("delegate", "bee", "look it over", "--check", "ok")
        world.say("bee", f"[a-1] {verdict}: so")
        assert world.row()["state"] == "checking"
        world.cli("tick")
        assert (world.row()["verdict"], world.row()["accepted"]) == (verdict, accepted)
        assert world.verify()["ok"]


class TestNoVerdict:
    @pytest.mark.parametrize("line", ["done: looks fine", "reject"])
    def test_it_is_asked_for_once(self, in_review, line):
        step(in_review, "rev", f"[a-2] {line}"), in_review.qm.tick()
        assert sum("amend: Not closed: that is no verdict" in text for text in in_review.texts("rev")) == 1

    def test_then_the_owner_is_told(self, in_review):
        step(in_review, "rev", "[a-2] done: fine"), step(in_review, "rev", "[a-2] done: fine")
        assert in_review.inbox() == [("a-2", "check_failed")]
        assert notices(in_review) == [
            '@sam a-2 (rev) gave no verdict on a-1, though it was asked again: "fine" -> qm review a-1 --by AGENT'
        ]

    def test_a_verdict_still_counts_after_that(self, in_review):
        for line in ("done", "done", "approve"):
            step(in_review, "rev", f"[a-2] {line}")
        assert in_review.row()["accepted"]

    @pytest.mark.slow
    def test_coop_reply_refuses_a_reject_with_no_remarks(self, in_review):
        assert "Say what has to change" in in_review.coop("rev", "reply", "a-2", "reject", status=1)

    def test_a_model_can_not_close_a_review_on_prose(self, in_review):
        said = in_review.say("rev", "I approve")
        assert in_review.qm.close_assignment("a-2", said)["code"] == "verdict_pending"

    @pytest.mark.slow
    def test_prose_that_the_owner_accepts_is_none(self, in_review):
        in_review.say("rev", "[a-2] approve of it, I do")
        in_review.cli("close", "a-2", "--accept")
        assert in_review.inbox() == [("a-1", "unreviewed")]


def test_prose_that_an_older_release_closed_on_keeps_its_meaning(world, monkeypatch):
    with monkeypatch.context() as older:
        older.setattr(grammar, "_OPENING", grammar._OPENING.replace("|approve|reject", ""))
        world.ask(), world.say("bee", "[a-1] reject: 3 of the 14 receipts")
        world.cli("close", "a-1", "--accept")
    assert world.cli("wait", "a-1").stdout == "reject: 3 of the 14 receipts\n"
    assert world.verify()["ok"]


def test_verify_refuses_a_verdict_that_the_agent_did_not_give(in_review):
    in_review.say("rev", "[a-2] it will do"), in_review.qm.tick()
    with (ledger := in_review.overseer.ledger).writing():
        prose = ledger.get("a-2").last_prose
        ledger.record("a-2", "sam", Closed(message=prose, outcome="done", judged_by="sam", verdict="approve"))
    with pytest.raises(Refusal, match="which its agent did not give"):
        in_review.verify()


@pytest.mark.slow
class TestTheOwner:
    def test_hears_once_of_work_that_took_two_rounds(self, sent_back):
        step(sent_back, "bee", "[a-3] done: with tests"), step(sent_back, "rev", "[a-4] approve: good")
        assert notices(sent_back) == ['@sam a-3 (bee) done, and approved by rev (a-4): "with tests" (rev:7)']

    def test_is_asked_once_after_three_rounds(self, rejected):
        rejected.qm.tick()
        assert rejected.inbox() == [("a-5", "rejected")]
        assert len(notices(rejected)) == 1

    @pytest.mark.parametrize("ending", ["failed: crashed", "declined"])
    def test_is_asked_once_if_the_review_ends_otherwise(self, in_review, ending):
        step(in_review, "rev", f"[a-2] {ending}"), in_review.qm.tick()
        assert in_review.inbox() == [("a-1", "unreviewed")]
        assert len(notices(in_review)) == 1

    def test_is_asked_once_if_the_reviewer_is_gone(self, asked):
        asked.cli("agent", "remove", "rev")
        step(asked, "bee", "[a-1] done"), asked.qm.tick()
        assert asked.inbox() == [("a-1", "unreviewed")]
        assert len(notices(asked)) == 1

    def test_is_asked_if_the_author_is_gone(self, in_review):
        in_review.cli("agent", "remove", "bee")
        step(in_review, "rev", "[a-2] reject: no tests")
        assert in_review.inbox() == [("a-1", "rejected")]

    def test_has_one_item_when_other_work_waits(self, in_review):
        in_review.ask("release", "ann", after="a-1")
        step(in_review, "rev", "[a-2] failed")
        assert len(in_review.inbox()) == 1
        assert len(notices(in_review)) == 1

    def test_doctor_reports_a_dismissed_item(self, in_review):
        step(in_review, "rev", "[a-2] failed")
        in_review.cli("inbox", "--dismiss", "a-1")
        assert "No agent will move a-1 on" in in_review.cli("doctor", status=None).output

    def test_the_sweep_reports_it_as_finished_only_once_approved(self, in_review):
        assert in_review.sweep()["finished"] == []
        step(in_review, "rev", "[a-2] approve")
        assert [item["id"] for item in in_review.sweep()["finished"]] == ["a-1"]


@pytest.mark.slow
class TestTheRework:
    def test_opens_with_the_remarks_and_the_thread(self, sent_back):
        assert request_of(sent_back, "a-3").split("\n\n")[1:] == [
            "The remarks on a-1, in rev's words (a-2):\n> reject: no tests",
            "This takes up a-1 again. Its thread:\nrequest: add slugify\ndone: added",
        ]

    def test_does_not_nest_its_thread(self, rejected):
        assert request_of(rejected, "a-5").endswith(
            "> reject: no docs\n\nThis takes up a-3 again. Its thread:\nrequest: add slugify\ndone: second try"
        )

    def test_keeps_the_terms(self, world):
        world.add("rev")
        world.ask(reviewer="rev", priority="high", expect_minutes=7, due="2h")
        step(world, "bee", "[a-1] done"), step(world, "rev", "[a-2] reject: no")
        kept = ("reviewer", "priority", "expect_minutes", "due_at")
        assert [world.row("a-3")[key] for key in kept] == [world.row()[key] for key in kept]

    def test_goes_to_the_reviewer_who_took_the_review_over(self, in_review):
        in_review.cli("reassign", "a-2", "ann")
        step(in_review, "ann", "[a-2] reject: no")
        assert in_review.row("a-3")["reviewer"] == "ann"


@pytest.mark.slow
class TestExactlyOnce:
    @pytest.mark.parametrize("lines", [1, 2, 3, 4])
    def test_a_restored_journal_asks_nothing_again(self, asked, tmp_path, lines):
        asked.cli("journal", "backup", str(backup := tmp_path / "backup.db"))
        story = ["bee [a-1] done", "rev [a-2] reject: no", "bee [a-3] done", "rev [a-4] approve"]
        for line in story[:lines]:
            step(asked, *line.split(" ", 1))
        before = open_ids(asked), asked.row()["standing"]
        asked.restore(backup)
        assert asked.qm.tick()["asked"] == []
        assert (open_ids(asked), asked.row()["standing"]) == before
        assert asked.sql("SELECT id FROM reviewed WHERE due") == []
        assert asked.verify()["ok"]

    @pytest.mark.parametrize("posts_before_it", [0, 1, 2])
    def test_a_crash_while_posting_leaves_one_review(self, asked, monkeypatch, posts_before_it):
        asked.say("bee", "[a-1] done")
        rooms, posts = type(asked.overseer.rooms), []
        real = rooms.post

        def crashing(*arguments, **options):
            if len(posts) < posts_before_it:
                posts.append(real(*arguments, **options))
            if len(posts) == posts_before_it:
                raise KeyboardInterrupt
            return posts[-1]

        with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
            patched.setattr(rooms, "post", crashing)
            asked.qm.tick()
        asked.qm.tick()
        assert [text[:19] for text in asked.texts("rev")] == ["@rev [a-2] request:"]

    def test_a_tick_looks_at_no_work_that_is_in_review(self, in_review):
        with in_review.overseer.ledger.reading():
            assert in_review.overseer.ledger.awaiting_review_step().ids() == []

    def test_karma_is_paid_once_and_only_on_acceptance(self, asked):
        asked.cli("karma", "fund", "1000")
        asked.cli("delegate", "bee", "more", "--reviewer", "rev", "--value", "100")
        paid = []
        for line in ("bee [a-2] done", "rev [a-3] reject: no", "bee [a-4] done", "rev [a-5] approve", "bee thanks"):
            step(asked, *line.split(" ", 1))
            paid += asked.sql("SELECT count(*) FROM events WHERE json_extract(data, '$.why') = 'shipped'")[0]
        assert paid == [0, 0, 0, 1, 1]


@pytest.mark.slow
class TestOwnWork:
    @pytest.mark.parametrize(
        "command",
        [
            "delegate bee more --reviewer BEE",
            "reassign a-2 bee",
            "review a-1 --by bee",
            "redo a-1 again --agent rev",
        ],
    )
    def test_it_is_refused_up_front(self, in_review, command):
        assert in_review.json(*command.split(), status=1)["code"] == "own_work"

    def test_work_does_not_pass_to_its_reviewer(self, asked):
        assert asked.json("reassign", "a-1", "rev", status=1)["code"] == "own_work"

    def test_nor_on_a_raw_line_at_the_desk(self, asked):
        asked.say("sam", "/reassign a-1 rev", "desk"), asked.qm.tick()
        assert asked.row()["agent"] == "bee"

    def test_a_team_with_the_reviewer_in_it_is_refused(self, world):
        world.add("ann", room="dev"), world.add("rev", room="dev")
        assert world.qm.delegate("dev", "add slugify", reviewer="rev")["code"] == "own_work"

    def test_the_author_of_an_earlier_attempt_is_refused(self, in_review):
        in_review.cli("redo", "a-1", "again", "--agent", "ann")
        assert in_review.json("review", "a-3", "--by", "bee", status=1)["code"] == "own_work"

    def test_the_owner_is_asked_if_the_author_becomes_the_reviewers_heir(self, asked):
        asked.set_member("rev", heir="bee")
        assert step(asked, "bee", "[a-1] done") == []
        assert asked.inbox() == [("a-1", "unreviewed")]

    def test_a_verdict_from_an_author_counts_for_nothing(self, in_review):
        in_review.set_member("bee", heir="rev")
        step(in_review, "rev", "[a-2] approve")
        assert in_review.inbox() == [("a-1", "unreviewed")]
        assert in_review.verify()["ok"]


class TestRows:
    def test_work_in_review(self, in_review):
        row = in_review.row()
        assert (row["standing"], row["accepted"]) == ('done, in review by rev (a-2): "added"', False)

    def test_work_that_was_sent_back(self, sent_back):
        row = sent_back.row()
        assert (row["standing"], row["verdict"]) == ("sent back as a-3, which is under way", "reject")

    def test_a_review(self, sent_back):
        row = sent_back.row("a-2")
        assert (row["review_of"], row["outcome"], row["verdict"]) == ("a-1", "done", "reject")

    def test_show_links_the_rounds(self, sent_back):
        assert [part["id"] for part in sent_back.json("show", "a-2")["rounds"]] == ["a-1", "a-2", "a-3"]


@pytest.mark.slow
class TestWait:
    def test_it_asks_for_the_review_itself(self, asked):
        asked.say("bee", "[a-1] done")
        assert asked.json("wait", "a-1", "--timeout", "0.1s", status=4)["code"] == "timeout"
        assert open_ids(asked) == ["a-2"]

    @pytest.mark.slow
    def test_for_what_follows_asks_for_the_review_too(self, asked):
        asked.ask("release", "ann", after="a-1"), asked.say("bee", "[a-1] done")
        asked.cli("wait", "a-2", "--timeout", "0.4s", status=4)
        assert open_ids(asked) == ["a-3"]

    def test_it_prints_the_result_that_was_accepted(self, sent_back):
        step(sent_back, "bee", "[a-3] done: with tests"), step(sent_back, "rev", "[a-4] approve")
        assert sent_back.cli("wait", "a-1").stdout == "with tests\n"

    def test_it_ends_when_the_owner_is_asked(self, rejected):
        assert rejected.json("wait", "a-1", status=3)["id"] == "a-5"

    def test_it_ends_when_the_reviewer_has_a_question(self, in_review):
        in_review.say("rev", "[a-2] blocked: which branch?")
        assert in_review.json("wait", "a-1", status=3)["id"] == "a-2"

    def test_it_fails_on_a_reject(self, sent_back):
        assert sent_back.json("wait", "a-2", status=1)["code"] == "rejected"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("output", "verdict"),
    [("approve", "approve"), ("Reject: no tests", "reject"), ("reject\\nno tests", "reject"), ("approved?", None)],
)
def test_a_program_gives_its_verdict_first(live, output, verdict):
    live.add_program("lint", f"printf '{output}'")
    live.add("bee"), live.ask(reviewer="lint")
    step(live, "bee", "[a-1] done")
    live.run_once("lint")
    assert live.row("a-2")["verdict"] == verdict


@pytest.mark.slow
def test_a_programs_output_is_no_verdict_on_plain_work(live):
    live.add_program("echo", "echo reject: this")
    live.ask(agent="echo")
    live.run_once("echo")
    assert live.row()["accepted"]


@pytest.mark.slow
def test_a_model_that_said_done_can_still_give_its_verdict(live):
    live.add_model(
        "rev", "[a-2] done: fine", {"run": "coop reply a-2 reject 'no tests'", "say": "See the Unicode case."}
    )
    live.add("bee"), live.ask(reviewer="rev")
    step(live, "bee", "[a-1] done")
    for _ in range(2):
        live.run_once("rev"), live.qm.tick()
    assert "> reject: no tests\n> \n> See the Unicode case." in request_of(live, "a-3")


def test_room_reply_gives_a_verdict(in_review):
    Room("rev", root=in_review.home.coop.path, nick="rev").reply("a-2", "approve")
    assert in_review.row()["accepted"]


@pytest.mark.slow
def test_a_models_closing_line_is_a_verdict(live):
    live.add_model("rev", "There are no tests.\n\n**[a-2] reject**")
    live.add("bee"), live.ask(reviewer="rev")
    step(live, "bee", "[a-1] done")
    live.run_once("rev")
    live.qm.tick()
    assert "> reject: There are no tests." in request_of(live, "a-3")


@pytest.mark.slow
def test_a_review_that_both_the_room_and_the_journal_have_lost_reaches_its_agent_again(asked):
    asked.say("bee", "[a-1] done: added")
    with restored_afterwards(asked):
        asked.qm.tick(), open_threads(asked, "rev"), asked.remake("rev")
    asked.qm.tick()
    assert list(open_threads(asked, "rev")) == ["a-3"]
