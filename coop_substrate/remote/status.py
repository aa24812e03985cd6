"""The files that a link writes for other processes: its service's status, and a marker in each room's folder."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.remote.services import SERVICES
from coop_substrate.rooms.folder import RoomFolder, list_rooms
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import Lock, read_note
from coop_substrate.system.state_file import NUMBER, StateFormat

# Refusal codes of transient failures, which a post may wait out.
TRANSIENT_CODES = ("remote_unreachable", "rate_limited")
# Codes of a room that is of no more use, as a rule, and needs replacing.
LASTING_CODES = ("room_encrypted", "room_unreadable")

_STATUS = StateFormat(
    optional={
        **dict.fromkeys(("started_at", "heard_at", "retry_at", "send_at", "send_seconds"), NUMBER),
        "code": str,
        "reason": str,
        "failures": int,
        "setbacks": dict,
        "unheard": list,
    }
)
_MARKER = StateFormat(
    required={"service": str, "id": str, "speaker": str}, optional={"far": list, "code": str, "reason": str}
)


def link_file(root: Root, service: str, ending: str) -> str:
    return root.run_path(".remote", f"{service}.{ending}")


def link_lock(root: Root, service: str) -> Lock:
    return Lock(link_file(root, service, "lock"))


class RoomBackoff(TypedDict):
    """The backoff state of one room in which the service is failing. That room's posts wait."""

    failures: int
    retry_at: float
    reason: str


class UnheardRoom(TypedDict):
    """A room in which the owner and the overseer can't hear each other, and whose folder, if any, does not show it."""

    room: str
    id: str
    code: str
    reason: str
    can_create: bool


@dataclass
class LinkStatus:
    """The status of a link to a service. Times are epoch seconds."""

    started_at: float = 0  # Of a link that has not finished its first exchange; else 0.
    heard_at: float = 0  # When every room was last copied to its end.
    code: str = ""
    reason: str = ""
    failures: int = 0
    retry_at: float = 0
    send_at: float = 0  # Before this the service takes no posts, though it can be read.
    send_seconds: float = 0  # How long the last post took.
    setbacks: dict[str, RoomBackoff] = field(default_factory=dict)  # By the room's id.
    unheard: list[UnheardRoom] = field(default_factory=list)

    def failing_in(self, room: str, id: str) -> Refusal | None:
        """Return a refusal if posts to this room are backing off, else None."""
        if backoff := self.setbacks.get(id):
            return Refusal("remote_unreachable", f"Posts in the room {room} are failing. {backoff['reason']}")
        return None

    @classmethod
    def load(cls, root: Root, service: str) -> "LinkStatus":
        """Read a service's status. It is blank if the file is missing or damaged, until a link writes it again."""
        try:
            return cls(**_STATUS.read_unless_damaged(link_file(root, service, "json")) or {})
        except OSError:
            return cls()

    def save(self, root: Root, service: str) -> None:
        _STATUS.write(link_file(root, service, "json"), asdict(self), durable=False)


@dataclass(frozen=True)
class Marker:
    """The `.remote` file in a room's folder. With a `code`, this room can't be used even while its service can."""

    service: str
    id: str
    speaker: str  # The nick whose account this host has.
    far: list[str] = field(default_factory=list)  # Seated agents that are on other hosts.
    code: str = ""
    reason: str = ""

    @classmethod
    def of(cls, folder: RoomFolder) -> "Marker | None":
        """Read a folder's marker, or return None for a local room."""
        if not (source := read_note(path := folder.file(".remote"))):
            return None
        try:
            if (marker := cls(**_MARKER.parse(source, path))).service in SERVICES:
                return marker
        except Refusal as refusal:
            if refusal.code != "state_damaged":
                raise
        raise Refusal("room_unreadable", f"{path} is damaged.", command_hint="`qm remote list` writes it again.")

    @classmethod
    def on(cls, root: Root, service: str) -> dict[str, "Marker"]:
        """Read the markers of a service's rooms, by room name. One that can't be read is left out."""
        found = {}
        for name in list_rooms(root):
            with suppress(Refusal, OSError):
                if (marker := cls.of(RoomFolder(root, name))) and marker.service == service:
                    found[name] = marker
        return found

    def refusal(self, room: str) -> Refusal:
        """Build the refusal for a marker with a `code`. Where the overseer can replace the room, it says how."""
        if self.code in LASTING_CODES and SERVICES[self.service].creates_rooms and same(self.speaker, OVERSEER):
            return Refusal(
                self.code, self.reason, command_hint=f"`qm remote create-rooms {room}` makes one that works."
            )
        return Refusal(self.code, self.reason)

    def save(self, folder: RoomFolder) -> None:
        _MARKER.write(folder.file(".remote"), asdict(self))
