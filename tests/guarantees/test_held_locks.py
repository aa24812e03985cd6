"""A process that keeps a room or the journal locked holds up only what must write there."""

import fcntl
import os
import sqlite3
from contextlib import contextmanager

import pytest
from support.world import eventually

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms import post
from coop_substrate.routing.rooms import RoutedRooms
from quartermaster.ingest import catch_up
from quartermaster.journal import store
from quartermaster.views import doctor


@contextmanager
def locked(path):
    with open(path) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def journal_lock(world):
    return world.path / "journal.db.lock"


@pytest.fixture
def brief(monkeypatch):
    """Only the brief waits are shortened, so a caller that takes the long one fails or times out."""
    monkeypatch.setattr(post, "BRIEF_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(store, "BRIEF_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(catch_up, "READERS_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(doctor, "HELD_LOCK_SECONDS", 0.01)


@pytest.fixture
def asked(world, brief):
    world.ask()
    return world


class TestARoom:
    def test_a_hurried_poster_waits_for_it_once_and_briefly(self, asked, monkeypatch):
        waits, flock = [], post.flock
        monkeypatch.setattr(post, "flock", lambda fd, seconds: waits.append(seconds) or flock(fd, seconds))
        rooms = RoutedRooms(asked.home.coop, None, hurried=True)
        with locked(asked.log()):
            for _ in range(3):
                with pytest.raises(Refusal, match="Another writer"):
                    rooms.post("bee", "bee", "hello", "a" * 20)
        assert waits == [0.01, 0, 0]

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
