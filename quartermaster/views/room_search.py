"""Full-text search of what the journal does not copy: room logs, letters, mail, tasks and the mesh."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import excerpt, well_formed
from coop_substrate.mail import letters, tasks
from coop_substrate.mesh import api as mesh_api
from coop_substrate.rooms.interface import Message
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.system.nofollow import Folder
from quartermaster.journal.text_match import TextIndex
from quartermaster.overseer import Overseer
from quartermaster.views.room_index import forget_other_rooms, search_room, speaker

_BATCH = 500


class SearchItem(NamedTuple):
    """One searchable text, with its source and author."""

    kind: str  # room, letter, mail, task or mesh.
    where: str  # A citation, a path from COOP_ROOT, or an edge.
    nick: str | None
    text: str


class OutsideMatches(NamedTuple):
    """What a search outside the journal found."""

    matches: list[SearchItem]  # By source, and the newest of each first.
    totals: Counter[str]  # By kind, whatever the limit.
    unread: list[str]


def search_outside_journal(overseer: Overseer, query: str, limit: int, known: set[str]) -> dict[str, Any]:
    """Return up to `limit` matches in all, as `qm search` gives them."""
    matches, totals, unread = find_outside_journal(overseer, query, limit, known, excerpt)
    return {"total": totals.total(), "matches": [match._asdict() for match in matches[:limit]], "unread": unread}


def find_outside_journal(
    overseer: Overseer, query: str, limit: int, known: set[str], shorten: Callable[[str], str]
) -> OutsideMatches:
    """Search every source for texts that contain all the terms of `query`.

    Returns up to `limit` matches from each, and leaves out the citations in `known`.
    """
    found, words, root = OutsideMatches([], Counter(), []), query.split(), overseer.home.coop

    def item_of(message: Message) -> SearchItem:
        return SearchItem("room", message.citation, speaker(message), shorten(message.text))

    def search_log(room: str) -> None:
        try:
            newest, total, trouble = search_room(overseer, room, words, limit, known, item_of)
        except Refusal as refusal:
            newest, total, trouble = [], 0, refusal
        found.matches.extend(newest)
        found.totals["room"] += total
        found.unread.extend([f"{room}: {trouble.reason}"] if trouble else [])

    def search_files(name: str, source: Iterator[SearchItem]) -> None:
        latest: deque[SearchItem] = deque(maxlen=limit)
        try:
            while batch := list(islice(source, _BATCH)):
                with TextIndex.of(f"{item.nick or ''} {item.text}" for item in batch) as texts:
                    hits = [batch[at] for at in texts.containing(*words)]
                latest += [hit._replace(text=shorten(hit.text)) for hit in hits[-limit:]]
                found.totals.update(hit.kind for hit in hits)
        except (Refusal, OSError) as error:
            found.unread.append(f"{name}: {refusal_for(error).reason}")
        found.matches.extend(reversed(latest))

    with suppress(Refusal):  # Catching up has reported it.
        forget_other_rooms(root, rooms := overseer.rooms.list())
        for room in rooms:
            search_log(room)
            for tray in ("inbox", "outbox", "bounced"):
                search_files(f"{room}/{tray}", _letters(overseer, room, tray))
    search_files("mail", _mail(overseer))
    for nick in tasks.agents_with_folders(root):
        search_files(f"{nick}'s queue", _tasks(overseer, nick))
    mesh = mesh_api.search(root, query, limit)
    found.matches.extend(
        SearchItem("mesh", f"{hit['topology']}/{hit['edge']}", hit.get("author"), hit["excerpt"])
        for hit in mesh["hits"]
    )
    found.totals["mesh"] += mesh["total"]
    found.unread.extend(f"{problem['what']}: {problem['reason']}" for problem in mesh["unreadable"])
    return found


def _mail(overseer: Overseer) -> Iterator[SearchItem]:
    for letter in letters.all_mail(overseer.home.coop):
        yield SearchItem("mail", letter.path, letter.sender, f"{letter.subject}\n{letter.body}")


def _letters(overseer: Overseer, room: str, tray: str) -> Iterator[SearchItem]:
    with suppress(FileNotFoundError), Folder.open(overseer.home.coop.rooms, room, tray) as folder:
        for name in folder.names():
            with suppress(OSError):  # Skips symlinks and folders, which have no text.
                text = folder.read(name, MOST_TEXT_BYTES).decode(errors="replace")
                yield SearchItem("letter", well_formed(f"rooms/{room}/{tray}/{name}"), None, text)


def _tasks(overseer: Overseer, nick: str) -> Iterator[SearchItem]:
    for task in tasks.read_queue(overseer.home.coop, nick):
        yield SearchItem("task", task.path, nick, well_formed(task.document.body))
