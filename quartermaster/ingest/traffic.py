"""Note what the journal does not copy: how much the agents talk, and when each last spoke.

These are marks, so they make no news.
"""

from contextlib import suppress
from datetime import datetime

from coop_substrate.formats.names import POSTMAN, same
from coop_substrate.formats.text import counted
from coop_substrate.formats.times import iso, read_iso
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


def note_speakers(overseer: Overseer, messages: list[Message], seen_at: str) -> None:
    """Note when each agent that has no runner of ours last spoke. A runner shows its agent's presence itself."""
    latest = {message.nick.lower(): message.at for message in messages if message.proven}
    for nick, at in latest.items():
        if (member := overseer.roster.find(nick)) and not member.launched:
            said_at = min(iso(stamped), seen_at) if (stamped := read_iso(at or "")) else seen_at
            overseer.journal.set_mark(f"spoke {nick}", max(said_at, last_spoke_at(overseer, nick) or ""))


def last_spoke_at(overseer: Overseer, nick: str) -> str | None:
    return overseer.journal.mark(f"spoke {nick.lower()}")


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
