"""Store Matrix `/sync` responses in the spool: rooms, invitations, receipts, and timelines with gaps filled."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, is_name
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.protocol.team_rules import ANY_TEAM
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.backoff import backoff_after, is_backing_off
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.matrix.content import (
    CLOSED,
    CREATED_FOR,
    INTRODUCTIONS,
    EventReader,
    field,
    read_introductions,
)
from coop_substrate.remote.spool import RemoteEvent, RemoteRoom, Spool
from coop_substrate.remote.status import RoomBackoff
from coop_substrate.rooms import close_hints
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root

API = "/_matrix/client/v3"
EVENTS_A_SYNC = 50
_NOTHING: dict[str, list[str]] = {"types": []}


def _filter(*, is_first: bool) -> str:
    """Build the filter for a sync.

    Synapse answers a sync identical to an earlier one from its cache for two minutes, so each first sync is unique.
    """
    room = {"timeline": {"limit": EVENTS_A_SYNC}, "ephemeral": {"types": ["m.receipt"]}, "account_data": _NOTHING}
    presence = _NOTHING | {"not_types": [new_nonce()]} if is_first else _NOTHING
    return json.dumps({"presence": presence, "account_data": _NOTHING, "room": room})


def room_path(room_id: str) -> str:
    return f"{API}/rooms/{quote(room_id, safe='')}"


def _events(section: object, key: str) -> list[dict[str, Any]]:
    return list(field(field(section, key, dict), "events", list))


class _Gap(NamedTuple):
    """History that the server failed to return. Until it does, nothing later is taken from that room."""

    since: str | None  # The position that the room was last whole at. None to read it from its start.
    backoff: RoomBackoff


class Timeline:
    def __init__(self, root: Root, roster: Roster, account: Account, caller: HttpClient, spool: Spool) -> None:
        self._root = root
        self._account = account
        self._caller = caller
        self._spool = spool
        self._reader = EventReader(roster, account, caller, spool)
        self._me = account.address(account.nick)
        hosts = [roster.owner] if account.oversees else [roster.owner, OVERSEER]
        self.inviters = list(filter(None, map(account.address, hosts)))

    def fetch(self, position: str | None, wait_seconds: float) -> dict[str, Any]:
        asked = {
            "filter": _filter(is_first=not position),
            "set_presence": "offline",
            "timeout": int(wait_seconds * 1000),
        }
        params = asked | {"since": position} if position else asked
        answer: dict[str, Any] = self._caller.json("GET", f"{API}/sync", params=params, wait_seconds=wait_seconds)
        if not field(answer, "next_batch", str):
            raise self._caller.garbled()
        return answer

    def take(self, position: str | None, answer: dict[str, Any]) -> None:
        """Store a sync response in the spool.

        Everything is fetched first, so that the spool is never locked while waiting for the server.
        """
        spool, rooms = self._spool, field(answer, "rooms", dict)
        joined, left = field(rooms, "join", dict), field(rooms, "leave", dict)
        gaps = {id: _Gap(*gap) for id, gap in (spool.note("gaps") or {}).items()}
        sections = {id: section for id, section in left.items() if id in spool.places} | joined
        due = {id: None for id, gap in gaps.items() if not is_backing_off(gap.backoff)}
        taken = []
        for id, section in (due | sections).items():
            place = spool.places.get(id) or RemoteRoom(id, gone=True)
            is_new = id in joined and (place.gone or not position)
            place.gone = id not in joined and (place.gone or id in left or not position)
            self._take_states(place, section, afresh=is_new)
            events = self._contiguous_events(place, section, None if is_new else position, answer["next_batch"], gaps)
            place.behind = f"Its history can't be fetched. {gaps[id].backoff['reason']}" if id in gaps else ""
            taken.append((place, [self._event(place, event) for event in events]))
            self._take_receipts(place, section)
        with spool.transaction():
            for place, news in taken:
                spool.save(place)
                for heard in news:
                    spool.add(place, heard)
            for place in [] if position else [known for known in spool.places.values() if known.id not in joined]:
                place.gone = True
                spool.save(place)
            invited = [id for id, section in field(rooms, "invite", dict).items() if self._is_welcome(section)]
            pending = set(spool.note("invitations") or []) - {*joined, *left}
            spool.set_note("invitations", sorted({*pending, *invited}))
            spool.set_note("downloads", None)
            spool.set_note("gaps", gaps or None)
            spool.set_note("position", answer["next_batch"])

    def _is_welcome(self, section: object) -> bool:
        return any(map(self._invites_us, _events(section, "invite_state")))

    def _invites_us(self, event: dict[str, Any]) -> bool:
        return (
            (event.get("type"), event.get("state_key")) == ("m.room.member", self._me)
            and field(event.get("content"), "membership", str) == "invite"
            and event.get("sender") in self.inviters
        )

    def _is_created_on_request(self, event: dict[str, Any]) -> bool:
        return (event.get("type"), event.get("state_key"), event.get("sender")) == (
            "m.room.create",
            "",
            self._me,
        ) and field(event.get("content"), CREATED_FOR, str) in self.inviters

    def _take_states(self, place: RemoteRoom, section: object, *, afresh: bool) -> None:
        if afresh:
            place.members = {}
        for event in (*_events(section, "state"), *_events(section, "timeline")):
            if "state_key" in event:
                self._take_state(place, event)

    def _contiguous_events(
        self, place: RemoteRoom, section: object, since: str | None, until: str, gaps: dict[str, _Gap]
    ) -> list[dict[str, Any]]:
        """Return the events that follow those in the spool, fetching any that the sync skipped.

        If some can't be fetched, return none and record the room in `gaps`.
        """
        timeline, hole = field(section, "timeline", dict), []
        if gap := gaps.pop(place.id, None):
            since, end = since and gap.since, until
        else:
            end = field(timeline, "prev_batch", str) if timeline.get("limited") or not since else ""
        if gap and is_backing_off(gap.backoff):
            gaps[place.id] = _Gap(since, gap.backoff)
            return []
        try:
            if not since:
                place.invited_at = self._invited_at(place.id) or place.invited_at
            if place.invited_at and end:
                hole = list(self._messages(place.id, since, dir="f", to=end))
        except Refusal as refusal:
            if refusal.code in ("rate_limited", "token_refused") or "retry_after_seconds" in refusal.details:
                raise  # These apply to every room. Any other is this room's, since a sync has just been answered.
            if not (place.gone and refusal.code == "remote_refused"):
                gaps[place.id] = _Gap(since, backoff_after(gap.backoff if gap else None, refusal))
                return []
        events = {event["event_id"]: event for event in (*hole, *_events(section, "timeline"))}
        return [event for key, event in events.items() if place.invited_at and not self._spool.has(place, key)]

    def _take_receipts(self, place: RemoteRoom, section: object) -> None:
        for receipts in _events(section, "ephemeral"):
            for event_id, kinds in field(receipts, "content", dict).items():
                for address in field(kinds, "m.read", dict):
                    if (nick := self._reader.nick_of(place, address)) and address != self._me:
                        place.receipts[nick.lower()] = event_id

    def _invited_at(self, id: str) -> float:
        """Return when the owner or the overseer last invited this account to a room, or 0 if neither did.

        An account may be in rooms for other reasons, such as a server that puts everybody in one. Creating a room at
        the owner's request counts as an invitation, unless the server encrypted it, which it does in our name.
        """
        types = ["m.room.member", "m.room.create", "m.room.encryption"]
        only = json.dumps({"types": types, "senders": [*self.inviters, self._me]})
        for event in self._messages(id, None, dir="b", filter=only) if self.inviters else ():
            if self._invites_us(event) or self._is_created_on_request(event):
                return float(field(event, "origin_server_ts", int) / 1000)
            if (event.get("type"), event.get("sender")) == ("m.room.encryption", self._me):
                break
        return 0.0

    def _messages(self, id: str, start: str | None, **params: str) -> Iterator[dict[str, Any]]:
        """Yield a room's events page by page. An empty page is not the end; only a missing `end` is."""
        while True:
            asked = params | {"limit": "500"} | ({"from": start} if start else {})
            page = self._caller.json("GET", f"{room_path(id)}/messages", params=asked)
            if not isinstance(page, dict) or not isinstance(page.get("chunk"), list):
                raise self._caller.garbled()
            yield from page["chunk"]
            if page.get("end") in (None, start):
                return
            start = page["end"]

    def _take_state(self, place: RemoteRoom, event: dict[str, Any]) -> None:
        kind, key, content = event["type"], event["state_key"], event.get("content")
        if kind == "m.room.member":
            place.members.pop(key, None)
            if (membership := field(content, "membership", str)) in ("join", "invite"):
                place.members[key] = membership == "join"
        elif key:
            return
        elif kind == "m.room.name":
            place.title = one_line(well_formed(field(content, "name", str)))
        elif kind == "m.room.encryption":
            place.encrypted = True
        elif kind == "m.room.tombstone":
            place.upgraded = bool(content)
        elif kind == "m.room.history_visibility":
            place.shares_history = field(content, "history_visibility", str) != "joined"

    def _event(self, place: RemoteRoom, event: dict[str, Any]) -> RemoteEvent:
        content = event.get("content")
        if event["sender"] == self._account.address(OVERSEER) and not self._account.oversees:
            if event["type"] == INTRODUCTIONS and content:
                place.introduced = read_introductions(content)
            elif event["type"] == CLOSED and is_name(tag := field(content, "id", str)):
                if (nick := field(content, "agent", str).lower()) in (self._account.nick.lower(), ANY_TEAM):
                    close_hints.add(self._root, nick, tag)
        return self._reader.heard(place, event)
