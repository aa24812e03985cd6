"""A process that keeps a room, an agent's files or the journal locked holds up only what must write there."""

import fcntl
import os
import sqlite3
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from support.changes import Shop
from support.goals import chain, start_goal
from support.remote_world import join_agent_update, linked, service, unhurried  # noqa: F401
from support.world import eventually

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox
from coop_substrate.mail.postman import make_round
from coop_substrate.membership import succession
from coop_substrate.rooms import post
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner.runner import Runner
from coop_substrate.system import files, state_db
from quartermaster.ingest import catch_up
from quartermaster.journal import store
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import AUDITOR, Principal, Role, Via
from quartermaster.views import doctor


@contextmanager
def locked(path):
    fd = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(fd, fcntl.LOCK_EX)
        yield
    finally:
        os.close(fd)


def journal_lock(world):
    return world.path / "journal.db.lock"


def reader_of(action):
    return AUDITOR if action.allows(AUDITOR) else Principal(Role.BRAIN, Via.ROOM)


@pytest.fixture
def brief(monkeypatch):
    """Only the brief waits are shortened, so a caller that takes the long one fails or times out."""
    monkeypatch.setattr(post, "BRIEF_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(store, "BRIEF_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(catch_up, "READERS_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(doctor, "HELD_LOCK_SECONDS", 0.01)


@pytest.fixture
def waits(brief, monkeypatch):
    """How long each post was ready to wait for its room's lock. None of them waits."""
    noted, flock = [], post.flock
    monkeypatch.setattr(post, "flock", lambda fd, seconds: noted.append(seconds) or flock(fd, 0))
    return noted


@pytest.fixture
def asked(world, brief):
    world.ask()
    return world


class TestARoom:
    def test_a_hurried_poster_waits_for_it_once_and_briefly(self, asked, waits):
        rooms = RoutedRooms(asked.home.coop, None, hurried=True)
        with locked(asked.log()):
            for _ in range(3):
                with pytest.raises(Refusal, match="Another writer"):
                    rooms.post("bee", "bee", "hello", "a" * 20)
        assert waits == [0.01, 0, 0]

    def test_the_postman_passes_it_by_and_delivers_once_it_is_free(self, asked, waits):
        asked.add("wasp")
        for nick in ("bee", "wasp"):
            (letter := asked.log().parent / f"outbox/{nick}.md").write_text(f"---\nto: {nick}@{nick}\n---\nHello")
            os.utime(letter, (1, 1))
        root, roster = asked.home.coop, asked.rooms.roster
        with locked(asked.log()):
            first = make_round(root, roster)
        assert max(waits) == 0.01
        assert [[letter["to"] for letter in run.done] for run in (first, make_round(root, roster))] == [
            ["wasp@wasp"],
            ["bee@bee"],
        ]

    def test_a_retirement_passes_it_by(self, asked, waits):
        succession.begin(asked.home.coop, "bee")
        with locked(asked.log()):
            succession.finish(asked.home.coop, "bee")
        assert max(waits) == 0.01

    def test_a_tick_outside_the_daemon_passes_it_by(self, asked, waits):
        asked.add("wasp")
        later = [asked.ask("then this", agent=agent, after="a-1") for agent in ("wasp", "bee")]
        asked.say("bee", "[a-1] done"), waits.clear()
        with locked(asked.log("wasp")):
            assert asked.qm.tick()["asked"] == later[1:]
        assert max(waits) == 0.01

    @pytest.mark.slow
    def test_a_link_passes_it_by_and_copies_its_lines_once_it_is_free(self, live, service, waits):  # noqa: F811
        join_agent_update(live, service)
        room = service.make_room("bee", "Bee")
        live.qm.fleet(), service.say(room, "hello", "Bee"), waits.clear()
        with locked(live.log()):
            assert [problem["code"] for problem in live.qm.fleet()["unreachable"]] == ["busy"]
        assert max(waits) == 0.01
        assert (live.qm.fleet()["unreachable"], live.texts()) == ([], ["hello"])

    @pytest.mark.slow
    @pytest.mark.lengthy
    def test_a_standing_link_copies_its_lines_once_it_is_free(self, live, service):  # noqa: F811
        join_agent_update(live, service)
        room = service.make_room("bee", "Bee")
        live.qm.fleet(), linked(live, "agent-update", live.up("--no-web"))
        with locked(live.log()):
            service.say(room, "hello", "Bee")
            eventually(lambda: "Another writer" in (live.log().parent / ".remote").read_text())
        eventually(lambda: "hello" in live.log().read_text())

    def test_the_daemon_records_one_failed_send_and_asks_once_it_is_free(self, asked):
        asked.add("wasp")
        waiting = asked.ask("then this", agent="wasp", after="a-1")
        asked.say("bee", "[a-1] done")
        asked.overseer.set_nonblocking()
        with locked(asked.log("wasp")):
            asked.tick_through(5)
        assert asked.kinds(waiting).count("undelivered") == 1
        assert asked.qm.tick()["asked"] == [waiting]

    @pytest.mark.slow
    def test_other_agents_work_on_and_its_result_comes_once_it_is_free(self, live):
        live.add_program("bee", "touch started; until [ -e go ]; do sleep 0.02; done; echo late")
        live.add_program("wasp", "cat")
        live.ask()
        server = live.up("--no-web")
        eventually((live.path / "started").exists)
        with locked(live.log()):
            (live.path / "go").touch()
            eventually(lambda: "Another writer is holding" in server.log.read_text())
            live.until(live.ask(agent="wasp"), "closed")
        live.until("a-1", "closed")
        assert live.spoken().count("@quartermaster [a-1] done: late") == 1


class TestAnAgentsFiles:
    @pytest.fixture
    def runner(self, live, monkeypatch):
        """A runner as `qm up` has it. Its program has been asked for a-1."""
        for module in (files, state_db):
            monkeypatch.setattr(module, "BRIEF_WAIT_SECONDS", 0.01)
        live.add_program("bee", "cat"), live.ask()
        rooms = RoutedRooms(live.home.coop, live.rooms.roster, hurried=True)
        with closing(Runner(rooms, rooms.roster.agent("bee"), holder="a test", wake=lambda: None)) as made:
            yield made

    def test_its_task_folder_is_waited_for_briefly(self, live, runner, monkeypatch):
        (tasks := live.path / "coop/mail/bee/issues").mkdir(parents=True, exist_ok=True)
        waits, flock = [], files.flock
        with locked(tasks.parent):
            monkeypatch.setattr(files, "flock", lambda fd, seconds: flock(fd, 0) or waits.append(seconds))
            eventually(lambda: runner.step() or not runner.busy)
        assert (live.row()["outcome"], waits) == ("done", [0.01])

    def test_its_task_folder_is_waited_for_briefly_after_a_line_of_the_overseers(self, live, runner, monkeypatch):
        (tasks := live.path / "coop/mail/bee/issues").mkdir(parents=True, exist_ok=True)
        live.cli("close", "a-1", "--cancel")
        waits, flock = [], files.flock
        with locked(tasks.parent):
            monkeypatch.setattr(files, "flock", lambda fd, seconds: flock(fd, 0) or waits.append(seconds))
            runner.step()
        assert waits == [0.01]

    def test_its_inbox_is_waited_for_briefly(self, live, runner):
        with Inbox.open(live.home.coop.runner_inbox("bee"), runner.rooms, "bee") as inbox:
            assert inbox._db.execute("PRAGMA busy_timeout").fetchone()[0] == 10

    def test_a_locked_inbox_is_not_called_damaged(self, live, runner):
        opened = Inbox.open(live.home.coop.runner_inbox("bee"), live.rooms, "bee")
        with opened as inbox, inbox.transaction(), pytest.raises(Refusal, match="Another process has held"):
            runner.step()


def test_a_process_that_is_stopping_waits_in_full_for_one_lock_only(tmp_path, monkeypatch):
    now = [0.0]
    clock = SimpleNamespace(monotonic=lambda: now[0], sleep=lambda seconds: now.append(now.pop() + seconds))
    monkeypatch.setattr(files, "time", clock)
    monkeypatch.setattr(files, "_longest_wait_seconds", float("inf"))  # So that it is put back.
    files.shorten_lock_waits()
    (log := tmp_path / "log").touch()
    with locked(log), open(log) as other:
        assert not any(files.flock(other.fileno(), files.BRIEF_WAIT_SECONDS) for _ in range(20))
    assert now[0] < 4 * files.BRIEF_WAIT_SECONDS


class TestTheJournal:
    def test_a_read_gives_one_answer(self, asked):
        with locked(journal_lock(asked)):
            assert asked.json("show", "a-1")["state"] == "posted"

    @pytest.mark.parametrize("command", ["assignments", "status", "fleet", "inbox"])
    def test_a_read_says_that_the_newest_lines_are_not_on_record(self, asked, command):
        asked.say("bee", "[a-1] done")
        with locked(journal_lock(asked)):
            assert "not on record yet" in asked.json(command)["unreachable"][0]["reason"]
        assert asked.row()["state"] == "closed"

    @pytest.mark.slow
    def test_every_read_only_action_answers_and_says_that_it_is_behind(self, world, brief):
        shop = Shop(world, land="auto")
        shop.make({"cart": "1"}), shop.make({"bad": "1"})
        start_goal(world, chain(2))
        given = {"goal_show": {"id": "g-1"}, "diff": {"id": "a-2"}, "workspace": {"id": "a-2"}}
        given |= {"why": {"commit": "main"}, "doctor": {"agent": "bee"}}
        reads = {action.name: action for action in map(registry.find, registry.NAMES) if action.reads_only}
        world.say("bee", "[a-3] done")
        with locked(journal_lock(world)):
            answers = {
                name: registry.call(Context(world.overseer, reader_of(action)), name, given.get(name, {}))
                for name, action in reads.items()
            }
        read_no_room = {"doctor", "project_list"}
        assert {name for name, answer in answers.items() if "not on record yet" not in str(answer)} == read_no_room

    def test_a_read_says_nothing_of_the_lock_once_it_is_free(self, asked):
        asked.say("bee", "[a-1] done")
        with locked(journal_lock(asked)):
            registry.read(asked.overseer, "goal_list")
        assert "not on record" not in str(registry.read(asked.overseer, "goal_list"))

    def test_watch_shows_what_is_on_record(self, world, brief):
        world.add_program("ant", "cat")
        world.say("ant", f"[{world.ask(agent='ant')}] done")
        with locked(journal_lock(world)):
            assert "a-1" in world.cli("watch", "a-1", "--once").stdout

    @pytest.mark.parametrize("id", ["a-1", "a-2", "g-1"], ids=["open", "deferred", "goal"])
    def test_wait_keeps_to_its_timeout(self, world, brief, id):
        start_goal(world, chain(2))
        world.say("bee", "[a-1] done")
        with locked(journal_lock(world)):
            assert "not on record yet" in world.cli("wait", id, "--timeout", "0.01s", status=4).stderr

    def test_closing_without_the_lock_makes_no_checkpoint(self, asked):
        before = asked.home.journal.read_bytes()
        with locked(journal_lock(asked)):
            asked.overseer.close()
        assert asked.home.journal.read_bytes() == before
        with pytest.raises(sqlite3.ProgrammingError, match="closed"):
            asked.overseer.journal.head()
        asked.reopen()
        assert asked.row()["state"] == "posted"

    @pytest.mark.slow
    def test_qm_up_stops_when_asked_though_it_waits_for_the_lock(self, live):
        with locked(journal_lock(live)):
            server = live.up("--no-web")
            server.terminate()
            assert server.wait(25) == 0  # The usual wait for the lock is longer.


@pytest.mark.parametrize("path_in", [journal_lock, lambda world: world.log()], ids=["journal", "room"])
def test_doctor_names_the_holder(asked, path_in):
    asked.say("bee", "[a-1] progress: news that is not on record")
    with locked(path_in(asked)):
        findings = asked.json("doctor", status=1)["findings"]
    (text,) = [finding["text"] for finding in findings if finding["check"] == "lock"]
    assert f"{path_in(asked)} is locked by process {os.getpid()} (" in text
