"""Launched agents in the mesh: relays, brakes, failures, the watcher and the hooks."""

import json
import os
import re
import sys
import time
from datetime import timedelta

import pytest
from freezegun import freeze_time
from support.manual_examples import example
from support.mesh_world import (  # noqa: F401
    RELAY,
    TEN,
    in_coop,
    no_mesh_of_the_users,
    petersen_of_relays,
    ring_of_five,
    unattended,
    watching,
)
from support.world import REPO, eventually, is_alive

from coop_substrate.mesh import api as mesh_api
from coop_substrate.mesh import turn_runner
from coop_substrate.runner.pool import RunnerPool
from coop_substrate.system import clock

WAIT_FOR_GO = "echo $$ > started; while [ ! -e go ]; do sleep 0.02; done; echo finished"


def states(mesh, name, **options):
    return [turn["state"] for turn in mesh.do(name, "run", **options)["turns"]]


def alerts(world, room):
    return [text for text in world.texts(room) if text.startswith("/alert")]


def started(world):
    path = world.path / "started"
    return int(eventually(lambda: path.exists() and path.read_text()))


@pytest.mark.slow
def test_ten_programs_on_the_petersen_graph_relay_a_request_and_its_answer(petersen):
    assert "n9" not in petersen.mesh.topology.neighbours("n0")
    petersen.do("sam", "send", "n0", "for n9: what is it?")
    assert [turn["agent"] for turn in petersen.do("n0", "run")["turns"]] == ["n0", "n3", "n9", "n3", "n0"]
    assert petersen.bodies("sam", "n0")[-1] == "n9 says 42"
    assert [petersen.turn(edge) for edge in ("n0-sam", "n0-n3", "n3-n9")] == ["sam", "parked", "parked"]
    assert states(petersen, "n0") == states(petersen, "n3") == []


@pytest.mark.slow
def test_the_host_relays_to_every_agent_unattended(live, petersen):
    with watching(live):
        for target in TEN[1:]:
            petersen.do("sam", "send", "n0", f"for {target}: what is it?")
            eventually(lambda: petersen.turn("n0-sam") == "sam", 60)
            assert petersen.bodies("sam", "n0")[-1] == f"{target} says 42"
            eventually(lambda: not any(row["lock"] for row in mesh_api.edges(live.home.coop)["edges"]), 60)
    assert [row["edge"] for row in mesh_api.edges(live.home.coop)["edges"] if row["turn"] != "parked"] == ["n0-sam"]


@pytest.mark.slow
def test_a_dispatch_waits_for_an_edge_that_is_in_use(petersen):
    petersen.do("n0", "send", "n1", "an earlier message")
    petersen.do("sam", "send", "n0", "for n1: what is it?")
    assert states(petersen, "n0") == ["replied", "waiting"]
    assert "queued" in petersen.text("sam", "read", "n0")
    petersen.do("n1", "send", "n0", "noted", "--park")
    assert states(petersen, "n0") == ["replied"] * 2
    assert petersen.bodies("sam", "n0")[-1] == "n1 says 42"
    assert petersen.bodies("n0", "n1")[:4] == ["an earlier message", "noted", "for n1: what is it?", "n1 says 42"]


@pytest.mark.slow
def test_of_two_requests_that_block_each_other_one_gives_way_and_says_so(petersen):
    for asker, target in (("n0", "n9"), ("n9", "n0")):
        petersen.do("sam", "send", asker, f"for {target}: what is it?")
        unattended(petersen, asker, "sam")
    assert [unattended(petersen, "n3", peer).sent.waiting_for for peer in ("n0", "n9")] == [["n9"], ["n0"]]
    for asker in ("n0", "n9"):
        petersen.do(asker, "run", "sam")
    assert petersen.bodies("sam", "n0")[-1].startswith("Not sent to n9")
    assert petersen.bodies("sam", "n9")[-1] == "n0 says 42"


@pytest.mark.slow
def test_two_who_never_stop_are_braked_and_the_owner_is_told_once(live):
    for nick in ("ant", "bee"):
        live.add_program(nick, "echo and you")
    live.brakes(chain=3)
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hello")
    assert [states(mesh, nick)[0] for nick in ("bee", "ant", "bee", "ant", "ant")] == ["replied"] * 3 + ["held"] * 2
    assert len(alerts(live, "ant")) == 1
    assert "held: agents took 3 turns in a row" in mesh.text(None, "show")
    assert "3 turns in a row" in live.qm.tick()["told"][0]["text"]
    live.cli("resume", "ant")
    assert [states(mesh, nick)[0] for nick in ("ant", "bee", "ant", "bee")] == ["replied"] * 3 + ["held"]
    mesh.do("bee", "send", "ant", "by hand")
    assert states(mesh, "ant") == ["replied"]


@pytest.mark.slow
def test_a_models_turns_share_the_pauses_caps_and_accounts_of_its_rooms(live):
    live.add_model("bee", "Blue.\n<scratch>asked once</scratch>", "Still blue.\n\n→ parked", turns_per_hour=2)
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "Which colour?")
    live.cli("pause", "bee")
    assert states(mesh, "bee") == ["held"]
    assert live.prompts("bee") == []
    live.cli("resume", "bee")
    mesh.do("bee", "run")
    mesh.do("ant", "send", "bee", "Sure?")
    mesh.do("bee", "run")
    assert mesh.bodies("ant", "bee")[1::2] == ["Blue.", "Still blue."]
    assert mesh.turn("ant-bee") == "parked"
    assert "> asked once" in live.prompts("bee")[1]
    assert "2 turns, 200 tokens in" in live.cli("fleet").stdout
    mesh.do("ant", "send", "bee", "Really?")
    assert "cap of 2 turns an hour" in mesh.do("bee", "run")["turns"][0]["why"]
    live.ask()
    RunnerPool(live.home.coop, holder="test", only="bee").run_until_idle()
    assert "held: bee is at its cap" in live.spoken()[-1]
    assert len(live.prompts("bee")) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "settings", "why"),
    [
        ("echo oops >&2; exit 3", {}, "oops (exit status 3)"),
        pytest.param(
            "trap 'exit 0' TERM; echo half; sleep 60", {"timeout": "0.1s"}, "its timeout", marks=pytest.mark.slow
        ),
    ],
)
def test_a_failed_turn_stays_put_and_is_not_run_again_unasked(live, script, settings, why):
    live.add_program("bee", script, **settings)
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hello")
    refusal = mesh.do("bee", "run", status=1)
    assert refusal["code"] == "turn_failed"
    assert why in refusal["turns"][0]["why"]
    live.cli("agent", "set", "bee", "--command", "echo mended", "--timeout", "1h")
    assert unattended(mesh, "bee", "ant").state == "held"
    assert len(alerts(live, "bee")) == 1
    assert why in mesh_api.edges(live.home.coop)["edges"][0]["held"]
    assert "In the mesh, on pair/ant-bee" in live.cli("doctor", "bee", status=1).stdout
    live.cli("resume", "bee")
    assert unattended(mesh, "bee", "ant").state == "replied"
    assert mesh.bodies("ant", "bee") == ["hello", "mended"]


def test_a_usage_limit_is_waited_out(live):
    live.add_model("bee", {"resets_at": int(time.time()) + 3600}, "back")
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hello")
    assert [unattended(mesh, "bee", "ant").state for _ in range(2)] == ["failed", "held"]
    with freeze_time(clock.now() + timedelta(hours=2), tick=True):
        assert unattended(mesh, "bee", "ant").sent.body == "back"


def test_with_no_coop_a_cli_on_the_path_plays_each_agent(ring, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/claude").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -S "{REPO}/tests/support/stand_in_cli.py"\n'
    )
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "Yes.\n→ parked"}}
    events = "\n".join(map(json.dumps, [said, {"type": "turn.completed", "usage": {}}]))
    (tmp_path / "bin/codex").write_text(f"#!/bin/sh\ntest $1 = exec && cat <<'END'\n{events}\nEND\n")
    for program in (tmp_path / "bin").iterdir():
        program.chmod(0o755)
    with (ring.folder / "agents.ring.yaml").open("a") as file:
        file.write("runtimes:\n  cat: codex\n")
    (tmp_path / "bee.steps").write_text(json.dumps(['<dispatch peer="cat">Well?</dispatch>', "cat agrees"]))
    ring.do("ant", "send", "bee", "Ask cat.")
    assert states(ring, "bee", env={"PATH": f"{tmp_path}/bin{os.pathsep}{os.environ['PATH']}"}) == ["replied"] * 3
    assert "> Yes." in (tmp_path / "bee.prompts").read_text().rpartition("## To answer")[2]
    assert ring.bodies("ant", "bee")[-1] == "cat agrees"


def test_nobody_is_played_who_is_human_attached_or_taken_over(live):
    live.add("ant")
    live.add_program("bee", RELAY)
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("sam", "send", "bee", "for ant: well?")
    assert states(mesh, "bee") == ["replied", "waiting"]
    assert mesh.refused("sam", "run")["code"] == "not_launched"
    mesh.do("ant", "send", "bee", "by hand")
    mesh.do("bee", "run")
    assert mesh.bodies("sam", "bee")[-1] == "by hand"
    assert turn_runner.runs_unattended(mesh.mesh, "bee")
    mesh.do(None, "init", "bee")
    assert not turn_runner.runs_unattended(mesh.mesh, "bee")


@pytest.mark.slow
def test_an_agent_takes_one_turn_at_a_time_across_rooms_and_mesh(live):
    live.add_program("bee", WAIT_FOR_GO)
    mesh = in_coop(live, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hello")
    with watching(live):
        started(live)
        live.ask()
        live.run_once("bee")
        assert "held: it is taking a turn in the mesh" in live.spoken()[-1]
        (live.path / "go").touch()
        eventually(lambda: mesh.turn("ant-bee") == "ant")
    for name in ("go", "started"):
        (live.path / name).unlink()
    live.start("coop", "run", "bee")
    started(live)
    mesh.do("ant", "send", "bee", "again")
    assert "a turn from its rooms" in unattended(mesh, "bee", "ant").why
    (live.path / "go").touch()
    eventually(lambda: unattended(mesh, "bee", "ant").state == "replied")


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["kill", "terminate"])
def test_a_watch_that_ends_mid_turn_takes_the_program_with_it_and_the_owner_hears(live, ending):
    live.add_program("bee", WAIT_FOR_GO)
    mesh = in_coop(live, "pair", "ant", "bee")
    watch = live.start("coop", "mesh", "watch", nick="bee")
    mesh.do("ant", "send", "bee", "hello")
    program = started(live)
    getattr(watch, ending)()
    watch.wait(60)
    eventually(lambda: not is_alive(program))
    (live.path / "go").touch()
    with watching(live):
        assert "interrupted" in eventually(lambda: alerts(live, "bee"))[0]
        assert mesh.bodies("ant", "bee") == ["hello"]
        live.cli("resume")
        eventually(lambda: mesh.turn("ant-bee") == "ant")
    assert mesh.bodies("ant", "bee") == ["hello", "finished"]


@pytest.mark.slow
def test_the_host_takes_up_a_new_mesh_and_keeps_the_last_good_topology(live, caplog):
    live.add_program("bee", "echo here")
    with watching(live):
        mesh = in_coop(live, "pair", "ant", "bee")
        good = live.path / "good.yaml"
        good.write_text((mesh.folder / "agents.pair.yaml").read_text())
        mesh.do("ant", "send", "bee", "one")
        eventually(lambda: mesh.turn("ant-bee") == "ant")
        (mesh.folder / "agents.pair.yaml").write_text("[")
        mesh.do("sam", "--topology", good, "send", "bee", "two")
        eventually(lambda: mesh.turn("bee-sam") == "sam")


@pytest.mark.slow
def test_notify_only_tells(live):
    live.add_program("bee", "echo here")
    mesh = in_coop(live, "pair", "ant", "bee")
    watch = live.start("coop", "mesh", "watch", "--notify", "--once", nick="bee")
    mesh.do("ant", "send", "bee", "hello")
    assert watch.wait(60) == 0
    assert watch.log.read_text() == "Your turn with ant. ant: hello\n"
    assert mesh.turn("ant-bee") == "bee"
    assert "here (→ ant)" in live.run("coop", "mesh", "watch", "--once", nick="bee").stdout


@pytest.mark.slow
def test_the_hooks_record_what_the_owner_typed_once_that_is_switched_on(live):
    def exchange(prompt, answer):
        for event, fields in (("prompt", {"prompt": prompt}), ("stop", {"last_assistant_message": answer})):
            ran = live.run("coop", "hook", event, nick="bee", input=json.dumps({"session_id": "one", **fields}))
        return ran.stderr

    live.add("bee")
    mesh = in_coop(live, "pair", "ant", "bee")
    exchange("private", "yes")
    mesh.do("bee", "recording", "on")
    exchange("go on", "done")
    exchange("Room traffic for bee, not typed by the user (wake 1).", "to a room")
    mesh.path("bee-sam", "CONVO.md.turn.lock").write_text("in the way")
    assert "not in the mesh yet" in exchange("go on", "done")
    mesh.path("bee-sam", "CONVO.md.turn.lock").unlink()
    exchange("<task-notification>", "nor this")
    mesh.do("bee", "recording", "off")
    exchange("private", "yes")
    assert mesh.bodies("bee", "sam") == ["go on", "done"] * 2


@pytest.mark.slow
def test_the_manuals_first_example(live):
    script = example("mesh", "qm agent add counter")
    assert re.search(
        r"counter .* reply  → sam\n +3\n", live.run("sh", "-ec", "OWNER=sam\n" + script, cwd=live.path).stdout
    )


def test_a_new_users_mistakes_are_met_with_what_to_do(live):
    live.add_program("bee", "echo '<dispatch>well?</dispatch>'")
    mesh = in_coop(live, "pair", "ant", "bee")
    assert "sam is a human" in mesh.text(None, "create", "pair", "cat", "sam", "--name", "review")
    assert "Edit " in mesh.refused(None, "create", "pair", "ant", "cat")["reason"]
    assert "--topology review" in mesh.refused("sam", "send", "cat", "hello")["reason"]
    assert "COOP_NICK=NICK coop mesh run" in mesh.refused("sam", "run")["reason"]
    assert "ant is not in the coop" in mesh.text("sam", "send", "ant", "hello")
    assert "ant is not in the coop" in mesh.text("sam", "show")
    assert "coop" not in mesh.text("sam", "send", "bee", "hi")
    assert "It names nobody" in unattended(mesh, "bee", "sam").sent.body
