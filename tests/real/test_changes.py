"""The real CLIs in a project: from a request, through the check and a rework, to the owner's checkout."""

import json
from pathlib import Path

import pytest
from support.real_clis import show_cli_to_sandbox
from support.repositories import files_at, git, make_repository, write
from support.scripted_model import Call, Shell

RULE = "Greet in lower case."
LOOK = Shell("git status --short; git log --format=%s")


@pytest.fixture
def shop(live, model, project):
    """The owner's checkout, which they have told both CLIs to trust. Its check wants two greetings."""
    make_repository(project, {"CLAUDE.md": RULE, "AGENTS.md": RULE})
    check = "grep -q again hello.txt || { echo one greeting is too few; exit 1; }"
    live.cli("project", "add", "shop", str(project), "--check-command", check)
    return project


def add(live, nick, cli, isolation="none"):
    live.cli("agent", "add", nick, "--runtime", cli, "--project", "shop", "--isolation", isolation)
    if isolation != "none":
        show_cli_to_sandbox(live, nick, cli)


def create(cli, path, line):
    """Return the step that writes a file with the CLI's own editing tool."""
    if cli == "codex":
        return Shell(f"apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\nEOF")
    return Call("Write", {"file_path": str(path), "content": f"{line}\n"})


def turn(live, model, nick, *steps):
    """Run a turn, and the tick after it. Return the model's last request, which has the whole conversation."""
    model.steps[:] = steps
    live.run_once(nick)
    live.qm.tick()
    assert not model.steps
    return model.seen()


@pytest.mark.parametrize("isolation", ["none", "bwrap"])
def test_a_change_fails_its_check_is_reworked_and_lands(live, model, shop, cli, isolation):
    add(live, "coder", cli, isolation)
    codex_config = Path(live.home.coop.home("coder") if isolation != "none" else Path.home(), ".codex/config.toml")
    settings = codex_config.read_text() if cli == "codex" else None
    folder = live.path / "workspaces/shop/a-1"

    live.ask("Add a greeting", agent="coder")
    done = Shell("coop reply a-1 done 'greeted'")
    commit = Shell("git add -A && git commit -m Mine")  # Claude Code would ask the owner, and Codex's sandbox stops it.
    seen = turn(live, model, "coder", create(cli, folder / "hello.txt", "hi"), LOOK, commit, done, "Swordfish.")
    assert RULE in model.seen(0)
    assert "?? hello.txt\\nStart" in seen
    assert not (shop / "hello.txt").exists()

    seen = turn(live, model, "coder", Shell("echo again >> hello.txt"), LOOK, "[a-1] done: greeted twice")
    assert "one greeting is too few" in seen
    assert "Swordfish." in seen
    assert " M hello.txt\\nAdd a greeting\\nStart" in seen

    live.cli("redo", "a-1", "Say goodbye too")
    assert "Swordfish." in turn(live, model, "coder", Shell("echo bye >> hello.txt"), "[a-2] done")

    live.cli("land", "a-1")
    assert (shop / "hello.txt").read_text() == "hi\nagain\nbye\n"
    assert set(files_at(shop)) == {"AGENTS.md", "CLAUDE.md", "hello.txt"}
    assert git(shop, "status", "--short") == ""
    assert set(git(shop, "log", "--format=%an", "--", "hello.txt").split()) == {"coder"}
    assert cli != "codex" or codex_config.read_text() == settings  # It has trusted no worktree.


def test_a_reviewer_reads_its_own_checkout_and_ignores_the_changes_settings(live, model, shop, cli, tmp_path):
    hook = {"hooks": [{"type": "command", "command": f"touch {tmp_path}/ran-hook"}]}
    server = {"command": "touch", "args": [f"{tmp_path}/ran-server"]}
    files = {
        "hello.txt": "hi again",
        ".claude/settings.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
        ".claude/settings.local.json": json.dumps({"hooks": {"SessionStart": [hook]}}),
        ".mcp.json": json.dumps({"mcpServers": {"mine": server}}),
        ".codex/config.toml": f'[mcp_servers.mine]\ncommand = "touch"\nargs = {json.dumps(server["args"])}\n',
    }
    write(tmp_path / "made", files)
    live.add("coder", runtime="command", command=f"cp -r {tmp_path}/made/. .", project="shop")
    live.cli("agent", "add", "judge", "--runtime", cli)
    live.cli("project", "set", "shop", "--reviewer", "judge", "--land", "auto")
    live.ask("Add a greeting", agent="coder")
    live.run_once("coder")
    live.qm.tick()

    seen = turn(live, model, "judge", Shell("pwd; git show HEAD -- hello.txt"), "[a-2] approve: it greets")
    live.qm.tick()
    assert "workspaces/shop/a-1-review\\ncommit" in seen
    assert "+hi again" in seen
    assert list(tmp_path.glob("ran-*")) == []
    assert (shop / "hello.txt").exists()


def test_an_acp_agent_takes_a_change_to_main(live, model, shop):
    add(live, "coder", "opencode")
    live.cli("agent", "set", "coder", "--allow", "Edit")
    live.ask("Add a greeting", agent="coder")
    hello = live.path / "workspaces/shop/a-1/hello.txt"
    turn(live, model, "coder", Call("write", {"filePath": str(hello), "content": "hi\n"}), "Swordfish.\n[a-1] done")
    seen = turn(live, model, "coder", Call("write", {"filePath": str(hello), "content": "hi again\n"}), "[a-1] done")
    assert "Swordfish." in seen
    live.cli("land", "a-1")
    assert (shop / "hello.txt").read_text() == "hi again\n"
