"""The chat services, and how they differ in what is decided without a connection.

Posters import this, so it holds only data. All that needs a connection is behind `transport.Transport`.
"""

from typing import NamedTuple

MATRIX, AGENT_UPDATE = "matrix", "agent-update"


class ChatService(NamedTuple):
    """The facts about one chat service."""

    title: str
    # Throttles a command that polls, as `qm wait` does: (burst size, window in seconds, spacing after a burst).
    pace: tuple[int, float, float]
    # What to tell the owner. `{address}` is this host's, and `{new_room}` describes the room to be made.
    first_room_advice: str
    lost_room_advice: str
    address_pattern: str = ""  # What a member's address must match, if it has a form.
    address_form: str = ""  # Completes "X is not ...".
    error_key: str = ""  # A key that every error of the service's own has, and a proxy's lacks.
    takes_files: bool = False
    creates_rooms: bool = False  # Whether the overseer can create a room.
    takes_passwords: bool = False  # Whether a host can log in, and then renew its own tokens.
    # Whether the owner and agents on other hosts have accounts, and such a host can run `coop`.
    has_member_accounts: bool = False
    has_direct_messages: bool = False  # Whether messages outside any room can serve as the desk.


SERVICES = {
    MATRIX: ChatService(
        "Matrix",
        pace=(30, 10.0, 1.0),
        first_room_advice="Invite {address} to one without encryption",
        lost_room_advice="Invite it again, or to {new_room}",
        address_pattern=r"@[!-9;-~]+:[!-~]+",
        address_form="a Matrix id. One looks like @scout:example.org",
        error_key="errcode",
        takes_files=True,
        creates_rooms=True,
        takes_passwords=True,
        has_member_accounts=True,
    ),
    AGENT_UPDATE: ChatService(
        "Agent Update",
        pace=(6, 60.0, 5.0),
        first_room_advice="Make one in the app",
        lost_room_advice="Make {new_room}",
        has_direct_messages=True,
    ),
}
TITLES = {name: service.title for name, service in SERVICES.items()}
