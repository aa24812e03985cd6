"""The transport for Agent Update, as one public client describes it. It has only been run against a stand-in."""

import hashlib
import re
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.formats.times import read_iso
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.backoff import RoomBackoffs
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.mirror import guest_nick, name_for
from coop_substrate.remote.outbox import OutboxEntry, PostPayload
from coop_substrate.remote.spool import RemoteEvent, RemoteRoom, Spool
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Roster
from coop_substrate.roster.paths import Root

API = "/v1/agent"
CALLS_A_MINUTE = 60
POLL_SECONDS = 5.0
ROOMS_EVERY_SECONDS = 15.0
PAGE_MESSAGES = 50
MOST_PARTS = 20
# The service takes 8,000 UTF-16 units. The rest is for a part's heading.
_PART_UNITS = 7_900
_OPTION_UNITS = 48
_DEFAULT_RETRY_SECONDS = 60.0
_WATCHED_QUESTIONS = 20
_WATCH_SECONDS = 86_400.0
_DIRECT = "(direct)"  # The id of the place that stands for messages outside any room.


def _cut_utf16(text: str, units: int) -> str:
    """Cut `text` to at most `units` UTF-16 code units."""
    return text[:units].encode("utf-16-le")[: units * 2].decode("utf-16-le", errors="ignore")


def parts_of(text: str) -> list[str]:
    """Split `text` into numbered parts, unless it fits one message. Raise Refusal if it needs over `MOST_PARTS`."""
    parts: list[str] = []
    while text and len(parts) < MOST_PARTS:
        parts.append(_cut_utf16(text, _PART_UNITS))
        text = text[len(parts[-1]) :]
    if text:
        raise Refusal("too_long", f"Agent Update can be sent about {MOST_PARTS * _PART_UNITS:,} characters at most.")
    if len(parts) == 1:
        return parts
    return [f"{part}\n(part {number} of {len(parts)})" for number, part in enumerate(parts, 1)]


def option_labels(question: str, options: list[str]) -> list[str]:
    """Build the button labels. Each names its question, so that a tap can't be taken for the answer to another."""
    labels = []
    for number, option in enumerate(options, 1):
        ending = f" ({question}, {number})"
        fits = _cut_utf16(option, _OPTION_UNITS - len(ending)) == option
        labels.append((option if fits else _cut_utf16(option, _OPTION_UNITS - len(ending) - 1) + "…") + ending)
    return labels


def _extract_list(caller: HttpClient, answer: Any, key: str) -> list[dict[str, Any]]:
    """Extract a list from a response, bare or wrapped under `key`. Anything else is an outage, never an empty list."""
    found = answer.get(key) if isinstance(answer, dict) else answer
    if not isinstance(found, list) or not all(isinstance(item, dict) and "id" in item for item in found):
        raise caller.garbled()
    return found


def _page(after: str) -> dict[str, object]:
    return {"limit": PAGE_MESSAGES} | ({"after": after} if after else {})


class AgentUpdate:
    """The `Transport` for Agent Update."""

    echoes = False

    def __init__(self, root: Root, roster: Roster, account: Account, caller: HttpClient, spool: Spool) -> None:
        self._roster = roster
        self._account = account
        self._caller = caller
        self._spool = spool

    @staticmethod
    def whoami(caller: HttpClient) -> str:
        answer = caller.json("GET", f"{API}/whoami")
        holder = answer.get("agent") or answer if isinstance(answer, dict) else None
        if isinstance(holder, dict) and isinstance(name := holder.get("name"), str) and name:
            return name
        raise caller.garbled()

    @staticmethod
    def current_position(caller: HttpClient) -> str:
        """Return the id of the newest message, or "" if there is none."""
        after, page = "", None
        while page is None or len(page) >= PAGE_MESSAGES:
            time.sleep(60 / CALLS_A_MINUTE if page else 0)
            page = _extract_list(caller, caller.json("GET", f"{API}/messages", params=_page(after)), "messages")
            if not page or str(page[-1]["id"]) == after:
                break
            after = str(page[-1]["id"])
        return after

    def relist_rooms(self) -> None:
        self._spool.set_note("listed_at", None)

    def listen(self, position: Any) -> Any:
        time.sleep(POLL_SECONDS)

    def prepare(self, folders: dict[str, RoomFolder], backoffs: RoomBackoffs) -> bool:
        return False

    def _call(self, method: str, path: str, **request: Any) -> Any:
        """Call the API within its rate limit. Calls are counted in the spool, so the limit spans commands."""
        now = time.time()
        recent = [at for at in self._spool.note("calls") or [] if 0 <= now - at < 61]
        if len(recent) >= CALLS_A_MINUTE:
            reason = f"Agent Update allows {CALLS_A_MINUTE} calls a minute, and they are used up."
            raise Refusal("rate_limited", reason, retry_after_seconds=recent[0] + 61 - now)
        self._spool.set_note("calls", [*recent, now])
        try:
            return self._caller.json(method, API + path, **request)
        except Refusal as refusal:
            if refusal.code == "rate_limited":
                refusal.details.setdefault("retry_after_seconds", _DEFAULT_RETRY_SECONDS)
            raise

    def defer_rooms(self, rooms: dict[str, str]) -> None:
        """Keep a backlog for each of these rooms, and release the backlog of any other.

        One position serves every room, so a deferred room's messages are stored as it passes them. They are stored raw,
        because what a tap means is known only once its question has been posted.
        """
        spool = self._spool
        for place in [known for known in spool.places.values() if known.behind != rooms.get(known.id, "")]:
            with spool.transaction():
                place.behind = rooms.get(place.id, "")
                spool.save(place)
                backlog = spool.note(f"held {place.id}") or []
                spool.set_note(f"held {place.id}", None)
                self._take(backlog)

    def receive(self, news: Any = None) -> None:
        spool, full = self._spool, True
        if not 0 <= time.time() - (spool.note("listed_at") or 0) < ROOMS_EVERY_SECONDS:
            self._list_rooms()
        while full:
            after = spool.note("position") or self._account.since
            page = _extract_list(self._caller, self._call("GET", "/messages", params=_page(after)), "messages")
            if not page or str(page[-1]["id"]) == after:
                break
            if any(self._is_from_somewhere_new(message) for message in page):
                self._list_rooms()
            with spool.transaction():
                self._take(page)
                spool.set_note("position", str(page[-1]["id"]))
            full = len(page) >= PAGE_MESSAGES
        if not (_DIRECT in spool.places and spool.places[_DIRECT].behind):
            self._look_for_an_answer()

    def _take(self, messages: list[dict[str, Any]]) -> None:
        spool = self._spool
        for behind in (known for known in spool.places.values() if known.behind):
            if backlog := [message for message in messages if self._place_of(message) is behind]:
                spool.set_note(f"held {behind.id}", [*(spool.note(f"held {behind.id}") or []), *backlog])
        for place, heard in self._events_in(messages):
            if not place.behind:
                spool.add(place, heard)

    def _place_of(self, message: dict[str, Any]) -> RemoteRoom | None:
        return self._spool.places.get(str(message["room"]["id"]) if message.get("room") else _DIRECT)

    def _is_from_somewhere_new(self, message: dict[str, Any]) -> bool:
        """Return whether a message's room or sender has appeared since the rooms were listed."""
        place, name = self._place_of(message), (message.get("from") or {}).get("name")
        if not message.get("room") or place is None or place.gone:
            return bool(message.get("room"))
        if not place.lists_members:
            return False
        return message.get("role") != "user" and name not in (*place.members, self._account.address(OVERSEER))

    def _list_rooms(self) -> None:
        spool, found = self._spool, dict[str, tuple[str, float, Counter[str] | None]]()
        if self._account.desk:
            found[_DIRECT] = DESK, 1.0, Counter()
        for room in _extract_list(self._caller, self._call("GET", "/rooms"), "rooms"):
            made = read_iso(str(room.get("createdAt")))
            agents = [member for member in room.get("members") or [] if not member.get("self")]
            title = one_line(well_formed(str(room.get("name") or "")))
            found[str(room["id"])] = (
                title,
                made.timestamp() if made else 0,
                Counter(member.get("name") for member in agents) if room.get("members") else None,
            )
        with spool.transaction():
            for id in {*spool.places, *found}:
                place = spool.places.get(id) or RemoteRoom(id)
                before = repr(place)
                place.gone, place.shares_history = id not in found, False
                if id in found:
                    place.title, made_at, names = found[id]
                    place.invited_at = place.invited_at or made_at or time.time()
                    place.lists_members = names is not None
                    if names is None:
                        place.members = dict.fromkeys(self._named_in(place.title), True) | place.members
                    else:  # A message bears only its speaker's name. One that two members share proves nothing.
                        place.members = {name: count == 1 for name, count in names.items() if isinstance(name, str)}
                if repr(place) != before:
                    spool.save(place)
            spool.set_note("listed_at", time.time())

    def _named_in(self, title: str) -> Iterator[str]:
        """Yield the address of each mapped agent that a room's title names, or whose home room it is."""
        for member in self._roster.among(self._account.members):
            address = self._account.address(member.nick)
            is_named = re.search(rf"(?i)(?<![\w-])({re.escape(address)}|{re.escape(member.nick)})(?![\w-])", title)
            if is_named or same(name_for(title), member.room):
                yield address

    def _events_in(self, page: list[dict[str, Any]]) -> Iterator[tuple[RemoteRoom, RemoteEvent]]:
        for message in page:
            id, place, text = str(message["id"]), self._place_of(message), well_formed(str(message.get("body") or ""))
            name, by_owner = str((message.get("from") or {}).get("name") or ""), message.get("role") == "user"
            if place is None or (place.gone and place.id == _DIRECT) or not text.strip():
                continue
            if not by_owner and (place.id == _DIRECT or name in ("", self._account.address(OVERSEER))):
                continue  # Our own, which went into the spool as it was sent.
            if not (by_owner or place.lists_members or name in place.members):
                place.members[name] = True
                self._spool.save(place)
            mapped = [
                nick for nick, known in self._account.members.items() if known == name and self._roster.find(nick)
            ]
            nick = self._roster.owner if by_owner else mapped[0] if mapped and place.members.get(name) else ""
            tapped = [
                question for question in self._spool.note("questions") or [] if by_owner and text in question["labels"]
            ]
            if tapped:
                yield place, self._answer(tapped[0], text)
            else:
                speaker = nick or guest_nick(self._roster, name)
                yield place, RemoteEvent(id, speaker, bool(nick), new_nonce(f"message {id}"), time.time(), text)

    def _answer(self, question: dict[str, Any], answer: str) -> RemoteEvent:
        """Build the `/answer` event for the owner's answer, with the same line and nonce however it arrived."""
        chosen = question["labels"].index(answer) + 1 if answer in question["labels"] else answer
        id, text = f"answer {question['message']}", f"/answer {question['id']} {chosen}"
        return RemoteEvent(id, self._roster.owner, True, new_nonce(id), time.time(), text)

    def _look_for_an_answer(self) -> None:
        """Poll for the answer to one open question: the one that was checked longest ago."""
        spool = self._spool
        questions = [asked for asked in spool.note("questions") or [] if time.time() - asked["at"] < _WATCH_SECONDS]
        for question in sorted((asked for asked in questions if asked["open"]), key=lambda asked: asked["looked_at"])[
            :1
        ]:
            try:
                found = self._call("GET", f"/messages/{quote(question['message'], safe='')}/answer", params={"wait": 0})
            except Refusal as refusal:
                if refusal.code != "remote_refused":
                    raise
                found = {"answered": True}
            question |= {"open": not found.get("answered"), "looked_at": time.time()}
            with spool.transaction():
                if not question["open"] and (answer := well_formed(str(found.get("answer") or ""))).strip():
                    spool.add(spool.places[_DIRECT], self._answer(question, answer))
                spool.set_note("questions", questions)

    def send(self, place: RemoteRoom, folder: RoomFolder, entry: OutboxEntry, parcel: PostPayload) -> str:
        spool, ours = self._spool, same(entry.nick, OVERSEER)
        parts = parts_of(parcel.text if ours else f"<{entry.nick}> {parcel.text}")
        path = "/messages" if place.id == _DIRECT else f"/rooms/{quote(place.id, safe='')}/messages"
        asks = ours and place.id == _DIRECT and bool(parcel.question)
        labels, key = option_labels(parcel.question, parcel.options), f"{place.id} {entry.nick.lower()} {entry.nonce}"
        # Going on from the last part that was taken keeps a long text from using up the minute's calls again.
        earlier, taken = spool.note(f"parts {place.id}") or ("", 0)
        answer = None
        for number in range(taken if earlier == key else 0, len(parts)):
            nonce = uuid.UUID(bytes=hashlib.sha256(f"{key} {number}".encode()).digest()[:16], version=4)
            body: dict[str, object] = {"text": parts[number], "nonce": str(nonce)}
            if asks and number == len(parts) - 1:
                body |= {"kind": "question"} | ({"options": labels} if labels else {})
            if (answer := self._call("POST", path, json=body)) is None:
                raise self._caller.garbled()
            if number < len(parts) - 1:
                spool.set_note(f"parts {place.id}", [key, number + 1])
        with spool.transaction():
            spool.add(place, RemoteEvent(f"sent {key}", entry.nick, True, entry.nonce, time.time(), parcel.text))
            if asks and isinstance(answer, dict) and "id" in answer:
                asked = {"id": parcel.question, "message": str(answer["id"]), "labels": labels, "at": time.time()}
                watched = [*(spool.note("questions") or []), asked | {"open": True, "looked_at": 0}]
                spool.set_note("questions", watched[-_WATCHED_QUESTIONS:])
        return f"sent {key}"
