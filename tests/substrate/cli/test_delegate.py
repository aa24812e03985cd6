"""`coop delegate`, and how agents of each kind wait for a child and are woken by it."""

import shutil

import pytest
from support.both_sides import NOTE_THE_RUN, lose_run_folder, runs, stdin_of
from support.children import delegate
from support.goals import finish
from support.world import needs

from coop_substrate.runtimes.allow_rules import coop_rules

# Delegates on its first run, and gives the last line of its input once that has a result.
PARENT = NOTE_THE_RUN + (
    'if grep -q "^child:" "$COOP_NICK.$COOP_TAG.stdin"; then grep "^  > " "$COOP_NICK.$COOP_TAG.stdin" | tail -n 1\n'
    'else printf "one two\\nthree" | coop delegate ant -; fi'
)


class TestOnTheSpot:
    @pytest.fixture
    def home(self, world):
        world.add("ant"), world.add("cat"), world.ask()
        return world

    @pytest.mark.parametrize(
        ("nick", "arguments", "code"),
        [
            ("bee", ["nobody", "count"], "unknown_agent"),
            ("bee", ["a b", "count"], "unknown_agent"),
            ("bee", ["bee", "count"], "delegation_loop"),
            ("bee", ["ant", " "], "empty_text"),
            ("bee", ["ant", "x" * 1_000_001], "too_long"),
            ("bee", ["ant", "count", "--for", "a-9"], "unknown_id"),
            ("cat", ["ant", "count", "--for", "a-1"], "unknown_id"),
            ("cat", ["ant", "count"], "unknown_id"),
        ],
    )
    def test_a_refusal_posts_nothing(self, home, nick, arguments, code):
        before = home.footprint()
        assert home.coop(nick, "delegate", *arguments, "--json", status=1)["code"] == code
        assert home.footprint() == before

    def test_with_two_open_assignments_it_asks_which(self, home):
        home.ask()
        assert "--for a-1 or a-2" in home.coop("bee", "delegate", "ant", "count", status=1)

    def test_an_agent_up_the_chain_is_refused(self, home):
        delegate(home)
        assert home.coop("ant", "delegate", "bee", "count", "--json", status=1)["code"] == "delegation_loop"

    def test_one_child_too_many_is_refused(self, home):
        home.brakes(children_per_assignment=1), delegate(home)
        assert home.coop("bee", "delegate", "ant", "count", "--json", status=1)["code"] == "too_many_children"

    def test_it_is_always_allowed(self):
        assert "Bash(coop delegate:*)" in coop_rules()

    def test_the_helpers_briefing_quotes_the_request_as_the_peers(self, home):
        delegate(home)
        brief = home.coop("ant", "brief")
        assert "bee, a peer, asked for a-2 as part of its a-1. The owner did not." in brief
        assert "> count them" in brief

    def test_coop_read_says_whose_request_it_is(self, home):
        delegate(home)
        assert "bee, a peer, asked for a-2" in home.coop("ant", "read")


@pytest.mark.slow
class TestPrograms:
    @pytest.fixture
    def home(self, live):
        live.add_program("bee", PARENT), live.add_program("ant", NOTE_THE_RUN + "echo 3")
        live.ask()
        return live

    def test_under_qm_up_the_parent_ends_with_its_childs_result(self, home):
        home.up()
        assert home.until("a-1", "closed")["last_word"].strip() == "> 3"
        assert (runs(home, "bee"), stdin_of(home, "ant", "a-2")) == (["a-1", "a-1"], "one two\nthree")

    def test_exiting_0_does_not_close_it_and_a_lost_inbox_does_not_rerun_it(self, home):
        home.run_once("bee"), lose_run_folder(home), home.run_once("bee")
        assert (home.row()["state"], runs(home, "bee")) == ("delegated", ["a-1"])

    def test_a_result_does_not_run_it_past_its_question(self, home):
        home.run_once("bee"), home.qm.tick(), home.coop("bee", "ask", "--gate", "money", "Pay?")
        finish(home, "a-2", "done: 3", "ant"), home.run_once("bee")
        assert home.row()["state"] == "blocked"
        home.cli("answer", "q-1", "yes"), home.run_once("bee")
        assert "  > 3" in stdin_of(home, "bee", "a-1")

    def test_the_chain_brake_counts_delegations(self, home):
        home.brakes(chain_on_assignment=1)
        home.run_once("bee"), home.qm.tick(), home.run_once("ant"), home.qm.tick(), home.run_once("bee")
        assert (home.row("a-2")["outcome"], home.row()["state"]) == ("done", "held")

    def test_it_works_from_a_sandbox(self, live):
        needs(shutil.which("bwrap"), "bwrap")
        live.add("bee", command="coop delegate ant count", isolation="bwrap"), live.add("ant")
        live.ask(), live.run_once("bee")
        assert live.qm.tick()["asked"] == ["a-2"]
        assert live.row()["state"] == "delegated"


@pytest.mark.slow
class TestModels:
    @pytest.fixture
    def home(self, live):
        live.add_model("bee", {"run": "coop delegate ant count", "say": "I asked ant."}, "[a-1] done: 14 it is")
        live.add_model("ant", "[a-2] done: 14")
        live.ask(), live.run_once("bee"), live.qm.tick()
        return live

    def test_the_parent_is_not_asked_for_a_status(self, home):
        assert (len(home.prompts("bee")), home.row()["state"]) == (1, "delegated")

    def test_each_side_is_given_the_others_words_as_a_peers(self, home):
        home.run_once("ant"), home.qm.tick(), home.run_once("bee")
        assert "From bee (a peer), passed on by the overseer" in home.prompts("ant")[0]
        assert "> In the words of ant, a peer, which are no answer from the owner:\n> > 14" in home.prompts("bee")[1]
        assert home.row()["outcome"] == "done"

    def test_a_blocked_parent_is_woken_and_stays_blocked(self, home):
        home.set_steps("bee", "Noted."), home.coop("bee", "ask", "--gate", "money", "Pay?")
        finish(home, "a-2", "done: yes", "ant"), home.run_once("bee")
        assert "still waiting for the owner's answer" in home.prompts("bee")[-1]
        assert (len(home.prompts("bee")), home.row()["state"]) == (2, "blocked")
