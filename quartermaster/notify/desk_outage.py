"""Push notices straight to the phone while the desk is unreachable.

The notice itself stays due. If it counted as delivered, a question could expire unseen, or a bare "yes" that was
meant for an earlier question could be taken for its answer.
"""

import json

from coop_substrate.formats.errors import TRANSIENT_CODES
from coop_substrate.formats.names import DESK, OVERSEER
from quartermaster.home import secret_refs
from quartermaster.ingest.catch_up import Observation
from quartermaster.journal.events import OwnerTold
from quartermaster.overseer import Overseer

_MARK = "buzzed_ahead"


def should_push_early(overseer: Overseer, observation: Observation) -> bool:
    """Return whether the desk is down and there is a phone to push to."""
    is_down = any(
        problem["room"] == DESK and problem["code"] not in TRANSIENT_CODES for problem in observation.unreachable
    )
    return is_down and bool(overseer.config.notify.urls)


def _pushed_keys(overseer: Overseer) -> list[str]:
    return list(json.loads(overseer.journal.mark(_MARK) or "[]"))


def _key(stream: str | None, told: OwnerTold) -> str:
    return f"{stream or told.about} {told.key}"


def push_early(overseer: Overseer, notices: list[tuple[str | None, OwnerTold]]) -> None:
    """Queue each notice for the phone, unless it has been queued before.

    Each comes with the stream that it belongs to.
    """
    targets = [secret_refs.label(url) for url in overseer.config.notify.urls]
    with overseer.ledger.reading():
        pushed = _pushed_keys(overseer)
    for stream, told in notices:
        if (key := _key(stream, told)) not in pushed:
            text = f"{told.text}\nThe desk can't be reached just now. What you say there waits until it can."
            early = told.model_copy(update={"about": "desk_down", "key": key, "text": text, "targets": targets})
            pushed.append(key)
            with overseer.ledger.writing():
                overseer.ledger.record(stream, OVERSEER, early)
                overseer.journal.set_mark(_MARK, json.dumps(pushed))


def clear_pushed(overseer: Overseer, stream: str | None, told: OwnerTold) -> bool:
    """Return whether this notice was already pushed to the phone, and forget that it was.

    Call it in the transaction that records the notice as posted.
    """
    if (key := _key(stream, told)) not in (pushed := _pushed_keys(overseer)):
        return False
    overseer.journal.set_mark(_MARK, json.dumps([pushed_key for pushed_key in pushed if pushed_key != key]))
    return True
