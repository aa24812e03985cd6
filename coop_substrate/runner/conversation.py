"""Read or reset a launched agent's conversation from outside its runner."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from coop_substrate.inbox import notes
from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.inbox.store import InboxStore
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.system.state_db import open_state


@contextmanager
def _inbox(root: Root, nick: str) -> Iterator[InboxStore | None]:
    """Open the runner's inbox. Yield None if no runner has made one."""
    if not os.path.exists(path := root.runner_inbox(nick)):
        yield None
        return
    with open_state(path, MIGRATIONS) as connection:
        yield InboxStore(connection, nick)


def current_id(root: Root, member: Member) -> str | None:
    """Return the id of the conversation that the agent's next turn would resume, if any."""
    with _inbox(root, member.nick) as inbox:
        kept = inbox.note(notes.CONVERSATION) if inbox and not inbox.note(notes.RESET) else None
    return kept["id"] if kept and kept["cli"] == member.runtime else None


def has_unfinished_turn(root: Root, nick: str) -> bool:
    """Return whether a turn has yet to be concluded, which is when its conversation is noted."""
    with _inbox(root, nick) as inbox:
        return bool(inbox and inbox.note(notes.TURN))


def ask_for_reset(root: Root, nick: str) -> None:
    """Have the next turn start a new conversation. It is a request, since a running turn would note the old again."""
    with _inbox(root, nick) as inbox:
        if inbox:
            inbox.set_note(notes.RESET, True)


def reset_if_asked(inbox: InboxStore) -> None:
    """Forget the conversation, if the owner has asked for that. The runner calls this between turns."""
    if inbox.note(notes.RESET):
        with inbox.transaction():
            inbox.set_note(notes.CONVERSATION, None)
            inbox.set_note(notes.CONTEXT_FILL, None)
            inbox.set_note(notes.RESET, None)
