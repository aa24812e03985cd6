"""Keep track of a launched agent's conversations: a general one, and one for each change that it makes or reviews."""

import os
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import iso
from coop_substrate.inbox import Inbox, notes
from coop_substrate.inbox.store import InboxStore
from coop_substrate.roster.members import Member, Roster
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.runner.latest_turn import runners_inbox
from coop_substrate.runtimes.runtime import Turn
from coop_substrate.system import clock

KEPT_UNUSED = timedelta(days=14)  # A change's conversation, if its work has ended and its workspace has gone.


class Latest(NamedTuple):
    """The conversation that an agent had last."""

    id: str | None
    member: Member  # With the workspace that it is held in.


def latest(root: Root, roster: Roster, member: Member) -> Latest:
    """Return the conversation of the agent's last turn or, if that one's workspace has gone, its general one."""
    with runners_inbox(root, member.nick) as inbox:
        if not inbox or inbox.note(notes.RESET):
            return Latest(None, member)
        last_use = (inbox.note(notes.CHANGE_CONVERSATIONS) or {}).get(inbox.note(notes.LATEST_CONVERSATION) or "")
        for workspace in ((last_use and _existing_workspace(root, roster, inbox, last_use["tag"])) or None, None):
            kept = inbox.note(notes.conversation(notes.conversation_name(workspace)))
            if kept and kept["id"] and kept["cli"] == member.runtime:
                return Latest(kept["id"], replace(member, workspace=workspace))
    return Latest(None, member)


def _existing_workspace(root: Root, roster: Roster, inbox: InboxStore, tag: str) -> Workspace | None:
    with suppress(Refusal):  # Its project has been removed.
        workspace = roster.workspace_for(head.terms) if (head := inbox.head(tag)) else None
        return workspace if workspace and os.path.isdir(workspace.folder(root)) else None
    return None


def has_unfinished_turn(root: Root, nick: str) -> bool:
    """Return whether a turn has yet to be concluded, which is when its conversation is noted."""
    with runners_inbox(root, nick) as inbox:
        return bool(inbox and inbox.note(notes.TURN))


def ask_for_reset(root: Root, nick: str) -> None:
    """Have every conversation start afresh. It is a request, since a running turn would note the old one again."""
    with runners_inbox(root, nick) as inbox:
        if inbox:
            inbox.set_note(notes.RESET, True)


def reset_if_asked(inbox: InboxStore) -> None:
    """Forget every conversation, if the owner has asked for that. The runner calls this between turns."""
    if inbox.note(notes.RESET):
        with inbox.transaction():
            for name in ("", *(inbox.note(notes.CHANGE_CONVERSATIONS) or {})):
                inbox.set_note(notes.conversation(name), None)
            inbox.set_note(notes.CHANGE_CONVERSATIONS, None)
            inbox.set_note(notes.CONTEXT_FILL, None)
            inbox.set_note(notes.RESET, None)


def note_use(inbox: Inbox, turn: Turn) -> None:
    """Note which conversation a turn is in, and forget those of changes that have long been over."""
    root, roster = inbox.rooms.root, inbox.rooms.roster
    assert roster is not None
    uses, long_ago = inbox.note(notes.CHANGE_CONVERSATIONS) or {}, iso(clock.now() - KEPT_UNUSED)
    if turn.conversation:
        uses[turn.conversation] = {"tag": turn.project_work, "at": iso(clock.now())}
    for name, use in list(uses.items()):
        if use["at"] < long_ago and use["tag"] not in inbox.open_tags():
            if not _existing_workspace(root, roster, inbox, use["tag"]):
                inbox.set_note(notes.conversation(name), None)
                del uses[name]
    inbox.set_note(notes.CHANGE_CONVERSATIONS, uses or None)
    inbox.set_note(notes.LATEST_CONVERSATION, turn.conversation or None)
