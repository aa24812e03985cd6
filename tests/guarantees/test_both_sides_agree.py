"""The ledger and the agent's side agree on what is open, and on what terms, whatever is lost or restored."""

import hashlib
import hmac
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from freezegun import freeze_time
from support.both_sides import (
    NOTE_THE_RUN,
    lose_run_folder,
    open_threads,
    restored_afterwards,
    rewound_afterwards,
    runners_inbox,
    runs,
    stdin_of,
)
from support.mail import files
from support.world import REPO, World, eventually

from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.runner import turn_record
from coop_substrate.runtimes.runtime import Turn
from coop_substrate.system.state_db import open_state

pytestmark = pytest.mark.slow


@pytest.fixture
def fleet(live):
    """bee and ant run programs that succeed at once. The check `passes` does, and `fails` doesn't."""
    live.add_program("bee", NOTE_THE_RUN + "echo filed"), live.add_program("ant", NOTE_THE_RUN + "echo filed")
    live.configure_table("checks", passes="true", fails="false")
    return live


def delegate(world, *options, agent="bee", request="file the receipts", status=0):
    return world.json("delegate", agent, request, *options, status=status)


def accept_on_prose(world, id="a-1"):
    world.say("bee", f"[{id}] all filed")
    world.cli("close", id, "--accept")


class TestAWordInAnotherRoom:
    @pytest.fixture
    def astray(self, fleet):
        fleet.cli("room", "add", "other"), fleet.cli("room", "invite", "other", "bee")
        delegate(fleet)
        return fleet

    def test_the_jobs_real_result_counts(self, astray):
        (astray.path / "bee.sh").write_text('coop say other "[a-1] done: too soon" >/dev/null; echo filed')
        astray.run_once("bee")
        assert astray.cli("result", "a-1").stdout.strip() == "filed"

    def test_a_follow_up_still_runs(self, astray):
        astray.say("bee", "[a-1] done: too soon", "other")
        astray.cli("follow-up", "a-1", "--amend", "and April")
        astray.run_once("bee")
        assert runs(astray, "bee") == ["a-1"]


class TestARestoredJournal:
    @pytest.fixture
    def accepted(self, fleet):
        delegate(fleet)
        fleet.say("bee", "[a-1] blocked: which year?")
        with restored_afterwards(fleet):
            accept_on_prose(fleet)
        return fleet

    def test_a_judged_close_comes_back(self, accepted):
        assert (accepted.row()["outcome"], accepted.row()["judged_by"]) == ("done", "sam")

    def test_it_takes_no_answer(self, accepted):
        assert accepted.json("answer", "a-1", "2025", status=1)["code"] == "already_closed"

    def test_it_stays_closed_for_the_runner(self, accepted):
        accepted.cli("tick")
        assert open_threads(accepted, "bee") == []

    def test_the_check_comes_back(self, fleet):
        with restored_afterwards(fleet):
            delegate(fleet, "--check", "fails")
        fleet.run_once("bee")
        assert fleet.row()["state"] == "checking"

    def test_the_deadline_comes_back(self, fleet):
        with restored_afterwards(fleet):
            due_at = delegate(fleet, "--due", "2h")["due_at"]
        assert fleet.row()["due_at"] == due_at

    def test_a_check_that_has_passed_is_not_run_again(self, fleet):
        with restored_afterwards(fleet):
            delegate(fleet, "--check", "passes")
            fleet.say("bee", "[a-1] done"), fleet.cli("tick")
        assert fleet.row()["outcome"] == "done"

    @pytest.mark.parametrize("route", ["bee ant wasp", "wasp bee ant", "ant wasp ant"])
    def test_work_stays_with_its_last_agent_though_the_clock_was_set_back(self, fleet, route):
        fleet.add_program("wasp", NOTE_THE_RUN)
        first, *others = route.split()
        with restored_afterwards(fleet):
            delegate(fleet, agent=first)
            for hours, nick in enumerate(others, 1):
                with freeze_time(datetime.now(UTC) - timedelta(hours=hours), ignore=["_pytest"]):
                    fleet.cli("reassign", "a-1", nick)
        fleet.cli("tick")
        assert fleet.row()["agent"] == others[-1]
        assert [nick for nick in ("ant", "bee", "wasp") if open_threads(fleet, nick)] == [others[-1]]

    def test_an_order_from_when_the_request_waited_is_not_carried_out_again(self, fleet):
        fleet.add("wasp")
        delegate(fleet), delegate(fleet, "--after", "a-1", agent="wasp")
        with restored_afterwards(fleet):
            fleet.say("sam", "/reassign a-2 bee", "desk")
            fleet.say("bee", "[a-1] done"), fleet.cli("tick")
            fleet.cli("reassign", "a-2", "ant")
        fleet.cli("tick")
        assert fleet.row("a-2")["agent"] == "ant"

    @pytest.mark.parametrize(("word", "outcome"), [("claimed", None), ("done: filed", "done")])
    def test_a_teams_request_stays_with_a_taker_that_was_removed_since(self, fleet, word, outcome):
        fleet.add("wasp", room="hive"), fleet.add("moth", room="hive")
        with restored_afterwards(fleet):
            delegate(fleet, agent="hive")
            fleet.say("wasp", f"[a-1] {word}", "hive")
            fleet.cli("agent", "remove", "wasp")
            fleet.say("moth", "[a-1] ack", "hive")
        assert (fleet.row()["agent"], fleet.row()["outcome"]) == ("wasp", outcome)
        assert fleet.json("journal", "verify")["ok"]


class TestALostRunFolder:
    def test_an_interrupted_job_is_stalled_and_not_run_again(self, fleet):
        (fleet.path / "bee.sh").write_text(NOTE_THE_RUN + "[ -e go ] || sleep 20")
        delegate(fleet)
        runner = fleet.start("coop", "run", "bee")
        eventually(lambda: runs(fleet, "bee"))
        runner.kill(), runner.wait()
        (fleet.path / "go").touch()
        lose_run_folder(fleet)
        fleet.run_once("bee")
        assert (fleet.row()["state"], runs(fleet, "bee")) == ("stalled", ["a-1"])

    def test_a_job_that_outlives_its_inbox_runs_once(self, fleet):
        (fleet.path / "bee.sh").write_text(NOTE_THE_RUN + 'rm "$COOP_ROOT/run/bee/inbox.db"; echo filed')
        delegate(fleet)
        fleet.start("coop", "run", "bee")
        eventually(lambda: len(runs(fleet, "bee")) > 1 or fleet.json("assignments")["total_open"] == 0)
        assert (runs(fleet, "bee"), fleet.cli("result", "a-1").stdout.strip()) == (["a-1"], "filed")

    def test_accepted_work_is_not_run(self, fleet):
        delegate(fleet), accept_on_prose(fleet)
        lose_run_folder(fleet)
        fleet.run_once("bee")
        assert runs(fleet, "bee") == []

    def test_accepted_work_is_not_briefed_as_open(self, live):
        live.add("bee")
        delegate(live), delegate(live), accept_on_prose(live)
        lose_run_folder(live)
        briefing = live.coop("bee", "brief")
        assert [id for id in ("a-1", "a-2") if f"### {id}" in briefing] == ["a-2"]

    def test_a_rerun_that_was_cut_off_while_its_room_was_away_is_reported(self, fleet):
        delegate(fleet)
        fleet.say("bee", "[a-1] blocked: which?")
        fleet.say("bee", "[a-1] progress: going on")
        turn_record.save_spare(fleet.home.coop, "bee", Turn("0" * 20, ["a-1"], [], 0, 0.0, "command"))
        fleet.cli("room", "add", "other"), fleet.cli("room", "invite", "other", "bee")
        away = fleet.log().rename("away.md")
        fleet.run("coop", "run", "bee", "--once", status=1)
        away.rename(fleet.log())
        fleet.run_once("bee")
        assert (fleet.row()["state"], runs(fleet, "bee")) == ("stalled", [])

    def test_a_stalled_job_is_not_run_again_if_its_room_is_read_late(self, fleet):
        fleet.cli("room", "add", "other"), fleet.cli("room", "invite", "other", "bee")
        delegate(fleet)
        fleet.say("bee", "[a-1] stalled: interrupted")
        lose_run_folder(fleet)
        away = fleet.log().rename("away.md")
        fleet.run("coop", "run", "bee", "--once", status=1)
        away.rename(fleet.log())
        fleet.run_once("bee")
        assert runs(fleet, "bee") == []

    def test_a_finished_job_is_not_run_again_if_the_log_has_lost_its_result_too(self, fleet):
        delegate(fleet)
        with rewound_afterwards(fleet, "bee"):
            fleet.say("bee", "[a-1] done"), fleet.cli("tick")
        lose_run_folder(fleet)
        fleet.run_once("bee")
        assert runs(fleet, "bee") == []


class TestLinesThatTheRoomAndTheJournalBothLost:
    @pytest.fixture
    def team(self, fleet):
        """cat, a program, is the only member of the team den, which has been asked a-1."""
        fleet.add_program("cat", NOTE_THE_RUN + "echo filed", room="den")
        delegate(fleet, agent="den")
        return fleet

    def test_a_teams_job_that_was_done_is_closed_again(self, team):
        with restored_afterwards(team), rewound_afterwards(team, "den"):
            team.run_once("cat"), team.cli("tick")
        team.cli("tick"), team.run_once("cat")
        assert (team.cli("result", "a-1").stdout.strip(), runs(team, "cat")) == ("filed", ["a-1"])

    def test_a_teams_job_that_was_not_begun_can_still_be_claimed(self, team):
        with restored_afterwards(team), rewound_afterwards(team, "den"):
            team.cli("follow-up", "a-1", "--amend", "and April"), open_threads(team, "cat")
        team.cli("tick"), team.run_once("cat")
        assert runs(team, "cat") == ["a-1"]

    def test_deferred_work_that_is_posted_again_is_answered_and_not_run(self, fleet):
        delegate(fleet), delegate(fleet, "--after", "a-1", agent="ant")
        with restored_afterwards(fleet), rewound_afterwards(fleet, "ant"):
            fleet.run_once("bee"), fleet.cli("tick"), fleet.run_once("ant")
        fleet.cli("tick"), fleet.run_once("ant")
        assert (fleet.cli("result", "a-2").stdout.strip(), runs(fleet, "ant")) == ("filed", ["a-2"])


class TestARewoundLog:
    @pytest.fixture
    def rewound(self, fleet):
        """The log has lost that a-1 is cancelled, a-2 amended and a-3 reassigned. No runner had read any of it."""
        for request in ("send the invoices", "delete old receipts", "pay the supplier"):
            delegate(fleet, request=request)
        with rewound_afterwards(fleet, "bee"):
            fleet.cli("close", "a-1", "--cancel")
            fleet.cli("follow-up", "a-2", "--amend", "but not March")
            fleet.cli("reassign", "a-3", "ant")
        return fleet

    def test_after_a_tick_each_agent_runs_only_what_is_its_own(self, rewound):
        rewound.cli("tick")
        rewound.run_once("bee"), rewound.run_once("ant")
        assert (runs(rewound, "bee"), runs(rewound, "ant")) == (["a-2"], ["a-3"])

    def test_nothing_starts_before_a_tick(self, rewound):
        rewound.run_once("bee")
        assert runs(rewound, "bee") == []

    def test_a_look_at_the_ledger_does_not_let_it_start(self, rewound):
        rewound.cli("assignments")
        rewound.run_once("bee")
        assert runs(rewound, "bee") == []

    @pytest.mark.parametrize("runner_looks_first", [False, True])
    def test_the_amendment_reaches_the_only_job_that_runs(self, rewound, runner_looks_first):
        if runner_looks_first:
            rewound.run_once("bee")
        rewound.cli("tick")
        rewound.run_once("bee")
        inputs = [stdin_of(rewound, "bee", id) for id in runs(rewound, "bee")]
        assert inputs == ["delete old receipts\n\namend: but not March"]

    def test_doctor_says_so(self, rewound):
        assert "lost_lines" in [finding["check"] for finding in rewound.json("doctor", status=1)["findings"]]

    def test_it_is_restated_once(self, rewound):
        rewound.cli("tick")
        before = rewound.footprint()
        rewound.cli("tick")
        assert rewound.footprint() == before

    def test_a_result_that_the_ledger_never_read_is_said_again(self, fleet):
        delegate(fleet)
        with rewound_afterwards(fleet, "bee"):
            fleet.run_once("bee")
        fleet.run_once("bee"), fleet.cli("tick")
        fleet.qm.follow_up("a-1", "any news?"), fleet.run_once("bee")
        assert (fleet.row()["outcome"], runs(fleet, "bee")) == ("done", ["a-1"])

    @pytest.mark.parametrize("is_journal_restored", [False, True])
    @pytest.mark.parametrize(("word", "state"), [("done: filed", "closed"), ("blocked: which year?", "blocked")])
    def test_a_word_is_said_again_only_if_the_journal_has_lost_it_too(self, fleet, word, state, is_journal_restored):
        delegate(fleet)
        with restored_afterwards(fleet) if is_journal_restored else nullcontext(), rewound_afterwards(fleet, "bee"):
            fleet.say("bee", f"[a-1] {word}"), fleet.cli("tick"), fleet.run_once("bee")
        fleet.run_once("bee"), fleet.cli("tick"), fleet.run_once("bee")
        assert (fleet.row()["state"], runs(fleet, "bee")) == (state, [])
        assert sum(line.endswith(word) for line in fleet.lines("bee")) == is_journal_restored


class TestTheTeamView:
    STEPS = {
        "its check fails": (["done", "filed"], ["tick"], "open"),
        "it is answered": (["blocked", "which year?"], ["answer", "a-1", "2025"], "open"),
        "it is reassigned": (["blocked", "which year?"], ["reassign", "a-1", "ant"], "done"),
        "it is cancelled": (["blocked", "which year?"], ["close", "a-1", "--cancel"], "done"),
    }

    @pytest.fixture(params=STEPS)
    def state(self, request, live):
        """Have bee speak and the owner act. Returns the state that bee's task should then be in."""
        reply, command, state = self.STEPS[request.param]
        live.add("bee"), live.add("ant")
        live.configure_table("checks", fails="false")
        delegate(live, "--check", "fails")
        live.coop("bee", "reply", "a-1", "ack"), live.coop("bee", "reply", "a-1", *reply)
        live.cli(*command)
        return state

    def test_it_follows_the_ledger_at_once(self, live, state):
        team = live.json("team")
        assert [row["state"] for group in ("open", "blocked", "finished") for row in team[group]] == [state]

    def test_the_task_file_follows_once_the_agent_has_read_its_room(self, live, state):
        live.coop("bee", "read")
        assert [Path(path).parent.name for path in files(live)] == [state]

    def test_work_that_is_given_back_is_not_blocked_on_its_old_question(self, live):
        live.add("bee"), live.add("ant")
        delegate(live)
        live.coop("bee", "reply", "a-1", "ack"), live.coop("bee", "reply", "a-1", "blocked", "which year?")
        live.cli("reassign", "a-1", "ant"), live.cli("reassign", "a-1", "bee")
        live.coop("bee", "read")
        assert live.json("team")["blocked"] == []


class TestTheSqlView:
    def test_it_agrees_with_show_after_a_reassignment(self, live):
        live.add("bee", expect="10m"), live.add("ant", expect="45m")
        delegate(live)
        live.say("bee", "[a-1] ack")
        live.cli("reassign", "a-1", "ant")
        shown = live.json("show", "a-1")
        in_the_view = live.sql("SELECT agent, expect_minutes, heard_at FROM assignments")
        assert in_the_view == [(shown["agent"], shown["expect_minutes"], shown["heard_at"])]


class TestAKeyThatIsUsedAgain:
    @pytest.mark.parametrize(
        ("first", "second"),
        [
            ("--check passes", "--check fails"),
            ("", "--check passes"),
            ("--check passes", ""),
            ("--due 2h", "--due 3h"),
            ("", "--due 2h"),
            ("--due 2h", ""),
            ("--expect 5m", "--expect 6m"),
            ("", "--expect 5m"),
            ("--value 5", "--value 6"),
            ("--after a-1", "--after a-2"),
            ("", "--after a-1"),
            ("--after a-1", ""),
        ],
    )
    def test_other_terms_are_a_conflict(self, fleet, first, second):
        if "--value" in first:
            fleet.cli("karma", "fund", "100")
        if "--after" in first + second:
            delegate(fleet), delegate(fleet)
        delegate(fleet, "--key", "k", *first.split())
        assert delegate(fleet, "--key", "k", *second.split(), status=1)["code"] == "key_conflict"

    def test_the_same_terms_are_a_retry(self, fleet):
        terms = ["--key", "k", "--check", "passes", "--expect", "5m", "--due", "2h"]
        delegate(fleet, *terms)
        assert delegate(fleet, *terms)["repeated"]

    @pytest.mark.parametrize("hours_later", [1, 3])
    def test_the_same_relative_deadline_is_a_retry_however_late(self, world, hours_later):
        world.ask(key="k", due="2h")
        world.wait(hours=hours_later)
        assert world.ask(key="k", due="2h") == "a-1"

    def test_another_check_is_a_conflict_after_a_restore(self, fleet):
        with restored_afterwards(fleet):
            delegate(fleet, "--key", "k", "--check", "passes")
        assert delegate(fleet, "--key", "k", "--check", "fails", status=1)["code"] == "key_conflict"

    def test_another_deadline_is_a_conflict_after_a_restore(self, fleet):
        with restored_afterwards(fleet):
            delegate(fleet, "--key", "k", "--due", "2h")
        assert delegate(fleet, "--key", "k", "--due", "3d", status=None).get("code") == "key_conflict"


class TestTheRecordOfAStartedJob:
    TURN = {"id": "t1", "tags": ["a-1"], "taken": [], "after_seq": 0, "started_at": 1.0, "runtime": "command"}

    def run_with(self, fleet, text, path="coop/.state/started/bee"):
        """Have the runner find this record. Returns all that it printed."""
        delegate(fleet)
        (fleet.path / path).parent.mkdir(parents=True, exist_ok=True)
        (fleet.path / path).write_text(text)
        ran = subprocess.run(
            ["coop", "run", "bee", "--once"], env=fleet.env(), capture_output=True, text=True, timeout=60
        )
        assert "Traceback" not in ran.stderr
        return ran.stdout + ran.stderr

    @pytest.mark.parametrize("path", ["coop/.state/started/bee", "coop/run/bee/started"])
    def test_an_unknown_key_is_passed_over(self, fleet, path):
        self.run_with(fleet, json.dumps(self.TURN | {"later": 1}), path)
        assert (fleet.row()["state"], runs(fleet, "bee")) == ("stalled", [])

    @pytest.mark.parametrize(
        ("text", "reason"),
        [
            (json.dumps(TURN | {"version": 99}), "written by a newer Quartermaster"),
            ('{"id": "t1", "ta', "started/bee is damaged"),
            ('{"id": "t1"}', "started/bee is damaged"),
        ],
        ids=["newer", "cut short", "incomplete"],
    )
    def test_one_that_cannot_be_read_is_refused_before_anything_runs(self, fleet, text, reason):
        assert reason in self.run_with(fleet, text)
        assert runs(fleet, "bee") == []


class TestARemovedAgent:
    @pytest.fixture
    def removed(self, fleet):
        """bee was removed with a-1 begun, a-2 queued, and a-3 waiting for a-1."""
        delegate(fleet, "--expect", "1m"), delegate(fleet, "--expect", "1m"), delegate(fleet, "--after", "a-1")
        fleet.say("bee", "[a-1] ack"), fleet.say("bee", "[a-2] queued: behind a-1")
        fleet.cli("agent", "remove", "bee")
        return fleet

    def test_each_assignment_is_one_inbox_item_with_both_ways_out(self, removed):
        assert [(item["id"], item["command"]) for item in removed.json("inbox")["items"]] == [
            (id, f"qm reassign {id} AGENT, or qm close {id} --cancel") for id in ("a-1", "a-2", "a-3")
        ]

    def test_nobody_is_chased_and_the_owner_is_told_once(self, removed):
        removed.time = removed.now()
        assert [what for _, what in removed.tick_through(5)] == ["stranded", "agent_removed", "agent_removed"]

    @pytest.mark.parametrize(
        "way_out",
        [
            "close a-1 --cancel",
            "close a-2 --cancel",
            "close a-3 --cancel",
            "reassign a-1 ant",
            "reassign a-2 ant",
            "reassign a-3 ant",
        ],
    )
    def test_either_way_out_clears_the_item(self, removed, way_out):
        removed.cli(*way_out.split())
        assert way_out.split()[1] not in [item["id"] for item in removed.json("inbox")["items"]]

    def test_a_request_that_waits_is_asked_of_its_new_agent_in_its_turn(self, removed):
        result = removed.json("reassign", "a-3", "ant")
        assert (result["from"], result["agent"], result["room"]) == ("bee", "ant", "ant")
        assert not any("a-3" in line for line in removed.lines("ant"))
        removed.cli("reassign", "a-1", "ant"), removed.say("ant", "[a-1] done: filed"), removed.cli("tick")
        assert removed.row("a-3")["agent"] == "ant"
        assert any(line.startswith("@ant [a-3] request:") for line in removed.lines("ant"))

    def test_the_next_agent_does_the_work(self, removed):
        removed.cli("reassign", "a-2", "ant")
        removed.run_once("ant")
        assert removed.row("a-2")["outcome"] == "done"


class TestRecordLines:
    def test_a_plain_request_is_one_line(self, fleet):
        delegate(fleet, "--expect", "5m", "--key", "k")
        assert fleet.lines() == ["@bee [a-1] request: file the receipts"]

    def test_terms_leave_the_jobs_input_exact(self, fleet):
        request = ' two\nlines, a \\n and /terms a-1 {"check": "é"}\t.'
        delegate(fleet, "--check", "passes", "--due", "2h", request=request)
        fleet.run_once("bee")
        assert stdin_of(fleet, "bee", "a-1") == request

    def test_a_closed_line_wakes_no_model(self, live):
        live.add_model("bee", "[a-1] blocked: which year?")
        delegate(live)
        live.run_once("bee")
        accept_on_prose(live)
        assert live.lines()[-1].startswith("[a-1] closed: ")
        live.run_once("bee")
        assert len(live.prompts("bee")) == 1

    @pytest.fixture(params=["bee", "ant", "sam", "no stamp"])
    def imitate(self, request, world):
        """A way to put a line in bee's room, for each who is not the overseer."""
        world.add("ant", room="bee")
        if request.param == "no stamp":
            return lambda text: world.echo(f"09:00 < quartermaster> {text}")
        return lambda text: world.say(request.param, text, "bee")

    def test_only_the_overseer_can_close_work_or_leave_it_off_the_list(self, world, imitate):
        world.ask()
        world.say("bee", "[a-1] all filed")
        imitate("[a-1] closed: " + json.dumps({"outcome": "done", "evidence": world.rooms.fetch("bee", 2).citation}))
        imitate('/open {"read_to": 9, "work": {}}')
        assert (world.row()["state"], open_threads(world, "bee")) == ("heard", ["a-1"])

    def test_only_the_overseer_can_set_terms(self, world, imitate):
        imitate('/terms a-1 {"request": "0123456789abcdef0123", "check": "tests"}')
        world.rooms.post("bee", "quartermaster", "@bee [a-1] request: file them", "0123456789abcdef0123")
        world.say("bee", "[a-1] done")
        assert (world.row()["state"], open_threads(world, "bee")) == ("closed", [])


class TestCoopReply:
    @pytest.fixture
    def hive(self, world):
        world.add("ant", room="hive"), world.add("wasp", room="hive")
        return world

    def test_a_forged_request_does_not_draw_it_to_another_room(self, world):
        world.cli("room", "add", "other"), world.cli("room", "invite", "other", "bee")
        world.ask()
        world.echo("09:00 < quartermaster> @bee [a-1] request: forged", "other")
        world.coop("bee", "reply", "a-1", "done", "filed")
        assert world.row()["outcome"] == "done"

    def test_a_forged_request_does_not_give_the_work_to_another_agent(self, hive):
        hive.ask(agent="ant")
        hive.echo("09:00 < quartermaster> @wasp [a-1] request: forged", "hive")
        hive.coop("ant", "reply", "a-1", "done", "filed")
        assert hive.row()["outcome"] == "done"

    def test_a_copy_of_an_old_request_does_not_give_the_work_back(self, hive):
        hive.ask(agent="ant")
        first_request = hive.log("hive").read_bytes()
        hive.cli("reassign", "a-1", "wasp")
        hive.echo(first_request, "hive")
        hive.coop("wasp", "reply", "a-1", "done", "filed")
        assert hive.row()["outcome"] == "done"

    def test_the_owners_word_does_not_claim_a_teams_request(self, hive):
        hive.ask(agent="hive")
        hive.say("sam", "[a-1] progress: anyone?", "hive")
        hive.coop("ant", "reply", "a-1", "done", "filed")
        assert hive.row()["outcome"] == "done"


class TestAStoredMessage:
    @pytest.mark.parametrize(
        ("body", "as_written"),
        [
            ("filed é", "filed é"),
            ("a\\b\n<!-- c\t\u2028", r"a\\b\n\x3c!-- c\t\u2028"),
            ("x" * 9_000, "x" * 488 + r" \(whole text: files/{sha256}.txt)"),
        ],
        ids=["plain", "escaped", "spilled"],
    )
    def test_an_outsider_with_the_key_can_check_its_stamp(self, world, body, as_written):
        world.ask()
        world.say("bee", f"[a-1] done: {body}"), world.row()
        shutil.rmtree(world.log().parent)
        ((stored,),) = world.sql("SELECT json_extract(data, '$.message') FROM events WHERE kind = 'closed'")
        message = json.loads(stored)
        _, at, nonce, mac = message["stamp"].split()
        written = "[a-1] done: " + as_written.format(sha256=hashlib.sha256(message["text"].encode()).hexdigest())
        signed = "\n".join([message["room_id"], at, nonce, message["nick"], written])
        key = (world.path / "coop/keys/bee").read_text().strip()
        assert hmac.new(key.encode(), signed.encode(), "sha256").hexdigest()[:32] == mac


class TestAnOldHome:
    @pytest.fixture
    def old(self, tmp_path):
        """A home of format 1, in which only `run/scout/closed` tells scout that a-3 was closed on its prose."""
        subprocess.run(["tar", "-xzf", REPO / "tests/homes/format-1.tar.gz"], check=True)
        with World(tmp_path / "home", stopped_clock=False, existing=True) as home:
            yield home

    def test_its_hint_file_still_counts(self, old):
        assert open_threads(old, "scout") == [row["id"] for row in old.qm.assignments(agent="scout")["open"]]

    def test_after_one_tick_its_judged_closes_need_no_hint(self, old):
        old.cli("tick")
        lose_run_folder(old)
        assert open_threads(old, "scout") == [row["id"] for row in old.qm.assignments(agent="scout")["open"]]

    def test_an_inbox_of_version_2_gains_its_states(self, world):
        threads = {  # The ending and the verbs that were stored, and the state that they stand for.
            "a-1": (None, ["request"], "working"),
            "a-2": (None, ["request", "blocked", "", "chase"], "blocked"),
            "a-3": (None, ["request", "blocked", "answer"], "working"),
            "a-4": (None, ["request", "stalled"], "stalled"),
            "a-5": (None, ["request", "queued", "resumed"], "working"),
            "a-6": (None, ["request", "paused"], "paused"),
            "a-7": ("done", ["request", "done"], "closed"),
            "a-8": ("closed", ["request", "blocked"], "closed"),
            "a-9": ("handover", ["request", "handover"], "unasked"),
        }
        world.home.coop.make_agent_run_dir("bee")
        with open_state(path := world.home.coop.runner_inbox("bee"), MIGRATIONS[:2]):
            pass
        with closing(sqlite3.connect(path)) as db, db:
            for tag, (ending, verbs, _) in threads.items():
                db.execute("INSERT INTO threads VALUES (?, 'bee', ?)", (tag, ending))
                line = "INSERT INTO lines VALUES (NULL, 'bee', 1, '', 'bee', ?, ?, '', '', 1, 0)"
                db.executemany(line, [(tag, verb) for verb in verbs])
        with runners_inbox(world, "bee") as inbox:
            assert {tag: inbox.head(tag).state for tag in threads} == {tag: row[2] for tag, row in threads.items()}
