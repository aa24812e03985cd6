"""Rule 9: refuse words that were written for an assignment or a question as it no longer stands."""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import one_line
from quartermaster.ledger import deferred, permission_text, permissions, questions, versions
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.rows import assignment_row
from quartermaster.ledger.snapshot import Snapshot


def check_version(snapshot: Snapshot, id: str, version: str | None, text: str = "") -> None:
    """Raise Refusal unless `id` still has this version. With no version, or an id that has none, all is well.

    Call it inside a transaction.
    """
    if version is not None and versions.current(snapshot.ledger, id) not in (version, None):
        raise moved_on(snapshot, id, text)


def moved_on(snapshot: Snapshot, id: str, text: str, why: str = "has moved on since you saw it") -> Refusal:
    """Build the refusal that says how `id` stands now, and gives the owner's `text` back."""
    id = canonical_id(id)
    kept = f' You wrote: "{one_line(text, 400)}"' if text.strip() else ""
    return Refusal(
        "moved_on",
        f"{id} {why}, so nothing was sent. {_how_it_stands(snapshot, id)}{kept}",
        id=id,
        version=versions.current(snapshot.ledger, id),
        text=text,
    )


def _how_it_stands(snapshot: Snapshot, id: str) -> str:
    ledger = snapshot.ledger
    if id.startswith("q-"):
        question = questions.get(ledger.journal, id)
        work = ledger.find(question.asked.about or "")
        change = f"{work.id} has {'closed' if work.closed else 'been changed'}. " if work else ""
        return f"{change}{question.asked.asker} asked: {question.wording()}"
    if permission := permissions.find(ledger.journal, id):
        return f"The id now stands for another request:\n{permission_text.for_a_notice(permission.asked)}\n"
    if request := deferred.find(ledger, id):
        return f"Now: {request.row()['standing']}."
    work = ledger.get(id)
    standing = assignment_row(snapshot, work, snapshot.now(), observed=False)["standing"]
    return f"It is with {work.party}: {standing}" + ("" if standing[-1] in ".?!" else ".")
