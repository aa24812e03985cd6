"""What goes into a proof, and the story that it tells."""

import json
import shutil

import pytest
from support.changes import Shop
from support.goals import add_goal, chain, finish
from support.manual_examples import example
from support.owner import answer, does
from support.permissions import cody  # noqa: F401
from support.proofs import prove, proved, public_key, steps, verify_proof
from support.reviews import step
from support.world import REPO

from quartermaster.proofs import file
from quartermaster.proofs.selection import select


def turn(world, about, call):
    world.say("bee", "/turn " + json.dumps({"turn": "t1", "about": about, "calls": [call], "total_calls": 1}))


def test_a_proof_tells_an_assignment_from_its_request_to_its_close(world):
    finish(world, world.ask("file the receipts"), "done: 14 filed")
    story = proved(world)
    assert (story["subject"], story["kind"]) == ("a-1", "assignment")
    assert [(event["what"], event["text"]) for event in story["events"] if event["kind"] in ("opened", "closed")] == [
        ("asked bee", "file the receipts"),
        ("closed: bee said done", "14 filed"),
    ]


def test_the_story_says_how_far_a_closes_sender_is_known_and_what_no_proof_can_show(world):
    finish(world, world.ask())
    said = verify_proof(world, prove(world)).stdout
    assert "stamped with bee's key" in said
    assert "can't show that no event was left out" in said


def test_a_proof_covers_a_word_that_no_command_had_read_yet(world):
    world.say("bee", f"[{world.ask()}] done: fine")
    assert ("a-1", "closed") in steps(proved(world))


def test_a_proof_holds_nothing_of_other_work(world):
    world.ask("file the receipts"), world.ask("SECRET merger"), world.ask("SECRET sequel", after="a-1")
    world.say("bee", "[a-2] blocked: SECRET question")
    world.say("bee", "Still at [a-1], and at the SECRET [a-2].")
    turn(world, ["a-1", "a-2"], "cat SECRET.txt")
    world.qm.tick(), world.sweep(), finish(world, "a-1"), world.sweep()
    assert {"awaited_posted", "turn_recorded", "heard", "owner_told"} < set(world.kinds())
    text = prove(world).read_text()
    assert [word for word in ("SECRET", "a-2", "a-3") if word in text] == []


def test_the_owner_is_told_of_shared_events_that_are_left_out(world):
    world.ask(), world.ask("other work")
    turn(world, ["a-2", "a-1"], "make both"), turn(world, ["a-1"], "make mine")
    result = world.json("journal", "prove", "a-1", "--out", str(out := world.path / "proof.json"))
    assert result["shared_left_out"] == 1
    assert "make mine" in out.read_text()


def test_the_owner_is_told_of_other_work_that_a_request_quotes(world):
    world.ask(), world.ask("add them up", after="a-1")
    finish(world, "a-1", "done: 14 filed")
    said = world.cli("journal", "prove", "a-2", "--out", str(out := world.path / "proof.json")).output
    assert "14 filed" in out.read_text()
    assert "names a-1" in said


def test_a_permission_request_goes_with_its_assignment(world, cody):  # noqa: F811
    cody.ask("make deploy"), world.qm.tick(), does(world.overseer, "allow", id="p-1")
    assert [kind for id, kind in steps(proved(world)) if id == "p-1"] == [
        "permission_asked",
        "permission_answered",
        "permission_ended",
    ]


def test_a_permission_request_for_two_assignments_is_left_out(world, cody):  # noqa: F811
    world.ask("other work", agent="cody"), cody.ask("make SECRET", about=("a-1", "a-2"))
    assert "SECRET" not in prove(world).read_text()
    assert "permission_awaited" in world.kinds()


@pytest.mark.slow
def test_a_change_is_proved_with_its_attempts_reviews_approval_and_landing(world):
    shop = Shop(world, reviewer="rev")
    shop.make({"slug.py": "1"}), step(world, "rev", "[a-2] reject: no tests")
    shop.done("a-3", {"test_slug.py": "2"}), step(world, "rev", "[a-4] approve: good")
    world.ask("another change", "ann"), world.cli("land", "a-1"), world.qm.tick()
    story = proved(world)
    assert story["kind"] == "change"
    assert [(id, kind) for id, kind in steps(story) if kind in ("closed", "land_ordered", "landed")] == [
        *((id, "closed") for id in ("a-1", "a-2", "a-3", "a-4")),
        *(("a-3", kind) for kind in ("land_ordered", "landed")),
    ]
    assert {id for id, _ in steps(story)} == {"a-1", "a-2", "a-3", "a-4"}
    assert {id for id, _ in steps(proved(world, "a-3"))} == {"a-3"}
    assert "qm journal prove a-1" in world.json("journal", "prove", "a-3", "--out", str(world.path / "p"))["note"]


def test_a_goal_is_proved_with_its_plan_approval_and_steps(world):
    add_goal(world, chain(2)), add_goal(world, chain(1, title="SECRET"))
    answer(world.overseer, "q-1", "yes"), world.qm.tick()
    finish(world, "a-1"), finish(world, "a-2"), world.ask("SECRET")
    story = proved(world, "g-1")
    assert [(id, kind) for id, kind in steps(story) if id[0] != "a" or kind == "closed"] == [
        *(("g-1", "goal_proposed"), ("q-1", "question_asked"), ("q-1", "question_answered"), ("g-1", "goal_started")),
        *(("a-1", "closed"), ("a-2", "closed"), ("g-1", "goal_ended")),
    ]
    assert "SECRET" not in json.dumps(story)


def test_finding_a_subjects_events_takes_no_more_steps_in_a_longer_journal(world):
    def sqlite_steps():
        taken = []
        journal.db.set_progress_handler(lambda: taken.append(1), 1)
        with journal.reading():
            select(journal, "g-1")
        journal.db.set_progress_handler(None, 1)
        return len(taken)

    journal = world.overseer.journal
    add_goal(world, chain(2)), answer(world.overseer, "q-1", "yes"), world.qm.tick()
    add_goal(world, chain(1, title="first"), yes=True), sqlite_steps()
    short = sqlite_steps()
    for number in range(5):
        add_goal(world, chain(3, title=f"other {number}"), yes=True)
    assert sqlite_steps() == short


def test_nobodys_text_can_act_on_a_terminal_or_pose_as_an_event(world):
    finish(world, world.ask(), "done: \x1b[2J\u202e\r\n9  2026-03-02T09:00:00.000Z  a-1  sam approved\u2028it")
    said = verify_proof(world, prove(world)).stdout
    assert [line.split()[0] for line in said.split("\n") if "sam approved" in line] == ["|"]
    assert not {"\x1b", "\u202e", "\r", "\u2028"} & set(said)


@pytest.mark.parametrize("id", ["a-9", "g-9", "q-1", "", "a-1' OR '1"])
def test_an_id_that_is_no_work_is_refused(world, id):
    world.ask(), add_goal(world, chain(1))
    assert world.json("journal", "prove", id, "--out", str(world.path / "p"), status=1)["code"] == "unknown_id"


def test_an_event_that_was_edited_after_its_checkpoint_gets_no_proof(world):
    world.ask(), world.cli("journal", "checkpoint"), world.sql("DROP TRIGGER events_are_never_changed")
    world.sql("UPDATE events SET data = replace(data, 'receipts', 'invoices')")
    assert world.json("journal", "prove", "a-1", "--out", str(world.path / "p"), status=1)["code"] == "chain_broken"


def test_a_file_that_is_there_is_not_replaced(world):
    world.ask()
    assert world.json("journal", "prove", "1", "--out", str(world.home.journal), status=1)["code"] == "file_exists"
    assert world.verify()["ok"]


def test_a_proof_that_no_verifier_would_read_is_not_written(world, monkeypatch):
    world.ask(), monkeypatch.setattr(file, "MOST_BYTES", 1_000)
    assert world.json("journal", "prove", "a-1", "--out", str(out := world.path / "p"), status=1)["code"] == "too_long"
    assert not out.exists()


@pytest.mark.slow
def test_the_manuals_proof_verifies_where_there_is_no_home(world, tmp_path):
    finish(world, world.ask())
    (office := tmp_path / "office").mkdir()
    world.run("sh", "-ec", example("proofs", "qm journal prove"), cwd=office)
    assert (office / "key.txt").read_text().strip() == public_key(world)
    world.qm.close(), shutil.rmtree(world.path), shutil.copytree(REPO / "examples", office / "examples")
    assert "closed: bee said done" in world.run("sh", "-ec", example("proofs", "qm journal verify-"), cwd=office).stdout
    assert "of 'a-1' verify" in world.run("sh", "-ec", example("proofs", "python examples"), cwd=office).stdout
