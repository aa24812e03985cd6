"""Claude Code and Codex behind bubblewrap, set up as the first example of docs/sandboxes.md has it."""

import shlex

import pytest
from support.manual_examples import example
from support.mesh_world import in_coop
from support.real_clis import Terminal, show_cli_to_sandbox
from support.scripted_model import INPUT_TOKENS, Shell


@pytest.fixture
def manual(project, cli):
    """The example's commands: to add the agent, to start its sandbox, and to sign in."""
    written = example("sandboxes", "qm agent add").replace("claude", cli).replace("~/src/shop", str(project))
    return [shlex.split(line, comments=True) for line in written.splitlines()]


@pytest.fixture
def coder(live, work, manual, cli):
    live.cli(*manual[0][1:])
    show_cli_to_sandbox(live, "coder", cli)
    return work


def test_an_isolated_cli_edits_a_file_says_done_and_resumes(live, model, project, coder, manual, cli):
    _, put_up, sign_in = manual
    live.run(*put_up)
    assert cli in live.run(*sign_in, "--version").stdout.lower()
    row = coder("create it", Shell("echo hi > hello.txt"), Shell('coop reply a-1 done "wrote it"'), "Swordfish.")
    assert (project / "hello.txt").read_text() == "hi\n"
    assert (row["outcome"], row["last_word"]) == ("done", "wrote it")
    assert live.verify()["closes"] == 1
    errands = ["coop remember 'the flux is off'", "coop task open 'its own'", "coop mail send sam hi there"]
    row = coder("note it", *map(Shell, errands), Shell(f"coop say coder {'x' * 8_001}"), "[a-2] done")
    assert row["outcome"] == "done"
    assert "Swordfish." in model.seen()
    assert "the flux is off" in live.coop("coder", "recall", "flux")
    assert "its own" in live.coop("coder", "task", "list")
    assert len(live.coop("sam", "mail", "deliver", "--json")["mail"]) == 1
    assert "x" * 8_001 in live.texts("coder")
    usage = live.json("show", "a-2")["usage"]
    assert (usage["input_tokens"], usage["context_tokens"]) == (5 * INPUT_TOKENS, INPUT_TOKENS)


@pytest.mark.lengthy
def test_an_isolated_cli_stalls_on_a_denial_and_with_prompts_off_still_has_its_walls(live, model, project, coder, cli):
    row = coder("make it", Shell("/usr/bin/install /dev/null /etc/made"), "I was not allowed to.")
    assert row["state"] == "stalled"
    assert {"claude": "denied Bash", "codex": "/etc/made"}[cli] in row["standing"]
    mode = {"claude": "bypassPermissions", "codex": "danger-full-access"}[cli]
    live.cli("agent", "set", "coder", "--permission-mode", mode)
    row = coder("look around", Shell(f"ls {live.path} {live.home.coop.path} > seen"), "[a-2] done")
    assert row["outcome"] == "done", row["standing"]
    seen = set((project / "seen").read_text().split())
    assert "rooms" in seen
    assert not seen & {"keys", "journal.db", "coop.toml"}


@pytest.mark.parametrize("cli", ["codex"])
@pytest.mark.lengthy
def test_codex_stalls_with_the_cause_if_it_cannot_make_its_own_sandbox(live, project, coder):
    (project / "file").touch()
    live.cli("agent", "set", "coder", "--args", f"""-c 'sandbox_workspace_write.writable_roots=["{project}/file"]'""")
    row = coder("look", Shell("ls"), "Nothing runs.")
    assert row["state"] == "stalled" and "bwrap: " in row["standing"], row["standing"]


@pytest.mark.lengthy
def test_sandbox_run_opens_the_clis_own_interface(live, model, project, coder, cli):
    opened = Terminal("coop", "sandbox", "run", "coder", cli, cwd=project, env=live.env())
    opened.until("Ask Codex" if cli == "codex" else "for agents")
    model.steps[:] = ["Good morning to you."]
    opened.type("hello there")
    opened.until("Good morning to you.")
    opened.close()


@pytest.mark.lengthy
def test_an_isolated_cli_takes_a_turn_in_the_mesh(live, model, project, coder):
    mesh = in_coop(live, "pair", "coder", "scout")
    mesh.do("sam", "send", "coder", "Which colour?")
    model.steps[:] = [Shell("echo blue > colour.txt"), Shell("coop mesh read sam"), "Blue.\n<scratch>asked</scratch>"]
    live.run("coop", "mesh", "run", nick="coder")
    assert "can't be seen from inside a sandbox" in model.seen()
    assert "Traceback" not in model.seen()
    assert mesh.bodies("sam", "coder") == ["Which colour?", "Blue."]
    assert (project / "colour.txt").exists()


@pytest.mark.lengthy
def test_a_takeover_stays_in_the_sandbox(live, model, project, coder, cli):
    coder("first job", "The password is swordfish.\n\n[a-1] done")
    (live.path.parent / "private").write_text("x")
    terminal = Terminal("qm", "agent", "takeover", "coder", cwd=live.path)
    terminal.until("swordfish")
    terminal.until("Ask Codex" if cli == "codex" else "accept edits")
    terminal.child.send("!")
    terminal.until(lambda: "shell mode" in terminal.text().lower())
    terminal.type(f"ls {live.path.parent} >seen; touch listed")
    terminal.until((project / "listed").exists)
    terminal.close()
    assert (project / "seen").read_text().split() == ["home", "project"]
