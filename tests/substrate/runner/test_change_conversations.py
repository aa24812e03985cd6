"""A model agent has a conversation for each change, and a turn serves one change."""

import re
import shutil
from datetime import timedelta

import pytest
from support.project_turns import Shop
from support.real_clis import Terminal
from support.repositories import git
from support.world import eventually

from coop_substrate.inbox import Inbox, notes
from coop_substrate.roster.members import load_roster
from coop_substrate.runner import conversation
from coop_substrate.workspaces import ports, worktrees

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(live):
    live.add_model("bee", "Nothing to say.", room="office")
    return Shop(live)


def turn(shop, tag, say=None, **terms):
    """Have bee take a turn on a new request. Return the conversation that it resumed, if any."""
    shop.world.set_steps("bee", say or f"[{tag}] done")
    shop.ask(tag, **terms), shop.run()
    return resumed(shop)


def resumed(shop):
    return "".join(re.findall(r"--resume (\S+)", (shop.world.path / "bee.argv").read_text()))


def review_of(shop, change):
    return {"change": change, "review_of": change, "commit": git(shop.repository, "rev-parse", "HEAD")}


def noted(shop, key):
    with Inbox.open(shop.root.runner_inbox("bee"), shop.world.rooms, "bee") as inbox:
        return inbox.note(key)


def test_each_change_starts_a_conversation_and_a_rework_resumes_it(shop):
    assert [turn(shop, "a-1"), turn(shop, "a-2"), turn(shop, "a-3", change="a-1")] == ["", "", "in-a-1"]


def test_the_general_conversation_goes_on_beside_them(shop):
    assert [turn(shop, "a-1", project=""), turn(shop, "a-2"), turn(shop, "a-3", project="")] == ["", "", "one"]


def test_the_reviews_of_one_change_share_one(shop):
    turns = [turn(shop, tag, f"[{tag}] approve", **review_of(shop, "a-1")) for tag in ("a-2", "a-3")]
    assert turns == ["", "in-a-1-review"]


def test_an_id_that_is_used_again_on_another_branch_starts_afresh(shop):
    assert [turn(shop, "a-1"), turn(shop, "a-2", change="a-1", branch="qm/a-1-0000")] == ["", ""]


def test_a_reset_covers_the_changes(live, shop):
    turn(shop, "a-1")
    assert live.json("agent", "reset", "bee")["conversation"] == "in-a-1"
    assert turn(shop, "a-2", change="a-1") == ""


def test_a_full_conversation_of_a_change_is_no_reason_to_retire(live, shop):
    turn(shop, "a-1", {"say": "[a-1] done", "context": 90_000}), turn(shop, "a-2", project="")
    assert "context is" not in live.prompts("bee")[1]


def test_a_full_general_conversation_is_not_reported_to_a_change(live, shop):
    turn(shop, "a-1", {"say": "[a-1] done", "context": 90_000}, project=""), turn(shop, "a-2")
    turn(shop, "a-3", project="")
    assert ["context is 90% full" in prompt for prompt in live.prompts("bee")] == [False, False, True]


@pytest.mark.parametrize(("is_closed", "is_removed"), [(True, True), (True, False), (False, True)])
def test_it_is_dropped_in_time_once_its_work_and_workspace_have_gone(shop, monkeypatch, is_closed, is_removed):
    turn(shop, "a-1")
    is_closed and shop.close(room="office")
    is_removed and shutil.rmtree(shop.folder())
    monkeypatch.setattr(conversation, "KEPT_UNUSED", timedelta(minutes=-1))
    turn(shop, "a-2", project="")
    kept = noted(shop, notes.conversation(notes.conversation_name(worktrees.existing(shop.root)[0])))
    assert (kept is None) == (is_closed and is_removed)


def test_a_takeover_opens_the_general_conversation_once_the_workspace_has_gone(shop):
    turn(shop, "a-1", project=""), turn(shop, "a-2"), shutil.rmtree(shop.folder("a-2"))
    roster = load_roster(shop.root)
    assert conversation.latest(shop.root, roster, roster.agent("bee")) == ("one", roster.agent("bee"))


def test_a_takeover_opens_the_latest_change_in_its_workspace(live):
    live.add_live("bee", ["[a-1] done"])
    (shop := Shop(live)).ask(), shop.run()
    (live.path / "claude").write_text('#!/bin/sh\necho "open in $(basename "$PWD")"; read -r line')
    terminal = Terminal("qm", "agent", "takeover", "bee", cwd=live.path, env=live.env())
    try:
        terminal.until("open in a-1")
        assert (shop.at_work_in(shop.folder()), shop.at_work_in(live.path)) == (["bee"], [])
    finally:
        terminal.child.close(force=True)


def test_a_turn_is_told_nothing_of_other_work(live, shop):
    live.set_steps("bee", "[a-1] done", "[a-2] done", "[a-3] done")
    shop.ask(text="apples"), shop.ask("a-2", text="pears"), shop.ask("a-3", text="plums", project=""), shop.run()
    told = [re.findall("apples|pears|plums", prompt) for prompt in live.prompts("bee")]
    assert told == [["apples"], ["pears"], ["plums"]]


def test_a_peers_answer_goes_to_the_change_that_asked(live, shop):
    live.add("ant", room="office")
    turn(shop, "a-1", "@ant which currency?"), turn(shop, "a-2")
    live.set_steps("bee", "[a-1] done"), live.say("ant", "@bee euros", "office"), shop.run()
    assert (resumed(shop), len(shop.said("done", room="office"))) == ("in-a-1", 1)


class TestTheBriefing:
    def test_it_says_where_the_agent_is_and_who_commits(self, live, shop):
        turn(shop, "a-1")
        port = ports.given(shop.root, worktrees.existing(shop.root)[0])
        assert (
            f"Work only in {shop.folder()}, a git worktree of shop on the branch qm/a-1-1f3c. When you say done, the "
            f"host commits all that is there, so do not commit. Its ports are {port} to {port + 9}."
        ) in live.prompts("bee")[0]

    def test_a_reviewer_is_told_what_its_checkout_is(self, live, shop):
        turn(shop, "a-2", "[a-2] approve", **review_of(shop, "a-1"))
        assert f"Review in {shop.folder('a-1-review')}, your own checkout" in live.prompts("bee")[0]

    def test_a_rework_with_every_term_tells_of_the_conflicts_within_the_size_target(self, live, shop):
        live.configure_table("checks", tests="python -m pytest -q")
        terms = {"check": "tests", "priority": "high", "due_at": "2099-01-04T17:00:00Z", "reviewer": "ant"}
        turn(shop, "a-1")
        turn(shop, "a-2", change="a-1", onto=git(shop.repository, "rev-parse", "HEAD"), awaited_by=("a-9",), **terms)
        assert "conflicts are marked in the files" in (prompt := live.prompts("bee")[1])
        assert len(prompt) - len("fix the total") < 600

    def test_coop_brief_in_a_turn_names_the_workspace(self, shop):
        turn(shop, "a-1", {"run": "coop brief >brief", "say": "[a-1] done"})
        assert f"Work only in {shop.folder()}" in (shop.folder() / "brief").read_text()


class TestALiveTurn:
    @pytest.mark.parametrize("runtime", ["claude", "codex", "acp"])
    def test_a_call_waits_for_the_owner_by_default(self, live, runtime):
        live.add_live("bee", [{"ask": "pwd >where"}, "[a-1] done"], runtime=runtime)
        (shop := Shop(live)).ask()
        with shop.running():
            live.permit("bee", live.permission_request("bee", 1), allow=True), shop.nudge()
            eventually(lambda: shop.said("done"))
        assert (shop.folder() / "where").read_text() == f"{shop.folder()}\n"

    def test_an_explicit_deny_stands(self, live):
        live.add_live("bee", [{"ask": "true"}, "[a-1] done"], prompts="deny")
        (shop := Shop(live)).ask()
        with shop.running():
            assert eventually(lambda: live.heard("bee")) == ["denied: denied"]

    def test_it_is_steered_with_nothing_of_other_work(self, live):
        live.add_live("bee", [{"run": "touch begun"}, {"hear": True}, {"sleep": 600}])
        (shop := Shop(live)).ask(), shop.ask("a-2")
        with shop.running():
            eventually((shop.folder() / "begun").exists)
            shop.tell("amend", "pears", "a-2"), shop.tell("answer", "plums", "q-1"), shop.tell("amend", "apples")
            assert "apples" in eventually(lambda: live.heard("bee"))[0]

    def test_a_file_of_the_workspace_is_handed_over(self, live):
        live.add_live("bee", [{"run": "echo 14 >report.md; coop reply a-1 done --file report.md filed"}, "Done."])
        (shop := Shop(live)).ask(), shop.run()
        assert "report.md" in shop.said("done")[0]
