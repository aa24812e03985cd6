"""Count the messages between agents, which the journal does not copy. The counts are marks, so they make no news."""

from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.names import POSTMAN, same
from coop_substrate.formats.text import counted
from coop_substrate.rooms.interface import Message
from coop_substrate.roster.members import Roster
from quartermaster.journal.events import Event
from quartermaster.overseer import Overseer


def _kind(roster: Roster, message: Message) -> str:
    said = message.said
    if not message.proven or said.command:
        return ""
    if same(message.nick, POSTMAN):
        return "letters"
    return (
        "lines" if roster.find(message.nick) and not (said.tag or roster.names_owner_or_overseer(said.mentions)) else ""
    )


def count(overseer: Overseer, messages: list[Message]) -> None:
    kinds = [_kind(overseer.roster, message) for message in messages]
    for kind in filter(None, set(kinds)):
        overseer.journal.set_mark(f"talk {kind}", _stored_count(overseer, kind) + kinds.count(kind))


def _stored_count(overseer: Overseer, kind: str) -> int:
    return int(overseer.journal.mark(f"talk {kind}") or 0)


def reset_traffic_counts(overseer: Overseer) -> None:
    for kind in ("lines", "letters"):
        overseer.journal.set_mark(f"talk {kind}", 0)


def describe_traffic(overseer: Overseer, last_report: Event | None) -> str:
    """Summarise the traffic between agents since the last report. Empty if there has been none."""
    from coop_substrate.mail import letters  # Every command imports this module, and only the sweep comes here.

    counts = {"room line": _stored_count(overseer, "lines"), "letter": _stored_count(overseer, "letters")}
    root, owner, for_the_owner = overseer.home.coop, overseer.config.owner, 0
    with suppress(OSError):
        for_the_owner = len(list(letters.received(root, owner, ("in_transit",))))
        since = datetime.fromisoformat(last_report.at).timestamp() if last_report else 0
        counts["mail"] = letters.count_sent_since(root, since)
    parts = [counted(number, noun) for noun, number in counts.items() if number]
    talk = f"Among the agents: {', '.join(parts)}." if parts else ""
    mail = f" {counted(for_the_owner, 'mail')} for you: COOP_NICK={owner} coop mail deliver" if for_the_owner else ""
    return (talk + mail).strip()
