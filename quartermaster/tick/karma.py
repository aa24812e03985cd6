"""The tick's duty to pay karma."""

from quartermaster.journal.events import OwnerTold
from quartermaster.karma import interface as karma
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def pay_due(overseer: Overseer, result: TickResult) -> None:
    """Pay what is due, and tell the owner once of each assignment whose pay has to wait."""
    unpaid = karma.pay_due(overseer)
    with overseer.ledger.reading():
        untold = {id: why for id, why in unpaid.items() if "unpaid" not in overseer.ledger.get(id).told}
    for id, why in untold.items():
        text = f"{id} is done, and its karma is not paid yet. {why} -> qm karma fund AMOUNT"
        result["told"].append(notices.tell_once(overseer, id, OwnerTold(about="unpaid", key="unpaid", text=text)))
