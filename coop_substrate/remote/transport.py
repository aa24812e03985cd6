"""What a link needs of a service."""

from typing import Any, Protocol

from coop_substrate.members import Roster
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.calling import Caller
from coop_substrate.remote.outgoing import Entry, Parcel
from coop_substrate.remote.setbacks import Setbacks
from coop_substrate.remote.spool import Place, Spool
from coop_substrate.remote.standing import MATRIX
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.root import Root


class Transport(Protocol):
    """Each method raises Refusal for what the service would not or could not do."""

    # Whether our own posts come back with their nonces. If not, `send` puts each in the spool itself.
    echoes: bool

    def listen(self, position: Any) -> Any:
        """Wait for news, on another thread and without the spool. The result is for `receive`."""

    def hold(self, rooms: dict[str, str]) -> None:
        """With no echoes: keep back what is said in these rooms, each by its id with why, and let in all the rest."""

    def receive(self, news: Any = None) -> None:
        """Put all that is new in the spool, with the note `position`. With no `news`, it asks now."""

    def tend(self, folders: dict[str, RoomFolder], setbacks: Setbacks) -> bool:
        """Do what must precede posts in these rooms, by their ids. True if there is now more to receive."""

    def send(self, place: Place, folder: RoomFolder, entry: Entry, parcel: Parcel) -> str:
        """Returns the id that its event has in the spool. Sending it again makes no second message."""


def transport_for(root: Root, roster: Roster, account: Account, caller: Caller, spool: Spool) -> Transport:
    if account.service == MATRIX:
        from coop_substrate.remote.matrix import Matrix

        return Matrix(root, roster, account, caller, spool)
    from coop_substrate.remote.agent_update import AgentUpdate

    return AgentUpdate(roster, account, caller, spool)
