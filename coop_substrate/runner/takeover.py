"""The lock by which the owner has an agent to themselves. While it is held, the brakes start none of its turns.

It goes with its process, so a takeover that is killed hands the agent back. It is apart from the owner's pauses.
"""

from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock


def takeover_lock(root: Root, nick: str) -> Lock:
    return Lock(root.agent_run_path(nick, "takeover.lock"))


def taken_over_by(root: Root, nick: str) -> int | None:
    """Return the id of the process that has taken the agent over, if one has."""
    return holder[0] if (holder := takeover_lock(root, nick).holder()) else None
