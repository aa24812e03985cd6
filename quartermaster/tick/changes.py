"""The tick's duty to changes: tell the owner once of each that needs them. `landing/` does the work on them."""

from quartermaster.journal.events import OwnerTold
from quartermaster.ledger import changes, landing_text
from quartermaster.ledger.steps import as_commands
from quartermaster.notify import notices
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def tell_of_changes(overseer: Overseer, result: TickResult) -> None:
    with overseer.ledger.reading():
        needs = [
            (change.work, landing_text.need_of(change)) for change in changes.with_workspace(overseer, closed_only=True)
        ]
    for work, need in needs:
        if need and need.key not in work.told:
            text = f"{work.id} ({work.party}) {need.text} -> {as_commands(need.steps[:2])}"
            told = OwnerTold(about=need.kind, key=need.key, text=text, need=need.key)
            result["told"].append(notices.tell_once(overseer, work.id, told))
