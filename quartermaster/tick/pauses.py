"""Keep the pauses that the runners obey in step with those in the journal.

A pause is two writes: an event, and the switch that the runners read. Whichever of them is lost, by a crash, a restored
journal or a lost file, the agent ends up paused. Only the owner's `resume`, run to its end, lifts a pause.
"""

from coop_substrate.formats.names import OVERSEER
from coop_substrate.runner import pauses
from coop_substrate.runner.brakes import FLEET, Brakes, paused_nicks
from coop_substrate.system.files import Lock
from quartermaster.journal.events import Event, Paused, Resumed, Retired
from quartermaster.overseer import Overseer
from quartermaster.results import TickResult


def pause_lock(overseer: Overseer) -> Lock:
    """Return the lock that is held across both writes, so that nobody takes the moment between them for a loss."""
    return overseer.home.lock("pauses")


def pauses_on_record(overseer: Overseer) -> set[str]:
    """Return the nicks that the journal says are paused, in lower case, with FLEET if everyone is."""
    journal = overseer.journal
    with overseer.ledger.reading():
        events: list[Event] = [*journal.home_events(Paused), *journal.home_events(Resumed)]
        events += journal.home_events(Retired) if events else ()
    paused: set[str] = set()
    resumed: set[str] = set()
    for event in sorted(events, key=lambda event: event.seq):
        match event.data:
            case Paused(agent=agent):
                paused.add((agent or FLEET).lower())
            case Resumed(agent=None):
                paused.clear()
            case Resumed(agent=str(agent)):
                paused.discard(agent.lower())
                resumed.add(agent.lower())
            # A retirement is recorded some time after it happens, by when the owner may have resumed the heir.
            case Retired(agent=elder, heir=heir) if elder.lower() in paused and heir.lower() not in resumed:
                paused.add(heir.lower())
    return paused


def sync_pauses(overseer: Overseer, result: TickResult) -> None:
    """Put back each recorded pause that the runners have lost, and record each one in force that the journal lacks.

    It never lifts a pause, and writes nothing if the two agree. A damaged `pauses.json` is refused: it stops the whole
    fleet, but that is no decision of the owner's.
    """
    root = overseer.home.coop
    pauses.read(root)
    if pauses_on_record(overseer) == paused_nicks(root):
        return
    with pause_lock(overseer):
        on_record, in_force = pauses_on_record(overseer), paused_nicks(root)
        if lost := on_record - in_force:
            with Brakes.open(root) as brakes:
                for nick in sorted(lost):
                    brakes.pause(nick)
        if unrecorded := in_force - on_record:
            with overseer.ledger.writing():
                for nick in sorted(unrecorded):
                    member = overseer.roster.find(nick)
                    agent = None if nick == FLEET else member.nick if member else nick
                    overseer.ledger.record(None, OVERSEER, Paused(agent=agent))
