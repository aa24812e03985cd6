"""Say how far the sender of a stored message is known. Pure, and from that message alone, so a proof can say it too."""

from collections.abc import Mapping
from typing import Literal

from typing_extensions import TypedDict

from coop_substrate.rooms.turn_nonce import turn_of
from quartermaster.journal.events import StoredMessage

SenderKind = Literal["runner", "key", "chat_server", "key_or_server", "unsigned"]

# For each kind: how a count of such closes reads, and what is known of one of them.
_WORDS: dict[SenderKind, tuple[str, str]] = {
    "runner": (
        "posted by a runner from a turn on record",
        "stamped with {nick}'s key, and claims to be from {nick}'s runner, in the turn {turn}",
    ),
    "key": ("stamped with the sender's key", "stamped with {nick}'s key, by whoever could read that key"),
    "chat_server": ("vouched for by a chat server", "vouched for by a chat server, which could speak as {nick}"),
    "key_or_server": (
        "stamped or vouched for by a chat server (an older release did not record which)",
        "stamped with {nick}'s key or vouched for by a chat server; an older release did not record which",
    ),
    "unsigned": ("unsigned", "unsigned: anyone who could write in the room could have said it as {nick}"),
}
SENDER_KINDS = tuple(_WORDS)


class Sender(TypedDict):
    kind: SenderKind
    nick: str
    turn: str | None  # The turn that the line names as its source, whatever its kind.
    text: str


def sender_kind(message: StoredMessage) -> SenderKind:
    """Return what shows who sent a message. Where two things apply, the weaker one counts."""
    if message.trust != "verified":
        return "unsigned"
    if message.via == "folder":
        return "runner" if turn_of(message.nonce or "") else "key"
    return "chat_server" if message.via == "chat_server" else "key_or_server"


def sender_of(message: StoredMessage) -> Sender:
    """Describe how far the sender of a message is known. For a close, pass the message that it cites."""
    kind, turn = sender_kind(message), turn_of(message.nonce or "")
    return {
        "kind": kind,
        "nick": message.nick,
        "turn": turn,
        "text": _WORDS[kind][1].format(nick=message.nick, turn=turn),
    }


def describe_counts(counts: Mapping[SenderKind, int]) -> list[str]:
    """Word the number of closes of each kind, leaving out the kinds that have none."""
    return [f"{counts[kind]:,} {words}" for kind, (words, _) in _WORDS.items() if counts.get(kind)]
