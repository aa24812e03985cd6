"""What the lines about a permission request put in the journal, and what they do to the work that waits."""

import json

import pytest

from coop_substrate.protocol.permissions import MOST_DETAIL_CHARACTERS, PermissionEnd, PermissionRequest
from coop_substrate.protocol.records import PermitRecord
from quartermaster.ingest import permission_lines
from quartermaster.ledger import permissions


def state(world):
    row = world.row()
    return row["state"], row["turn"]


def test_a_request_is_the_only_inbox_item_of_its_work(world, cody):
    cody.ask()
    assert world.inbox() == [("p-1", "permission")]


def test_its_work_is_the_owners_turn(world, cody):
    cody.ask()
    assert state(world) == ("awaiting_permission", "owner")


def test_the_owner_is_told_once_and_nobody_is_chased(world, cody):
    cody.ask(minutes=14)
    assert world.tick_through(13) == [(1, "permission")]


@pytest.mark.parametrize("outcome", ["allowed", "denied", "expired", "withdrawn"])
def test_the_clock_restarts_when_the_request_ends(world, cody, outcome):
    cody.ask()
    world.row(), world.wait(minutes=30), cody.end(outcome), world.row()
    world.wait(minutes=10)
    assert not world.row()["overdue"]
    world.wait(minutes=1)
    assert world.row()["overdue"]


def test_a_request_past_its_time_is_not_pending_though_no_runner_said_so(world, cody):
    cody.ask()
    world.row(), world.wait(minutes=60)
    assert (world.inbox(), world.row()["turn"], world.row()["overdue"]) == ([], "agent", False)


def test_work_waits_until_the_last_of_its_requests_ends(world, cody):
    first, second = cody.ask(), cody.ask("make clean")
    cody.end("denied", second)
    assert world.row()["next_step"] == "qm allow p-1, or qm deny p-1"
    cody.end("denied", first)
    assert world.row()["turn"] == "agent"


def test_work_waits_no_longer_than_the_request_that_is_left(world, cody):
    cody.ask(minutes=5), cody.ask("make clean"), cody.end("denied")
    world.row(), world.wait(minutes=5)
    assert world.row()["turn"] == "agent"


@pytest.mark.parametrize(
    ("line", "following"),
    [("stalled: its runner crashed", "stalled"), ("progress: on it", "heard"), ("queued", "awaiting_permission")],
)
def test_what_a_later_line_does_to_the_state(world, cody, line, following):
    cody.ask()
    world.say("cody", f"[a-1] {line}")
    assert world.row()["state"] == following


def test_a_late_receipt_does_not_lift_a_stall(world, cody):
    cody.ask(), world.say("cody", "[a-1] stalled: crashed"), cody.end("withdrawn")
    assert world.row()["state"] == "stalled"


def test_a_request_does_not_hide_the_agents_own_question(world, cody):
    world.say("cody", "[a-1] blocked: which host?"), cody.ask()
    assert world.inbox() == [("p-1", "permission"), ("a-1", "blocked")]


def test_a_request_from_a_turn_that_serves_no_assignment_is_listed(world, cody):
    cody.ask(about=())
    assert (world.inbox(), world.row()["turn"]) == ([("p-1", "permission")], "agent")


def test_a_request_cannot_hold_another_agents_work(world, cody):
    cody.ask(nick="bee", about=("a-1", "a-99", "\ud800"))
    assert (world.json("show", "p-1")["about"], world.row()["turn"]) == ([], "agent")


def test_a_request_that_crossed_with_a_cancel_is_not_pending(world, cody):
    world.cli("close", "a-1", "--cancel"), cody.ask()
    assert world.inbox() == []


def test_another_agent_cannot_end_a_request(world, cody):
    world.say("bee", PermissionEnd(cody.ask().digest, "denied").line())
    assert world.inbox() == [("p-1", "permission")]


def test_an_agents_permit_line_answers_nothing(world, cody):
    world.say("cody", PermitRecord(cody.ask().digest, allow=True, by="sam").line())
    assert world.json("show", "p-1")["state"] == "pending"


def test_a_copy_of_a_request_is_not_a_second_item(world, cody):
    request = cody.ask()
    world.row(), world.say("bee", request.line())
    assert world.inbox() == [("p-1", "permission")]


GOOD = PermissionRequest("t", 1, "Bash", "ls", until="2026-03-02T10:00:00Z")


@pytest.mark.parametrize(
    "line",
    [
        "/permission",
        "/permission [1]",
        "/permission " + "[" * 5_000,
        '/permission {"tool": 7}',
        GOOD._replace(tool=" ").line(),
        GOOD._replace(until="soon").line(),
        GOOD._replace(until="9999-12-31T23:59:59-23:00").line(),
        GOOD._replace(tool="T" * 201).line(),
        GOOD._replace(detail="x" * (MOST_DETAIL_CHARACTERS + 1)).line(),
        '/permission-ended {"request": "\\ud800", "outcome": "allowed"}',
        '/permission-ended {"request": "abc", "outcome": "maybe"}',
    ],
    ids=lambda line: line[:60],
)
def test_a_malformed_or_oversized_line_is_disregarded(world, line):
    world.say("bee", line)
    assert (world.inbox(), world.kinds(None)[-1]) == ([], "disregarded")


@pytest.mark.parametrize("unsigned", [False, True])
def test_a_line_with_no_stamp_is_no_request(world, unsigned):
    world.add("ant", unsigned=unsigned)
    world.echo(f"09:00 < ant> {GOOD.line()}", "ant")
    assert world.inbox() == []


def test_half_a_surrogate_pair_does_not_stop_the_journal(world, cody):
    cody.ask("echo \ud800", note="\udfff", rules=("Bash(\ud800)",))
    assert world.json("show", "p-1")["detail"] == "echo \ufffd"


def test_an_agent_cannot_flood_the_inbox(world, cody, monkeypatch):
    monkeypatch.setattr(permission_lines, "MOST_WAITING", 2)
    cody.ask(), cody.ask(), cody.ask()
    assert [id for id, _ in world.inbox()] == ["p-1", "p-2"]


@pytest.mark.parametrize(
    "rule",
    ["", "Bash", "Bash(*)", "Bash(:*)", "Bash(rm:*)", "--dangerously-skip", "Bash(make),Bash(rm)", "Edit(\u200b)"],
)
def test_a_rule_that_does_not_fit_the_call_is_not_offered(world, cody, rule):
    cody.ask(rules=("Bash(make deploy)", rule))
    assert world.json("show", "p-1")["rules"] == []


@pytest.mark.parametrize(("tool", "rule"), [("Bash", "Bash(make:*)"), ("Write", "Edit(//etc/hosts)"), ("Web", "Web")])
def test_a_rule_that_fits_the_call_is_offered(world, cody, tool, rule):
    cody.ask(tool=tool, rules=(rule,))
    assert world.json("show", "p-1")["rules"] == [rule]


def test_the_timeline_tells_who_asked_who_answered_and_what_became_of_it(world, cody):
    cody.ask(), world.cli("deny", "p-1", "not today")
    assert [(step["actor"], step["what"], step["text"]) for step in world.json("show", "a-1")["timeline"][-3:]] == [
        ("cody", "cody asked permission (p-1) to use Bash", "make deploy"),
        ("sam", "sam denied p-1", "not today"),
        ("cody", "cody's runner reported p-1 denied", ""),
    ]


@pytest.mark.slow
def test_a_restored_journal_recovers_the_request_and_the_owners_answer(world, cody, tmp_path):
    world.cli("journal", "backup", str(tmp_path / "backup.db"))
    cody.ask(), world.cli("allow", "p-1")
    world.restore(tmp_path / "backup.db")
    assert world.json("show", "p-1")["state"] == "allowed"
    [(actor, data)] = world.sql("SELECT actor, data FROM events WHERE kind = 'permission_answered'")
    assert (actor, json.loads(data)["allow"]) == ("sam", True)
    assert world.verify()["ok"]


def test_finding_the_pending_requests_costs_no_more_with_history(world, cody):
    def steps_taken():
        world.row()
        steps = []
        world.overseer.journal.db.set_progress_handler(lambda: steps.append(1), 1)
        with world.overseer.ledger.reading():
            assert permissions.pending(world.overseer) == []
        world.overseer.journal.db.set_progress_handler(None, 1)
        return len(steps)

    cody.ask(about=(), minutes=0), steps_taken()
    before = steps_taken()
    for _ in range(5):
        cody.ask(about=(), minutes=0), cody.ask(about=()), cody.end("denied")
    assert steps_taken() == before
