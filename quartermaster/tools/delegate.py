"""The `delegate` tool: post a request and open its assignment, or defer it until other work is done."""

from dataclasses import asdict, dataclass
from typing import Any

from pydantic import Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.formats.times import LONGEST
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.rooms.stamp import check_text, new_nonce
from quartermaster.dispatch import remote_agents, request
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Terms
from quartermaster.karma import interface as karma
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.status_text import whole_number
from quartermaster.overseer import Overseer
from quartermaster.results import DelegateResult
from quartermaster.tick import dependencies
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.arguments import Key, Text, ToolArguments

DESCRIPTION = "Post a request in an agent's room and open an assignment for it. Does not wait for the agent."


class Arguments(ToolArguments):
    agent: Text = Field(description="An agent's exact nick, or a team's room.")
    request: Text = Field(description="All that the agent needs to do the work.")
    expect_minutes: float | None = Field(
        None, gt=0.00001, le=LONGEST.days * 1440, description="The normal silence, after which it is chased."
    )
    due: Text | None = Field(
        None, description="A deadline: a duration such as 2h, 17:00, a day such as friday, or an ISO time."
    )
    key: Key = None


@dataclass(frozen=True)
class OwnersTerms:
    """The terms that only the owner's own commands add. None is an argument of the tool, so no model can supply it."""

    redo_of: str | None = None
    check: str | None = None
    value: int | None = None


def terms_for(overseer: Overseer, arguments: Arguments, owners_terms: OwnersTerms) -> Terms:
    """Build a request's terms. Refuses whatever would be refused later, as far as can be told now."""
    check_text(arguments.request, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    catch_up(overseer)
    nick, room = resolve_addressee(overseer, arguments.agent)
    if owners_terms.check is not None and owners_terms.check not in (checks := overseer.config.checks):
        hint = (
            nearest(owners_terms.check, checks)
            or f" Under [checks] in {overseer.home.config}: {listed(checks) or 'none'}."
        )
        raise Refusal("unknown_check", f'There is no check "{owners_terms.check[:60]}". Nothing was sent.{hint}')
    if owners_terms.value:
        karma.require_funded(overseer.journal)
    source = "delegation" if arguments.expect_minutes else None
    given = arguments.model_dump(include={"request", "key", "expect_minutes"})
    return Terms(agent=nick, room=room, expect_source=source, **given, **asdict(owners_terms))


def _nonce(arguments: Arguments) -> str:
    return new_nonce(arguments.key and f"delegate {arguments.key}")


def run(overseer: Overseer, arguments: Arguments, owners_terms: OwnersTerms | None = None) -> DelegateResult:
    terms = terms_for(overseer, arguments, owners_terms or OwnersTerms())
    with overseer.ledger.reading():
        if ledger_deferred.find(overseer.ledger, id := overseer.ledger.id_with_nonce(_nonce(arguments))):
            raise Refusal(
                "key_conflict", f'The key "{arguments.key}" belongs to {id}, which is held. Nothing was sent.', id=id
            )
    assignment, repeated = request.send_request(overseer, terms, _nonce(arguments), overseer.actor, due=arguments.due)
    return _result(overseer, assignment, repeated=repeated)


def run_after(overseer: Overseer, arguments: Arguments, owners_terms: OwnersTerms, after: str) -> dict[str, Any]:
    """Defer the request until `after` is done, and return its row.

    If `after` is done already, return what `run` does.
    """
    terms, ledger = terms_for(overseer, arguments, owners_terms), overseer.ledger
    with ledger.reading():
        earlier = None if ledger_deferred.find(ledger, after) else ledger.get(after)
        is_retry = bool(ledger.id_with_nonce(_nonce(arguments)))
    if earlier and earlier.closed and earlier.closed.outcome != "done" and not is_retry:
        raise Refusal(
            "already_closed",
            f"{earlier.id} ended {earlier.closed.outcome}, so it will never be done. Nothing was held.",
        )
    terms = terms.model_copy(update={"after": canonical_id(after)})
    id, repeated = request.defer_request(overseer, terms, _nonce(arguments), overseer.actor, arguments.due)
    with ledger.reading():
        deferred = ledger_deferred.find(ledger, id)
    if deferred and not deferred.is_ready:
        note = (
            {"note": text}
            if (text := remote_agents.remote_check_warning(overseer, terms.check, terms.agent, terms.room))
            else {}
        )
        return {"ok": True, **deferred.row(), "state": "waiting", "repeated": repeated, **note}
    if deferred:
        dependencies.post_deferred_request(overseer, deferred)
    with ledger.reading():
        return dict(_result(overseer, ledger.get(id), repeated=repeated))


def _result(overseer: Overseer, assignment: Assignment, *, repeated: bool) -> DelegateResult:
    result: DelegateResult = {
        "ok": True,
        "id": assignment.id,
        "agent": assignment.agent or None,
        "room": assignment.room,
        "message": assignment.terms.message.citation,
        "expect_minutes": whole_number(assignment.terms.expect_minutes),
        "due_at": assignment.terms.due_at,
        "repeated": repeated,
    }
    member = overseer.roster.find(assignment.agent)
    if member and member.launched and not assignment.picked_up and not overseer.runner_is_live(member):
        result["note"] = f"{member.nick} has no runner just now, so the request waits until `qm up` starts one."
    elif warning := remote_agents.remote_check_warning(
        overseer, assignment.terms.check, assignment.agent, assignment.room
    ):
        result["note"] = warning
    return result
