"""`coop mesh archive` and `coop mesh condense`."""

import os
from argparse import Namespace

from coop_substrate.cli.mesh.common import answer, edges_asked_for, reader, writer
from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted, one_line
from coop_substrate.mesh import archive_store, archiver, locks, search
from coop_substrate.mesh.archive_store import Archive
from coop_substrate.mesh.topology import PARKED


def plan(arguments: Namespace) -> None:
    found = archiver.plan(reader(arguments).edge(arguments.peer), arguments.keep)
    size = f"{counted(found['sections'], 'section')} in {counted(found['lines'], 'line')}"
    due = "One is due." if found["due"] else f"One is due at {found['due_at_lines']} lines."
    answer(arguments, found, f"{found['edge']} has {size}. A seal would take {found['would_seal']}. {due}")


def _report_archive(arguments: Namespace, archive: Archive | None, message: str) -> None:
    answer(arguments, {"archive": archive.as_result() if archive else None}, message)


def _seal(arguments: Namespace, *, by_hand: bool) -> None:
    me = writer(arguments)
    edge, archive = me.edge(arguments.peer), None
    if os.path.exists(edge.transcript_file):
        with locks.holding(edge, me.name):
            if edge.turn() != PARKED and not arguments.force:
                raise Refusal("not_parked", f"{edge.id} is not parked. Nothing was sealed. Park it, or add --force.")
            archive = archiver.seal(edge, keep=arguments.keep, by_hand=by_hand)
    if not archive:
        message = f"Nothing was sealed: {edge.id} has no more than the {counted(arguments.keep, 'section')} to keep."
    elif by_hand:
        then = f"coop mesh archive commit {edge.other(me.name)} {archive.id}"
        message = f"Sealed {archive.id}.\nFinish {archive.summary_file}\nThen run: {then}"
    else:
        message = f"Sealed {archive.id}: {archive.entry['tldr']}"
    _report_archive(arguments, archive, message)


def seal(arguments: Namespace) -> None:
    _seal(arguments, by_hand=True)


def auto(arguments: Namespace) -> None:
    _seal(arguments, by_hand=False)


def commit(arguments: Namespace) -> None:
    me = writer(arguments)
    edge = me.edge(arguments.peer)
    archiver.find_archive(edge, arguments.id)
    with locks.holding(edge, me.name):
        archive = archiver.commit(edge, arguments.id)
    _report_archive(arguments, archive, f"Committed {archive.id}: {archive.entry.get('tldr')}")


def condense(arguments: Namespace) -> None:
    me = writer(arguments)
    edge, archive = me.edge(arguments.peer), None
    if os.path.exists(edge.transcript_file):
        with locks.holding(edge, me.name):
            archive = archiver.condense(edge, arguments.depth, arguments.limit)
    nothing = f"Nothing was folded: {edge.id} has fewer than two unfolded archives at depth {arguments.depth}."
    _report_archive(
        arguments, archive, f"Folded {len(archive.parents)} archives into {archive.id}." if archive else nothing
    )


def listing(arguments: Namespace) -> None:
    rows = [archive.as_result() for archive in search.archives(edges_asked_for(arguments))]
    lines = [
        f"{row['id']}  {row['edge']}  depth {row['depth']}  {one_line(str(row['tldr'] or row['status']), 100)}"
        for row in rows
    ]
    answer(arguments, {"archives": rows}, *(lines or ["Nothing has been archived."]))


def verify(arguments: Namespace) -> None:
    edge = reader(arguments).edge(arguments.peer)
    checked = archive_store.verify(edge)
    message = f"{counted(checked, 'archive')} of {edge.id} checked: all is as it was sealed."
    answer(arguments, {"edge": edge.id, "checked": checked}, message if checked else f"{edge.id} has no archives.")
