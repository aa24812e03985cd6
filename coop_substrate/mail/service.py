"""The host's service that runs the postman's delivery rounds for as long as the host is up."""

import logging
import os
import queue
import time

from coop_substrate.formats.errors import Refusal
from coop_substrate.mail.addresses import write_rosters
from coop_substrate.mail.postman import make_round
from coop_substrate.rooms.folder import list_rooms
from coop_substrate.roster.members import load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system.files import signature
from coop_substrate.system.log_once import LogOnce

log = logging.getLogger("coop")

# Where the rooms are polled, a new letter causes no notice. So every outbox is checked this often.
FULL_ROUND_SECONDS = 5.0


class Postman:
    def __init__(self, root: Root) -> None:
        self._root = root
        self._roster = load_roster(root)
        self._news: queue.SimpleQueue[set[str] | None] = queue.SimpleQueue()
        self._config = signature(root.config)
        self._seating: object = None
        self._complaints = LogOnce("The postman: ")

    def notice(self, rooms: set[str]) -> None:
        self._news.put(rooms)

    def stop(self) -> None:
        self._news.put(None)

    def run(self) -> None:
        full_round_at, again = 0.0, set[str]()
        while (rooms := self._news.get()) is not None:
            if full := time.monotonic() >= full_round_at:
                full_round_at = time.monotonic() + FULL_ROUND_SECONDS
            try:
                again = self._go_round(None if full else rooms | again)
            except (Refusal, OSError) as error:
                self._complain([str(error)])

    def _go_round(self, rooms: set[str] | None) -> set[str]:
        root = self._root
        if (config := signature(root.config)) != self._config:
            self._config, self._seating = config, None
            self._roster = load_roster(root)
        if rooms is None:
            seating = {room: signature(os.path.join(root.rooms, room, "participants.txt")) for room in list_rooms(root)}
            if seating != self._seating:
                self._seating = seating
                write_rosters(root, self._roster)
        result = make_round(root, self._roster, rooms)
        for letter in result.done:
            log.info(
                "A letter from %s was %s: %s", letter["room"], letter["outcome"], letter.get("to") or letter["reason"]
            )
        self._complain(result.errors)
        return result.too_fresh

    def _complain(self, errors: list[str]) -> None:
        for error in errors:
            self._complaints.about(error, error)
