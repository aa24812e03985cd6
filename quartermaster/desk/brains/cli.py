"""The owner's own Claude Code or Codex as the brain, over our MCP server, with their own tools off."""

import json
import sys
import threading

from coop_substrate.errors import Refusal
from coop_substrate.files import remove
from coop_substrate.members import cli_program
from coop_substrate.runtimes.claude import Claude
from coop_substrate.runtimes.codex import Codex, setting_flags
from coop_substrate.runtimes.model import json_lines
from coop_substrate.runtimes.process import Process, describe_exit, tail
from coop_substrate.runtimes.program import inherited_environment
from coop_substrate.times import spoken
from quartermaster.config import BrainSettings
from quartermaster.desk.brains.model import Briefing
from quartermaster.overseer import Overseer

# Codex can't be stripped bare. What remains of its tools is left in its read-only sandbox.
_CODEX_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "goals", "sleep_tool", "image_generation"),
    *("plugins", "apps", "hooks", "unbounded_connection_retries"),
)


def _claude(brain: BrainSettings, server: list[str]) -> list[str]:
    servers = {"mcpServers": {"qm": {"command": server[0], "args": server[1:]}}}
    return [
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--tools", "", "--strict-mcp-config", "--mcp-config", json.dumps(servers), "--setting-sources", ""),
        *("--allowedTools", "mcp__qm", "--permission-mode", "dontAsk", "--max-turns", str(brain.steps + 2)),
        *(("--model", brain.model) if brain.model else ()),
    ]


def _codex(brain: BrainSettings, server: list[str]) -> list[str]:
    settings = {
        "approval_policy": "never",
        "sandbox_mode": "read-only",
        "web_search": "disabled",
        "agents.enabled": False,
        "mcp_servers.qm.command": server[0],
        "mcp_servers.qm.args": server[1:],
        "mcp_servers.qm.required": True,
        "mcp_servers.qm.startup_timeout_sec": 60,
        "mcp_servers.qm.default_tools_approval_mode": "approve",
        **({"model": brain.model} if brain.model else {}),
    }
    return [
        *("exec", "--json", "--skip-git-repo-check", "--ephemeral"),
        *(part for feature in _CODEX_FEATURES_OFF for part in ("--disable", feature)),
        *setting_flags(settings),
        "-",
    ]


def think_with_cli(overseer: Overseer, briefing: Briefing) -> str:
    brain, files = overseer.config.brain, overseer.home.run / "brain"
    (files / "empty").mkdir(parents=True, exist_ok=True)
    for stream in ("stdout", "stderr"):
        remove(str(files / stream))
    server = [sys.executable, "-P", "-m", "quartermaster", "mcp", "--home", str(overseer.home.path)]
    server += ["--desk-turn", f"{briefing.turn.citation} {briefing.turn.peer}".strip()]
    program = cli_program(brain.command, brain.kind)
    ended, started = threading.Event(), overseer.now()
    try:
        process = Process(
            program + (_claude if brain.kind == "claude" else _codex)(brain, server),
            stdin=f"{briefing.charter}\n\n{briefing.prompt}\n",
            cwd=str(files / "empty"),
            env=inherited_environment(overseer.home.coop) | {"COOP_LAUNCHED": "1"},
            files=str(files),
            on_exit=ended.set,
        )
    except OSError as error:
        raise Refusal("brain_down", f"{program[0]} can't be started ({error.strerror}).") from None
    try:
        in_time = ended.wait(brain.timeout.total_seconds())
    finally:
        process.stop()
        process.join()
    if not in_time:
        raise Refusal("brain_down", f"it took longer than {spoken(brain.timeout)}.")
    events, stderr = list(json_lines(str(files / "stdout"))), tail(str(files / "stderr"), 300)
    if any(server.get("status") == "failed" for event in events for server in event.get("mcp_servers") or []):
        raise Refusal("brain_down", "it could not start `qm mcp`, so it had no tools.")
    report = (Claude() if brain.kind == "claude" else Codex()).read(iter(events), stderr, {}, started)
    if not report.finished:
        raise Refusal("brain_down", report.error or f"{describe_exit(process.exit_status or 0)}: {stderr}")
    return report.final_text
