"""A launched agent whose peer writes the edge's files itself, as agent-chat does."""

import threading

import pytest
from support.mesh_world import in_coop, no_mesh_of_the_users, unattended  # noqa: F401

from coop_substrate.mesh import service


@pytest.fixture
def mesh(live):
    """bee is launched, and has answered ant once. Its brake holds it after four turns in a row."""
    live.add("ant"), live.add_program("bee", "echo and you")
    live.brakes(chain=4)
    made = in_coop(live, "pair", "ant", "bee")
    made.do("ant", "send", "bee", "hello")
    unattended(made, "bee", "ant")
    return made


def write_and_flip(mesh, arrow, author="ant"):
    """Append a section, and give bee the turn wherever its arrow points."""
    with mesh.path("ant-bee").open("a") as transcript:
        transcript.write(
            f"\n---\n\n## {author} — reply (UTC 2026-03-02T09:00:00Z)\n\nat {transcript.tell()}\n\n→ {arrow}\n"
        )
    mesh.path("ant-bee", "CONVO.md.turn").write_text("bee")


def answer_to_a_foreign_section(mesh):
    write_and_flip(mesh, "bee")
    return unattended(mesh, "bee", "ant").state


def test_a_section_that_parks_is_not_answered_though_the_turn_was_flipped(mesh):
    write_and_flip(mesh, "parked")
    assert unattended(mesh, "bee", "ant") is None
    assert mesh.turn("ant-bee") == "parked"
    assert len(mesh.bodies("bee", "ant")) == 3


def test_a_watcher_is_not_told_that_it_is_its_turn(mesh):
    class OneLook(threading.Event):
        def wait(self, timeout=None):
            self.set()

    write_and_flip(mesh, "parked")
    assert list(service.arrivals(mesh.mesh, "bee", [], OneLook())) == []


def test_whoever_parked_it_may_take_the_turn_back(mesh):
    write_and_flip(mesh, "parked", author="bee")
    assert unattended(mesh, "bee", "ant").state == "replied"


@pytest.mark.slow
def test_the_brake_counts_the_peers_turns_too(live, mesh):
    assert [answer_to_a_foreign_section(mesh) for _ in range(2)] == ["replied", "held"]
    assert "4 turns in a row" in live.qm.tick()["told"][0]["text"]
    live.cli("resume", "bee")
    assert unattended(mesh, "bee", "ant").state == "replied"
    assert [answer_to_a_foreign_section(mesh) for _ in range(2)] == ["replied", "held"]


def test_messages_sent_by_hand_are_never_braked(mesh):
    for number in range(4):
        mesh.do("ant", "send", "bee", f"question {number}")
        assert unattended(mesh, "bee", "ant").state == "replied"


def test_a_human_is_never_braked(live):
    live.add_program("bee", "echo and you"), live.add("cat")
    live.brakes(chain=1)
    mesh = in_coop(live, "pair", "bee", "cat")
    mesh.users("ant")
    mesh.do("ant", "send", "bee", "hello")
    unattended(mesh, "bee", "ant")
    assert [answer_to_a_foreign_section(mesh) for _ in range(2)] == ["replied"] * 2
