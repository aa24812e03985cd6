"""The owner's own Claude Code or Codex as the brain, over our MCP server, with their own tools off."""

import json

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.roster.members import cli_program
from coop_substrate.runtimes.claude.adapter import Claude
from coop_substrate.runtimes.codex.adapter import Codex, setting_flags
from coop_substrate.runtimes.one_shot import read_report
from coop_substrate.runtimes.program import inherited_environment
from coop_substrate.system.files import tail
from coop_substrate.system.json_lines import json_lines
from coop_substrate.system.process import Process, clear_output, describe_exit
from quartermaster.desk.brains.briefing import Briefing
from quartermaster.desk.brains.usage import record_usage
from quartermaster.home.config import BrainSettings
from quartermaster.home.paths import QM_PROGRAM
from quartermaster.overseer import Overseer

# Not all of Codex's own tools can be disabled. The rest are confined to its read-only sandbox.
_CODEX_FEATURES_OFF = (
    *("shell_tool", "unified_exec", "view_image", "goals", "sleep_tool", "image_generation"),
    *("plugins", "apps", "hooks", "unbounded_connection_retries"),
)


def _claude_arguments(brain: BrainSettings, server: list[str]) -> list[str]:
    servers = {"mcpServers": {"qm": {"command": server[0], "args": server[1:]}}}
    return [
        *("-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
        *("--tools", "", "--strict-mcp-config", "--mcp-config", json.dumps(servers), "--setting-sources", ""),
        *("--allowedTools", "mcp__qm", "--permission-mode", "dontAsk", "--max-turns", str(brain.steps + 2)),
        *(("--model", brain.model) if brain.model else ()),
    ]


def _codex_arguments(brain: BrainSettings, server: list[str]) -> list[str]:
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


def _had_no_tools(stdout: str) -> bool:
    """Return whether the CLI's output reports that our MCP server failed to start."""
    for event in json_lines(stdout):
        match event:
            case {"mcp_servers": [{"status": "failed"}]}:
                return True
    return False


def think_with_cli(overseer: Overseer, briefing: Briefing) -> str:
    """Run Claude Code or Codex once, and return its final text. Raise Refusal on any failure."""
    brain, files = overseer.config.brain, overseer.home.run / "brain"
    (files / "empty").mkdir(parents=True, exist_ok=True)
    stdout, stderr = clear_output(str(files))
    server = [*QM_PROGRAM, "mcp", "--home", str(overseer.home.path)]
    server += ["--desk-turn", f"{briefing.turn.citation} {briefing.turn.peer}".strip()]
    server += ["--goal", briefing.turn.goal] if briefing.turn.goal else []
    program = cli_program(brain.command, brain.kind)
    try:
        process = Process(
            program + (_claude_arguments if brain.kind == "claude" else _codex_arguments)(brain, server),
            stdin=f"{briefing.charter}\n\n{briefing.prompt}\n",
            cwd=str(files / "empty"),
            env=inherited_environment(overseer.home.coop, brain.kind, brain.billing) | {"COOP_LAUNCHED": "1"},
            files=str(files),
        )
    except OSError as error:
        raise Refusal("brain_down", f"{program[0]} can't be started ({error.strerror}).") from None
    process.finish(brain.timeout.total_seconds())
    report = read_report(Claude() if brain.kind == "claude" else Codex(), str(files))
    record_usage(overseer, briefing, report.usage or TurnUsage())
    if process.was_stopped:
        raise Refusal("brain_down", f"it took longer than {format_duration(brain.timeout)}.")
    if _had_no_tools(stdout):
        raise Refusal("brain_down", "it could not start `qm mcp`, so it had no tools.")
    if not report.finished:
        raise Refusal("brain_down", report.error or f"{describe_exit(process.exit_status or 0)}: {tail(stderr, 300)}")
    return report.final_text
