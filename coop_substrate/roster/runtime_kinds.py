"""What coop.toml and the sandboxes need to know of each coding agent's CLI, without loading its adapter.

To add a runtime, write its adapter in `runtimes/`, list that in `runtimes/registry.py`, and add an entry here.
"""

from typing import NamedTuple


class CliKind(NamedTuple):
    """The facts about one CLI. Its runtime's name is also the name of its program, except for `acp`."""

    title: str
    permission_modes: tuple[str, ...]  # Empty if only the program knows them.
    no_prompt_switches: tuple[str, ...]  # A mode or an argument that contains one of these turns its prompts off.
    env_prefixes: tuple[str, ...]  # How the names start of the variables that it needs inside a sandbox.
    prompts: str = "deny"  # What an agent's `prompts` is unless it is set.
    api_keys: tuple[str, ...] = ()  # The variables that can have it bill an API key, and not the owner's login.


ANY_ACP = "acp"  # The runtime of any program that speaks the Agent Client Protocol.
_GEMINI_VARIABLES = (
    *("GEMINI_API_KEY", "GEMINI_MODEL", "GEMINI_CLI_TRUST_WORKSPACE", "GOOGLE_API_KEY"),
    *("GOOGLE_GEMINI_", "GOOGLE_GENAI_", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"),
)
_OPENCODE_VARIABLES = (
    *("OPENCODE_API_KEY", "OPENCODE_CONFIG_CONTENT", "OPENCODE_DISABLE_", "OPENCODE_PERMISSION"),
    *("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_", "OPENROUTER_API_KEY"),
)
_QWEN_VARIABLES = ("DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY", "QWEN_MODEL")

CLI_KINDS = {
    "claude": CliKind(
        "Claude Code",
        permission_modes=("acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "plan"),
        no_prompt_switches=("bypassPermissions", "--dangerously-"),
        env_prefixes=("ANTHROPIC_", "CLAUDE_CODE_"),
        api_keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ),
    "codex": CliKind(
        "Codex",
        permission_modes=("workspace-write", "danger-full-access", "read-only"),
        no_prompt_switches=("danger-full-access", "--dangerously-", "--yolo"),
        env_prefixes=("OPENAI_", "CODEX_API_KEY"),
        api_keys=("CODEX_API_KEY", "OPENAI_API_KEY"),
    ),
    "gemini": CliKind(
        "Gemini CLI",
        permission_modes=("default", "autoEdit", "plan", "yolo"),
        no_prompt_switches=("yolo",),
        env_prefixes=_GEMINI_VARIABLES,
        prompts="ask",
    ),
    "opencode": CliKind(
        "OpenCode",
        permission_modes=("default", "auto-edit", "yolo"),
        no_prompt_switches=("yolo",),
        env_prefixes=_OPENCODE_VARIABLES,
        prompts="ask",
    ),
    "qwen": CliKind(
        "Qwen Code",
        permission_modes=("default", "auto-edit", "auto", "plan", "yolo"),
        no_prompt_switches=("yolo",),
        env_prefixes=_QWEN_VARIABLES,
        prompts="ask",
    ),
    ANY_ACP: CliKind(
        "An ACP agent",
        permission_modes=(),
        no_prompt_switches=("full-access",),
        env_prefixes=(*_GEMINI_VARIABLES, *_OPENCODE_VARIABLES, *_QWEN_VARIABLES),
        prompts="ask",
    ),
}
CLI_PROGRAMS = tuple(name for name in CLI_KINDS if name != ANY_ACP)
RUNS_A_COMMAND = ("command", ANY_ACP)  # These have no usual program, so an agent must name one.
RUNTIMES = ("attached", "command", *CLI_KINDS)
