"""The `Transport` for Matrix, through the client-server API. Every write to a homeserver is here."""

from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any
from urllib.parse import quote

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import same
from coop_substrate.formats.times import iso
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.backoff import RoomBackoffs
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.matrix.content import CLOSED, INTRODUCTIONS, field, file_content, text_content
from coop_substrate.remote.matrix.timeline import API, Timeline, room_path
from coop_substrate.remote.outbox import OutboxEntry, PostPayload
from coop_substrate.remote.spool import RemoteRoom, Spool
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, new_nonce
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.files import read_note, read_plain

LISTEN_SECONDS = 10.0


def _attempt(backoffs: RoomBackoffs, key: str, call: Callable[[], object]) -> bool:
    """Make a call with backoff, and return False if it is to be retried.

    A forbidden call counts as done, since it would be refused again.
    """
    try:
        return backoffs.attempt(key, call)
    except Refusal as refusal:
        if refusal.code != "remote_refused":
            raise
    return True


class Matrix:
    """The `Transport` for Matrix."""

    echoes = True

    def __init__(self, root: Root, roster: Roster, account: Account, caller: HttpClient, spool: Spool) -> None:
        self._roster = roster
        self._account = account
        self._caller = caller
        self._spool = spool
        self._timeline = Timeline(root, roster, account, caller, spool)
        if (user_id := self.whoami(caller)) != account.address(account.nick):
            expected = account.address(account.nick) or "not in [matrix.members]"
            raise Refusal(
                "bad_config", f'The token in "{account.token}" is {user_id}, but {account.nick} is {expected}.'
            )
        if spool.note("inviters") != self._timeline.inviters:  # Invitations that were passed over may count now.
            with spool.transaction():
                spool.set_note("inviters", self._timeline.inviters)
                spool.set_note("position", None)

    @staticmethod
    def whoami(caller: HttpClient) -> str:
        if user_id := field(caller.json("GET", f"{API}/account/whoami"), "user_id", str):
            return str(user_id)
        raise caller.garbled()

    @staticmethod
    def current_position(caller: HttpClient) -> str:
        """Return the time: the server's if its clock is behind ours, so that new messages are not taken for history."""
        with suppress(ValueError, TypeError):
            return iso(min(clock.now(), parsedate_to_datetime(caller.date) + timedelta(seconds=1)))
        return iso(clock.now())

    def relist_rooms(self) -> None:
        """Do nothing: every sync brings the changes to the rooms."""

    def listen(self, position: Any) -> Any:
        return position, self._timeline.fetch(position, LISTEN_SECONDS)

    def defer_rooms(self, rooms: dict[str, str]) -> None:
        """Do nothing: Matrix echoes a post in timeline order, so no reply can be read before it."""

    def receive(self, news: Any = None) -> None:
        position = self._spool.note("position")
        if news and news[0] == position:
            return self._timeline.take(*news)
        # A server may answer from its cache when it is asked the same thing twice, as it is after a crash.
        for _ in range(2):
            self._timeline.take(position, answer := self._timeline.fetch(position, 0))
            if position and not field(answer, "rooms", dict):
                break
            position = answer["next_batch"]
        return None

    def prepare(self, folders: dict[str, RoomFolder], backoffs: RoomBackoffs) -> bool:
        for id, folder in folders.items():
            if (place := self._spool.places[id]).takes_posts:
                if self._account.oversees:
                    self._introduce(place, folder, backoffs)
                else:
                    self._send_receipt(place, folder, backoffs)
        joined = False
        for id in self._spool.note("invitations") or []:
            if _attempt(backoffs, id, partial(self._caller.json, "POST", f"{room_path(id)}/join", json={})):
                self._spool.set_note(
                    "invitations", [invited for invited in self._spool.note("invitations") if invited != id]
                )
                joined = True
        return joined

    def _introduce(self, place: RemoteRoom, folder: RoomFolder, backoffs: RoomBackoffs) -> None:
        """Publish who is who in the room, if that has changed.

        Other hosts must agree with this one, or two could each think that they won a race.
        """
        account, seated = self._account, self._roster.among(folder.participants())
        members = {agent.nick: address for agent in seated if (address := account.address(agent.nick))}
        relayed = [agent.nick for agent in seated if agent.nick not in members]
        content = {"owner": self._roster.owner, "members": members, "relayed": relayed}
        if members and content != place.introduced:
            if _attempt(backoffs, place.id, partial(self._put, place, INTRODUCTIONS, new_nonce(), content)):
                place.introduced = content
                self._spool.save(place)

    def _send_receipt(self, place: RemoteRoom, folder: RoomFolder, backoffs: RoomBackoffs) -> None:
        """Send the agent's read receipt. No post waits for a receipt, so it backs off under a key of its own."""
        nick = self._account.nick.lower()
        line = read_note(folder.file(f".read-{nick}")).partition(" ")[0][:12]
        event_id = self._spool.event_through(place, int(line), not_by=nick) if line.isdecimal() else ""
        if event_id and event_id != place.receipts.get(nick):
            path = f"{room_path(place.id)}/receipt/m.read/{quote(event_id, safe='')}"
            if _attempt(backoffs, f"receipt {place.id}", partial(self._caller.json, "POST", path, json={})):
                place.receipts[nick] = event_id
                self._spool.save(place)

    def send(self, place: RemoteRoom, folder: RoomFolder, entry: OutboxEntry, parcel: PostPayload) -> str:
        if entry.kind == "hint":
            nick, _, tag = parcel.text.partition(" ")
            return self._put(place, CLOSED, entry.nonce, {"agent": nick, "id": tag})
        if entry.kind == "file":
            try:
                data = read_plain(folder.file("files", parcel.text), MOST_TEXT_BYTES)
            except OSError as error:
                raise Refusal("bad_file", refusal_for(error).reason) from None
            content = file_content(parcel.text, data, entry.nonce, self._upload)
        else:
            content = text_content(self._account, entry.nick, entry.nonce, parcel.text, self._upload)
        # A nonce is its sender's own, and one account may speak for several.
        transaction = entry.nonce if same(entry.nick, self._account.nick) else f"{entry.nonce}.{entry.nick.lower()}"
        return self._put(place, "m.room.message", transaction, content)

    def _put(self, place: RemoteRoom, kind: str, transaction: str, content: dict[str, Any]) -> str:
        answer = self._caller.json("PUT", f"{room_path(place.id)}/send/{kind}/{transaction}", json=content)
        if not field(answer, "event_id", str):
            raise self._caller.garbled()
        return str(answer["event_id"])

    def _upload(self, name: str, data: bytes) -> str:
        kind = "text/plain; charset=utf-8" if name.endswith(".txt") else "application/octet-stream"
        answer = self._caller.json(
            "POST", "/_matrix/media/v3/upload", params={"filename": name}, content=data, headers={"Content-Type": kind}
        )
        return str(answer["content_uri"])
