"""Post in any room. `coop say` imports this, so the remote code is loaded only for a room that needs it."""

from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.post import append_posts, checked_text, goes_to_a_service
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.paths import Root


def post(root: Root, folder: RoomFolder, nick: str, text: str, *, nonce: str | None = None) -> int:
    """Post a message and return its line number. Posts with the same `nonce` count as one.

    After `unknown_outcome` with the detail `queued`, the message is still to be sent to its service, and will be.
    """
    if not goes_to_a_service(folder, nick):
        return append_posts(root, folder, nick, [(text, nonce)])
    from coop_substrate.remote.access import RemoteAccess

    return RemoteAccess(root).post(folder, nick, checked_text(folder, text), nonce or new_nonce())
