"""One pass of everything that `qm up` does on its several threads."""

from quartermaster.desk import conversation
from quartermaster.notify import phone
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tick.checks import run_checks
from quartermaster.tick.tick import tick


def full_tick(overseer: Overseer) -> TickResult:
    """Tick, run the checks, handle what has been said to the overseer, and send what is due to the phone."""
    result = tick(overseer)
    try:
        checked = run_checks(overseer)
        if conversation.handle_pending(overseer) or checked:
            later = tick(overseer)
            result["told"] += later["told"]
            result["asked"] += later["asked"]
            result["chased"] += later["chased"]
    finally:
        result["not_notified"] = list(phone.deliver(overseer).values())
    return result
