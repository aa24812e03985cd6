"""Record what a model brain's turn used, as an agent's runner reports its own."""

from dataclasses import asdict

from coop_substrate.formats.names import OVERSEER
from coop_substrate.protocol.slash_commands import TurnUsage
from quartermaster.desk.brains.briefing import Briefing
from quartermaster.journal.events import UsageReported
from quartermaster.overseer import Overseer


def record_usage(overseer: Overseer, briefing: Briefing, usage: TurnUsage) -> None:
    """Record one turn under the overseer's own nick, citing the message that it handled."""
    reported = UsageReported(agent=OVERSEER, citation=briefing.turn.citation, **asdict(usage))
    with overseer.ledger.writing():
        overseer.ledger.record(None, OVERSEER, reported)
