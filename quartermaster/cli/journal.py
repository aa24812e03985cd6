"""`qm journal`. The commands that read need no keys, and with --journal no home."""

import sys
from contextlib import nullcontext
from datetime import UTC
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.formats.text import counted
from quartermaster.cli.display import show_steps
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import progress

app = group("Read, check, export and back up the journal.")

File = Annotated[
    Path | None, typer.Option("--journal", metavar="FILE", help="Read this file, such as a backup, instead.")
]


@command(app, "log", "qm journal log --id a-7")
def log(
    call: Call,
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, max=10**9, help="The newest N events.")
    ] = 50,
    id: Annotated[str | None, typer.Option("--id", metavar="ID", help="Only this assignment's.")] = None,
    kind: Annotated[str | None, typer.Option("--kind", metavar="KIND", help="Only this kind.")] = None,
    file: File = None,
) -> None:
    """List events, oldest first."""
    import json

    from quartermaster.audit.event_text import timeline_row
    from quartermaster.journal.events import KINDS
    from quartermaster.ledger.search import find

    journal = call.journal(file)
    with journal.reading():
        found, total = find(journal, limit, id=id or "", kind=kind or "")
        events = []
        for event in reversed(found):
            data, digest = journal.as_stored(event.seq)
            events.append(timeline_row(event) | {"stream": event.stream, "data": json.loads(data), "hash": digest})
    if kind and not total and kind not in KINDS:
        raise Refusal(
            "bad_argument",
            f'No event is of the kind "{kind}".{nearest(kind, KINDS) or f" Kinds: {listed(KINDS, 50)}."}',
        )
    result: dict[str, Any] = {"ok": True, "total": total, "events": events}
    if total > len(events) or not total:
        result["note"] = (
            f"The newest {len(events)} of {total:,} events; --limit shows more." if total else "No event matches."
        )
    call.answer(
        result,
        lambda _: show_steps(events, UTC if file else call.home().load_config().timezone, with_ids=True),
    )


@command(app, "verify", "qm journal verify --checkpoint kept-checkpoints --key key.txt")
def verify(
    call: Call,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="FILE|DIR", help="A checkpoint that it must hold, or a folder of them.")
    ] = None,
    key: Annotated[
        str | None, typer.Option("--key", metavar="KEY", help="The public key of those, or a file that holds it.")
    ] = None,
    accept_loss: Annotated[
        list[str] | None,
        typer.Option(metavar="LOSS", help="Accept the restore, or a room's loss, that a refusal named."),
    ] = None,
    anchor: Annotated[
        str | None, typer.Option(metavar="SEQ:HASH", help="An earlier head that the journal must still hold.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--journal", metavar="FILE", help="Read this backup, or this .jsonl export, instead.")
    ] = None,
) -> None:
    """Check the hash chain, every close, the indexes and any checkpoints."""
    from quartermaster.audit.export import open_export
    from quartermaster.audit.verify import verify as check
    from quartermaster.checkpoints import files, report
    from quartermaster.checkpoints.checking import Against
    from quartermaster.journal.chain import Anchor

    against = None
    if checkpoint and key is not None:  # An empty path, as from an unset variable, would mean the home's own folder.
        public_key, (found, others) = files.read_key(key), files.find(Path(checkpoint))
        coop = call.home().coop if not file and Path(call.home().coop.rooms).is_dir() else None
        against = Against(found, public_key, others, coop, accept_loss or ())
    elif checkpoint is not None or key is not None or accept_loss:
        what = "A check against checkpoints needs both --checkpoint and --key. Nothing was verified."
        raise Refusal("bad_argument", what, command_hint="The owner gets the key from `qm journal key`.")
    with (
        open_export(file) if file and file.suffix == ".jsonl" else nullcontext(call.journal(file)) as journal,
        journal.reading(),
        progress("Verifying", journal.head().seq) as update,
    ):
        result = check(journal, None if anchor is None else Anchor.parse(anchor), update, against=against)
    if result["unknown_kinds"]:
        result["note"] = f"Only the hashes were checked for these unknown kinds: {listed(result['unknown_kinds'])}."
    lines = [
        f"The journal verifies: {counted(result['events'], 'event')} in one chain, "
        f"{counted(result['closes'], 'close')} citing a line under the right name,",
        "and indexes that match a full replay."
        + (" It holds the anchor." if anchor else "" if against else " Only --checkpoint can show a cut or a rewrite."),
        *(f"  {count}" for count in result["senders_text"]),
        *(report.describe(result["checkpoints"]) if result["checkpoints"] else ()),
        *(restore["text"] for restore in result["restores"]),
        result["not_proved"],
        f"Head {result['head']}",
    ]
    call.answer(result, "\n".join(lines))


@command(app, "key", "qm journal key > key.txt")
def key(
    call: Call,
    rotate: Annotated[
        bool, typer.Option("--rotate", help="Replace it, on record. This works for a lost key too.")
    ] = False,
) -> None:
    """Print the public key that checks the checkpoints, for an auditor."""
    call.answer(call.run("journal_key", rotate=rotate), lambda result: print(result["key"]))


@command(app, "checkpoint", "qm journal checkpoint --out friday.checkpoint")
def checkpoint(
    call: Call,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write it here. Only a checkpoint is overwritten.")
    ] = None,
) -> None:
    """Sign the journal as it stands, and print the checkpoint for an auditor to keep."""
    from quartermaster.checkpoints import files

    result = call.run("journal_checkpoint")
    if out:
        files.write_copy(result["checkpoint"], out)
        call.answer(
            result | {"out": str(out.absolute())}, f"Wrote a checkpoint of {counted(result['size'], 'event')} to {out}."
        )
    else:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        call.answer(result, lambda _: sys.stdout.write(result["checkpoint"]))


@command(app, "anchor", "qm journal anchor > anchor.txt")
def anchor(call: Call, file: File = None) -> None:
    """Print the journal's head as SEQ:HASH, to keep somewhere else."""
    journal = call.journal(file)
    with journal.reading():
        head = journal.head()
    call.answer({"ok": True, "anchor": str(head), "seq": head.seq, "hash": head.hash}, str(head))


@command(app, "export", "qm journal export --format csv > journal.csv")
def export(
    call: Call,
    format: Annotated[Literal["jsonl", "csv"], typer.Option(help="--json is jsonl.")] = "jsonl",
    file: File = None,
) -> None:
    """Write every event to stdout."""
    from quartermaster.audit.export import export as write

    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    write(call.journal(file), sys.stdout, "jsonl" if call.as_json else format)


@command(app, "backup", "qm journal backup ~/backups/journal-friday.db")
def backup(
    call: Call,
    target: Annotated[Path, typer.Argument(metavar="FILE", help="A file that does not exist yet.")],
) -> None:
    """Copy the journal. It is safe while `qm up` runs."""
    call.perform("journal_backup", file=target)


@command(app, "reindex", "qm journal reindex")
def reindex(call: Call) -> None:
    """Rebuild the indexes from the events, which are not touched."""
    call.perform("journal_reindex")
