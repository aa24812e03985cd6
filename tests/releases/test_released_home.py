"""A home that release b704f84 left with every kind of unfinished work. `stored_home.py` says how it was made.

The keys and the token in it guard nothing.
"""

import json
import os
import shlex
import subprocess
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from freezegun import freeze_time
from support.agent_update_stand_in import StandIn
from support.world import BIN, REPO, World, eventually

pytestmark = pytest.mark.slow

ANCHOR = "39:5f7e2659aae925a5e525cbff30748d3c4e3bd3b171249fd3be48c37cf4520601"
JUDGED, PAUSED, STALLED, INTERRUPTED, CONVERSING, CLAUDE, CODEX, SENT_BACK, DEFERRED, REMOTE = (
    f"a-{number}" for number in range(1, 11)
)
TERMINALS = {
    "claude": ("pair", CLAUDE, "pair-project/.claude/settings.local.json"),
    "codex": ("twin", CODEX, "twin-project/.codex/hooks.json"),
}


def move(folder, stored, service):
    """Have the home name the places where it, the installation and the service are now. No history names them."""
    assert len(service.url) == len(stored["url"])  # It is in an SQLite file too.
    moves = {stored["url"]: service.url, stored["home"]: str(folder), stored["bin"]: str(BIN)}
    for path in filter(os.path.isfile, folder.rglob("*")):
        content = before = path.read_bytes()
        for old, new in moves.items():
            content = content.replace(old.encode(), new.encode())
        if content != before:
            path.write_bytes(content)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With its service back, holding what it held. A `codex` that only notes its arguments hides any real one."""
    subprocess.run(["tar", "-xzf", REPO / "tests/homes/release-b704f84.tar.gz", "-C", tmp_path], check=True)
    stored = json.loads((tmp_path / "stored.json").read_text())
    (codex := tmp_path / "bin/codex").parent.mkdir()
    codex.write_text(f'#!/bin/sh\necho "$@" >>{shlex.quote(str(tmp_path / "queued"))}\n')
    codex.chmod(0o755)
    monkeypatch.setenv("PATH", str(codex.parent), prepend=os.pathsep)
    with StandIn() as service:
        service.rooms = stored["rooms"]
        service.messages = [
            one | ({"nonce": uuid.UUID(one["nonce"])} if "nonce" in one else {}) for one in stored["messages"]
        ]
        move(tmp_path / "home", stored, service)
        with World(tmp_path / "home", stopped_clock=False, existing=True) as opened:
            opened.service, opened.stored_at = service, datetime.fromisoformat(stored["at"])
            yield opened


def ran(home, nick):
    """The tag of each job that the agent has begun, before the home was stored and since."""
    path = home.path / f"{nick}.ran"
    return path.read_text().split() if path.exists() else []


def stdin(home, nick):
    return (home.path / f"{nick}.stdin").read_text()


def reconnect(home):
    """The room was backing off when it was stored, so the clock must be past that."""
    eventually(lambda: not home.json("remote", "list")["remotes"][0]["waiting"], pause=0.2)


def finish_the_conversation(home):
    home.cli("answer", CONVERSING, "spaces")
    home.run_once("coder")


class Terminal:
    """Plays a CLI's session, by running the command lines that the release put in its settings."""

    def __init__(self, home, cli):
        self.nick, self.id, settings = TERMINALS[cli]
        self.cli, self.settings, self.queued = cli, home.path / settings, home.path.parent / "queued"
        self.hooks = json.loads(self.settings.read_text())["hooks"]

    def fire(self, event, *, waiter=False, **fields):
        (command,) = (
            hook["command"]
            for group in self.hooks[event]
            for hook in group["hooks"]
            if hook.get("asyncRewake", False) == waiter
        )
        return subprocess.run(
            ["sh", "-c", command],
            input=json.dumps({"session_id": "later", "hook_event_name": event, **fields}),
            cwd=self.settings.parents[1],
            capture_output=True,
            text=True,
            timeout=60,
        )

    def __enter__(self):
        self.started = self.fire("SessionStart")
        return self

    def __exit__(self, *_):
        self.fire("SessionEnd")  # Which ends any waiter.

    def wake(self):
        """The text that it is woken with: by a hook that exits 2, or through `codex queue`."""
        if self.cli == "claude":
            woken = self.fire("SessionStart", waiter=True)
            return woken.stderr if woken.returncode == 2 else ""
        self.fire("Stop", last_assistant_message="Hello.")
        return eventually(lambda: self.queued.exists() and self.queued.read_text())

    def finish(self):
        self.fire("UserPromptSubmit", prompt=self.wake())
        self.fire("Stop", last_assistant_message=f"[{self.id}] done: reviewed")


@pytest.fixture(params=TERMINALS)
def terminal(home, request):
    with Terminal(home, request.param) as session:
        yield session


def test_its_journal_still_holds_the_head_that_it_was_stored_with(home):
    assert home.json("journal", "verify", "--anchor", ANCHOR)["ok"]


def test_every_assignment_stands_as_it_did(home):
    ledger = home.qm.assignments(include_closed=True)
    assert {row["id"]: (row["agent"], row["state"]) for row in ledger["open"] + ledger["closed"]} == {
        JUDGED: ("clerk", "closed"),
        PAUSED: ("idler", "held"),
        STALLED: ("stumbler", "stalled"),
        INTERRUPTED: ("sleeper", "picked_up"),
        CONVERSING: ("coder", "blocked"),
        CLAUDE: ("pair", "picked_up"),
        CODEX: ("twin", "picked_up"),
        SENT_BACK: ("mason", "heard"),
        REMOTE: ("far", "heard"),
    }


def test_every_room_can_be_read(home):
    reconnect(home)
    assert home.qm.fleet()["unreachable"] == []


def test_nothing_that_was_said_is_said_again(home):
    before = {room: home.log(room).read_text() for room in ("stumbler", "coder", "mason", "clerk")}
    home.cli("schedule", "remove", "s-1")  # From the next leap day on, the tick would ask it.
    home.qm.tick()
    for room, text in before.items():
        for phrase in ("request:", "amend:", "stalled:"):
            assert home.log(room).read_text().count(phrase) == text.count(phrase)


def test_only_the_paused_agent_is_paused(home):
    assert [one["nick"] for one in home.qm.fleet()["agents"] if one["paused"]] == ["idler"]


def test_the_paused_agent_starts_nothing(home):
    home.run_once("idler")
    assert ran(home, "idler") == []


def test_the_paused_agent_goes_on_when_it_is_resumed(home):
    home.cli("resume", "idler")
    home.run_once("idler")
    assert home.row(PAUSED)["outcome"] == "done"


@pytest.mark.parametrize(
    ("brake", "cap", "state"),
    [
        ("fleet_turns_per_hour", 1, "held"),
        ("fleet_turns_per_hour", 2, "closed"),
        ("fleet_spend_per_day", 1, "held"),
        ("fleet_spend_per_day", 1.5, "closed"),
    ],
)
def test_the_fleets_brakes_still_count_one_turn_and_one_dollar(home, brake, cap, state):
    home.brakes(**{brake: cap})
    home.add_model("newcomer", "[a-11] done")
    with freeze_time(home.stored_at + timedelta(minutes=5), tick=True):
        id = home.ask(agent="newcomer")
        home.coop("", "run", "newcomer", "--once")
        assert home.row(id)["state"] == state


def test_the_stalled_job_is_not_run_again_unasked(home):
    (home.path / "go").touch()
    home.run_once("stumbler")
    assert ran(home, "stumbler") == [STALLED]


def test_the_stalled_job_gets_its_request_again_when_followed_up(home):
    (home.path / "go").touch()
    home.cli("follow-up", STALLED, "try again")
    home.run_once("stumbler")
    assert ran(home, "stumbler") == [STALLED, STALLED]
    assert stdin(home, "stumbler") == "move the archive"


@pytest.mark.parametrize("inbox", ["kept", "lost"])
def test_the_interrupted_job_is_reported_stalled_and_not_run_again(home, inbox):
    if inbox == "lost":  # Then only run/sleeper/started says that it was begun.
        (home.path / "coop/run/sleeper/inbox.db").unlink()
    (home.path / "go").touch()
    home.run_once("sleeper")
    assert home.row(INTERRUPTED)["state"] == "stalled"
    assert ran(home, "sleeper") == [INTERRUPTED]


def test_the_models_question_still_waits_for_the_owner(home):
    assert "tabs or spaces?" in home.cli("inbox").stdout


def test_the_model_resumes_its_conversation(home):
    finish_the_conversation(home)
    assert " --resume one " in (home.path / "coder.argv").read_text() + " "


def test_the_model_is_charged_only_for_what_its_conversation_has_cost_since(home):
    finish_the_conversation(home)
    assert home.json("show", CONVERSING)["usage"]["cost_usd"] == 2


def test_a_terminal_is_briefed_on_its_open_work(terminal):
    briefing = json.loads(terminal.started.stdout)["hookSpecificOutput"]["additionalContext"]
    assert f"review the {terminal.cli} patch" in briefing


def test_every_installed_hook_runs(terminal):
    events = sorted(terminal.hooks, key=lambda event: event == "SessionEnd")
    ended = {event: terminal.fire(event, prompt="hello", tool_name="Bash") for event in events}
    assert {event: one.stderr for event, one in ended.items() if one.returncode or one.stderr} == {}


def test_the_installed_hooks_wake_a_terminal_with_its_request(terminal):
    assert f"review the {terminal.cli} patch" in terminal.wake()


def test_a_terminals_last_line_closes_its_work(home, terminal):
    terminal.finish()
    assert home.row(terminal.id)["outcome"] == "done"


@pytest.mark.parametrize("cli", TERMINALS)
def test_detaching_takes_out_what_the_release_installed(home, cli):
    nick = TERMINALS[cli][0]
    home.cli("agent", "detach", nick)
    assert list((home.path / f"{nick}-project").iterdir()) == []


def test_the_close_on_prose_is_still_the_owners_judgement(home):
    assert home.row(JUDGED)["judged_by"] == "sam"
    assert home.cli("result", JUDGED).stdout.strip() == "I filed them by hand"


def test_a_runner_passes_over_the_work_that_was_closed_on_prose(home):
    id = home.ask(agent="clerk")
    home.run_once("clerk")
    assert ran(home, "clerk") == [id]


def test_the_work_that_was_closed_on_prose_is_in_no_briefing(home):
    assert "file the receipts" not in home.coop("clerk", "brief")


def test_the_agent_gets_the_output_of_the_check_that_failed(home):
    home.run_once("mason")
    assert "no wall yet" in stdin(home, "mason")


def test_the_work_that_went_back_closes_only_by_its_check(home):
    home.run_once("mason")
    assert home.row(SENT_BACK)["state"] == "checking"
    home.qm.tick()
    assert home.row(SENT_BACK)["checked"]


def test_the_check_that_failed_counts_as_the_first_of_three(home):
    (home.path / "mason.sh").write_text("echo finished")
    for _ in range(2):
        home.run_once("mason")
        home.qm.tick()
    assert home.row(SENT_BACK)["state"] == "check_failed"


def test_the_deferred_request_still_waits(home):
    home.qm.tick()
    waiting = home.qm.assignments()["waiting"]
    assert [(row["id"], row["agent"], row["after"]) for row in waiting] == [(DEFERRED, "clerk", CONVERSING)]


def test_the_deferred_request_is_asked_on_its_terms(home):
    finish_the_conversation(home)
    home.qm.tick()
    row = home.row(DEFERRED)
    assert row["check"] == "said"
    assert row["expect_minutes"] == 45
    assert datetime.fromisoformat(row["due_at"]) == datetime(2099, 1, 1, 12, tzinfo=UTC)


def test_the_schedule_asks_on_its_terms(home):
    with freeze_time("2028-02-29T09:00:30Z"):
        home.qm.tick()
        (row,) = (row for row in home.qm.assignments()["open"] if row["schedule"] == "s-1")
    assert (row["agent"], row["request"]) == ("clerk", "leap day receipts")
    assert row["check"] == "said"
    assert row["expect_minutes"] == 45
    assert datetime.fromisoformat(row["due_at"]).replace(second=0) == datetime(2028, 2, 29, 11, tzinfo=UTC)


def test_the_post_that_waited_goes_out_once(home):
    reconnect(home)
    home.qm.tick()
    assert sum("the islands too" in one["body"] for one in home.service.posted()) == 1


def test_the_request_that_had_arrived_is_not_sent_again(home):
    reconnect(home)
    home.qm.tick()
    assert sum("survey the coast" in one["body"] for one in home.service.posted()) == 1


def test_what_only_the_spool_held_is_read(home):
    home.service.messages[-1]["body"] = "The service no longer has this."
    reconnect(home)
    assert home.row(REMOTE)["last_word"] == "halfway"


def test_the_mesh_edge_keeps_its_conversation(home):
    assert "shall we sort the receipts?" in home.coop("scout", "mesh", "read", "ant")


def test_the_mesh_edge_keeps_its_turn(home):
    assert home.coop("ant", "mesh", "send", "scout", "well?", "--json", status=1)["code"] == "not_your_turn"


def test_the_mesh_conversation_goes_on(home):
    home.coop("scout", "mesh", "send", "ant", "yes, by date")
    assert "yes, by date" in home.coop("ant", "mesh", "read", "scout")


def test_all_its_unfinished_work_finishes(home):
    home.cli("schedule", "remove", "s-1")  # From the next leap day on, the tick would ask it too.
    (home.path / "go").touch()
    home.run_once("sleeper")
    home.cli("resume", "idler")
    for id in (STALLED, INTERRUPTED):
        home.cli("follow-up", id, "try again")
    finish_the_conversation(home)
    for cli in TERMINALS:
        with Terminal(home, cli) as terminal:
            terminal.finish()
    reconnect(home)
    home.service.say(*home.service.rooms, f"[{REMOTE}] done: surveyed", "Far")
    home.qm.tick()
    for nick in ("idler", "stumbler", "sleeper", "mason", "clerk"):
        home.run_once(nick)
    eventually(lambda: home.qm.tick() and home.qm.assignments()["total_open"] == 0, pause=0.2)

    closed = home.qm.assignments(include_closed=True)["closed"]
    assert {row["id"]: row["outcome"] for row in closed} == {f"a-{number}": "done" for number in range(1, 11)}
    assert {row["id"] for row in closed if row["checked"]} == {SENT_BACK, DEFERRED}
    assert home.json("journal", "verify", "--anchor", ANCHOR)["closes"] == 10
