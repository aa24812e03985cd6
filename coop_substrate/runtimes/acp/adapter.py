"""Launch an agent that speaks the Agent Client Protocol: any such program, or one that we know how to set up."""

import json
import os
from dataclasses import replace

from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.acp.driver import AcpDriver
from coop_substrate.runtimes.acp.turn import AcpTurn
from coop_substrate.runtimes.runtime import Launch, Resume

# OpenCode has no asking mode, so ours are permission settings. Under "*", the owner's rules for patterns survive.
# Its subagents are off, because it never passes on their requests, and waits for ever.
_OPENCODE_ASKS: dict[str, object] = {"bash": {"*": "ask"}, "webfetch": "ask", "task": "deny"}
_OPENCODE_MODES: dict[str, dict[str, object]] = {
    "default": _OPENCODE_ASKS | {"edit": {"*": "ask"}},
    "auto-edit": _OPENCODE_ASKS,
    "yolo": {},
}


class Acp:
    """Any ACP agent. Its mode and its model are set over the protocol."""

    how_to_allow = "To allow a tool: qm agent set {nick} --allow RULE"

    def __init__(self, name: str) -> None:
        self.name = name

    def launch(self, root: Root, member: Member, prompt: str, conversation: Resume, *, live: bool) -> Launch:
        """Prepare a turn. It is always live, since the protocol has no other kind."""
        folder = member.folder(root)
        turn = AcpTurn(prompt, folder, conversation.id, conversation.totals, member.permission_mode, member.model)
        return self._launch(member, turn)

    def _launch(self, member: Member, turn: AcpTurn) -> Launch:
        return Launch([*member.program(), *member.args], None, driver=AcpDriver(turn))


class Gemini(Acp):
    """Gemini CLI, and Qwen Code, which is derived from it. Each starts in its asking mode, whatever its settings."""

    def _launch(self, member: Member, turn: AcpTurn) -> Launch:
        flags = ["--acp", "--approval-mode", "default", *(("--model", member.model) if member.model else ())]
        return Launch([*member.program(), *flags, *member.args], None, driver=AcpDriver(replace(turn, model="")))


class OpenCode(Acp):
    def _launch(self, member: Member, turn: AcpTurn) -> Launch:
        env = opencode_environment(turn.mode)
        return Launch([*member.program(), "acp", *member.args], None, env, AcpDriver(replace(turn, mode="")))


def opencode_environment(mode: str) -> dict[str, str]:
    """Return the variable that sets one of our modes. OpenCode merges it into the owner's configuration."""
    return {"OPENCODE_PERMISSION": json.dumps(_OPENCODE_MODES[mode or "default"] | _own_opencode_permissions())}


def _own_opencode_permissions() -> dict[str, object]:
    """Return the owner's OPENCODE_PERMISSION. One that is not JSON is passed over, as OpenCode itself does."""
    try:
        return dict(json.loads(os.environ.get("OPENCODE_PERMISSION") or "{}"))
    except (ValueError, TypeError):
        return {}
