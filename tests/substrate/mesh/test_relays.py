"""A dispatch is sent once whatever is killed, and its asker always hears what became of it."""

import itertools
import random
import shutil

import pytest
from support.crashes import forks, killed_at
from support.mesh_world import TEN, no_mesh_of_the_users, petersen_of_relays, unattended, watching  # noqa: F401
from support.world import eventually

from coop_substrate.mesh import api as mesh_api
from coop_substrate.mesh import locks, messaging, relay

ASKING = "for n1: what is it?"


def reply(mesh, me, peer, text):
    """What the host does with a program's output."""
    with locks.holding(edge := mesh.edge(me, peer), me):
        return messaging.append_message(mesh, edge, me, text, "reply", park=False, is_reply=True)


def after_each_kill(world, action):
    """Kill `action` at each of its changes to the disk in turn, always from the same beginning."""
    before = shutil.copytree(world.folder, world.folder.with_name("before"))
    for step in itertools.count():
        killed = killed_at(step, action)
        yield
        if not killed:
            assert step > 8
            return
        shutil.rmtree(world.folder)
        shutil.copytree(before, world.folder)


@forks
@pytest.mark.slow
def test_a_kill_at_any_step_of_sending_a_queued_dispatch_sends_it_once(petersen):
    mesh = petersen.mesh
    petersen.do("n0", "send", "n1", "an earlier message")
    petersen.do("sam", "send", "n0", ASKING)
    unattended(petersen, "n0", "sam")
    petersen.do("n1", "send", "n0", "noted", "--park")
    for _ in after_each_kill(petersen, lambda: relay.deliver_queued(mesh, mesh.edge("n0", "sam"), "n0")):
        unattended(petersen, "n1", "n0")  # The peer may answer before the asker's host is back.
        petersen.do("n0", "run")
        assert petersen.bodies("n0", "n1")[2:-1] == [ASKING, "n1 says 42"]
        assert petersen.turn("n0-n1") == "parked"
        assert petersen.bodies("sam", "n0")[-1] == "n1 says 42"


@forks
@pytest.mark.slow
def test_a_kill_at_any_step_of_a_reply_sends_its_dispatch_once(petersen):
    mesh = petersen.mesh
    petersen.do("sam", "send", "n0", ASKING)
    for _ in after_each_kill(petersen, lambda: reply(mesh, "n0", "sam", f'<dispatch peer="n1">{ASKING}</dispatch>')):
        petersen.do("n0", "run", "sam")
        assert petersen.bodies("n0", "n1")[:-1] == [ASKING, "n1 says 42"]
        assert petersen.bodies("sam", "n0")[-1] == "n1 says 42"


@pytest.mark.slow
def test_the_first_asker_hears_of_a_dispatch_given_up_whatever_the_agents_say(petersen):
    mesh = petersen.mesh
    for asker, target in (("n0", "n9"), ("n9", "n0")):
        petersen.do("sam", "send", asker, "well?")
        reply(mesh, asker, "sam", f'<dispatch peer="n3">for {target}</dispatch>')
    for asker, target in (("n0", "n9"), ("n9", "n0")):
        reply(mesh, "n3", asker, f'<dispatch peer="{target}">well?</dispatch>')
    relay.deliver_queued(mesh, mesh.edge("n3", "n0"), "n3")
    reply(mesh, "n3", "n0", "")
    reply(mesh, "n0", "sam", "All is well.")
    assert petersen.bodies("sam", "n0")[-1].startswith("All is well.\n\n> Given up: a dispatch to n9 was never sent")
    petersen.do("sam", "send", "n0", "thanks")
    assert reply(mesh, "n0", "sam", "Welcome.").body == "Welcome."


@pytest.mark.slow
def test_an_answer_that_parks_its_edge_is_not_lost_to_what_its_sender_says_next(petersen):
    mesh = petersen.mesh
    for asker in ("n0", "n1"):
        petersen.do("sam", "send", asker, "well?")
    reply(mesh, "n0", "sam", '<dispatch peer="n1">what is it?</dispatch>')
    reply(mesh, "n1", "n0", "It is 42.\n→ parked")
    reply(mesh, "n1", "sam", '<dispatch peer="n0">for n0: another matter</dispatch>')
    petersen.do("n1", "send", "n0", "Or 43.", "--park")
    for asker in ("n0", "n1"):
        petersen.do(asker, "run", "sam")
    assert [petersen.bodies("sam", asker)[-1] for asker in ("n0", "n1")] == ["It is 42.\nOr 43.", "n0 says 42"]


@pytest.mark.slow
@pytest.mark.lengthy
def test_of_sixty_relays_at_once_each_is_answered_or_said_to_be_given_up(live, petersen):
    humans, chance = ["sam", "ann", "bob", "cy", "di", "ed"], random.Random(1)
    petersen.users(*humans)
    asked = {(human, nick): chance.choice([peer for peer in TEN if peer != nick]) for human in humans for nick in TEN}
    for (human, nick), target in asked.items():
        petersen.do(human, "send", nick, f"for {target}: what is it?")
    mesh = petersen.mesh
    with watching(live):
        eventually(lambda: all(edge.turn() not in TEN for edge in mesh.begun_edges()), 200, pause=0.5)
    for (human, nick), target in asked.items():
        answer = mesh.edge(human, nick).last().body
        assert answer == f"{target} says 42" or "> Given up: a dispatch to" in answer
    assert not any(row["held"] or row["turn"] in TEN for row in mesh_api.edges(live.home.coop)["edges"])


@pytest.mark.slow
def test_word_of_a_give_up_outlasts_a_dispatch_to_someone_else(petersen):
    mesh, crossing = petersen.mesh, (("n0", "n9"), ("n9", "n0"))
    for asker, _ in crossing:
        petersen.do("sam", "send", asker, "well?")
        reply(mesh, asker, "sam", '<dispatch peer="n3">pass it on</dispatch>')
    for asker, target in crossing:
        reply(mesh, "n3", asker, f'<dispatch peer="{target}">well?</dispatch>')
    relay.deliver_queued(mesh, mesh.edge("n3", "n0"), "n3")
    reply(mesh, "n3", "n0", "")
    reply(mesh, "n0", "sam", '<dispatch peer="n1">and you?</dispatch>')
    reply(mesh, "n1", "n0", "fine")
    assert "Given up: a dispatch to n9" in reply(mesh, "n0", "sam", "All is well.").body


@forks
@pytest.mark.slow
def test_after_a_kill_at_any_step_of_using_an_answer_its_edge_is_parked_and_it_gets_no_reply(petersen):
    mesh = petersen.mesh
    petersen.do("sam", "send", "n0", ASKING)
    reply(mesh, "n0", "sam", f'<dispatch peer="n1">{ASKING}</dispatch>')
    reply(mesh, "n1", "n0", "n1 says 42")
    for _ in after_each_kill(petersen, lambda: reply(mesh, "n0", "sam", "n1 says 42")):
        petersen.do("n0", "run")
        assert petersen.bodies("n0", "n1") == [ASKING, "n1 says 42", "Used in the conversation with sam."]
        assert petersen.bodies("sam", "n0")[2:] == ["n1 says 42"]
        assert petersen.turn("n0-n1") == "parked"
