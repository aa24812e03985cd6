import shlex
import subprocess

import pytest


def test_editing_the_config_keeps_comments_and_line_endings(world):
    config = world.path / "coop/coop.toml"
    config.write_bytes(b'\xef\xbb\xbf# mine\r\nowner = "sam"\r\n\r\n[members.bee]  # busy\r\nrole = "old"\r\n')
    world.cli("agent", "set", "BEE", "--role", "", "--owns", "tax, receipts", "--expect", "2 hours")
    world.cli("agent", "add", "ant.dev", "--command", "cat")
    saved = config.read_bytes()
    assert b"# mine\r\n" in saved
    assert b"# busy\r\n" in saved
    assert b"\n" not in saved.replace(b"\r\n", b"")
    assert [
        (agent["nick"], agent["role"], agent["owns"], agent["expect_minutes"]) for agent in world.qm.fleet()["agents"]
    ] == [
        ("bee", "", ["tax", "receipts"], 120),
        ("ant.dev", "", [], None),
    ]


@pytest.mark.slow
def test_agent_env_is_shell_that_lets_coop_speak(world):
    script = f'eval "$(qm agent env bee --home {shlex.quote(str(world.path))})"; coop say bee hello'
    subprocess.run(["sh", "-c", script], check=True)
    assert world.texts() == ["hello"]


@pytest.mark.slow
def test_removing_an_agent_keeps_the_next_ones_comment(world):
    config = world.path / "coop/coop.toml"
    config.write_text('owner = "sam"\n[members.bee]\nrole = "x"\n\n# about ant\n[members.ant]\ncommand = "cat"\n')
    world.cli("agent", "remove", "bee")
    assert config.read_text() == 'owner = "sam"\n\n# about ant\n[members.ant]\ncommand = "cat"\n'
    assert world.qm.fleet()["agents"][0]["runtime"] == "command"
    config.write_text('owner = "sam"\nmembers = { ant = { role = "x" } }\n')
    world.cli("agent", "add", "bee")
    world.cli("agent", "remove", "ant")
    assert [agent["nick"] for agent in world.qm.fleet()["agents"]] == ["bee"]
