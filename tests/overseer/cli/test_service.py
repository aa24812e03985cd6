"""`qm service` and the example Caddyfile, against the programs that read them."""

import http.client
import json
import os
import plistlib
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from support.world import REPO, World, eventually, needs


@pytest.fixture(autouse=True)
def own_folders(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR"):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(name, str(tmp_path / name))


def test_systemd_reads_the_unit_of_an_awkwardly_named_home(tmp_path):
    needs(shutil.which("systemd-analyze"), "systemd-analyze")
    with World(tmp_path / 'my "fleet" 100%h $HOME', stopped_clock=False) as world:
        file = Path(world.json("service", "--kind", "systemd")["file"])
    assert file.parent == tmp_path / "XDG_CONFIG_HOME/systemd/user"
    checking = ["systemd-analyze", "--user", "verify", file]
    ran = subprocess.run(checking, capture_output=True, text=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"})
    assert ran.returncode == 0, ran.stderr
    command = next(line for line in ran.stdout.splitlines() if "Command Line:" in line)
    # systemd shows it quoted for a shell, and turns $$ into $ only as it starts the command.
    assert command.replace("\\", "").endswith(f'up --home "{tmp_path}/my "fleet" 100%h $$HOME"')


@pytest.mark.slow
def test_the_launchd_files_command_brings_it_up(live, tmp_path):
    file = Path(live.json("service", "--kind", "launchd")["file"])
    job = plistlib.loads(file.read_bytes())
    assert file == tmp_path / "Library/LaunchAgents" / f"{job['Label']}.plist"
    server = live.start(*job["ProgramArguments"], env=job["EnvironmentVariables"])
    eventually(lambda: live.json("status")["pid"] == server.pid)


@pytest.mark.parametrize("kind", ["systemd", "launchd"])
def test_the_proxy_and_the_login_folders_are_kept(live, kind):
    shell = {
        "HTTPS_PROXY": "http://127.0.0.1:7539",
        "CLAUDE_CONFIG_DIR": "/logins/claude",
        "CODEX_HOME": "/logins/codex",
    }
    text = live.json("service", "--kind", kind, "--print", env=shell)["text"]
    if kind == "launchd":
        assert shell.items() <= plistlib.loads(text.encode())["EnvironmentVariables"].items()
    else:
        assert {f'Environment="{name}={value}"' for name, value in shell.items()} <= set(text.splitlines())


@pytest.mark.parametrize("name", ["HTTPS_PROXY", "ANTHROPIC_API_KEY"])
def test_a_variable_with_a_secret_is_named_and_not_written(live, name):
    live.add_model("bee")
    shown = live.json("service", "--print", env={name: "http://sam:s3cret@127.0.0.1:7539"})
    assert name in shown["note"]
    assert "s3cret" not in json.dumps(shown)


def test_an_edited_file_is_kept_unless_forced_and_no_secret_is_written(live, monkeypatch):
    monkeypatch.setenv("MY_PHONE", "json://s3cret")
    live.configure_table("notify", urls=["env:MY_PHONE"])
    shown = live.json("service", "--print")
    file = Path(shown["file"])
    assert not file.exists()
    assert "env:MY_PHONE" in shown["note"]
    assert "s3cret" not in shown["text"]
    assert live.json("service")["ok"]
    assert shown["start"][0] in live.cli("service").stdout
    file.write_text("mine")
    assert live.json("service", status=1)["code"] == "file_exists"
    assert file.read_text() == "mine"
    assert live.json("service", "--force")["ok"]
    assert file.read_text() == shown["text"]


@pytest.mark.slow
def test_caddy_validates_the_example_and_carries_a_sign_in_and_live_events_over_https(live, tmp_path):
    needs(shutil.which("caddy"), "caddy")
    example = REPO / "examples/Caddyfile"
    subprocess.run(["caddy", "validate", "--adapter", "caddyfile", "--config", example], check=True)
    with closing(socket.create_server(("127.0.0.1", 0))) as spare:
        site = f"localhost:{spare.getsockname()[1]}"
        live.configure_table("web", url=f"https://{site}")
        live.up("--port", "0")  # While the site's port is held, so that the desk gets another.
    ours = (
        example.read_text().replace("desk.example.com", site).replace("# tls internal", "tls internal\nbind 127.0.0.1")
    )
    ours = ours.replace("127.0.0.1:7410", live.json("status")["web"].removeprefix("http://"))
    (tmp_path / "Caddyfile").write_text("{\nadmin off\nskip_install_trust\nauto_https disable_redirects\n}\n" + ours)
    live.start("caddy", "run", "--config", tmp_path / "Caddyfile")
    token = json.dumps({"token": live.json("web", "token")["token"]})

    def request(*arguments, **headers):
        with suppress(OSError):
            trust = ssl.create_default_context(cafile=tmp_path / "XDG_DATA_HOME/caddy/pki/authorities/local/root.crt")
            phone = http.client.HTTPSConnection(site, context=trust, timeout=30)
            phone.request(*arguments, headers={"Origin": f"https://{site}", **headers})
            return phone.getresponse()

    cookie = eventually(lambda: request("POST", "/signin", token), 60).headers["set-cookie"]
    assert "Secure" in cookie
    with request("GET", "/page/events", Cookie=cookie.partition(";")[0]) as stream:
        assert stream.readline() == b"event: change\n"
