"""The events that a checkpoint records before it is signed."""

from quartermaster.journal.events.base import Payload, Record


class CheckpointKeySet(Payload, kind="checkpoint_key_set"):
    key: str  # The public key that signs from here on.
    endorsement: str = ""  # The previous key's signed note that names this one. Empty if that was lost, or is none.


class OriginStarted(Payload, kind="origin_started"):
    origin: str
    abandoned: list[str]  # The last signed checkpoint of each earlier origin that the journal no longer extends.


class RoomDigest(Record):
    """The SHA-256 of a chat-log's bytes from `start` up to `end`, which are the lines `first_line` to `last_line`."""

    room: str
    room_id: str
    start: int
    end: int
    first_line: int
    last_line: int
    sha256: str
    altered: bool = False  # The bytes were already not those that the overseer had read.


class RoomsDigested(Payload, kind="rooms_digested"):
    rooms: list[RoomDigest]
