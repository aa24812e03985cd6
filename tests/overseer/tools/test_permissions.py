"""`allow` and `deny`: who may answer, what is posted and saved, and what a late answer is told."""

import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.manual_examples import example

from coop_substrate.formats.errors import Refusal
from coop_substrate.protocol.records import PermitRecord
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import OWNER, Principal, Role

pytestmark = pytest.mark.slow


def allowed_tools(world):
    return world.json("agent", "show", "cody")["allowed_tools"]


def transcript(world, *commands):
    shown = (f"$ qm {command}\n{world.cli(*command.split(), status=None).output}" for command in commands)
    return "".join(shown).replace("cody", "coder")


def test_the_manuals_first_example(world, cody):
    cody.ask()
    assert transcript(world, "inbox", "allow p-1") == example("permissions", "$ qm inbox")


def test_the_manuals_example_of_a_late_answer(world, cody):
    cody.ask(), cody.end("expired"), world.say("cody", "[a-1] stalled: it was denied Bash(make deploy)")
    assert transcript(world, "allow p-1") == example("permissions", "$ qm allow")


def test_allow_posts_the_owners_word_for_that_request(world, cody):
    request = cody.ask()
    world.cli("allow", "p-1")
    assert cody.permits() == [PermitRecord(request.digest, allow=True, by="sam")]


def test_allow_reports_the_runners_receipt(world, cody):
    cody.ask()
    assert world.cli("allow", "P-1").stdout == "p-1 is allowed, and cody has gone ahead.\n"


def test_deny_passes_its_reason_on(world, cody):
    request = cody.ask()
    world.cli("deny", "p-1", "use", "staging")
    assert cody.permits() == [PermitRecord(request.digest, reason="use staging", by="sam")]


def test_an_answer_with_no_receipt_says_so(world, cody):
    cody.is_silent = True
    cody.ask()
    result = world.json("allow", "p-1")
    assert (result["outcome"], "has not confirmed" in result["note"]) == (None, True)


def test_an_answer_makes_it_the_agents_turn_even_with_no_receipt(world, cody):
    cody.is_silent = True
    cody.ask(), world.cli("allow", "p-1")
    assert (world.inbox(), world.row()["turn"]) == ([], "agent")


def test_allow_once_saves_nothing(world, cody):
    cody.ask(), world.cli("allow", "p-1")
    assert allowed_tools(world) == []


def test_always_adds_just_the_rule_that_was_shown(world, cody):
    world.cli("agent", "set", "cody", "--allow", "Read")
    cody.ask(), world.cli("allow", "p-1", "--always")
    assert allowed_tools(world) == ["Read", "Bash(make deploy)"]


def test_always_is_on_record_as_the_owners_change(world, cody):
    cody.ask(), world.cli("allow", "p-1", "--always")
    assert world.sql("SELECT actor FROM events WHERE kind = 'agent_configured'") == [("sam",)]


def test_always_is_refused_if_no_rule_is_offered(world, cody):
    cody.ask(rules=())
    assert (world.json("allow", "p-1", "--always", status=1)["code"], cody.permits()) == ("no_rule", [])


@pytest.mark.parametrize("name", ["allow", "deny"])
@pytest.mark.parametrize("role", [role for role in Role if role is not Role.OWNER])
def test_nobody_but_the_owner_may_answer(name, role):
    with pytest.raises(Refusal):
        registry.permitted(Principal(role, name="cody"), name)


def test_an_agent_that_runs_qm_allow_is_refused(world, cody):
    cody.ask()
    assert world.json("allow", "p-1", status=1, env={"COOP_NICK": "cody"})["code"] == "not_the_owner"


def test_an_unknown_id_names_the_requests_that_wait(world, cody):
    cody.ask()
    assert "Waiting now: p-1." in world.json("allow", "a-1", status=1)["reason"]


def test_a_second_answer_is_refused(world, cody):
    cody.ask(), world.cli("deny", "p-1")
    assert world.json("allow", "p-1", status=1)["code"] == "already_closed"


def test_two_answers_at_once_count_once(world, cody):
    def answer(name):
        with closing(Overseer(world.home, now=world.now)) as overseer:
            try:
                return registry.call(Context(overseer, OWNER), name, {"id": "p-1"})["outcome"]
            except Refusal as refusal:
                return refusal.code

    cody.ask()
    with ThreadPoolExecutor() as pool:
        outcomes = sorted(pool.map(answer, ["allow", "deny"]))
    [permit] = cody.permits()
    assert outcomes == sorted(["already_closed", "allowed" if permit.allow else "denied"])


def expire(world, cody):
    world.wait(minutes=61)


def cancel(world, cody):
    world.cli("close", "a-1", "--cancel")


def crash(world, cody):
    cody.end("withdrawn"), world.say("cody", "[a-1] stalled: its runner crashed")


def stop_the_runner(world, cody):
    cody.lock.release()


@pytest.mark.parametrize("mishap", [expire, cancel, crash, stop_the_runner])
def test_a_late_answer_posts_and_saves_nothing_and_is_told_so(world, cody, mishap):
    cody.ask(), world.row(), mishap(world, cody)
    refused = world.json("allow", "p-1", "--always", status=1)
    assert (refused["code"], cody.permits(), allowed_tools(world)) == ("too_late", [], [])
    assert "Nothing ran." in refused["reason"]


@pytest.mark.parametrize("mishap", [expire, cancel, crash, stop_the_runner])
def test_the_retry_that_a_late_answer_offers_reaches_the_agent(world, cody, mishap):
    cody.ask(), world.row(), mishap(world, cody)
    world.cli(*shlex.split(world.json("allow", "p-1", status=1)["retry"])[1:])
    said = world.rooms.fetch("cody", len(world.log("cody").read_text().splitlines())).said
    assert (said.verb in ("amend", "answer", "request"), "try again" in said.body) == (True, True)


def test_an_answer_that_crossed_with_expiry_is_told_that_nothing_ran(world, cody):
    cody.outcome = "expired"
    cody.ask()
    assert world.json("allow", "p-1", status=1)["reason"].startswith(
        "p-1 expired before an answer reached its runner. Nothing ran. To retry: qm follow-up a-1"
    )


def test_a_denial_clears_a_request_whose_runner_has_stopped(world, cody):
    cody.ask(), cody.lock.release(), world.cli("deny", "p-1")
    assert world.inbox() == []


@pytest.mark.parametrize("command", ["answer", "follow-up"])
def test_words_on_the_work_grant_nothing_and_point_to_qm_allow(world, cody, command):
    cody.ask()
    refused = world.json(command, "a-1", "yes, run it", status=1)
    assert (refused["code"], "`qm allow p-1`" in refused["reason"]) == ("permission_pending", True)


def test_an_amendment_is_sent_and_leaves_the_work_waiting(world, cody):
    cody.ask()
    assert "grants nothing" in world.json("follow-up", "a-1", "use staging", "--amend")["note"]
    assert world.row()["state"] == "awaiting_permission"


def test_qm_wait_stops_for_a_request_and_shows_it(world, cody):
    cody.ask()
    assert world.cli("wait", "a-1", status=3).stderr == (
        "a-1 (cody) waits for your permission: p-1; it asks to use Bash for a-1: make deploy\n"
        "  qm allow p-1, or qm deny p-1\n"
    )


def test_the_preset_saves_read_only_git_and_the_exact_checks(world, cody):
    world.configure_table("checks", tests="pytest -q")
    world.cli("agent", "set", "cody", "--allow-preset", "coding")
    assert {"Bash(git diff:*)", "Bash(pytest -q)"} <= set(allowed_tools(world))


def test_the_preset_names_a_check_that_no_rule_can_express(world):
    world.configure_table("checks", globbed="pytest test_*.py")
    added = world.json("agent", "add", "cody", "--runtime", "claude", "--allow-preset", "coding")
    assert added["warning"].endswith("still need permission: globbed.")


def test_the_preset_adds_nothing_for_codex_and_says_why(world):
    added = world.json("agent", "add", "cody", "--runtime", "codex", "--allow-preset", "coding")
    assert (added["allowed_tools"], "inside its sandbox" in added["warning"]) == ([], True)


def test_agent_show_gives_the_prompt_settings(world):
    assert world.json("agent", "add", "cody", "--runtime", "claude")["prompts"] == "deny"
    world.cli("agent", "set", "cody", "--prompts", "ask", "--permission-timeout", "5m")
    shown = world.json("agent", "show", "cody")
    assert (shown["prompts"], shown["permission_timeout_seconds"]) == ("ask", 300)


@pytest.mark.parametrize("option", ["--prompts", "--permission-timeout", "--allow-preset"])
def test_a_bad_prompt_setting_changes_nothing(world, cody, option):
    before = world.path.joinpath("coop/coop.toml").read_text()
    world.cli("agent", "set", "cody", option, "maybe", status=1)
    assert world.path.joinpath("coop/coop.toml").read_text() == before


@pytest.mark.parametrize("setting", ["prompts=deny", "permission_timeout=1m", "allow_preset=coding"])
def test_the_prompt_settings_are_changed_only_on_the_host(world, cody, setting):
    assert "is not taken from a line in a room" in world.tell(f"/agent set cody {setting}")
