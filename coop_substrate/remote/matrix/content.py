"""Build the content of our Matrix events, and interpret incoming ones. Only the sender proves who spoke."""

import hashlib
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK, OVERSEER, is_name, same
from coop_substrate.formats.text import excerpt, one_line, well_formed
from coop_substrate.formats.times import read_iso
from coop_substrate.protocol.grammar import mentioned_in, tags_in
from coop_substrate.remote.accounts import Account
from coop_substrate.remote.http import HttpClient
from coop_substrate.remote.local_log import file_reference
from coop_substrate.remote.mirror import AN_EDIT, guest_nick, name_for
from coop_substrate.remote.spool import RemoteEvent, RemoteRoom, Spool
from coop_substrate.rooms.stamp import EXCERPT_CHARACTERS, MOST_TEXT_BYTES, new_nonce
from coop_substrate.roster.members import Roster

# Keys in a message's content.
NONCE, RELAYED_FOR, WHOLE_TEXT = "quartermaster.nonce", "quartermaster.for", "quartermaster.whole_text"
# In the creation event of a room that the overseer made: the id of the owner who asked for it.
CREATED_FOR = "quartermaster.created_for"
# Events of the overseer's that apps do not show.
INTRODUCTIONS, CLOSED = "quartermaster.members", "quartermaster.closed"
# An event may have 65,536 bytes, with all that the server adds.
_MOST_BODY_BYTES = 50_000
_MEDIA = ("m.file", "m.image", "m.audio", "m.video")
MOST_DOWNLOAD_TRIES = 5
# How long the server may wait for a file that is still being uploaded. Every room waits with it.
_UPLOAD_WAIT_MILLISECONDS = 2_000
_LATEST_MILLISECONDS = 250_000_000_000_000
# Stands for the target of a reply that names none. No event has this id.
_NO_EVENT = "(none)"
# The quotation of the message replied to, with which older apps open a reply. A person's own quotation names no id.
_REPLY_FALLBACK = r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*+\s*(?=\S)"

Upload = Callable[[str, bytes], str]


def field(holder: object, key: str, kind: type) -> Any:
    """Return `holder[key]`, or an empty `kind` if it is missing or of another type.

    A server does not validate the content of an event.
    """
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if isinstance(value, kind) else kind()


def text_content(account: Account, nick: str, nonce: str, text: str, upload: Upload) -> dict[str, Any]:
    # With `m.mentions` present, an "@room" in an agent's text notifies nobody.
    mentioned = [address for other in mentioned_in(text)[:20] if (address := account.address(other))]
    content: dict[str, Any] = {"msgtype": "m.text", NONCE: nonce, "m.mentions": {"user_ids": mentioned}}
    if len(json.dumps(text)) > _MOST_BODY_BYTES:
        whole = text.encode()
        content |= file_content("message.txt", whole, nonce, upload) | {WHOLE_TEXT: hashlib.sha256(whole).hexdigest()}
        text = f"{text[:EXCERPT_CHARACTERS]}… [all {len(text):,} characters are in the attached file]"
    if same(nick, account.nick):
        return content | {"body": text}
    return content | {"body": f"<{nick}> {text}", RELAYED_FOR: nick}


def file_content(name: str, data: bytes, nonce: str, upload: Upload) -> dict[str, Any]:
    url = upload(name, data)
    return {"msgtype": "m.file", "body": name, "filename": name, "url": url, "info": {"size": len(data)}, NONCE: nonce}


def read_introductions(content: object) -> dict[str, Any]:
    members = field(content, "members", dict).items()
    return {
        "owner": field(content, "owner", str),
        "members": {nick: address for nick, address in members if is_name(nick) and isinstance(address, str)},
        "relayed": [nick for nick in field(content, "relayed", list) if isinstance(nick, str) and is_name(nick)],
    }


def _reply_target(relation: dict[str, Any]) -> str:
    """Return the id of the event that a message replies to, or "" if it is no reply and in no thread.

    In a thread, `m.in_reply_to` with `is_falling_back` is only the thread's latest message, for apps without threads.
    """
    target = field(field(relation, "m.in_reply_to", dict), "event_id", str)
    if relation.get("rel_type") == "m.thread":
        if not target or relation.get("is_falling_back"):
            target = field(relation, "event_id", str)
    elif "m.in_reply_to" not in relation:
        return ""
    return well_formed(target) or _NO_EVENT


class EventReader:
    """A converter from Matrix events to the spool's events."""

    def __init__(self, roster: Roster, account: Account, caller: HttpClient, spool: Spool) -> None:
        self._roster = roster
        self._account = account
        self._caller = caller
        self._spool = spool
        self._since = since.timestamp() if (since := read_iso(account.since)) else 0.0

    def nick_of(self, place: RemoteRoom, address: str) -> str:
        """Return the nick for an address, or "" for a stranger. This host's settings override the overseer's list."""
        introduced = {} if self._account.oversees else place.introduced.get("members", {})
        told = {nick: known for nick, known in introduced.items() if not self._account.address(nick)}
        return next((nick for nick, known in (*self._account.members.items(), *told.items()) if known == address), "")

    def heard(self, place: RemoteRoom, event: dict[str, Any]) -> RemoteEvent:
        """Convert a Matrix event for the spool: identify its sender, and fetch any attached file."""
        id, content, sender = event["event_id"], event.get("content"), event["sender"]
        text = well_formed(field(content, "body", str))
        if event["type"] != "m.room.message" or not text.strip():  # A redaction empties the content.
            return RemoteEvent(id)
        at = min(max(field(event, "origin_server_ts", int), 0), _LATEST_MILLISECONDS) / 1000
        nick, relation = self.nick_of(place, sender), field(content, "m.relates_to", dict)
        unproven = RemoteEvent(id, guest_nick(self._roster, sender), False, new_nonce(id), at, text)
        if relation.get("rel_type") == "m.replace":
            edited = excerpt(well_formed(field(field(content, "m.new_content", dict), "body", str)) or text)
            return unproven._replace(text=f"{AN_EDIT} {edited}")
        # A notice is a program's output, such as a bridge's or an auto-reply. Matrix forbids answering one.
        if same(nick, self._roster.owner) and field(content, "msgtype", str) == "m.notice":
            return unproven
        if same(nick, OVERSEER) and is_name(relayed := field(content, RELAYED_FOR, str)):
            text = text.removeprefix(f"<{relayed}> ")
            nick = self._roster.owner if same(relayed, place.introduced.get("owner", "")) else relayed
        # What the owner said before this home was set up was not said to it, and must not be acted on.
        # An agent's own host keeps what bears on an assignment, since the request may still be waiting for it.
        is_old_order = same(nick, self._roster.owner) and at < self._since
        if not nick or (is_old_order and (self._account.oversees or not tags_in(text))):
            return unproven
        heard = RemoteEvent(id, nick, True, field(content, NONCE, str), at, text)
        if not re.fullmatch(r"[0-9a-f]{8,64}", heard.nonce):
            typed = self._as_typed(place, content, text)
            heard = heard._replace(nonce=new_nonce(id), text=typed, reply_to=_reply_target(relation))
        return self._with_file(place, heard, content) if field(content, "msgtype", str) in _MEDIA else heard

    def _as_typed(self, place: RemoteRoom, content: object, text: str) -> str:
        """Normalise a message typed in an app: drop a reply's quotation, and write its mentions as `@nick`."""
        if _reply_target(field(content, "m.relates_to", dict)):
            text = re.sub(_REPLY_FALLBACK, "", text)
        for address in sorted(place.members, key=len, reverse=True):
            if address in text and (nick := self.nick_of(place, address)):
                text = text.replace(address, f"@{nick}")
        for address in field(field(content, "m.mentions", dict), "user_ids", list)[:20]:
            nick = self.nick_of(place, address)
            if nick and nick.lower() not in mentioned_in(text) and (place.name or name_for(place.title)) != DESK:
                text = f"@{nick} " + re.sub(rf"(?i)\A{re.escape(nick)}: ", "", text)
        return text

    def _with_file(self, place: RemoteRoom, heard: RemoteEvent, content: object) -> RemoteEvent:
        data, digest = self._download(field(content, "url", str)), field(content, WHOLE_TEXT, str)
        if re.fullmatch(r"[0-9a-f]{64}", digest):
            whole = data is not None and hashlib.sha256(data).hexdigest() == digest
            return heard._replace(text=data.decode(errors="replace")) if data and whole else heard._replace(lost=digest)
        name = well_formed(field(content, "filename", str) or field(content, "body", str))
        caption = heard.text if field(content, "body", str) != name else "Sent a file."
        if data is None:
            return heard._replace(text=f"{caption} [{one_line(name)} could not be fetched, or is over 10 MB]")
        mark, plain = hashlib.sha256(data).hexdigest()[:12] + "-", re.sub(r"[^A-Za-z0-9._-]+", "_", name)
        kept = mark + plain.removeprefix(mark)[-80:]
        where = file_reference(place.name or name_for(place.title), kept)
        return heard._replace(text=f"{caption} Attached: {where}", file_name=kept, file=data)

    def _download(self, url: str) -> bytes | None:
        """Download a file, or return None if it is unavailable.

        Other failures are raised a few times, so that the event is read again. The server has just answered a sync, so
        a lasting failure is this file's alone, and must not stop every room.
        """
        if not (media := re.fullmatch(r"mxc://([\w\[][^/]*)/([\w-]+)", url, re.ASCII)):
            return None
        path = f"/_matrix/client/v1/media/download/{quote(well_formed(media[1]), safe='')}/{media[2]}"
        tries, params = self._spool.note("downloads") or {}, {"timeout_ms": _UPLOAD_WAIT_MILLISECONDS}
        if tries.get(path, 0) >= MOST_DOWNLOAD_TRIES:
            return None
        try:
            return self._caller.fetch("GET", path, params=params, most_bytes=MOST_TEXT_BYTES, follow_redirects=True)
        except Refusal as refusal:
            if refusal.code not in ("remote_refused", "rate_limited"):
                self._spool.set_note("downloads", tries | {path: tries.get(path, 0) + 1})
            if refusal.code != "remote_refused":
                raise
        return None
