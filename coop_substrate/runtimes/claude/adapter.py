"""Run Claude Code headless: build its command line, for a live turn or a one-shot."""

import json

from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.allow_rules import coop_rules
from coop_substrate.runtimes.claude.stream import ClaudeControl, ClaudeOutput
from coop_substrate.runtimes.driver import Driver
from coop_substrate.runtimes.program import identity
from coop_substrate.runtimes.runtime import Launch, Resume


def agent_options(root: Root, member: Member, conversation: str | None) -> list[str]:
    """Return the options that make Claude Code this agent, whether it runs headless or in a terminal."""
    # Given as settings, these outrank a project's own, which may be those of an attached agent.
    settings = {"env": identity(root, member.nick), "permissions": {"allow": coop_rules()}}
    return [
        *("--permission-mode", member.permission_mode or "acceptEdits"),
        *(("--allowedTools", *member.allowed_tools) if member.allowed_tools else ()),
        *("--settings", json.dumps(settings)),
        # In a review, the folder's hooks, servers and rules are the author's, and would run unasked.
        *(("--setting-sources", "user") if member.workspace and member.workspace.purpose else ()),
        *(("--model", member.model) if member.model else ()),
        *(("--resume", conversation) if conversation else ()),
        *member.args,
    ]


class Claude:
    name = "claude"
    how_to_allow = "To allow it: qm agent set {nick} --allow RULE"

    def launch(self, root: Root, member: Member, prompt: str, conversation: Resume, *, live: bool) -> Launch:
        argv = [
            *member.program(),
            *("-p", "--output-format", "stream-json", "--verbose"),
            *(("--input-format", "stream-json") if live else ()),
            *(("--permission-prompt-tool", "stdio") if live and member.asks_owner else ()),
            *agent_options(root, member, conversation.id),
        ]
        if live:
            return Launch(argv, None, driver=ClaudeControl(conversation.totals, prompt))
        return Launch(argv, prompt, driver=self.one_shot(conversation))

    def one_shot(self, conversation: Resume) -> Driver:
        return ClaudeOutput(conversation.totals)
