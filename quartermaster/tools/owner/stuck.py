"""The owner's `skip` and `drop`: decide for all the requests that wait for work which is stuck."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import counted
from quartermaster.ingest import waiting_lines
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import deferred, stuck
from quartermaster.ledger.acceptance import STUCK, acceptance_of
from quartermaster.ledger.assignments import LedgerReader, canonical_id
from quartermaster.overseer import Overseer
from quartermaster.tick.tick import advance
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, IfVersion, ToolArguments
from quartermaster.tools.owner.orders import post_order


class SkipArguments(ToolArguments):
    id: Id
    if_version: IfVersion = None


class DropArguments(ToolArguments):
    id: Id
    count: int | None = Field(None, ge=1, description="Refuse unless just this many requests wait for it.")
    if_version: IfVersion = None


class SkipResult(TypedDict):
    ok: Literal[True]
    id: str
    evidence: str
    asked: list[str]


class DropResult(TypedDict):
    ok: Literal[True]
    id: str
    evidence: str
    dropped: list[str]


def _describe_skip(context: Context, arguments: object, result: SkipResult) -> str:
    with (ledger := context.overseer.ledger).reading():
        asked = f" Asked {stuck.describe_all(ledger, result['asked'])}." if result["asked"] else ""
    return f"{result['id']}: skipped, so nothing waits for it now.{asked}"


def _describe_drop(context: Context, arguments: object, result: DropResult) -> str:
    with (ledger := context.overseer.ledger).reading():
        return f"{result['id']}: cancelled what waited for it, {stuck.describe_all(ledger, result['dropped'])}."


@action(_describe_skip)
def skip(context: Context, arguments: SkipArguments) -> SkipResult:
    """Let what waits for stuck work go ahead without it."""
    overseer, id = context.overseer, canonical_id(arguments.id)
    with overseer.home.lock("tick"):
        catch_up(overseer)
        with overseer.ledger.reading():
            _check_stuck(overseer.ledger, id, "skip")
            waiting = set(stuck.held_up_by(overseer.ledger, id))
        evidence, _ = _decide(overseer, waiting_lines.SKIPPED, id)
    advance(overseer)
    with overseer.ledger.reading():
        asked = [opened for opened in overseer.ledger.open().ids() if opened in waiting]
    return {"ok": True, "id": id, "evidence": evidence, "asked": asked}


@action(_describe_drop, destructive=True)
def drop(context: Context, arguments: DropArguments) -> DropResult:
    """Cancel every request that waits for stuck work, directly or not."""
    overseer, id = context.overseer, canonical_id(arguments.id)
    with overseer.home.lock("tick"):
        catch_up(overseer)
        with overseer.ledger.reading():
            _check_stuck(overseer.ledger, id, "drop")
            if not (waiting := stuck.held_up_by(overseer.ledger, id)):
                raise Refusal("nothing_waits", f"Nothing waits for {id}. Nothing was changed.")
            if arguments.count not in (None, len(waiting)):
                raise Refusal(
                    "moved_on",
                    f"You named {counted(arguments.count or 0, 'request')}, but {id} now holds up "
                    f"{stuck.describe_all(overseer.ledger, waiting)}. Nothing was changed.",
                    id=id,
                )
        evidence, dropped = _decide(overseer, waiting_lines.DROPPED, id, waiting[-1])
    return {"ok": True, "id": id, "evidence": evidence, "dropped": dropped}


def _check_stuck(ledger: LedgerReader, id: str, command: str) -> None:
    """Refuse unless this very assignment is stuck. A word on one that has been taken up again is out of date."""
    if waiting := deferred.find(ledger, id):
        other = f" Name the work that is stuck: qm {command} {waiting.stuck[0].acceptance.id}" if waiting.stuck else ""
        raise Refusal("not_stuck", f"{id} is {waiting.standing}. Nothing was changed.{other}")
    if not stuck.ending_of(ledger, id):
        ledger.get(id)  # It refuses an unknown id.
    acceptance = acceptance_of(ledger, id)
    stands = deferred.how_it_stands(acceptance.stage)
    if acceptance.id != id:
        other = f" If you mean that: qm {command} {acceptance.id}" if acceptance.stage in STUCK else ""
        raise Refusal(
            "moved_on", f"{acceptance.id} stands for {id} now, and {stands}. Nothing was changed.{other}", id=id
        )
    if acceptance.stage not in STUCK:
        raise Refusal("not_stuck", f"{id} {stands}, so it is not stuck. Nothing was changed.")


def _decide(overseer: Overseer, command: str, id: str, *more: str) -> tuple[str, list[str]]:
    """Post the owner's line at the desk. Return its citation, and the ids on which it was recorded."""
    with overseer.ledger.reading():
        ending = stuck.ending_of(overseer.ledger, id)
    assert ending
    return post_order(overseer, id, " ".join([f"/{command}", id, ending.citation, *more]))
