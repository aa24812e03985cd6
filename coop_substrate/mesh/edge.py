"""One conversation's files: the transcript, and the turn file that follows its last arrow."""

import os
import sys
from typing import NamedTuple

from coop_substrate.mesh import sections
from coop_substrate.mesh.json_files import timestamp
from coop_substrate.mesh.sections import Section, Transcript
from coop_substrate.mesh.topology import PARKED, edge_id
from coop_substrate.system.files import read_note, read_plain, remove, write_atomic


class NewSection(NamedTuple):
    """A section that is about to be appended to a transcript."""

    author: str
    topic: str
    body: str
    arrow: str


def read_whole(path: str) -> str:
    """Read a whole file as text. Bytes that are not UTF-8 survive being written back with `as_bytes`."""
    return read_plain(path, sys.maxsize).decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class Edge:
    """The files of the conversation between two participants.

    Constructing one touches no file. The caller of a method that writes must hold the edge's lock.
    """

    def __init__(self, conversations: str, topology: str, first: str, second: str) -> None:
        self.conversations = conversations
        self.topology = topology
        self.participants = sorted((first, second))
        self.id = edge_id(first, second)
        self.key = f"{topology}/{self.id}"
        self.folder = os.path.join(conversations, topology, self.id)
        self.transcript_file = self.path("CONVO.md")
        self.turn_file = self.path("CONVO.md.turn")
        self.lock_file = self.path("CONVO.md.turn.lock")
        self.replied_file = self.path("replied.json")  # There while our last hand-over is a launched agent's reply.

    def path(self, *parts: str) -> str:
        return os.path.join(self.folder, *parts)

    def other(self, name: str) -> str:
        return self.participants[self.participants[0] == name]

    def holder_named(self, text: str) -> str:
        """Return the participant, or PARKED, that `text` names. Empty if it names neither."""
        return next((name for name in (*self.participants, PARKED) if name.lower() == text.lower()), "")

    def turn(self) -> str:
        """Return whose turn it is: a participant, PARKED, empty if not begun, or whatever a damaged file says."""
        content = read_note(self.turn_file)
        return self.holder_named(content) or content[:60]

    def text(self) -> str:
        try:
            return read_whole(self.transcript_file) or sections.header(*self.participants)
        except FileNotFoundError:
            return sections.header(*self.participants)

    def transcript(self) -> Transcript:
        return sections.parse(self.text())

    def last(self) -> Section | None:
        return self.transcript().last

    def arrow(self) -> str:
        """Return whom the last section hands over to. Empty if there is no section, or it names nobody here."""
        return self.holder_named(last.arrow) if (last := self.last()) else ""

    def is_parked_by_peer_of(self, name: str) -> bool:
        """Return whether the other participant's section, ending with → parked, is the last one.

        agent-chat's `run` hands the turn over even then.
        """
        last = self.last()
        return bool(last and last.is_by(self.other(name)) and self.holder_named(last.arrow) == PARKED)

    def set_turn(self, holder: str) -> None:
        remove(self.replied_file)
        write_atomic(self.turn_file, holder)

    def replace_text(self, text: str) -> None:
        there = os.path.exists(self.transcript_file)
        write_atomic(
            self.transcript_file, as_bytes(text), mode=os.stat(self.transcript_file).st_mode & 0o777 if there else 0o644
        )

    def write(self, *entries: NewSection, at: str = "") -> None:
        """Append sections, and give the turn to the last one's arrow.

        The file is replaced whole, so that a kill or a full disk leaves no half section.
        """
        at = at or timestamp()
        added = [sections.render(entry.author, entry.topic, at, entry.body, entry.arrow) for entry in entries]
        self.replace_text(sections.closed(self.text()) + "".join(added))
        self.set_turn(entries[-1].arrow)
