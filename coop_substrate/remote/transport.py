"""The interface that a link needs from a chat service. No other module imports a service's own code."""

from functools import partial
from typing import Any, Protocol

from coop_substrate.remote.accounts import LOGIN, Account
from coop_substrate.remote.backoff import RoomBackoffs
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.outbox import OutboxEntry, PostPayload
from coop_substrate.remote.saved_login import SavedLogin, Tokens
from coop_substrate.remote.services import MATRIX
from coop_substrate.remote.spool import RemoteRoom, Spool
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root


class Transport(Protocol):
    """A client for one chat service. Each method raises Refusal for what the service would not or could not do."""

    # Whether our own posts come back with their nonces. If not, `send` puts each in the spool itself.
    echoes: bool

    def __init__(self, root: Root, roster: Roster, account: Account, caller: HttpClient, spool: Spool) -> None: ...

    @staticmethod
    def whoami(caller: HttpClient) -> str:
        """Return the address of the account whose token the caller has."""

    @staticmethod
    def current_position(caller: HttpClient) -> str:
        """Return the `since` of an account added now: earlier messages count as history. Call it after `whoami`."""

    def relist_rooms(self) -> None:
        """Have the next `receive` list the rooms, if this service's are listed only now and then."""

    def listen(self, position: Any) -> Any:
        """Wait for new events and return a result for `receive`. Runs on another thread, without the spool."""

    def defer_rooms(self, rooms: dict[str, str]) -> None:
        """Keep incoming messages for these rooms in a backlog, and release the backlog of every other room.

        `rooms` maps each room's id to the reason. Called only on a transport without echoes.
        """

    def receive(self, news: Any = None) -> None:
        """Store all new events in the spool, and update the note `position`. With no `news`, ask the service now."""

    def prepare(self, folders: dict[str, RoomFolder], backoffs: RoomBackoffs) -> bool:
        """Do what must precede posts in these rooms, keyed by id. Return True if there is now more to receive."""

    def send(self, place: RemoteRoom, folder: RoomFolder, entry: OutboxEntry, parcel: PostPayload) -> str:
        """Send a post, and return the id of its event in the spool. Sending it again makes no second message."""


class Logins(Protocol):
    """Logging in with a password, on a service that `takes_passwords`."""

    def log_in(self, account: Account, user: str, password: str) -> Tokens:
        """Log in, and return the new login's tokens."""

    def renew(self, account: Account, saved: SavedLogin, refused_token: str) -> str:
        """Return an access token to replace one that was refused, or "" if the login has ended."""

    def log_out(self, account: Account, tokens: Tokens) -> bool:
        """End a login, and return whether the service said that it had."""


def logins() -> Logins:
    """Return the `Logins` of Matrix, which is the only service that has them."""
    from coop_substrate.remote.matrix import login

    return login


class RoomAdmin(Protocol):
    """Creating rooms, on a service that `creates_rooms`."""

    def create_room(self, caller: HttpClient, account: Account, name: str, owner: str, agents: list[str]) -> str:
        """Create a room, invite these addresses, and return its id. A link takes it as if the owner had invited us."""

    def invite(self, caller: HttpClient, id: str, addresses: list[str]) -> list[str]:
        """Invite those whom a room lacks, and return them."""


def room_admin() -> RoomAdmin:
    """Return the `RoomAdmin` of Matrix, which is the only service that has one."""
    from coop_substrate.remote.matrix import room_admin

    return room_admin


def open_client(root: Root, account: Account) -> HttpClient:
    """Return a client with the account's token as it is now. A login's client renews the token when it expires."""
    renew = partial(logins().renew, account, SavedLogin(root, account.service)) if account.token == LOGIN else None
    return HttpClient(account, account.read_token(root), renew)


def transport_class(service: str) -> type[Transport]:
    """Return a service's transport, importing only that one."""
    if service == MATRIX:
        from coop_substrate.remote.matrix.transport import Matrix

        return Matrix
    from coop_substrate.remote.agent_update import AgentUpdate

    return AgentUpdate
