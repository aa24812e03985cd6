"""What an agent keeps between turns: its scratchpad, its role and its lessons."""

import hashlib
import os
import re

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.mesh.archive_store import meta_text
from coop_substrate.mesh.edge import read_whole
from coop_substrate.mesh.json_files import timestamp, write_private
from coop_substrate.mesh.store import Mesh, MeshStore
from coop_substrate.system.files import read_note, remove

# A text's UTF-8 bytes are never fewer than its UTF-16 units, so what fits here fits agent-chat's caps too.
MOST_SCRATCH_BYTES, MOST_ROLE_BYTES, MOST_LESSON_BYTES = 8192, 4096, 8192
_MOST_LESSON_CHARACTERS_SHOWN = 2048


def scratchpad(store: MeshStore, name: str) -> str:
    return read_note(store.path(".scratch", f"{name}.md"))


def scratch_archive(store: MeshStore, name: str, archive_id: str) -> str:
    return store.path(".scratch", f"{name}.archives", "d0", archive_id)


def set_scratchpad(store: MeshStore, name: str, text: str) -> None:
    """Replace an agent's scratchpad.

    A text that is too long is archived whole, and its start is kept with a pointer to the rest.
    """
    if len(data := text.encode()) > MOST_SCRATCH_BYTES:
        at = timestamp()
        archive_id = f"arch_S_{re.sub('[^0-9]', '', at)}_{hashlib.sha256(data).hexdigest()[:8]}"
        meta = {"id": archive_id, "kind": "scratch", "agent": name, "created_at": at, "body_bytes": len(data)}
        summary = f"# SUMMARY — {name} · scratch\n\n## TL;DR\n\n{one_line(text, 240)}\n"
        for file, content in (("BODY.md", text), ("SUMMARY.md", summary), ("META.yaml", meta_text(meta))):
            write_private(os.path.join(scratch_archive(store, name, archive_id), file), content)
        pointer = f"\n<!-- TRUNCATED. All of it: coop mesh search expand {archive_id} -->"
        text = data[: MOST_SCRATCH_BYTES - len(pointer)].decode(errors="ignore") + pointer
    write_private(store.path(".scratch", f"{name}.md"), text)


def role(mesh: Mesh, name: str) -> tuple[str, str]:
    """Return an agent's role and who set it: the `agent` itself, else the `topology`, else the `coop`.

    Both may be empty.
    """
    member = mesh.store.member(name)
    sources = (
        (read_note(mesh.store.path(".roles", f"{name}.md")), "agent"),
        (mesh.topology.roles.get(name, ""), "topology"),
        (member.role if member else "", "coop"),
    )
    return next((source for source in sources if source[0]), ("", ""))


def set_role(store: MeshStore, name: str, text: str) -> None:
    """Store the role that an agent gives itself. An empty text restores the role that it was given."""
    if (size := len(text.encode())) > MOST_ROLE_BYTES:
        raise Refusal("too_long", f"A role holds {MOST_ROLE_BYTES:,} bytes, and this has {size:,}.")
    if text:
        write_private(store.path(".roles", f"{name}.md"), text)
    else:
        remove(store.path(".roles", f"{name}.md"))


def add_lesson(store: MeshStore, name: str, topic: str, text: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", topic):
        raise Refusal("bad_argument", 'A lesson needs a topic of up to 64 letters, digits, "_" or "-".')
    if not 1 <= len(text.encode()) <= MOST_LESSON_BYTES:
        raise Refusal("bad_argument", f"A lesson holds from 1 to {MOST_LESSON_BYTES:,} bytes.")
    path = store.path(".lessons", name, f"{topic}.md")
    earlier = well_formed(read_whole(path)) + "\n\n" if os.path.exists(path) else ""
    text = re.sub(r"(?m)^## ", "### ", text)  # At level 2 it would begin another entry.
    write_private(path, f"{earlier}## {timestamp()}\n\n{text}\n")


def lessons(store: MeshStore, name: str) -> list[str]:
    """Return the first line of each topic's latest lesson, newest first, as many as fit in a prompt."""
    folder, latest = store.path(".lessons", name), []
    for file in os.listdir(folder) if os.path.isdir(folder) else []:
        if file.endswith(".md"):
            entries = re.findall(r"(?m)^## (\d{4}-\S+)\s+(.+)", read_whole(os.path.join(folder, file)))
            latest += [(at, f"{file.removesuffix('.md')}: {one_line(line, 240)}") for at, line in entries[-1:]]
    shown: list[str] = []
    characters_left = _MOST_LESSON_CHARACTERS_SHOWN
    for _, line in sorted(latest, reverse=True):
        if (characters_left := characters_left - len(line)) < 0:
            return [*shown, f"({len(latest) - len(shown)} older topics are not shown)"]
        shown.append(line)
    return shown
