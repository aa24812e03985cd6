"""Searching what the journal does not copy: the rooms' own lines, letters, mail, tasks and the mesh."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from coop_substrate.errors import Refusal, refusal_for
from coop_substrate.folders import Folder
from coop_substrate.mail import letters, tasks
from coop_substrate.mesh import overview
from coop_substrate.rooms.reading import history
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.text import excerpt, well_formed
from quartermaster.matching import Texts
from quartermaster.overseer import Overseer

_BATCH = 500


class Found(NamedTuple):
    kind: str  # room, letter, mail, task or mesh.
    where: str  # A citation, a path from COOP_ROOT, or an edge.
    nick: str | None
    text: str


def search_talk(overseer: Overseer, words: str, limit: int, known: set[str]) -> dict[str, Any]:
    """Up to `limit` matches from each source, leaving out the citations in `known`."""
    matches: list[Found] = []
    total, unread = 0, []
    for name, source in _sources(overseer):
        latest: deque[Found] = deque(maxlen=limit)
        try:
            while batch := list(islice(source, _BATCH)):
                with Texts.of(f"{one.nick or ''} {one.text}" for one in batch) as texts:
                    hits = [batch[at] for at in texts.holding(*words.split()) if batch[at].where not in known]
                latest += [one._replace(text=excerpt(one.text)) for one in hits]
                total += len(hits)
        except (Refusal, OSError) as error:
            unread.append(f"{name}: {refusal_for(error).reason}")
        matches += reversed(latest)
    mesh = overview.search(overseer.home.coop, words, limit)
    matches += [
        Found("mesh", f"{hit['topology']}/{hit['edge']}", hit.get("author"), hit["excerpt"]) for hit in mesh["hits"]
    ]
    total, unread = total + mesh["total"], unread + [f"{one['what']}: {one['reason']}" for one in mesh["unreadable"]]
    return {"total": total, "matches": [one._asdict() for one in matches[:limit]], "unread": unread}


def _sources(overseer: Overseer) -> Iterator[tuple[str, Iterator[Found]]]:
    root = overseer.home.coop
    with suppress(Refusal):  # Catching up has reported it.
        for room in overseer.rooms.list():
            yield room, _lines(overseer, room)
            for tray in ("inbox", "outbox", "bounced"):
                yield f"{room}/{tray}", _letters(overseer, room, tray)
    yield (
        "mail",
        (Found("mail", one.path, one.sender, f"{one.subject}\n{one.body}") for one in letters.everything(root)),
    )
    for nick in tasks.keepers(root):
        yield f"{nick}'s queue", _tasks(overseer, nick)


def _lines(overseer: Overseer, room: str) -> Iterator[Found]:
    for message in history(overseer.rooms, room):
        if message.said.command != "usage":
            yield Found(
                "room", message.citation, message.nick + ("" if message.proven else " (unverified)"), message.text
            )


def _letters(overseer: Overseer, room: str, tray: str) -> Iterator[Found]:
    with suppress(FileNotFoundError), Folder.open(overseer.home.coop.rooms, room, tray) as folder:
        for name in folder.names():
            with suppress(OSError):  # A link or a folder holds no words of its own.
                text = folder.read(name, MOST_TEXT_BYTES).decode(errors="replace")
                yield Found("letter", well_formed(f"rooms/{room}/{tray}/{name}"), None, text)


def _tasks(overseer: Overseer, nick: str) -> Iterator[Found]:
    for task in tasks.read_queue(overseer.home.coop, nick):
        yield Found("task", task.path, nick, well_formed(task.document.body))
