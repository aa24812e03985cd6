"""Work that is stuck while other work waits for it, and what the owner can do about that."""

import pytest
from support.goals import requests_in


@pytest.fixture
def diamond(world):
    """a-2 and a-3 wait for a-1, and a-4 for both."""
    world.add("ant"), world.ask()
    for after in ("a-1", "a-1", ["a-2", "a-3"]):
        world.ask("go on", "ant", after=after)
    return world


@pytest.fixture
def stuck(diamond):
    diamond.say("bee", "[a-1] failed: no disk")
    return diamond


def item(world):
    [only] = world.json("inbox")["items"]
    return only


def stranded(world):
    return [notice["id"] for notice in world.qm.tick()["told"] if notice["about"] == "stranded"]


def waiting(world):
    return [row["id"] for row in world.qm.assignments()["waiting"]]


class TestTheItem:
    @pytest.mark.slow
    def test_it_names_all_that_waits_and_the_four_ways_on(self, stuck):
        shown = item(stuck)
        assert shown["text"] == "ended failed, and holds up 3 requests: a-2 (ant), a-3 (ant), a-4 (ant)"
        assert shown["command"].split(", or ") == [
            *("qm redo a-1", "qm redo a-1 --agent AGENT", "qm skip a-1", "qm drop a-1 --count 3")
        ]

    @pytest.mark.slow
    def test_a_long_list_is_cut_and_counted(self, stuck):
        for _ in range(9):
            stuck.ask(after="a-4")
        assert "12 requests: a-2 (ant)" in (text := item(stuck)["text"])
        assert text.endswith("a-11 (bee) and 2 more")

    def test_it_is_told_once_even_if_fewer_come_to_wait(self, stuck):
        told = stranded(stuck) + stranded(stuck)
        stuck.cli("follow-up", "a-2", "go ahead")
        assert told + stranded(stuck) == ["a-1"]

    @pytest.mark.slow
    def test_a_retry_that_fails_is_told_and_listed_afresh(self, stuck):
        stuck.qm.tick(), stuck.cli("inbox", "--dismiss", "a-1"), stuck.cli("redo", "a-1", "again")
        stuck.say("bee", "[a-5] failed")
        assert (stranded(stuck), stuck.inbox()) == (["a-5"], [("a-5", "stranded")])

    @pytest.mark.slow
    def test_doctor_finds_a_problem_once_it_is_dismissed(self, stuck):
        stuck.cli("inbox", "--dismiss", "a-1")
        assert "holds up 3 requests" in stuck.cli("doctor", status=1).stdout

    @pytest.mark.slow
    def test_work_with_no_verdict_has_one_item_which_offers_to_overrule(self, world):
        world.add("rev"), world.cli("delegate", "bee", "write it", "--reviewer", "rev"), world.ask(after="a-1")
        world.say("bee", "[a-1] done"), world.qm.tick(), world.say("rev", "[a-3] failed")
        assert {"stranded", "unreviewed"} & {notice["about"] for notice in world.qm.tick()["told"]} == {"stranded"}
        assert "qm overrule a-1 approve" in item(world)["command"]


class TestStandIns:
    def test_what_waits_gets_the_retrys_result(self, stuck):
        stuck.cli("redo", "a-1", "again")
        assert stuck.qm.assignments()["waiting"][0]["standing"].endswith("waits for a-1 (now a-5) to be done")
        stuck.say("bee", "[a-5] done: 7"), stuck.qm.tick()
        assert stuck.texts("ant")[0].endswith("The result of a-5, from bee:\n7")
        assert stuck.verify()["ok"]

    def test_a_finished_forerunner_that_is_redone_is_waited_for_again(self, diamond):
        diamond.say("bee", "[a-1] done"), diamond.cli("redo", "a-1", "again")
        assert diamond.qm.tick()["asked"] == []

    @pytest.mark.slow
    def test_a_cancelled_request_is_retried_with_its_amendments(self, diamond):
        diamond.cli("follow-up", "a-2", "--amend", "March too"), diamond.cli("close", "a-2", "--cancel")
        assert diamond.json("redo", "a-2")["request"].endswith("amend: March too")

    @pytest.mark.slow
    def test_what_waits_through_a_stand_in_is_dropped_too(self, world):
        world.ask(), world.ask(after="a-1"), world.ask(after="a-2")
        world.cli("close", "a-2", "--cancel"), world.cli("redo", "a-2"), world.say("bee", "[a-1] failed")
        assert world.json("drop", "a-1")["dropped"] == ["a-3", "a-4"]

    @pytest.mark.slow
    def test_a_second_retry_is_refused_while_the_first_is_under_way(self, stuck):
        stuck.cli("redo", "a-1")
        assert stuck.json("redo", "a-1", status=1)["code"] == "moved_on"

    def test_new_work_may_wait_for_failed_work_that_is_being_retried(self, stuck):
        stuck.cli("redo", "a-1", "again")
        assert stuck.qm.delegate("ant", "more", after="a-1")["state"] == "waiting"

    def test_the_retrys_agent_is_told_what_waits(self, stuck):
        stuck.cli("redo", "a-1", "again")
        assert "from your result: a-2 (ant), a-3 (ant)." in stuck.coop("bee", "brief")


class TestSkip:
    def test_what_waits_goes_ahead_and_is_told_so(self, stuck):
        assert stuck.json("skip", "a-1")["asked"] == ["a-2", "a-3"]
        assert stuck.texts("ant")[0].endswith("a-1, which the owner skipped. There is no result from it.")
        assert (stuck.inbox(), stuck.verify()["ok"]) == ([], True)

    @pytest.mark.slow
    def test_a_request_that_was_cancelled_unasked_can_be_skipped(self, diamond):
        diamond.cli("close", "a-2", "--cancel"), diamond.cli("skip", "a-2")
        diamond.say("bee", "[a-1] done"), diamond.qm.tick(), diamond.say("ant", "[a-3] done")
        assert diamond.qm.tick()["asked"] == ["a-4"]

    def test_in_chat(self, stuck):
        assert "a-1: skipped" in stuck.tell("/skip a-1")

    def test_an_agents_line_skips_nothing(self, stuck):
        stuck.say("bee", f"/skipped a-1 {stuck.row()['evidence']}")
        assert stuck.qm.tick()["asked"] == []


class TestDrop:
    def test_all_that_waits_is_cancelled_on_one_line(self, stuck):
        result = stuck.json("drop", "a-1")
        assert (result["dropped"], waiting(stuck), stuck.inbox()) == (["a-2", "a-3", "a-4"], [], [])
        assert stuck.sql("SELECT DISTINCT citation FROM messages WHERE kind = 'dropped'") == [(result["evidence"],)]
        assert stuck.verify()["ok"]

    def test_it_is_refused_if_more_waits_than_was_shown(self, stuck):
        stuck.ask(after="a-4")
        assert stuck.json("drop", "a-1", "--count", "3", status=1)["code"] == "moved_on"
        assert len(waiting(stuck)) == 4

    def test_a_withdrawn_redo_no_longer_stands_for_the_request_that_it_took_up(self, diamond):
        diamond.cli("close", "a-2", "--cancel"), diamond.cli("redo", "a-2"), diamond.ask(after="a-5")
        diamond.cli("close", "a-5", "--cancel")
        assert diamond.json("drop", "a-5")["dropped"] == ["a-6"]

    def test_it_reaches_what_waits_through_a_redo_that_is_still_waiting(self, diamond):
        diamond.cli("close", "a-2", "--cancel"), diamond.cli("redo", "a-2"), diamond.ask(after="a-2")
        diamond.say("bee", "[a-1] failed")
        assert diamond.json("drop", "a-1")["dropped"] == ["a-3", "a-4", "a-5", "a-6"]

    @pytest.mark.slow
    def test_a_restore_does_not_revive_it_though_the_work_has_been_redone(self, stuck):
        stuck.cli("journal", "backup", "before"), stuck.cli("drop", "a-1"), stuck.cli("redo", "a-1", "again")
        stuck.say("bee", "[a-5] done"), stuck.restore("before"), stuck.qm.tick()
        assert (waiting(stuck), stuck.texts("ant")) == ([], [])


@pytest.mark.parametrize("command", ["skip", "drop"])
class TestRefusals:
    @pytest.mark.slow
    @pytest.mark.parametrize(("id", "code"), [("a-1", "not_stuck"), ("a-2", "not_stuck"), ("a-9", "unknown_id")])
    def test_only_stuck_work_is_decided(self, diamond, command, id, code):
        assert diamond.json(command, id, status=1)["code"] == code

    def test_a_word_on_work_that_has_been_taken_up_again_is_out_of_date(self, stuck, command):
        stuck.cli("redo", "a-1", "again"), stuck.say("bee", "[a-5] failed")
        assert stuck.json(command, "a-1", status=1)["reason"].endswith(f"If you mean that: qm {command} a-5")


def test_a_skip_outlasts_a_restore(stuck):
    stuck.cli("journal", "backup", "before"), stuck.cli("skip", "a-1"), stuck.restore("before"), stuck.qm.tick()
    assert (stuck.kinds().count("ruled"), requests_in(stuck, "ant")) == (1, ["a-2", "a-3"])


class TestAmending:
    def test_the_change_goes_with_the_request_and_outlasts_a_restore(self, diamond):
        diamond.cli("journal", "backup", "before"), diamond.cli("follow-up", "a-2", "--amend", "March\n  too")
        diamond.restore("before"), diamond.say("bee", "[a-1] done: 7"), diamond.qm.tick()
        assert diamond.texts("ant")[0].split("\n\n")[:2] == ["@ant [a-2] request: go on", "amend: March\n  too"]

    def test_it_does_not_release_stranded_work(self, stuck):
        assert "The change goes with the request" in stuck.cli("follow-up", "a-2", "--amend", "March too").stdout
        assert stuck.texts("ant") == []

    def test_its_key_still_holds_once_the_request_is_posted(self, diamond):
        diamond.qm.follow_up("a-2", "March too", amend=True, key="k")
        diamond.say("bee", "[a-1] done"), diamond.qm.tick()
        assert diamond.qm.follow_up("a-2", "March too", amend=True, key="k")["repeated"]


def test_a_program_sees_its_room_and_a_lone_result_as_they_were_written(world):
    world.add_program("sum", "cat")
    world.ask("add", "sum"), world.ask("add more", "sum", after="a-1")
    world.say("sum", "[a-1] done: 3\n4"), world.qm.tick()
    assert world.lines("sum") == [
        *("@sum [a-1] request: add", "[a-1] done: 3\n4"),
        "@sum [a-2] request: add more\n\nThe result of a-1, from sum:\n3\n4",
    ]


def test_only_the_owner_sends_a_request_past_a_rejection(world):
    world.add("ant"), world.ask()
    world.ask("release it", "ant", after="a-1")
    world.say("bee", "[a-1] reject: do not ship")
    assert world.qm.follow_up("a-2", "go ahead")["code"] == "verdict_pending"
    assert waiting(world) == ["a-2"]
    world.cli("follow-up", "a-2", "go ahead")
    assert waiting(world) == []
