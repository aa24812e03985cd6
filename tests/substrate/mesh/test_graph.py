"""Topologies, identities, ratings and recorded turns."""

import json
import os
import socket
import subprocess

import pytest
from support.mesh_world import MeshWorld, in_coop, no_mesh_of_the_users, ring_of_five  # noqa: F401

from coop_substrate.mesh import api as mesh_api

DEMO = "topology: demo\nagents:\n  - ant\n  - bee\nedges:\n  - [ant, bee]\n"
ONE, TWO = {"CLAUDE_SESSION_ID": "one"}, {"CLAUDE_SESSION_ID": "two"}
HI = json.dumps({"user": "hi", "assistant": "hello"})


@pytest.mark.parametrize(
    ("name", "agents", "edges", "diameter"),
    [("pair", 2, 1, 1), ("ring", 10, 10, 5), ("star", 10, 9, 2), ("petersen", 10, 15, 2)],
)
def test_the_shipped_topologies(tmp_path, name, agents, edges, diameter):
    shown = MeshWorld(tmp_path / "c").do(None, "--topology", name, "show")
    assert (len(shown["nodes"]), len(shown["links"]), shown["diameter"]) == (agents, edges, diameter)


def test_show_draws_each_edge_between_its_rows(tmp_path):
    drawn = MeshWorld(tmp_path / "c").create("ring", "ant", "bee", "cat").text(None, "show")
    assert "ant ─┬───┐  bee, cat\nbee ─┴─┐ │  ant, cat\ncat ───┴─┘  ant, bee\n" in drawn


def test_humans_are_everyones_neighbours_and_nobodys_relay(ring):
    ring.users("boss", "guest")
    assert ring.mesh.topology.neighbours("boss") == ["ant", "bee", "cat", "dog", "elk", "guest"]
    ring.do("ant", "send", "bee", "<role>keeps time</role><dot peer='cat' clarity='9' /> hi")
    prompt = ring.do("elk", "brief", "ant")["prompt"]
    assert prompt.startswith("## Roster")
    assert "- boss (a human, your neighbour;" in prompt
    assert "- ant (your neighbour; not rated, believability 0.50): keeps time" in prompt
    assert "- cat (relay through dog; rated 6.0/10, believability 0.60)" in prompt


@pytest.mark.parametrize(
    ("source", "says"),
    [
        (DEMO.replace("edges", "edgs"), 'line 5: "edgs" has no place in a topology. Did you mean "edges"?'),
        (DEMO.replace("bee]", "bea]"), 'line 6: "bea" is not among the agents. Did you mean "bee"?'),
        (DEMO.replace("bee]", "ant]"), "joins ant to itself"),
        (DEMO.replace("bee]", "bee"), "is not valid YAML"),
        (DEMO.replace("bee", "b.e"), 'Write it as "b_e"'),
        (DEMO.replace("bee", "ANT"), "named twice"),
        (DEMO.replace("bee", "parked"), "nobody can be called that"),
        (DEMO.replace("demo", "../up"), "is not a mesh name"),
        (DEMO + "agents:\n  - cat\n", '"agents" is given twice'),
        (DEMO + "runtimes:\n  ant: gpt\n", "should be claude or codex"),
        ("topology: d\nagents: [a, a-b, b-c, c]\nedges: [[a, b-c], [a-b, c]]", "would share the folder a-b-c"),
        ("- a list", "key: value"),
        ("", "has no `topology:`"),
    ],
)
def test_a_bad_topology_is_refused_by_file_and_line(ring, tmp_path, source, says):
    (tmp_path / "mine.yaml").write_text(source)
    refusal = ring.refused("ant", "--topology", "mine.yaml", "send", "bee", "hi")
    assert refusal["code"] == "bad_config"
    assert "mine.yaml" in refusal["reason"]
    assert says in refusal["reason"]


def test_an_existing_set_up_is_used_where_it_lies(tmp_path):
    prose = "description: Two of them: one leads\nroles:\n  ant: Leads: plans\n  no: |\n    Focus: checks\n    # all\n"
    (tmp_path / "t.yaml").write_bytes(("\ufeff" + DEMO.replace("bee", "no") + prose).replace("\n", "\r\n").encode())
    (tmp_path / "agents.users.yaml").write_text("users:\n  - boss\n")
    world, flags = MeshWorld(tmp_path / "unused"), ("--conversations", "theirs", "--topology", "t.yaml")
    roles = {node["name"]: node["role"] for node in world.do(None, *flags, "show")["nodes"]}
    assert roles == {"ant": "Leads: plans", "no": "Focus: checks\n# all", "boss": None}
    world.do(None, *flags, "init", "ant")
    world.do(None, *flags[:2], "send", "no", "hi")
    assert (tmp_path / "theirs/demo/ant-no/CONVO.md.turn").read_text() == "no"


def test_a_copied_file_must_not_share_the_originals_conversations(ring):
    (ring.folder / "agents.team.yaml").write_text((ring.folder / "agents.ring.yaml").read_text())
    assert "says `topology: ring`" in ring.refused(None, "--topology", "team", "show")["reason"]
    assert ring.refused(None, "create", "ring", "a", "b", "c")["code"] == "file_exists"
    assert "takes 10 agents" in ring.refused(None, "create", "petersen", "a", "b")["reason"]


def test_a_dot_in_a_nick_becomes_an_underscore_unless_that_is_someone_else(world):
    world.add("amber.fox", role="scouts")
    mesh = in_coop(world, "pair", "amber.fox", "bee")
    assert mesh.do(None, "send", "bee", "hi", env={"COOP_NICK": "amber.fox"})["edge"] == "amber_fox-bee"
    (seat,) = mesh_api.agent(world.home.coop, "amber.fox")["seats"]
    assert (seat["name"], seat["role"], seat["edges"][0]["turn"]) == ("amber_fox", "scouts", "bee")
    world.add("amber_fox")
    assert mesh.refused(None, "read", "bee", env={"COOP_NICK": "amber.fox"})["code"] == "ambiguous_name"


def test_identity_comes_from_the_record_then_the_environment_then_the_file(ring, tmp_path):
    def you(name, **env):
        return ring.do(name, "who", env=ONE | env)["you"]["agent"]

    assert ring.refused(None, "send", "bee", "hi", env=ONE)["code"] == "no_identity"
    (tmp_path / ".agent-name").write_text("# mine\nname: cat  # really\ntopology: ring\n")
    assert (you(None), you("bee")) == ("cat", "bee")
    assert ring.refused(None, "read", "ant", env={"AGENT_NAME": "bee"})["code"] == "no_identity"
    ring.do(None, "init", "ant", env=ONE)
    assert (you("bee"), you(None, COOP_NICK="dog"), you("bee", COOP_NICK="elk", COOP_LAUNCHED="1")) == (
        "ant",
        "dog",
        "elk",
    )
    ring.do(None, "exit", env=ONE)
    assert you("bee") == "bee"
    assert ring.do(None, "who")["sessions"] == []


def test_a_live_name_is_refused_until_it_is_taken_over(ring):
    ring.do(None, "init", "ant", env=ONE)
    assert ring.refused(None, "init", "ANT", env=TWO)["code"] == "nick_in_use"
    assert ring.refused("ant", "send", "bee", "hi", env=TWO)["code"] == "nick_in_use"
    ring.do(None, "init", "ant", "--force", env=TWO)
    assert ring.refused(None, "send", "bee", "hi", env=ONE)["code"] == "no_identity"
    ring.do(None, "send", "bee", "hi", env=TWO)


def test_an_agent_cannot_speak_as_a_human(world):
    mesh = in_coop(world, "pair", "ant", "bee")
    assert mesh.refused("sam", "send", "ant", "go", env={"COOP_NICK": "bee"})["code"] == "not_the_owner"


def test_gc_takes_only_what_has_ended_here(ring):
    ring.users("boss")
    (ended := subprocess.Popen(["true"])).wait()
    for name, change in (("ant", {}), ("bee", {"pid": ended.pid}), ("cat", {"pid": ended.pid, "host": "far"})):
        ring.do(None, "init", name, env={"CLAUDE_SESSION_ID": name})
        for path in ring.folder.glob(f".*/{name}.json"):
            assert json.loads(path.read_text())["host"] == socket.gethostname()
            path.write_text(json.dumps(json.loads(path.read_text()) | change))
    for draft in ("old.tmp.1", "new.tmp.1"):
        (ring.folder / draft).touch()
    os.utime(ring.folder / "old.tmp.1", (0, 0))
    assert [one["state"] for one in ring.do(None, "who")["sessions"]] == ["live", "ended", "elsewhere"]
    removed = sorted(map(os.path.basename, ring.do(None, "gc")["removed"]))
    assert removed == ["bee.current_speaker.json", "bee.json", "bee.json", "old.tmp.1"]


def test_the_believability_vector(tmp_path):
    mesh = MeshWorld(tmp_path / "c").create("pair")
    mesh.users("boss")
    mesh.do("orion", "dot", "lumeyon", "clarity=9", "depth=7")
    mesh.do("boss", "dot", "lumeyon", "clarity=2")
    mesh.do("lumeyon", "dot", "orion", "clarity=10", "depth=10", "reliability=8", "speed=8")
    with (mesh.folder / ".dots/orion.jsonl").open("a") as file:
        file.write('{"grader": "orion", "axes": {"clarity": 1}}\n{"grader": 3}\n{"torn')
    orion, lumeyon, boss = mesh.do(None, "dots")["ratings"].values()
    assert (orion["believability"], boss["believability"]) == pytest.approx((0.9, 0.5))
    assert (lumeyon["believability"], lumeyon["composite"]) == pytest.approx((0.5696428571428571, 5.696428571428571))
    assert list(lumeyon["weighted"].values()) == pytest.approx([6.5, 6.2857142857, 5, 5])
    mesh.do("boss", "dot", "orion", "speed=1")
    assert mesh.do(None, "dots")["ratings"]["orion"]["count"] == 2


@pytest.mark.parametrize("words", ["ant clarity=9", "bee clarity=11", "bee clarity=nan", "bee clarty=5", "bee depth"])
def test_a_bad_dot_is_refused(ring, words):
    assert ring.refused("ant", "dot", *words.split())["code"] == "bad_argument"


def test_the_axes_are_a_setting_of_one_to_eight(ring, caplog):
    (ring.folder / "config.json").write_text('{"dot_axes": ["Rigour", "wit"]}')
    assert ring.do("ant", "dot", "cat", "rigour=7.5")["axes"] == {"rigour": 7.5, "wit": 5}
    (ring.folder / "config.json").write_text(json.dumps({"dot_axes": list("abcdefghi")}))
    assert len(ring.do("ant", "dot", "cat", "depth=1")["axes"]) == 4
    assert "config.json is passed over" in caplog.text


def test_the_record_turn_vector_and_its_retries(ring):
    ring.users("boss")
    first = ring.do("ant", "record-turn", "--stdin", stdin=HI)
    assert first["sha256"] == "1c9d4ab244798940de13d18dcb53aa863059c1b955ba2c76408b88d8ddd393df"
    assert not first["repeated"]
    assert ring.do("ant", "record-turn", "--stdin", stdin=HI)["repeated"]
    ring.path("ant-boss", "recorded_turns.jsonl").unlink()  # As a crash before the ledger's line leaves it.
    assert ring.do("ant", "record-turn", "--stdin", stdin=HI)["repeated"]
    assert ring.bodies("ant", "boss") == ["hi", "hello"]
    assert ring.turn("ant-boss") == "boss"
    repeats = [ring.do("ant", "record-turn", "--stdin", "--key", "k", stdin=HI)["repeated"] for _ in range(2)]
    assert repeats == [False, True]
    assert len(ring.bodies("ant", "boss")) == 4
    assert ring.refused("ant", "record-turn", "--stdin", stdin='{"user": 1}')["code"] == "bad_argument"


def test_a_new_speaker_parks_the_last_ones_edge(ring):
    ring.users("boss", "guest")
    assert ring.do(None, "init", "ant")["speaker"] == "boss"
    ring.do(None, "record-turn", "--stdin", stdin=HI)
    assert ring.refused(None, "speaker", "bee")["code"] == "no_speaker"
    ring.do(None, "speaker", "guest")
    ring.do(None, "record-turn", "--stdin", stdin=HI)
    assert (ring.turn("ant-boss"), ring.turn("ant-guest")) == ("parked", "guest")
    assert "## boss — handoff to guest (UTC" in ring.path("ant-boss").read_text()
    ring.do(None, "speaker", "--clear")
    assert ring.refused(None, "record-turn", "--stdin", stdin=HI)["code"] == "no_speaker"


def test_the_overview_is_empty_with_no_mesh_and_says_what_it_cannot_read(world):
    coop = world.home.coop
    looks = (
        mesh_api.edges,
        mesh_api.graphs,
        lambda root: mesh_api.agent(root, "bee"),
        lambda root: mesh_api.search(root, "TIDE", 5),
    )
    assert not any(value for look in looks for value in look(coop).values())
    mesh = in_coop(world, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "the tide is out")
    (mesh.folder / "agents.broken.yaml").write_text("[")
    edges, graphs, agent, search = found = [json.loads(json.dumps(look(coop))) for look in looks]
    assert [[one["what"] for one in each["unreadable"]] for each in found] == [["broken"]] * 4
    said_at = mesh.do("ant", "read", "bee")["sections"][0]["at"]
    assert [(row["turn"], row["since"][:19]) for row in edges["edges"]] == [("bee", said_at[:19])]
    assert len(graphs["topologies"][0]["links"]) == 3
    assert agent["seats"][0]["dots"]["believability"] == 0.5
    assert [hit["excerpt"] for hit in search["hits"]] == ["the tide is out"]


@pytest.mark.slow
def test_the_owners_commands_show_turns_roles_and_dots_and_search_the_mesh(world):
    world.add("ant")
    mesh = in_coop(world, "pair", "ant", "bee")
    mesh.do("ant", "send", "bee", 'the tide is out\n<role>reads tides</role>\n<dot peer="bee" clarity="8" />')
    assert "pair/ant-bee  bee's turn for " in world.cli("fleet").stdout
    assert "pair: reads tides; not rated" in world.cli("agent", "show", "ant").stdout
    assert "pair: no role; rated " in world.cli("agent", "show", "bee").stdout
    assert "pair/ant-bee  ant  the tide is out" in world.cli("search", "tide").stdout
