"""Open a launched agent's conversation in its CLI's own interface, with the agent's folder, identity and sandbox."""

from collections.abc import Callable

from coop_substrate import isolation
from coop_substrate.formats.errors import Refusal
from coop_substrate.isolation.sandbox import Sandbox
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.claude import adapter as claude
from coop_substrate.runtimes.codex import adapter as codex
from coop_substrate.runtimes.program import environment, obstacle_to_starting
from coop_substrate.system.pseudo_terminal import run_interactively


def _codex(root: Root, member: Member, conversation: str) -> list[str]:
    options = codex.agent_options(root, member, codex.agent_settings(root, member, asks=True))
    # Its shared daemon would keep the conversation open after the terminal has closed.
    return ["resume", "--no-daemon", "--cd", member.folder(root), *options, conversation]


def _gemini(root: Root, member: Member, conversation: str) -> list[str]:
    model = ("--model", member.model) if member.model else ()
    return ["--resume", conversation, "--approval-mode", "default", *model, *member.args]


def _opencode(root: Root, member: Member, conversation: str) -> list[str]:
    return ["--session", conversation, *(("--model", member.model) if member.model else ()), *member.args]


_ARGUMENTS: dict[str, Callable[[Root, Member, str], list[str]]] = {
    "claude": claude.agent_options,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "qwen": _gemini,
}


def check_can_open(root: Root, member: Member) -> None:
    """Refuse an agent whose conversation can't be opened in a terminal."""
    if member.runtime not in _ARGUMENTS:
        why = f"it runs {member.runtime}, and only these can open a conversation in a terminal: {', '.join(_ARGUMENTS)}"
    elif member.isolation == "container":
        why = "its CLI runs in a container, where it could outlive the terminal and share the conversation with a turn"
    elif not (why := str(obstacle_to_starting(root, member, member.program()[0]) or "")):
        return
    raise Refusal("no_takeover", f"{member.nick} can't be taken over: {why}. Nothing was changed.")


def open_conversation(root: Root, member: Member, conversation: str) -> int:
    """Run the CLI on this process's terminal until it exits, and return its exit status."""
    sandbox = Sandbox([], environment(root, member))
    if member.runtime == "opencode":
        from coop_substrate.runtimes.acp.adapter import opencode_environment  # The protocol's SDK is slow to import.

        sandbox.env.update(opencode_environment(member.permission_mode))
    if member.is_isolated:
        sandbox = isolation.prepare_sandbox(root, member, sandbox.env, member.program()[0])
    argv = [*sandbox.argv, *member.program(), *_ARGUMENTS[member.runtime](root, member, conversation)]
    return run_interactively(argv, cwd=member.folder(root), env=sandbox.env)
