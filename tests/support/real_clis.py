"""Pointing the real agent CLIs at a scripted model, and driving their terminal interfaces."""

import json
import os
import shlex
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import pexpect
import pyte

from support.scripted_model import Failure
from support.world import eventually

KEY = "sk-made-up-0123456789abcdefghij"

_CODEX_CONFIG = """
model_provider = "scripted"
check_for_update_on_startup = false
[analytics]
enabled = false
[feedback]
enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
[projects."{project}"]
trust_level = "trusted"
"""


def configure_clis(url, project):
    """Write the CLIs' settings into the scratch HOME, and return the variables that they need."""
    assert os.environ.get("SEALED") == "1"
    (Path.home() / ".codex").mkdir(exist_ok=True)
    (Path.home() / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=url, project=project))
    onboarded = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": [KEY[-20:]]},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    (Path.home() / ".claude.json").write_text(json.dumps(onboarded))
    quiet = (
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_AUTOUPDATER",
        "DISABLE_ERROR_REPORTING",
    )
    return {
        "ANTHROPIC_API_KEY": KEY,
        "ANTHROPIC_BASE_URL": url,
        "SCRIPTED_KEY": KEY,
        "CLAUDE_CODE_MAX_RETRIES": "0",
        **_configure_acp_agents(url),
    } | dict.fromkeys(quiet, "1")


def _configure_acp_agents(url):
    """Do the same for Gemini CLI, OpenCode and Qwen Code. None of this says what they should ask permission for."""
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "general": {"enableAutoUpdate": False}}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": f"{url}/v1", "apiKey": KEY}}
    files = {
        ".gemini/settings.json": quiet
        | {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-pro"}},
        ".config/opencode/opencode.json": {
            "model": "scripted/first",
            "provider": {"scripted": provider | {"models": {"first": {}, "second": {}}}},
        },
        ".qwen/settings.json": quiet
        | {"security": {"auth": {"selectedType": "openai"}}, "memory": {"enableManagedAutoMemory": False}},
        ".qwen/.env": f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={url}/v1\nOPENAI_MODEL=first\n",
    }
    for name, content in files.items():
        (Path.home() / name).parent.mkdir(parents=True, exist_ok=True)
        (Path.home() / name).write_text(content if isinstance(content, str) else json.dumps(content))
    switched_off = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    return {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": url} | {
        f"OPENCODE_DISABLE_{name}": "1" for name in switched_off
    }


def usage_limit(reset):
    """Return the model's step that tells Claude Code or Codex of a subscription's limit, until this Unix time."""
    headers = {"status": "rejected", "reset": reset, "representative-claim": "seven_day"}
    error = {"type": "usage_limit_reached", "message": "limit", "resets_at": reset}
    return Failure(429, error, {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()})


def show_cli_to_sandbox(world, nick, cli):
    """Let an isolated agent run Claude Code or Codex, as `coop sandbox up` advises, and give it our settings."""
    passed_in = ["SCRIPTED_KEY", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING"]
    with open(world.home.coop.config, "a") as config:
        config.write(f"\n[sandbox]\nenv = {json.dumps(passed_in)}\n")
    world.cli(*shlex.split(world.coop("", "sandbox", "up", status=1).partition("To show it: qm ")[2]))
    settings = {"claude": ".claude.json", "codex": ".codex/config.toml"}[cli]
    (copy := Path(world.home.coop.home(nick), settings)).parent.mkdir(exist_ok=True)
    shutil.copy(Path.home() / settings, copy)  # In place of signing in.


class Terminal:
    def __init__(self, *argv, cwd, env=None):
        self.screen = pyte.Screen(140, 50)
        self.screen.select_graphic_rendition = lambda *codes, private=False: None  # pyte fails on a private one.
        self.stream = pyte.ByteStream(self.screen)
        self._shown = ""
        env = {**(env or os.environ), "TERM": "xterm-256color"}
        self.child = pexpect.spawn(argv[0], list(argv[1:]), cwd=cwd, env=env, dimensions=(50, 140))
        self.screen.write_process_input = self.child.send
        self.screen.report_device_status = lambda mode, private=False: (
            private or pyte.Screen.report_device_status(self.screen, mode)
        )

    def text(self):
        with suppress(pexpect.TIMEOUT, pexpect.EOF):
            while True:
                self.stream.feed(self.child.read_nonblocking(65536, 0.02))
        if self.screen.dirty:  # Rendering is slow, and this is polled.
            self.screen.dirty.clear()
            self._shown = "\n".join(line.rstrip() for line in self.screen.display).rstrip()
        return self._shown

    def close(self):
        """Kill the program, and wait for its end. pexpect's own close fails if that takes over 0.1 s."""
        self.child.kill(signal.SIGKILL)
        self.until(lambda: not self.child.isalive())
        self.child.close()

    def until(self, check, seconds=40):
        """Keep the screen drained until `check`, a text to show or a function, comes true."""
        try:
            return eventually(
                lambda: (shown := self.text(), check() if callable(check) else check in shown)[1], seconds
            )
        except AssertionError:
            raise AssertionError(f"Waited in vain for {check}. The screen:\n{self.text()}") from None

    def type(self, line):
        self.child.send(line)
        self.until(line)
        time.sleep(0.4)  # Codex takes a quick Enter for part of a paste.
        self.child.send("\r")
