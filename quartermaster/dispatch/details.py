"""Tell whether an agent may yet add details to a result, so that whatever passes it on can wait for them."""

import os
from contextlib import suppress
from datetime import timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.runner import turn_record
from quartermaster.fold import Assignment
from quartermaster.overseer import Overseer

LONGEST_WAIT = timedelta(minutes=2)


def is_fresh(overseer: Overseer, assignment: Assignment | None) -> bool:
    """Return whether the work has only just closed, and has no details so far."""
    if not (assignment and assignment.closed_at) or assignment.details:
        return False
    return overseer.now() - assignment.closed_at < LONGEST_WAIT


def may_follow(overseer: Overseer, assignment: Assignment | None) -> bool:
    """Return whether the model's turn that has just closed this work is still going on.

    Its final message may then bring the details. They are in the room by the time that this is false.
    """
    if not (assignment and is_fresh(overseer, assignment) and (member := overseer.roster.find(assignment.agent))):
        return False
    root = overseer.home.coop
    path = root.runner_inbox(member.nick) if member.launched else root.terminal_inbox(member.nick)
    if member.takes_talk and os.path.exists(path) and assignment.closed and assignment.closed.outcome != "cancelled":
        with suppress(Refusal, OSError), Inbox.open(path, RoutedRooms(root, None), member.nick) as inbox:
            return bool((turn := turn_record.load(inbox)) and assignment.id in turn.tags)
    return False
