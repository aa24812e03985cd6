"""Search transcripts, archived sections and summaries."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import one_line
from coop_substrate.mesh import archive_store, memory
from coop_substrate.mesh.archive_store import Archive
from coop_substrate.mesh.edge import Edge, read_whole
from coop_substrate.mesh.sections import Section
from coop_substrate.mesh.store import Mesh


def patterns(query: str, *, regex: bool = False) -> list[re.Pattern[str]]:
    """Compile a query into patterns that a text must all match.

    Unless `regex` is set, each word of the query is a literal pattern.
    """
    if not query.strip():
        raise Refusal("empty_text", "There is nothing to search for. Give one or more words.")
    try:
        return [re.compile(term, re.I | re.M) for term in ([query] if regex else map(re.escape, query.split()))]
    except (re.error, RecursionError, OverflowError) as error:
        raise Refusal("bad_argument", f"That is not a regular expression: {error}. Leave out --regex.") from None


def _hit(wanted: Sequence[re.Pattern[str]], text: str, edge: Edge, where: str, **more: object) -> list[dict[str, Any]]:
    if not all(matches := [pattern.search(text) for pattern in wanted]) or not matches[0]:
        return []
    start = max(0, matches[0].start() - 40)
    excerpt = ("…" if start else "") + one_line(text[start:], 160)
    blank = {"archive": None, "author": None, "at": None}
    return [{"topology": edge.topology, "edge": edge.id, "where": where, **blank, **more, "excerpt": excerpt}]


def grep(edges: Iterable[Edge], wanted: Sequence[re.Pattern[str]], limit: int) -> dict[str, Any]:
    """Search these edges. Return the `hits`, newest first, their `total`, and what was `unreadable`."""
    hits: list[dict[str, Any]] = []
    unreadable = []

    def among(found: list[Section], edge: Edge, where: str, archive: str | None) -> Iterator[dict[str, Any]]:
        for section in found:
            about = {"archive": archive, "author": section.author, "at": section.at or None}
            body, with_topic = section.body, f"{section.topic}: {section.body}"
            yield from _hit(wanted, body, edge, where, **about) or _hit(wanted, with_topic, edge, where, **about)

    for edge in edges:
        try:
            transcript, archives = archive_store.load_edge(edge)
        except OSError as error:
            unreadable.append(read_error(edge.key, error))
            continue
        for archive in archives:
            try:
                bodies = [] if archive.depth else list(among(archive.sections(), edge, "archive", archive.id))
                at = archive.entry.get("latest_at")
                # A summary quotes its sections, so it is a hit of its own only where they are not.
                hits += bodies or _hit(wanted, archive.summary(), edge, "summary", archive=archive.id, at=at)
            except OSError as error:
                unreadable.append(read_error(f"{edge.key}/{archive.id}", error))
        hits += among(transcript.sections, edge, "transcript", None)
    hits.sort(key=lambda hit: str(hit["at"] or ""))
    return {"hits": hits[::-1][:limit], "total": len(hits), "unreadable": unreadable}


def read_error(what: str, error: OSError | Refusal) -> dict[str, str]:
    refusal = refusal_for(error)
    return {"what": what, "code": refusal.code, "reason": refusal.reason}


def archives(edges: Iterable[Edge]) -> list[Archive]:
    return [archive for edge in edges for archive in archive_store.load_edge(edge)[1]]


def find(mesh: Mesh, archive_id: str) -> Archive:
    for archive in archives(mesh.begun_edges()):
        if archive.id == archive_id:
            return archive
    raise Refusal(
        "unknown_archive", f'{mesh.topology.name} has no archive "{archive_id[:60]}". See `coop mesh search list`.'
    )


def expand(archive: Archive) -> list[Section]:
    """Return the sections of a leaf archive, or of every leaf below a condensed one."""
    if not archive.depth:
        return archive.sections()
    index = archive_store.indexed(archive.edge)
    if lost := [parent for parent in archive.parents if parent not in index or index[parent].depth >= archive.depth]:
        raise archive_store.damage_refusal(
            archive.edge, [f"{archive.id}: it folds {parent}, which is not below it" for parent in lost]
        )
    return [section for parent in archive.parents for section in expand(index[parent])]


def scratch_overflow(mesh: Mesh, archive_id: str) -> str | None:
    """Return the whole text of a scratchpad that was too long. None if the id is not a scratchpad archive's."""
    for name in mesh.topology.everyone if re.fullmatch(archive_store.ID, archive_id) else ():
        if os.path.isfile(path := os.path.join(memory.scratch_archive(mesh.store, name, archive_id), "BODY.md")):
            return read_whole(path)
    return None
