"""Read and verify an edge's archives, and rebuild a whole conversation from them.

A leaf archive takes effect when the transcript's header names it, since that same write takes its sections out of the
transcript. Before that write the leaf is a draft; after it, only the index may be behind.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.mesh import sections, summaries
from coop_substrate.mesh.edge import Edge, as_bytes, read_whole
from coop_substrate.mesh.sections import Section, Transcript
from coop_substrate.system.files import read_note
from coop_substrate.system.json_lines import json_lines

ID = r"arch_[LCS]_[0-9.]{1,30}Z?_[0-9a-f]{8}"
PENDING, SEALED = "pending-commit", "sealed"


def sha256(text: str) -> str:
    return hashlib.sha256(as_bytes(text)).hexdigest()


def meta_text(meta: Mapping[str, object]) -> str:
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in meta.items())


def read_meta(folder: str) -> dict[str, Any]:
    meta = {}
    for key, value in re.findall(r"(?m)^(\w+): *(.*)", read_note(os.path.join(folder, "META.yaml"))):
        try:
            meta[key] = json.loads(value)
        except ValueError:
            meta[key] = value.strip()
    return meta


def folder_of(edge: Edge, archive_id: str, depth: int) -> str:
    """Return an archive's folder. It is computed, not read from the index, so that a conversations folder can move."""
    return edge.path("archives", *(("condensed", f"d{min(depth, 3)}") if depth else ("leaf",)), archive_id)


@dataclass(frozen=True)
class Archive:
    """A leaf (depth 0) of sections moved out of a transcript, or a summary that condenses other archives."""

    edge: Edge
    id: str
    depth: int
    entry: dict[str, Any]  # Its line in the index. Empty until it is committed.

    @property
    def folder(self) -> str:
        return folder_of(self.edge, self.id, self.depth)

    @property
    def summary_file(self) -> str:
        return os.path.join(self.folder, "SUMMARY.md")

    @property
    def parents(self) -> list[str]:
        parents = self.entry.get("parents")
        return [str(parent) for parent in parents] if isinstance(parents, list) else []

    def summary(self) -> str:
        return read_whole(self.summary_file)

    def body(self) -> str:
        return read_whole(os.path.join(self.folder, "BODY.md"))

    def sections(self) -> list[Section]:
        return sections.parse(self.body()).sections

    def as_result(self) -> dict[str, Any]:
        known = self.entry or read_meta(self.folder)
        return {
            "id": self.id,
            "topology": self.edge.topology,
            "edge": self.edge.id,
            "kind": "condensed" if self.depth else "leaf",
            "depth": self.depth,
            "status": SEALED if self.entry else PENDING,
            **{key: known.get(key) for key in ("earliest_at", "latest_at", "tldr")},
            "keywords": known.get("keywords") or [],
            "parents": self.parents,
            "path": self.folder,
        }


def indexed(edge: Edge) -> dict[str, Archive]:
    """Read the index of archives, by id. Malformed lines are skipped."""
    return {
        entry["id"]: Archive(edge, entry["id"], entry["depth"], entry)
        for entry in json_lines(edge.path("index.jsonl"))
        if re.fullmatch(ID, str(entry.get("id"))) and isinstance(entry.get("depth"), int) and entry["depth"] >= 0
    }


def load_edge(edge: Edge) -> tuple[Transcript, list[Archive]]:
    """Return the transcript and every archive in effect: leaves in the order they were sealed, then the rest."""
    index = indexed(edge)  # First, so that a seal between the two reads is not counted twice.
    transcript = edge.transcript()
    named = dict.fromkeys(re.findall(rf"<!-- archive breadcrumb: ({ID}) ", transcript.header))
    unnamed = [archive for archive in index.values() if not archive.depth and archive.id not in named]
    leaves = [index.get(archive_id) or Archive(edge, archive_id, 0, {}) for archive_id in named]
    return transcript, [*unnamed, *leaves, *(archive for archive in index.values() if archive.depth)]


def unclaimed(edge: Edge, archives: list[Archive]) -> list[Archive]:
    """Return the leaf folders that neither the transcript nor the index names."""
    folder, known = edge.path("archives", "leaf"), {archive.id for archive in archives}
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [Archive(edge, name, 0, {}) for name in names if name not in known and re.fullmatch(ID, name)]


def is_redundant(draft: Archive, transcript: Transcript) -> bool:
    """Return whether the transcript still contains every section of this unclaimed leaf."""
    present = {section.raw for section in transcript.sections}
    try:
        return all(section.raw in present for section in draft.sections())
    except FileNotFoundError:
        return True


def history(edge: Edge) -> list[Section]:
    """Return every section once, archived or not, in the order written. Refuse if an archive can't be read."""
    transcript, archives = load_edge(edge)
    found = list(transcript.sections)
    for leaf in reversed([archive for archive in archives if not archive.depth]):
        offset = read_meta(leaf.folder).get("offset")
        offset = offset if isinstance(offset, int) else 0
        try:
            found[offset:offset] = leaf.sections()
        except OSError as error:
            raise damage_refusal(edge, [f"{leaf.id}: {error.filename}: {error.strerror}"]) from None
    return found


def damage_refusal(edge: Edge, problems: list[str]) -> Refusal:
    reason = f"The archives of {edge.id} are damaged. Restore these from a backup:\n  " + "\n  ".join(problems)
    return Refusal("archive_damaged", reason, problems=problems)


def verify(edge: Edge) -> int:
    """Check every archive, and return how many there are.

    Refuse, listing them, if any is missing, altered or badly summarised.
    """
    transcript, archives = load_edge(edge)
    known = {archive.id for archive in archives}
    problems = [
        f"{archive.id}: neither the index nor the transcript names it"
        for archive in unclaimed(edge, archives)
        if not is_redundant(archive, transcript)
    ]
    for archive in archives:
        found = [f"it folds {parent}, which is not there" for parent in archive.parents if parent not in known]
        try:
            found += [f"SUMMARY.md: {problem}" for problem in summaries.problems(archive.summary()) if archive.entry]
            if not archive.depth and sha256(archive.body()) != (archive.entry or read_meta(archive.folder)).get(
                "body_sha256"
            ):
                found.append("BODY.md is not what was sealed")
        except OSError as error:
            found.append(f"{os.path.basename(error.filename)}: {error.strerror}")
        problems += [f"{archive.id}: {problem}" for problem in found]
    if problems:
        raise damage_refusal(edge, problems)
    return len(archives)
