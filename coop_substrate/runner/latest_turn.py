"""Look at a launched agent's latest turn from outside its runner."""

from contextlib import suppress
from typing import NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.roster.paths import Root
from coop_substrate.runner import turn_record
from coop_substrate.runner.nick_lock import runner_holder
from coop_substrate.runtimes.activity import TurnStatus, read_status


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
