"""The sections in which `qm --help` lists its commands."""

from typing import Any

from quartermaster.cli.parsing import StrictGroup

SECTIONS = {
    "Every day": (
        "delegate",
        "goal",
        "digest",
        "inbox",
        "answer",
        "allow",
        "deny",
        "changes",
        "diff",
        "land",
        "assignments",
        "show",
        "chat",
        "say",
    ),
    "Follow the work": (
        "wait",
        "result",
        "follow-up",
        "ask-back",
        "close",
        "review",
        "overrule",
        "redo",
        "discard",
        "workspace",
        "skip",
        "drop",
        "reassign",
        "priority",
        "heard",
        "schedule",
    ),
    "Set up and run": (
        "demo",
        "init",
        "agent",
        "project",
        "room",
        "up",
        "down",
        "status",
        "pause",
        "resume",
        "doctor",
        "prune",
    ),
    "Look around": ("watch", "fleet", "team", "search", "why", "stats", "report", "journal"),
    "Connect": ("web", "notify", "remote", "mcp", "service"),
}
_REST = "More"


class SectionedGroup(StrictGroup):
    """A group of commands whose help lists them by section. Any that no section names come last."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        placed = {name for names in SECTIONS.values() for name in names}
        sections = {**SECTIONS, _REST: tuple(name for name in self.commands if name not in placed)}
        width = max(map(len, self.commands))
        for title, names in sections.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names])
