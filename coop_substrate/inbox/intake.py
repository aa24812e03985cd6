"""Take a page of a room into an inbox: move its cursor, leave out the repeats, and classify the rest."""

from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.times import iso
from coop_substrate.inbox.classify import Classifier
from coop_substrate.inbox.store import InboxStore
from coop_substrate.inbox.threads import ThreadTracker
from coop_substrate.rooms.bookmarks import Bookmarks
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.roster.generations import forebears
from coop_substrate.routing.rooms import RoutedRooms
from coop_substrate.system import clock


class Intake:
    """One pass over an inbox's rooms."""

    def __init__(self, store: InboxStore, bookmarks: Bookmarks, rooms: RoutedRooms, owner: str) -> None:
        self.store = store
        self.bookmarks = bookmarks
        self.rooms = rooms
        self.owner = owner
        self.moved: dict[str, Message] = {}  # By tag: the overseer's latest line that changed the thread's state.

    def take(self, room: str, page: Page, members: list[str], *, new_room: bool) -> list[Message]:
        """Take a page, inside the store's transaction. Return those of its messages that are not repeats."""
        store = self.store
        fresh = self.bookmarks.take(room, page, iso(clock.now()))
        if asked_anew := self._asked_under_a_new_id(page, fresh):
            fresh = sorted([*fresh, *asked_anew], key=lambda message: message.line)
        elders = {nick.lower() for nick in forebears(self.rooms.root, store.nick)}
        threads = ThreadTracker(store, self.rooms, {store.nick.lower(), *elders}, self._has_read, new_room=new_room)
        classifier = Classifier(store, threads, elders, self.owner, members, new_room=new_room)
        for message in fresh:
            classifier.take(message)
        self.moved |= threads.moved
        return fresh

    def _asked_under_a_new_id(self, page: Page, fresh: list[Message]) -> list[Message]:
        """Return the requests to this agent that pass for repeats by their nonce, but have an id that it has never had.

        That happens when both the room and a restored journal have lost the first, such as a review.
        """
        known = {message.said.tag for message in fresh if message.said.verb == "request"}
        requests = {
            message.said.tag: message
            for message in page.messages
            if message.said.verb == "request" and message.said.tag not in known
            if message.trust == "verified" and same(message.nick, OVERSEER)
            if same(self.store.nick, "".join(message.said.mentions[:1]))
        }
        return [message for tag, message in requests.items() if not (self.store.head(tag) or self.store.offers(tag))]

    def _has_read(self, room: str, nonce: str) -> bool:
        return self.bookmarks.has_counted(room, OVERSEER, nonce)
