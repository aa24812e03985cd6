"""Tell whether unfinished work may still need a file of an assignment's output. Use it inside a transaction."""

from functools import cached_property

from quartermaster.journal.events import Terms
from quartermaster.ledger import deferred, graph
from quartermaster.ledger.acceptance import PASSED, Stage, acceptance_of
from quartermaster.ledger.assignments import LedgerReader

_SETTLED = (*PASSED, Stage.FAILED, Stage.DECLINED, Stage.CANCELLED)


class NeededOutputs:
    """The outputs that are needed as the ledger now stands. The open work is read once, and only if asked about."""

    def __init__(self, ledger: LedgerReader) -> None:
        self._ledger = ledger

    def includes(self, id: str, file_name: str) -> bool:
        """Return whether an assignment is unsettled, or work that was or will be given its result is unfinished.

        That is its parent, whatever comes after it, and any request that names the file.
        """
        ledger = self._ledger
        if not (work := ledger.find(id)) or not work.closed or acceptance_of(ledger, id).stage not in _SETTLED:
            return True
        return (
            work.terms.parent in self._unfinished
            or not self._forerunners.isdisjoint(graph.taken_up(ledger, id))
            or any(file_name in terms.request for terms in self._unfinished.values())
        )

    @cached_property
    def _unfinished(self) -> dict[str, Terms]:
        ledger = self._ledger
        waiting: dict[str, Terms] = {request.id: request.terms for request in deferred.find_all(ledger)}
        return waiting | {work.id: work.terms for work in ledger.open().load()}

    @cached_property
    def _forerunners(self) -> set[str]:
        return {id for terms in self._unfinished.values() for id in terms.forerunners}
