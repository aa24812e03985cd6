"""Move old sections into archives, and condense archives into higher ones. Callers must hold the edge's lock."""

import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import well_formed
from coop_substrate.mesh import archive_store, sections, summaries
from coop_substrate.mesh.archive_store import PENDING, SEALED, Archive, sha256
from coop_substrate.mesh.edge import Edge, as_bytes
from coop_substrate.mesh.json_files import timestamp
from coop_substrate.mesh.topology import PARKED
from coop_substrate.system.files import sync_folder, write_atomic
from coop_substrate.system.json_lines import append_line
from coop_substrate.system.toml_file import read_edited

log = logging.getLogger("coop")

FRESH_TAIL = 4
DUE_LINES_PARKED, DUE_LINES_ACTIVE = 200, 800
_INDEXED = ("id", "edge_id", "topology", "kind", "depth", "earliest_at", "latest_at", "participants")


def plan(edge: Edge, keep: int = FRESH_TAIL) -> dict[str, Any]:
    """Report what a seal would archive now, and whether one is due."""
    text, turn = edge.text(), edge.turn()
    transcript = sections.parse(text)
    # Breadcrumbs never leave the header, so counting them would in time make every turn due.
    crumbs = re.findall(r"\n<!-- archive breadcrumb: .*\n", transcript.header)
    lines = text.count("\n") + 1 - 2 * len(crumbs)
    sealing = max(0, len(transcript.sections) - keep)
    due_at = DUE_LINES_PARKED if turn == PARKED else DUE_LINES_ACTIVE
    return {
        "edge": edge.id,
        "turn": turn or None,
        "lines": lines,
        "sections": len(transcript.sections),
        "would_seal": sealing,
        "due_at_lines": due_at,
        "due": bool(sealing) and lines >= due_at,
    }


def archive_if_due(edge: Edge) -> Archive | None:
    return seal(edge) if plan(edge)["due"] else None


def _new_meta(edge: Edge, depth: int, timestamps: Sequence[str], hashed: str) -> dict[str, Any]:
    timestamps = sorted(filter(None, timestamps)) or [timestamp()]
    return {
        "id": f"arch_{'C' if depth else 'L'}_{re.sub('[^0-9.]', '', timestamps[-1])}_{sha256(hashed)[:8]}",
        "edge_id": edge.id,
        "topology": edge.topology,
        "kind": "condensed" if depth else "leaf",
        "depth": depth,
        "participants": edge.participants,
        "earliest_at": timestamps[0],
        "latest_at": timestamps[-1],
        "created_at": timestamp(),
    }


def _write_archive(edge: Edge, meta: Mapping[str, Any], files: Mapping[str, str]) -> Archive:
    """Write an archive's folder atomically. It is on disk before this returns."""
    archive, draft = Archive(edge, meta["id"], meta["depth"], {}), edge.path("archives", ".draft")
    for folder in (draft, archive.folder):
        shutil.rmtree(folder, ignore_errors=True)
    os.makedirs(draft)
    for name, text in {**files, "META.yaml": archive_store.meta_text(meta)}.items():
        write_atomic(os.path.join(draft, name), as_bytes(text))
    os.makedirs(os.path.dirname(archive.folder), exist_ok=True)
    os.rename(draft, archive.folder)
    for folder in (os.path.dirname(archive.folder), edge.path("archives")):
        sync_folder(folder)
    return archive


def finish_interrupted(edge: Edge) -> None:
    """Drop a leaf whose seal was cut off before it took effect, and index one that was cut off after."""
    transcript, archives = archive_store.load_edge(edge)
    for draft in archive_store.unclaimed(edge, archives):
        if archive_store.is_redundant(draft, transcript):
            shutil.rmtree(draft.folder)
    for archive in archives:
        if not archive.entry and (meta := archive_store.read_meta(archive.folder)).get("status") == SEALED:
            _index(archive, meta)


def seal(
    edge: Edge, *, keep: int = FRESH_TAIL, most_recent: int = 0, summary: str = "", by_hand: bool = False
) -> Archive | None:
    """Seal all but the last `keep` sections, or only the `most_recent` of those. None if there are none.

    The archive is committed at once, unless its summary is to be written `by_hand`.
    """
    finish_interrupted(edge)
    transcript, archives = archive_store.load_edge(edge)
    end = len(transcript.sections) - keep
    start = max(0, end - most_recent) if most_recent else 0
    if end <= 0:
        return None
    taken = transcript.sections[start:end]
    body, used = (
        sections.joined(taken),
        {existing.id for existing in (*archives, *archive_store.unclaimed(edge, archives))},
    )
    # The same words, twice in one second, would get the id of an archive that exists.
    while (meta := _new_meta(edge, 0, [section.at for section in taken], body))["id"] in used:
        body += "\n"
    meta |= {
        "status": PENDING if by_hand else SEALED,
        "body_sha256": sha256(body),
        "source_section_count": len(taken),
        "body_token_count": -(-len(well_formed(body).encode("utf-16-le")) // 8),
        "offset": start,
    }
    text = summaries.stub(meta, taken) if by_hand else summaries.of_sections(meta, taken, summary)
    archive = _write_archive(edge, meta, {"BODY.md": body, "SUMMARY.md": text})
    how = "" if by_hand else " (agent-authored)" if summary else " (auto)"
    crumb = (
        f"\n<!-- archive breadcrumb: {archive.id} sealed{how} at {timestamp()} ({len(taken)} sections, "
        f"{meta['earliest_at']} → {meta['latest_at']}) — see archives/leaf/{archive.id}/ -->\n\n"
    )
    rest = [*transcript.sections[:start], *transcript.sections[end:]]
    edge.replace_text(f"{transcript.header}{crumb}---\n\n{sections.joined(rest)}")
    return archive if by_hand else _index(archive, meta)


def find_archive(edge: Edge, archive_id: str) -> Archive:
    if archive := next(
        (candidate for candidate in archive_store.load_edge(edge)[1] if candidate.id == archive_id), None
    ):
        return archive
    raise Refusal("unknown_archive", f'{edge.id} has no archive "{archive_id[:60]}". See `coop mesh archive list`.')


def commit(edge: Edge, archive_id: str) -> Archive:
    """Check a summary that was written by hand, and index its archive. Repeating this changes nothing."""
    archive = find_archive(edge, archive_id)
    if archive.entry:
        return archive
    text, meta = read_edited(archive.summary_file), archive_store.read_meta(archive.folder)
    if problems := summaries.problems(text):
        reason = f"{archive.summary_file} is not ready: {'; '.join(problems)}. Edit it, and commit again."
        raise Refusal("bad_summary", reason, problems=problems)
    if sha256(archive.body()) != meta.get("body_sha256") or not all(key in meta for key in _INDEXED):
        raise archive_store.damage_refusal(edge, [f"{archive.id}: BODY.md or META.yaml is not what was sealed"])
    write_atomic(archive.summary_file, summaries.without_comments(text))
    return _index(archive, meta)


def _index(archive: Archive, meta: Mapping[str, Any]) -> Archive:
    text = well_formed(archive.summary())
    parts = summaries.parts_of(text)
    gist = {
        "keywords": summaries.listed_keywords(summaries.first_line(parts, summaries.KEYWORDS)),
        "tldr": summaries.first_line(parts, summaries.TLDR)[:240],
    }
    sealed = {**meta, **gist, "status": SEALED, "committed_at": timestamp()}
    write_atomic(os.path.join(archive.folder, "META.yaml"), archive_store.meta_text(sealed))
    entry = {
        **{key: meta.get(key) for key in _INDEXED},
        "parents": meta.get("parents", []),
        "descendant_count": meta.get("descendant_count", 0),
        "descendant_token_count": meta.get("body_token_count", 0),
        **gist,
        **({} if archive.depth else {"body_sha256": meta.get("body_sha256")}),
        "path": archive.folder,
    }
    _add_to_full_text_index(archive.edge, entry, text, parts.get(summaries.EXPAND, ""))
    append_line(archive.edge.path("index.jsonl"), entry, 0o644)
    return Archive(archive.edge, archive.id, archive.depth, entry)


def _add_to_full_text_index(edge: Edge, entry: Mapping[str, Any], summary: str, expand: str) -> None:
    """Add an archive to agent-chat's full-text index, if there is one.

    agent-chat then searches nothing else, so it would miss our archives.
    """
    if not os.path.isfile(path := edge.path("fts.db")):
        return
    row = {key: entry[key] for key in ("edge_id", "kind", "depth", "earliest_at", "latest_at", "tldr")}
    row |= {"archive_id": entry["id"], "summary_body": summary, "expand_topics": expand}
    row |= {"keywords": " ".join(entry["keywords"])}
    try:
        with closing(sqlite3.connect(path, timeout=10)) as db, db:
            db.execute("DELETE FROM archives WHERE archive_id = ?", (entry["id"],))
            db.execute(f"INSERT INTO archives ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)
    except sqlite3.Error as error:
        log.warning("%s was not added to %s (%s). Have agent-chat rebuild that file.", entry["id"], path, error)


def condense(edge: Edge, depth: int, limit: int) -> Archive | None:
    """Summarise the oldest uncondensed archives of one depth in a new archive. The originals stay.

    Return None if there are fewer than two.
    """
    finish_interrupted(edge)
    index = archive_store.indexed(edge)
    folded = {parent for archive in index.values() for parent in archive.parents}
    free = [archive for archive in index.values() if archive.depth == depth and archive.id not in folded]
    inputs = sorted(free, key=lambda archive: str(archive.entry.get("earliest_at")))[:limit]
    if len(inputs) < 2:
        return None
    texts = {archive.id: archive.summary() for archive in inputs}
    timestamps = [str(archive.entry.get(key) or "") for archive in inputs for key in ("earliest_at", "latest_at")]

    def total(key: str) -> int:
        return sum(archive.entry[key] for archive in inputs if isinstance(archive.entry.get(key), int))

    meta = _new_meta(edge, depth + 1, timestamps, "\n".join(texts[key] for key in sorted(texts))) | {
        "status": SEALED,
        "parents": list(texts),
        "descendant_count": total("descendant_count") if depth else len(inputs),
        "body_token_count": total("descendant_token_count"),
    }
    if meta["id"] in index:
        return index[meta["id"]]
    return _index(_write_archive(edge, meta, {"SUMMARY.md": summaries.of_summaries(meta, texts)}), meta)
