import json
import os
import subprocess
import sys

import pytest
from support.world import REPO, eventually


@pytest.mark.slow
def test_a_coop_works_with_no_overseer(tmp_path):
    def coop(*arguments, nick=""):
        return subprocess.run(
            ["coop", *arguments], env=os.environ | {"COOP_NICK": nick}, capture_output=True, text=True
        )

    assert "Made a coop" in coop("init", "--owner", "sam").stdout
    (tmp_path / "ant.steps").write_text('["hello yourself"]')
    stand_in = str(REPO / "tests/support/stand_in_cli.py")
    with open("coop/coop.toml", "a") as config:
        config.write(f'[members.ant]\nruntime = "claude"\ncommand = {json.dumps([sys.executable, stand_in])}\n')
        config.write('dir = "."\nroom = "den"\n[members.cat]\nroom = "den"\n')
    with subprocess.Popen(["coop", "up"], stderr=subprocess.PIPE, text=True) as host:
        try:
            assert "is up" in host.stderr.readline()
            assert "already running" in coop("up").stderr
            assert coop("say", "den", "hello, all", nick="sam").returncode == 0
            eventually(lambda: "re den:1: hello yourself" in (tmp_path / "coop/rooms/den/chat-log.md").read_text())
        finally:
            host.terminate()
    assert host.returncode == 0
    assert not (tmp_path / "journal.db").exists()
