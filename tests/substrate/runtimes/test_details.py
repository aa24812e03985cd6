"""A final message that adds to a last word which the agent gave during its turn."""

import pytest
from support.world import eventually

SHORT = "coop reply a-1 done fixed"
DETAILS = "## Cause\n\nThe `total()` was off by $90, @ant."


@pytest.mark.slow
@pytest.mark.parametrize("final", [DETAILS, f"{DETAILS}\n\n[a-1] done: fixed"])
def test_details_are_kept_with_the_result_and_the_close_is_unchanged(live, final):
    live.add_model("bee", {"run": SHORT, "say": final})
    live.ask()
    live.run_once("bee")
    assert live.cli("result", "a-1").stdout == f"fixed\n\n{DETAILS}\n"
    assert live.sql("SELECT closing_words FROM assignments") == [("@quartermaster [a-1] done: fixed",)]


@pytest.mark.slow
@pytest.mark.parametrize("final", ["All set.", "(no reply)", "The other is harder.\n[a-2] failed"])
def test_a_final_message_that_adds_nothing_to_that_work_is_not_posted(live, final):
    live.add_model("bee", {"run": SHORT, "say": final}, "[a-2] done")
    live.ask(), live.ask()
    live.run_once("bee")
    assert [text for text in live.texts() if text.startswith("/details")] == []


@pytest.mark.slow
@pytest.mark.parametrize(("final", "result"), [(DETAILS, f"fixed\n\n{DETAILS}"), ("All set.", "fixed")])
def test_whatever_takes_the_result_waits_for_the_end_of_the_turn(live, final, result):
    live.configure('tick_every = "10m"')
    live.add_model("bee", {"run": f"{SHORT}; while [ ! -e go ]; do sleep 0.02; done", "say": final})
    live.add("ant")
    live.ask(), live.ask("review it", agent="ant", after="a-1")
    waiting = live.start("qm", "wait", "a-1")
    live.up()
    live.until("a-1", "closed")
    assert live.qm.tick()["asked"] == []
    (live.path / "go").touch()
    assert eventually(lambda: live.texts("ant"))[0].endswith(f"from bee:\n{result}")
    waiting.wait(30)
    assert waiting.log.read_text() == f"{result}\n"


@pytest.mark.slow
def test_details_go_with_a_done_that_then_passes_its_check(world):
    world.configure_table("checks", tests="true")
    world.cli("delegate", "bee", "fix it", "--check", "tests")
    world.say("bee", "[a-1] done: fixed"), world.say("bee", "/details a-1 More.")
    assert world.cli("wait", "a-1").stdout == "fixed\n\nMore.\n"


@pytest.mark.slow
def test_details_of_a_done_that_was_sent_back_are_dropped(world):
    world.configure_table("checks", tests="true")
    world.cli("delegate", "bee", "fix it", "--check", "tests")
    world.say("bee", "[a-1] done: fixed"), world.say("bee", "/details a-1 More.")
    world.cli("follow-up", "a-1", "--amend", "March too")
    world.say("bee", "[a-1] done: fixed both")
    assert world.cli("wait", "a-1").stdout == "fixed both\n"


def test_a_result_takes_details_only_once_and_only_from_its_agent(world):
    world.add("ant", room="bee")
    world.ask()
    world.say("bee", "[a-1] done: fixed")
    for nick, text in (("ant", "Forged."), ("bee", "More."), ("bee", "Rewritten.")):
        world.say(nick, f"/details a-1 {text}", "bee")
    assert world.json("result", "a-1")["details"] == "More."


def test_details_survive_a_restore(world):
    world.cli("journal", "backup", "old.db")
    world.ask()
    world.say("bee", "[a-1] done: fixed"), world.say("bee", "/details a-1 More.")
    world.restore("old.db")
    assert world.json("result", "a-1")["result"] == "fixed\n\nMore."
