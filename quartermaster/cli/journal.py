"""`qm journal`. These commands read the journal alone: no rooms, no keys, and with --journal no home."""

import sys
from datetime import UTC
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.formats.text import counted
from quartermaster.cli.display import show_steps
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import progress, wrapped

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


@command(app, "verify", 'qm journal verify --anchor "$(cat anchor.txt)"')
def verify(
    call: Call,
    anchor: Annotated[
        str | None, typer.Option(metavar="SEQ:HASH", help="An earlier head that the journal must still hold.")
    ] = None,
    file: File = None,
) -> None:
    """Check the hash chain, every close and the indexes."""
    from quartermaster.audit.verify import verify as check
    from quartermaster.journal.chain import Anchor

    journal = call.journal(file)
    with journal.reading(), progress("Verifying", journal.head().seq) as update:
        result = check(journal, None if anchor is None else Anchor.parse(anchor), update)
    closes = counted(result["closes"], "close")
    if result["unknown_kinds"]:
        result["note"] = f"Only the hashes were checked for these unknown kinds: {listed(result['unknown_kinds'])}."
    call.answer(
        result,
        f"The journal verifies: {counted(result['events'], 'event')} in one chain, {closes} "
        "citing a line under the right name,\nand indexes that match a full replay. "
        + ("It holds the anchor." if anchor else "Only --anchor can show a removed tail or a rewrite.")
        + "".join(f"\n  {count}" for count in result["senders_text"])
        + f"\n{wrapped(result['not_proved'])}"
        + f"\nHead {result['head']}",
    )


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
