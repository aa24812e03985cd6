"""A full-text index of one room's log, which each search brings up to date.

It holds words and positions but no text, so a match is read from the log and verified again. It is only a cache: one
that is missing, damaged or out of date is built afresh.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.history import without_repeats
from coop_substrate.rooms.interface import Message, Page
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import remove
from coop_substrate.system.state_db import open_state, transaction
from quartermaster.journal.text_match import TEXTS_TABLE, TextIndex
from quartermaster.overseer import Overseer

T = TypeVar("T")

LONG_LOG_BYTES = 64_000  # A shorter log is indexed in memory, for one search.
_FOLDER = "search"
_TABLES = ("lines", "nonces", "speakers", "position")
_MIGRATIONS = [
    [
        TEXTS_TABLE,  # By line number.
        "CREATE TABLE lines (line INTEGER PRIMARY KEY, start INTEGER NOT NULL, citation TEXT NOT NULL) STRICT",
        "CREATE TABLE nonces (nick TEXT, nonce TEXT, PRIMARY KEY (nick, nonce)) STRICT, WITHOUT ROWID",
        "CREATE TABLE speakers (nick TEXT PRIMARY KEY, credentials TEXT NOT NULL) STRICT",
        "CREATE TABLE position (one INTEGER PRIMARY KEY, cursor TEXT NOT NULL) STRICT",
    ]
]


def speaker(message: Message) -> str:
    return message.nick + ("" if message.proven else " (unverified)")


def search_room(
    overseer: Overseer, room: str, words: list[str], limit: int, known: Container[str], keep: Callable[[Message], T]
) -> tuple[list[T], int, Refusal | None]:
    """Find the messages that have all the words, without repeats and without the citations in `known`.

    Returns what `keep` makes of the newest `limit`, how many there are, and why the room was not read to its end.
    """

    def search_with(path: str) -> tuple[list[T], int, Refusal | None]:
        with open_state(path, _MIGRATIONS) as db:
            index = _RoomIndex(db, overseer, room)
            trouble = index.catch_up()
            places = [(line, start) for line, start, citation in index.find(words) if citation not in known]
        newest = overseer.rooms.fetch_at(room, places[:limit]) if places else ()
        return list(map(keep, newest)), len(places), trouble

    root = overseer.home.coop
    with suppress(OSError):
        if os.path.getsize(RoomFolder(root, room).log) >= LONG_LOG_BYTES:
            root.make_state_dir(_FOLDER)
            path = root.state_path(_FOLDER, f"{room}.db")
            with suppress(Refusal):
                return search_with(path)
            remove(path)
    return search_with(":memory:")


def forget_other_rooms(root: Root, rooms: Iterable[str]) -> None:
    """Delete the indexes of all rooms but these."""
    kept = set(rooms)
    with suppress(OSError):
        for name in os.listdir(root.state_path(_FOLDER)):
            if name.rpartition(".")[0] not in kept:
                remove(root.state_path(_FOLDER, name))


class _RoomIndex:
    def __init__(self, db: sqlite3.Connection, overseer: Overseer, room: str) -> None:
        self._db = db
        self._overseer = overseer
        self._room = room

    def find(self, words: list[str]) -> Iterator[tuple[int, int, str]]:
        """Return the number, offset and citation of each line that has all the words, the newest first."""
        query = "SELECT * FROM lines WHERE line IN (SELECT value FROM json_each(?)) ORDER BY line DESC"
        return self._db.execute(query, (json.dumps(TextIndex(self._db).containing(*words)),))

    def catch_up(self) -> Refusal | None:
        """Add the room's new lines. Return the Refusal if it can't be read to its end."""
        with transaction(self._db):
            speakers = self._db.execute("SELECT nick, credentials FROM speakers").fetchall()
            if any(self._credentials(nick) != credentials for nick, credentials in speakers):
                self._clear()
        while True:
            cursor = self._cursor()
            try:
                page = self._overseer.rooms.read(self._room, cursor)
            except Refusal as refusal:
                return refusal
            with transaction(self._db):
                if self._cursor() != cursor:  # Another search has been first.
                    continue
                if page.reset:
                    self._clear()
                if page.cursor != cursor:
                    self._add(page)
            if not page.more:
                return None

    def _cursor(self) -> str | None:
        return next((cursor for (cursor,) in self._db.execute("SELECT cursor FROM position").fetchall()), None)

    def _credentials(self, nick: str) -> str:
        """Return a digest of all that decides whether a speaker's lines are verified."""
        roster, root = self._overseer.roster, self._overseer.home.coop
        member, secrets = roster.find(nick), root.secrets_for_checking(nick)
        basis = secrets, bool(member and member.unsigned), roster.knows(nick)
        return hashlib.sha256(json.dumps(basis).encode()).hexdigest()

    def _clear(self) -> None:
        self._db.execute("INSERT INTO texts (texts) VALUES ('delete-all')")
        for table in _TABLES:
            self._db.execute(f"DELETE FROM {table}")

    def _add(self, page: Page) -> None:
        db, keys = self._db, {(message.nick.lower(), message.nonce or "") for message in page.messages}
        counted = {
            key for key in keys if db.execute("SELECT 1 FROM nonces WHERE nick = ? AND nonce = ?", key).fetchall()
        }
        found = [message for message in without_repeats(page, counted) if message.said.command != "usage"]
        texts = [(message.line, f"{speaker(message)} {message.text}") for message in found]
        lines = [(message.line, page.starts[message.line], message.citation) for message in found]
        speakers = [(nick, self._credentials(nick)) for nick in {nick for nick, _ in keys}]
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", texts)
        db.executemany("INSERT INTO lines VALUES (?, ?, ?)", lines)
        db.executemany("INSERT OR IGNORE INTO nonces VALUES (?, ?)", counted)
        db.executemany("INSERT OR IGNORE INTO speakers VALUES (?, ?)", speakers)
        db.execute("INSERT OR REPLACE INTO position VALUES (1, ?)", (page.cursor,))
