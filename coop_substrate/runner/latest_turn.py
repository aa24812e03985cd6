"""Look at a launched agent's latest turn from outside its runner."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import notes
from coop_substrate.inbox.migrations import MIGRATIONS
from coop_substrate.inbox.store import InboxStore
from coop_substrate.roster.paths import Root
from coop_substrate.runner import turn_record
from coop_substrate.runner.nick_lock import runner_holder
from coop_substrate.runtimes.activity import TurnStatus, read_status
from coop_substrate.system.state_db import open_state


@contextmanager
def runners_inbox(root: Root, nick: str) -> Iterator[InboxStore | None]:
    """Open the runner's inbox. Yield None if no runner has made one."""
    if not os.path.exists(path := root.runner_inbox(nick)):
        yield None
        return
    with open_state(path, MIGRATIONS) as connection:
        yield InboxStore(connection, nick)


def preparing_for(root: Root, nick: str) -> str:
    """Return the tag of the work whose workspace the agent's runner is preparing, or ""."""
    with suppress(Refusal), runners_inbox(root, nick) as inbox:
        if inbox and (noted := inbox.note(notes.PREPARING)) and runner_holder(root, nick):
            return noted["tag"]
    return ""


class LatestTurn(NamedTuple):
    status: TurnStatus
    is_running: bool  # A turn that has no end and is not running was cut off.


def latest_turn(root: Root, nick: str) -> LatestTurn | None:
    """Return the agent's latest turn. None if it has had none, or if its files can't be read."""
    with suppress(Refusal, OSError):
        if status := read_status(root.agent_run_path(nick)):
            on_record = None if status.ended_at else turn_record.load_spare(root, nick)
            return LatestTurn(status, bool(on_record and on_record.id == status.turn and runner_holder(root, nick)))
    return None
