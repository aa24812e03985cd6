"""An edge's archives as they lie on disk, and reading a whole conversation back from them.

A leaf counts from the moment that the transcript's header names it, since that same write takes its sections
out of the transcript. Before it, the leaf is a draft; after it, only the index may be behind.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coop_substrate.errors import Refusal
from coop_substrate.files import read_note
from coop_substrate.json_lines import json_lines
from coop_substrate.mesh import sections, summaries
from coop_substrate.mesh.edge import Edge, as_bytes, read_whole
from coop_substrate.mesh.sections import Section, Transcript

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
    """Worked out, and not read from the index, so that a conversations folder can move."""
    return edge.path("archives", *(("condensed", f"d{min(depth, 3)}") if depth else ("leaf",)), archive_id)


@dataclass(frozen=True)
class Archive:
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
        return [str(one) for one in parents] if isinstance(parents, list) else []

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
    """By id. Lines that are not entries are passed over."""
    return {
        entry["id"]: Archive(edge, entry["id"], entry["depth"], entry)
        for entry in json_lines(edge.path("index.jsonl"))
        if re.fullmatch(ID, str(entry.get("id"))) and isinstance(entry.get("depth"), int) and entry["depth"] >= 0
    }


def survey(edge: Edge) -> tuple[Transcript, list[Archive]]:
    """The transcript, and every archive that counts: leaves in the order of their sealing, then the rest."""
    index = indexed(edge)  # First, so that a seal between the two reads is not counted twice.
    transcript = edge.transcript()
    named = dict.fromkeys(re.findall(rf"<!-- archive breadcrumb: ({ID}) ", transcript.header))
    unnamed = [one for one in index.values() if not one.depth and one.id not in named]
    leaves = [index.get(archive_id) or Archive(edge, archive_id, 0, {}) for archive_id in named]
    return transcript, [*unnamed, *leaves, *(one for one in index.values() if one.depth)]


def unclaimed(edge: Edge, counting: list[Archive]) -> list[Archive]:
    """Leaf folders that neither the transcript nor the index names."""
    folder, known = edge.path("archives", "leaf"), {one.id for one in counting}
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    return [Archive(edge, name, 0, {}) for name in names if name not in known and re.fullmatch(ID, name)]


def is_spare(draft: Archive, transcript: Transcript) -> bool:
    """Whether the transcript still holds all that this unclaimed leaf does."""
    held = {section.raw for section in transcript.sections}
    try:
        return all(section.raw in held for section in draft.sections())
    except FileNotFoundError:
        return True


def history(edge: Edge) -> list[Section]:
    """Every section, once, in the order written. Refuses if an archive can't be read."""
    transcript, archives = survey(edge)
    found = list(transcript.sections)
    for leaf in reversed([one for one in archives if not one.depth]):
        offset = read_meta(leaf.folder).get("offset")
        offset = offset if isinstance(offset, int) else 0
        try:
            found[offset:offset] = leaf.sections()
        except OSError as error:
            raise damaged(edge, [f"{leaf.id}: {error.filename}: {error.strerror}"]) from None
    return found


def damaged(edge: Edge, problems: list[str]) -> Refusal:
    reason = f"The archives of {edge.id} are damaged. Restore these from a backup:\n  " + "\n  ".join(problems)
    return Refusal("archive_damaged", reason, problems=problems)


def verify(edge: Edge) -> int:
    """How many archives were checked. Refuses, listing them, if any is missing, altered or badly summarised."""
    transcript, archives = survey(edge)
    known = {one.id for one in archives}
    problems = [
        f"{one.id}: neither the index nor the transcript names it"
        for one in unclaimed(edge, archives)
        if not is_spare(one, transcript)
    ]
    for one in archives:
        found = [f"it folds {parent}, which is not there" for parent in one.parents if parent not in known]
        try:
            found += [f"SUMMARY.md: {problem}" for problem in summaries.problems(one.summary()) if one.entry]
            if not one.depth and sha256(one.body()) != (one.entry or read_meta(one.folder)).get("body_sha256"):
                found.append("BODY.md is not what was sealed")
        except OSError as error:
            found.append(f"{os.path.basename(error.filename)}: {error.strerror}")
        problems += [f"{one.id}: {problem}" for problem in found]
    if problems:
        raise damaged(edge, problems)
    return len(archives)
