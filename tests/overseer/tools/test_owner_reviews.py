"""`qm review`, `qm overrule` and `qm redo`."""

# ruff: noqa: F811
import shlex

import pytest
from support.both_sides import restored_afterwards
from support.manual_examples import example
from support.reviews import asked, in_review, rejected, request_of, sent_back, step  # noqa: F401


@pytest.mark.slow
def test_the_manuals_first_example(world):
    world.add("ann"), world.add("rev"), world.add("ops")
    for command in example("reviews", "qm delegate").splitlines():
        world.cli(*shlex.split(command)[1:])
    story = ["ann [a-1] done", "rev [a-3] reject: no tests", "ann [a-4] done", "rev [a-5] approve"]
    assert [step(world, *line.split(" ", 1)) for line in story] == [["a-3"], ["a-4"], ["a-5"], ["a-2"]]


def test_the_manuals_ruling(in_review):
    command, _, printed = example("reviews", "$ qm overrule").partition("\n")
    assert in_review.cli(*shlex.split(command)[2:]).stdout == printed


class TestReview:
    def test_of_done_work_is_asked_at_once(self, world):
        world.add("rev"), world.ask(), step(world, "bee", "[a-1] done")
        assert world.cli("review", "a-1", "--by", "rev").stdout == "a-1: rev is asked to review it, as a-2.\n"
        assert not world.row()["accepted"]

    def test_of_open_work_is_asked_once_it_is_done(self, asked):
        asked.cli("review", "a-1", "--by", "ann")
        step(asked, "bee", "[a-1] done")
        assert asked.row("a-2")["agent"] == "ann"

    def test_of_waiting_work_is_asked_once_across_a_restore(self, asked, tmp_path):
        asked.ask("first"), asked.ask("then", after="a-2")
        asked.cli("journal", "backup", str(backup := tmp_path / "backup.db"))
        asked.cli("review", "a-3", "--by", "ann")
        step(asked, "bee", "[a-2] done")
        assert step(asked, "bee", "[a-3] done") == ["a-4"]
        asked.restore(backup)
        assert asked.qm.tick()["asked"] == []

    def test_by_another_cancels_the_one_under_way(self, in_review):
        result = in_review.json("review", "a-1", "--by", "ann")
        assert (result["cancelled"], result["asked"]) == ("a-2", "a-3")
        assert in_review.texts("rev")[-1].startswith("@rev [a-2] cancel")

    def test_of_failed_work_is_refused(self, asked):
        asked.say("bee", "[a-1] failed")
        assert asked.json("review", "a-1", "--by", "ann", status=1)["code"] == "already_closed"


@pytest.mark.slow
class TestOverrule:
    def test_approving_cancels_the_review(self, in_review):
        assert in_review.json("overrule", "a-1", "approve")["cancelled"] == "a-2"
        assert in_review.row()["accepted"]

    def test_approving_cancels_the_rework_and_passes_the_first_result_on(self, sent_back):
        sent_back.ask("release", "ann", after="a-1")
        assert sent_back.json("overrule", "a-1", "approve")["cancelled"] == "a-3"
        sent_back.qm.tick()
        assert request_of(sent_back, "a-4").endswith("added")

    def test_the_first_id_names_the_attempt_that_the_owner_was_asked_about(self, rejected):
        assert rejected.json("overrule", "a-1", "approve")["id"] == "a-5"
        assert rejected.inbox() == []

    def test_rejecting_sends_the_remarks_back(self, in_review):
        step(in_review, "rev", "[a-2] approve")
        in_review.cli("overrule", "a-1", "reject", "wrong name")
        assert "The owner rejected a-1:\n> wrong name" in request_of(in_review, "a-3")

    def test_rejecting_after_approving_sends_it_back_again(self, sent_back):
        sent_back.cli("overrule", "a-1", "approve")
        assert sent_back.json("overrule", "a-1", "reject", "on second thoughts")["asked"] == "a-4"

    def test_rejecting_needs_remarks(self, in_review):
        assert in_review.json("overrule", "a-1", "reject", status=1)["code"] == "empty_text"

    def test_it_does_not_fall_on_a_rework_that_the_owner_has_not_seen(self, sent_back):
        step(sent_back, "bee", "[a-3] done: other code")
        assert sent_back.json("overrule", "a-1", "approve", status=1)["code"] == "moved_on"

    def test_it_is_refused_if_a_verdict_came_since_the_version(self, in_review):
        seen = in_review.row()["version"]
        step(in_review, "rev", "[a-2] reject: it deletes files")
        refusal = in_review.json("overrule", "a-1", "approve", "fine by me", "--if-version", seen, status=1)
        assert (refusal["code"], refusal["text"]) == ("moved_on", "fine by me")

    def test_the_rows_version_is_the_current_one(self, in_review):
        assert in_review.json("overrule", "a-1", "approve", "--if-version", in_review.row()["version"])["ok"]

    def test_an_agent_can_not_rule(self, in_review):
        step(in_review, "bee", "/ruling a-1 approve cancels=a-2")
        assert not in_review.row()["accepted"]

    def test_it_works_in_chat(self, in_review):
        assert in_review.tell("/overrule a-1 approve fine") == "a-1: approved by you. a-2 is cancelled."


@pytest.mark.parametrize("command", ["overrule a-1 approve", "overrule a-1 reject no", "review a-1 --by ann"])
@pytest.mark.slow
def test_an_order_means_the_same_after_a_restore(asked, tmp_path, command):
    def stands():
        return [(row["id"], row["state"], row["standing"]) for row in map(asked.row, ("a-1", "a-2"))]

    asked.cli("journal", "backup", str(backup := tmp_path / "backup.db"))
    step(asked, "bee", "[a-1] done")
    asked.cli(*command.split())
    before = [standing[:2] for standing in stands()], stands()[0]
    asked.restore(backup)
    assert asked.qm.tick()["asked"] == []
    assert ([standing[:2] for standing in stands()], stands()[0]) == before
    assert asked.verify()["ok"]


@pytest.mark.slow
class TestRedo:
    def test_with_no_text_repeats_the_request_exactly(self, world):
        world.ask("one\n  two\n"), world.say("bee", "[a-1] failed")
        world.cli("redo", "a-1")
        assert request_of(world, "a-2") == request_of(world, "a-1")

    def test_with_no_text_keeps_the_amendments(self, world):
        world.ask("file them"), world.qm.follow_up("a-1", "March too", amend=True), world.say("bee", "[a-1] failed")
        world.cli("redo", "a-1")
        assert request_of(world, "a-2") == "file them\n\namend: March too"

    def test_of_done_work_needs_text(self, in_review):
        assert in_review.json("redo", "a-1", status=1)["code"] == "empty_text"

    def test_can_leave_out_the_thread(self, in_review):
        in_review.cli("redo", "a-1", "just this", "--no-thread")
        assert request_of(in_review, "a-3") == "just this"

    def test_cancels_the_review_under_way(self, in_review):
        in_review.cli("redo", "a-1", "again")
        assert in_review.row("a-2")["outcome"] == "cancelled"

    def test_does_not_nest_threads(self, world):
        world.ask("first")
        for id, text in (("a-1", "second"), ("a-2", "third")):
            world.say("bee", f"[{id}] done: did {id}"), world.cli("redo", id, text)
        assert request_of(world, "a-3") == (
            "third\n\nThis takes up a-2 again. Its thread:\nrequest: first\nrequest: second\ndone: did a-2"
        )

    def test_drops_a_deadline_that_has_passed(self, world):
        world.ask(due="1h"), world.say("bee", "[a-1] failed"), world.wait(hours=2)
        world.qm.as_owner("redo", id="a-1")
        assert world.row("a-2")["due_at"] is None

    def test_of_a_request_that_was_cancelled_before_it_was_asked_waits_again(self, world):
        world.ask(), world.ask("second", after="a-1"), world.ask("third", after="a-2")
        world.cli("close", "a-2", "--cancel")
        assert world.json("redo", "a-2")["state"] == "waiting"
        assert step(world, "bee", "[a-1] done") == ["a-4"]
        assert step(world, "bee", "[a-4] done") == ["a-3"]

    def test_of_a_review_is_a_review(self, in_review):
        step(in_review, "rev", "[a-2] failed")
        in_review.cli("redo", "a-2", "--agent", "ann")
        step(in_review, "ann", "[a-3] approve")
        assert in_review.row()["accepted"]

    def test_does_not_fork_work_that_is_being_reworked(self, sent_back):
        assert sent_back.json("redo", "a-1", "again", status=1)["code"] == "moved_on"

    def test_after_three_rounds_takes_up_the_last_and_is_safe_to_retry(self, rejected):
        results = [rejected.json("redo", "a-1", "once more", "--key", "k") for _ in range(2)]
        assert [result["id"] for result in results] == ["a-7", "a-7"]
        assert rejected.row("a-7")["redo_of"] == "a-5"


@pytest.mark.slow
def test_an_approval_does_not_cover_for_a_later_redo_that_fails(in_review):
    in_review.cli("overrule", "a-1", "approve"), in_review.cli("redo", "a-1", "March too")
    in_review.ask("release", "ann", after="a-1")
    assert step(in_review, "bee", "[a-3] failed: no") == []


@pytest.mark.slow
@pytest.mark.parametrize("order", [("review", "a-1", "--by", "rev"), ("overrule", "a-1", "reject", "no")], ids=" ".join)
def test_an_order_that_a_restored_journal_reads_before_the_works_room_still_counts(world, order):
    world.add("rev")
    room, away = world.log("bee").parent, world.path / "away"
    with restored_afterwards(world):
        world.ask(), step(world, "bee", "[a-1] done")
        room.rename(away), world.log("rev").parent.rename(world.path / "gone")  # So the order can't be carried out.
        world.cli(*order)
    world.qm.tick(), away.rename(room)
    assert not world.row()["accepted"]
