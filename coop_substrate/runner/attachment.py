"""The record of what attaching an agent added to a project's settings, and of which project that is."""

from typing import Any

from coop_substrate.roster.paths import Root
from coop_substrate.system.state_file import StateFormat

ATTACHMENT = StateFormat(
    required={"cli": str, "dir": str, "added": list, "originals": dict},
    remedy="Delete it, take the `coop hook` entries out of the project's settings by hand, and attach the agent again.",
)


def attachment_path(root: Root, nick: str) -> str:
    return root.agent_run_path(nick, "attachment.json")


def attached_folder(root: Root, nick: str) -> str:
    """Return the project that the agent is attached in, or "" if that is not on record."""
    record: dict[str, Any] = ATTACHMENT.read_unless_damaged(attachment_path(root, nick)) or {}
    return str(record.get("dir", ""))
