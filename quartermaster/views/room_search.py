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
from coop_substrate.rooms.history import history
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.system.nofollow import Folder
from quartermaster.journal.text_match import TextIndex
from quartermaster.overseer import Overseer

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
    found = OutsideMatches([], Counter(), [])
    for name, source in _sources(overseer):
        latest: deque[SearchItem] = deque(maxlen=limit)
        try:
            while batch := list(islice(source, _BATCH)):
                with TextIndex.of(f"{item.nick or ''} {item.text}" for item in batch) as texts:
                    hits = [batch[at] for at in texts.containing(*query.split()) if batch[at].where not in known]
                latest += [hit._replace(text=shorten(hit.text)) for hit in hits[-limit:]]
                found.totals.update(hit.kind for hit in hits)
        except (Refusal, OSError) as error:
            found.unread.append(f"{name}: {refusal_for(error).reason}")
        found.matches.extend(reversed(latest))
    mesh = mesh_api.search(overseer.home.coop, query, limit)
    found.matches.extend(
        SearchItem("mesh", f"{hit['topology']}/{hit['edge']}", hit.get("author"), hit["excerpt"])
        for hit in mesh["hits"]
    )
    found.totals["mesh"] += mesh["total"]
    found.unread.extend(f"{problem['what']}: {problem['reason']}" for problem in mesh["unreadable"])
    return found


def _sources(overseer: Overseer) -> Iterator[tuple[str, Iterator[SearchItem]]]:
    """Yield the name of each searchable source, with an iterator of its texts."""
    root = overseer.home.coop
    with suppress(Refusal):  # Catching up has reported it.
        for room in overseer.rooms.list():
            yield room, _lines(overseer, room)
            for tray in ("inbox", "outbox", "bounced"):
                yield f"{room}/{tray}", _letters(overseer, room, tray)
    yield (
        "mail",
        (
            SearchItem("mail", letter.path, letter.sender, f"{letter.subject}\n{letter.body}")
            for letter in letters.all_mail(root)
        ),
    )
    for nick in tasks.agents_with_folders(root):
        yield f"{nick}'s queue", _tasks(overseer, nick)


def _lines(overseer: Overseer, room: str) -> Iterator[SearchItem]:
    for message in history(overseer.rooms, room):
        if message.said.command != "usage":
            yield SearchItem(
                "room", message.citation, message.nick + ("" if message.proven else " (unverified)"), message.text
            )


def _letters(overseer: Overseer, room: str, tray: str) -> Iterator[SearchItem]:
    with suppress(FileNotFoundError), Folder.open(overseer.home.coop.rooms, room, tray) as folder:
        for name in folder.names():
            with suppress(OSError):  # Skips symlinks and folders, which have no text.
                text = folder.read(name, MOST_TEXT_BYTES).decode(errors="replace")
                yield SearchItem("letter", well_formed(f"rooms/{room}/{tray}/{name}"), None, text)


def _tasks(overseer: Overseer, nick: str) -> Iterator[SearchItem]:
    for task in tasks.read_queue(overseer.home.coop, nick):
        yield SearchItem("task", task.path, nick, well_formed(task.document.body))
