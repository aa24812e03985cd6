"""One pass of everything that `qm up` does on its several threads."""

from quartermaster.desk import conversation
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import SCRIPT


def full_tick(overseer: Overseer) -> TickResult:
    """Tick, run the checks, handle what has been said to the overseer, and send what is due to the phone."""
    result: TickResult = registry.call(Context(overseer, SCRIPT, conversation), "tick", {})
    return result
