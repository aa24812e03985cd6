"""`qm journal prove` and `qm journal verify-proof`."""

from pathlib import Path
from typing import Annotated

import typer

from coop_substrate.formats.text import one_line
from quartermaster.cli.frame import Call, command, group

app = group("")


@command(app, "prove", "qm journal prove a-7 --out a-7.json")
def prove(
    call: Call,
    id: Annotated[
        str, typer.Argument(metavar="ID", help="An assignment, the first assignment of a change, or a goal.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A file that does not exist yet.")],
) -> None:
    """Write a proof of one assignment, change or goal, for an auditor."""
    call.perform("journal_prove", id=id, out=out)


@command(app, "verify-proof", "qm journal verify-proof a-7.json --key key.txt")
def verify_proof(
    call: Call,
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The proof.")],
    key: Annotated[
        str, typer.Option("--key", metavar="KEY", help="The journal's public key, or a file that holds it.")
    ],
) -> None:
    """Check a proof, and print what it proves. It needs no home."""
    from quartermaster.checkpoints.files import read_key
    from quartermaster.proofs import file, story

    public_key = read_key(key)
    with path.open("rb") as opened:
        proof = file.verify(opened.read(file.MOST_BYTES + 1), public_key, one_line(str(path), 300))
    call.answer(story.story(proof, public_key), lambda told: print(story.describe(told)))
