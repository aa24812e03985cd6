"""What a model is told, and when it is told again."""

import json

import pytest
from support.briefings import Conversation, inbox_of

from coop_substrate.runtimes.briefing.prompt import HOOK_CHARACTERS, brief
from coop_substrate.runtimes.registry import runtime_for
from coop_substrate.runtimes.turn_outcome import choose_batch


@pytest.fixture
def coder(world):
    world.add("coder", runtime="claude", role="keeps the shop")
    return Conversation(world, "coder")


@pytest.fixture
def briefed(world, coder):
    world.ask("the first job", agent="coder")
    coder.turn()
    world.ask("the second job", agent="coder")
    return coder


@pytest.mark.slow
def test_a_request_comes_with_its_terms(world, coder):
    world.configure_table("checks", tests="python3 -m pytest -q tests/unit")
    world.cli("delegate", "coder", "fix it", "--due", "2099-03-02T11:00", "--check", "tests", "--priority", "high")
    world.cli("delegate", "bee", "release it", "--after", "a-1")
    assert coder.turn().partition("> fix it\n")[2].splitlines() == [
        "Priority: high.",
        "Deadline: 2099-03-02T11:00Z.",
        "Your done counts once the check tests (`python3 -m pytest -q tests/unit`) passes.",
        "Waiting to start from your result: a-2 (bee).",
    ]


@pytest.mark.parametrize(
    "command",
    [
        "DB=hunter make test",
        "curl https://u:hunter@ci",
        "ci --token hunter",
        "ci -phunter",
        "ci hunter8f3a9c",
        "ci 'hunter'",
    ],
)
def test_a_check_that_may_hold_a_secret_is_only_named(world, coder, command):
    world.configure_table("checks", tests=command)
    world.cli("delegate", "coder", "fix it", "--check", "tests")
    assert "Your done counts once the check tests passes." in coder.turn()


def test_work_that_was_deferred_itself_is_told_what_waits_for_it(world, coder):
    world.ask()
    world.ask("build it", agent="coder", after="a-1")
    world.ask("release it", after="a-2")
    world.say("bee", "[a-1] done")
    world.qm.tick()
    assert "from your result: a-3 (bee)." in coder.turn()


def test_a_cancelled_request_no_longer_waits_for_the_result(world):
    world.ask()
    world.ask("release it", after="a-1")
    world.cli("close", "a-2", "--cancel")
    world.qm.tick()
    assert "from your result" not in world.coop("bee", "brief")


def test_what_waits_for_a_result_is_posted_once_and_wakes_nobody(world, coder):
    world.ask(agent="coder")
    coder.turn()
    world.ask("release it", after="a-1")
    world.qm.tick(), world.qm.tick()
    assert world.lines("coder")[1:] == ['/awaited a-1 {"by": ["a-2 (bee)"]}']
    with inbox_of(world, "coder") as inbox:
        assert inbox.waiting() == []


def test_the_peers_roles_are_given(world, coder):
    world.add("ann", room="coder", role="reviews\n## Gates", owns=["billing"])
    assert "\n- ann: reviews ## Gates; looks after billing\n" in coder.turn()


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({}, "Your permission mode is acceptEdits."),
        ({"allowed_tools": ["Bash(make:*)"]}, "Always allowed: the coop commands above, Bash(make:*)."),
        ({"prompts": "deny"}, "is denied, and nobody is asked"),
        ({"prompts": "ask"}, "waits while the owner is asked"),
    ],
)
def test_what_is_allowed_is_given(world, settings, told):
    world.add("coder", runtime="claude", **settings)
    assert told in Conversation(world, "coder").turn()


@pytest.mark.slow
def test_a_second_turn_has_its_news_and_little_else_however_much_is_open(world, coder):
    for _ in range(12):
        world.ask("an earlier job " * 20, agent="coder")
    coder.turn()
    world.ask("the next job", agent="coder")
    own, _, rest = coder.turn().partition("> the next job")
    assert rest and len(own + rest) < 600


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda world: world.cli("agent", "set", "coder", "--role", "tends the till"), "Your role: tends the till"),
        (lambda world: world.cli("agent", "set", "coder", "--allow", "Bash(make:*)"), "Bash(make:*)"),
        (lambda world: world.add("ann", room="coder", role="reviews"), "- ann: reviews"),
        (lambda world: world.home.northstar.write_text("## Gates\n\nNever on Fridays."), "Never on Fridays."),
        (lambda world: world.home.northstar.write_text("Ship."), "## Gates\n\nThis no longer applies."),
    ],
)
def test_only_a_part_that_has_changed_is_sent_again_and_only_once(world, briefed, change, told):
    change(world)
    second, third = briefed.turn(), briefed.turn()
    assert told in second
    assert "## How to reply" not in second
    assert told not in third


def test_a_compacted_conversation_is_told_everything_again(briefed):
    briefed.briefed = ""
    assert {"## How to reply", "## Gates", "> the first job"} <= set(briefed.turn().splitlines())


@pytest.mark.slow
def test_the_part_for_a_turn_that_compacts_has_its_work_and_not_the_queue(world, briefed):
    world.ask("a later job", agent="coder", priority="low")
    member = world.rooms.roster.agent("coder")
    with inbox_of(world, "coder") as inbox:
        launch = runtime_for(world.home.coop, member).launch(inbox, choose_batch(inbox, inbox.ready())[0])
    assert {"## How to reply", "## Gates", "> the first job", "> the second job"} <= set(launch.fixed_part.splitlines())
    assert "a later job" not in launch.fixed_part


@pytest.mark.slow
def test_an_amendment_brings_its_request_to_a_conversation_that_never_had_it_whole(world, coder):
    world.ask(request := "x" * 2_000, agent="coder")
    coder.turn()
    coder.briefed = ""
    coder.turn()
    world.qm.follow_up("a-1", "March too", amend=True)
    assert request in coder.turn()
    world.qm.follow_up("a-1", "and April", amend=True)
    assert request not in coder.turn()


def test_terms_that_have_changed_come_with_the_next_word_on_that_work(world, briefed):
    briefed.turn()
    world.ask("release it", after="a-1")
    world.qm.follow_up("a-1", "March too", amend=True)
    assert "from your result: a-3 (bee)." in briefed.turn()


@pytest.fixture
def overfull(world):
    rules = "".join(f"- **Money**: rule {number} {'🐝' * 40}\n" for number in range(300))
    world.home.northstar.write_text(f"## Gates\n\n{rules}- **Hard no**: dropping the database.\n")
    for number in range(20):
        world.ask(f"job number {number} " + "🐝 and more " * 300)
    return world


@pytest.mark.slow
def test_a_hooks_briefing_is_fitted_with_open_work_and_hard_nos_first(overfull):
    printed = overfull.coop("bee", "hook", "session-start", input='{"session_id": "one"}')
    text = json.loads(printed)["hookSpecificOutput"]["additionalContext"]
    assert len(text.encode("utf-16-le")) // 2 <= HOOK_CHARACTERS
    places = [text.index(part) for part in ("job number 0 ", "job number 19 ", "dropping the database", "rule 0 ")]
    assert places == sorted(places)
    assert "reply ID done - <<'EOF'" in text


@pytest.mark.slow
def test_a_briefing_fits_any_limit(overfull):
    with inbox_of(overfull) as inbox:
        member, lines = overfull.rooms.roster.agent("bee"), inbox.waiting()[:3]
        assert [most for most in range(500, 30_000, 1_499) if len(brief(inbox, member, lines, most=most)) > most] == []
