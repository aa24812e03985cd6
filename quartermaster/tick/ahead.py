"""While the desk is down, the phone gets its notices ahead of it.

The notice itself stays due. Were it taken as told, a question could expire unseen, or a bare "yes" that was meant
for an earlier one could be taken for its answer.
"""

import json

from coop_substrate.names import DESK, OVERSEER
from quartermaster import secrets
from quartermaster.journal.events import OwnerTold
from quartermaster.overseer import Overseer
from quartermaster.tick.listen import Observation

_MARK = "buzzed_ahead"
# A post that is merely on its way.
_MOMENTARY = ("busy", "unknown_outcome")


def is_wanted(overseer: Overseer, observation: Observation) -> bool:
    is_down = any(one["room"] == DESK and one["code"] not in _MOMENTARY for one in observation.unreachable)
    return is_down and bool(overseer.config.notify.urls)


def _buzzed(overseer: Overseer) -> list[str]:
    return list(json.loads(overseer.journal.mark(_MARK) or "[]"))


def _key(stream: str | None, told: OwnerTold) -> str:
    return f"{stream or told.about} {told.key}"


def buzz(overseer: Overseer, notices: list[tuple[str | None, OwnerTold]]) -> None:
    """Put each in the outbox, unless it has been. A notice comes with the stream that it belongs to."""
    targets = [secrets.label(url) for url in overseer.config.notify.urls]
    with overseer.ledger.reading():
        buzzed = _buzzed(overseer)
    for stream, told in notices:
        if (key := _key(stream, told)) not in buzzed:
            text = f"{told.text}\nThe desk can't be reached just now. What you say there waits until it can."
            early = told.model_copy(update={"about": "desk_down", "key": key, "text": text, "targets": targets})
            buzzed.append(key)
            with overseer.ledger.writing():
                overseer.ledger.record(stream, OVERSEER, early)
                overseer.journal.set_mark(_MARK, json.dumps(buzzed))


def caught_up_with(overseer: Overseer, stream: str | None, told: OwnerTold) -> bool:
    """In the transaction that records the notice as posted. True if the phone has had it."""
    if (key := _key(stream, told)) not in (buzzed := _buzzed(overseer)):
        return False
    overseer.journal.set_mark(_MARK, json.dumps([one for one in buzzed if one != key]))
    return True
