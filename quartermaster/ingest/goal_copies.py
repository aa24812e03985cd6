"""Keep a copy of each started goal in the coop, and take a goal up from its copy if the journal lacks it.

A step that waits is in no room, so a journal that was restored from an older backup would lose it. Goals are taken up
before any room is read. The lines about their steps, the owner's among them, are then recorded in the usual way.
"""

import os
from collections.abc import Mapping

from pydantic import ValidationError

from coop_substrate.formats.names import OVERSEER
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.system.state_file import StateFormat
from quartermaster.journal.events import (
    Deferred,
    GoalCancelled,
    GoalProposed,
    GoalStarted,
    Record,
    StoredMessage,
)
from quartermaster.ledger import goals
from quartermaster.overseer import Overseer

_FOLDER = "goals"
_MARK = "goal_copies"
_COPY = StateFormat(remedy="Delete it, and add that goal again if `qm goal list` lacks it.")
# `number` is that of the last goal. `token` changes with each new copy, and the journal has it once it has them all.
_LATEST = StateFormat(optional={"number": int, "token": str})


class _Copy(Record):
    proposal: GoalProposed
    requests: dict[str, Deferred]  # By id, in the order of the plan.
    actor: str
    has_ended: bool = False
    cancelled_by: StoredMessage | None = None


def _path(overseer: Overseer, name: str) -> str:
    return overseer.home.coop.state_path(_FOLDER, f"{name}.json")


def _latest(overseer: Overseer) -> dict[str, object]:
    return _LATEST.read(_path(overseer, "latest")) or {}


def _update_latest(overseer: Overseer, **changes: object) -> None:
    overseer.home.coop.make_state_dir(_FOLDER)
    _LATEST.write(_path(overseer, "latest"), _latest(overseer) | changes)


def new_goal_id(overseer: Overseer) -> str:
    """Allocate an id that no goal has had, even in a journal that has been lost. Call it inside `writing()`."""
    number = max(goals.highest_number(overseer.journal), int(str(_latest(overseer).get("number", 0)))) + 1
    _update_latest(overseer, number=number)
    return f"g-{number}"


def save_copy(overseer: Overseer, proposal: GoalProposed, requests: Mapping[str, Deferred], actor: str) -> None:
    """Save a goal, last thing in the transaction that starts it. From here on it starts, even if that is lost."""
    _update_latest(overseer, token=new_nonce())
    _write(overseer, _Copy(proposal=proposal, requests=dict(requests), actor=actor))


def note_ending(overseer: Overseer, goal: goals.Goal, cancelled_by: StoredMessage | None) -> None:
    """Note in a goal's copy that it has ended, so that none of its steps is asked again if the rooms lose them too."""
    if stored := _COPY.read_unless_damaged(_path(overseer, goal.id)):
        copy = _Copy.model_validate(stored)
        _write(overseer, copy.model_copy(update={"has_ended": True, "cancelled_by": cancelled_by}))


def _write(overseer: Overseer, copy: _Copy) -> None:
    _COPY.write(_path(overseer, copy.proposal.id), copy.model_dump(mode="json", exclude_defaults=True), mode=0o600)


def take_up_lost_goals(overseer: Overseer) -> None:
    """Record each goal that has a copy, and that the journal does not show as started. Raises Refusal."""
    journal = overseer.journal
    if not (token := _latest(overseer).get("token")):
        return
    with overseer.ledger.reading():
        if journal.mark(_MARK) == token:
            return
    with overseer.ledger.writing():
        names = (name.removesuffix(".json") for name in os.listdir(overseer.home.coop.state_path(_FOLDER)))
        for id in sorted(filter(goals.is_id, names), key=lambda id: int(id[2:])):
            if not (goal := goals.find(journal, id)) or goal.is_proposed:
                _take_up(overseer, _read(overseer, id), is_known=bool(goal))
        journal.set_mark(_MARK, _latest(overseer)["token"])


def _read(overseer: Overseer, id: str) -> _Copy:
    try:
        return _Copy.model_validate(_COPY.read(_path(overseer, id)))
    except ValidationError:
        raise _COPY.damaged(_path(overseer, id)) from None


def _take_up(overseer: Overseer, copy: _Copy, *, is_known: bool) -> None:
    ledger, id = overseer.ledger, copy.proposal.id
    if not is_known:  # Questions are numbered afresh after a restore.
        ledger.record(None, OVERSEER, copy.proposal.model_copy(update={"question": None}))
    for step_id, request in copy.requests.items():
        ledger.reserve_id(step_id)
        if not (copy.has_ended or ledger.find(step_id)):
            ledger.record(step_id, copy.actor, request)
    ledger.record(None, copy.actor, GoalStarted(id=id, ids=tuple(copy.requests), recovered=True))
    if copy.cancelled_by:
        ledger.record(None, copy.cancelled_by.nick, GoalCancelled(id=id, message=copy.cancelled_by))
