"""One conversations folder, and machines that are renamed, that share it, or that get a copy of it."""

import os
import socket
import subprocess

import pytest
from support.mesh_world import no_mesh_of_the_users, ring_of_five  # noqa: F401

from coop_substrate.mesh import hosts, sessions

ONE, TWO = {"CLAUDE_SESSION_ID": "one"}, {"CLAUDE_SESSION_ID": "two"}


@pytest.fixture
def be(tmp_path, monkeypatch):
    """Returns a function that moves the test to a machine, under a name."""

    def be(machine, name):
        monkeypatch.setattr(hosts, "_ID_FILE", str(tmp_path / machine))
        monkeypatch.setattr(socket, "gethostname", lambda: name)

    be("mac", "at-home")
    return be


@pytest.fixture
def shell(ring, be, monkeypatch):
    """The process of a session on mac. It has the name ant, and the lock of the edge to bee."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        with monkeypatch.context() as patch:
            patch.setattr(sessions, "session_pid", lambda: process.pid)
            ring.do(None, "init", "ant", env=ONE)
            ring.do(None, "turn", "init", "bee", env=ONE)
            ring.do(None, "turn", "lock", "bee", env=ONE)
        yield process


def end(process):
    process.kill()
    process.wait()


def states(ring):
    return [session["state"] for session in ring.do(None, "who")["sessions"]]


def test_after_a_rename_a_dead_sessions_name_and_lock_block_nothing(ring, be, shell):
    end(shell)
    be("mac", "at-work")
    ring.do("ant", "send", "bee", "hi", env=TWO)
    assert ring.bodies("bee", "ant") == ["hi"]


def test_after_a_rename_a_live_session_keeps_its_name(ring, be, shell):
    be("mac", "at-work")
    assert states(ring) == ["live"]


def test_after_a_rename_a_live_session_can_use_its_lock(ring, be, shell):
    be("mac", "at-work")
    assert ring.do(None, "turn", "unlock", "bee", env=ONE)["lock"] is None


def test_another_machine_cannot_tell_that_the_session_has_ended(ring, be, shell):
    end(shell)
    be("server", "in-the-rack")
    assert states(ring) == ["elsewhere"]
    assert "on at-home" in ring.refused("bee", "turn", "unlock", "ant", "--force-stale")["reason"]


def test_a_name_that_another_machine_has_taken_over_is_no_longer_ours(ring, be, shell):
    end(shell)
    be("guest", "at-home")
    ring.do(None, "init", "cat", env=TWO)
    be("mac", "at-work")
    assert states(ring) == ["elsewhere", "elsewhere"]


def test_a_copy_on_a_new_machine_of_the_same_name_is_not_blocked(ring, be, shell):
    end(shell)
    be("new-mac", "at-home")
    assert states(ring) == ["ended"]


def test_a_machine_that_cannot_store_an_id_goes_by_its_name(ring, be):
    be("no-such-folder/id", "at-home")
    ring.do(None, "init", "ant", env=ONE)
    assert states(ring) == ["live"]


def test_an_id_that_another_user_stored_is_not_believed(ring, be, shell, monkeypatch):
    be("mac", "at-work")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    assert states(ring) == ["elsewhere"]
