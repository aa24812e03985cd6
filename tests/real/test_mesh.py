"""Claude Code and Codex taking turns in the mesh."""

import pytest
from support.mesh_world import MeshWorld, in_coop
from support.scripted_model import INPUT_TOKENS, Failure, Shell
from support.world import eventually


def test_a_launched_cli_takes_a_mesh_turn_with_its_tools_and_directives(live, model, project, cli):
    live.cli("agent", "add", "coder", "--runtime", cli, "--dir", str(project))
    mesh = in_coop(live, "pair", "coder", "scout")
    mesh.do("sam", "send", "coder", "Which colour?")
    model.steps[:] = [
        Shell("coop mesh read sam"),
        Shell("coop mesh send sam 'out of turn'"),
        "Blue.\n<scratch>asked about colours</scratch>\n\n→ parked",
    ]
    live.run("coop", "mesh", "run", nick="coder")
    assert "> Which colour?" in model.seen(0)
    assert "coder-sam: coder's turn" in model.seen(1)
    assert "inside a mesh turn" in model.seen(2)
    assert mesh.bodies("sam", "coder") == ["Which colour?", "Blue."]
    assert mesh.turn("coder-sam") == "parked"
    assert "asked about colours" in mesh.do("coder", "brief")["prompt"]
    assert live.qm.fleet()["agents"][0]["usage"].items() >= {"turns": 1, "input_tokens": 3 * INPUT_TOKENS}.items()


@pytest.mark.lengthy
def test_under_qm_up_claude_dispatches_to_codex_and_a_failed_turn_waits_for_resume(live, model, project):
    for cli in ("claude", "codex"):
        live.cli("agent", "add", cli, "--runtime", cli, "--dir", str(project))
    mesh = in_coop(live, "pair", "claude", "codex")
    failure = Failure(400, {"type": "invalid_request_error", "message": "the flux is off"})
    model.steps[:] = ['<dispatch peer="codex">Is it safe?</dispatch>', failure, "It is.", "Codex says yes."]
    live.up()
    mesh.do("sam", "send", "claude", "Ask Codex.")
    eventually(lambda: any("the flux is off" in text for text in live.texts("codex")), 60)
    live.cli("resume", "codex")
    eventually(lambda: mesh.turn("claude-sam") == "sam", 60)
    assert mesh.bodies("sam", "claude")[-1] == "Codex says yes."
    assert "> It is." in model.seen()


@pytest.mark.lengthy
def test_with_no_coop_a_cli_plays_an_agent_in_the_mesh(model, project, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(project)
    mesh = MeshWorld(tmp_path / "conversations").create("pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "Which colour?")
    model.steps[:] = [Shell("coop mesh read ant"), "Blue."]
    mesh.do("bee", "run", env={"AGENT_CHAT_RUNTIME": cli})
    assert mesh.bodies("ant", "bee") == ["Which colour?", "Blue."]
    assert "ant-bee: bee's turn" in model.seen()
