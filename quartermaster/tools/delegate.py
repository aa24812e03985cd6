"""The `delegate` tool: post a request and open its assignment, or defer it until other work is accepted."""

from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, cast

from pydantic import BeforeValidator, Field

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from coop_substrate.formats.times import LONGEST, format_duration, parse_duration
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.protocol.priority import NORMAL, Priority
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text, new_nonce
from quartermaster.dispatch import projects, remote_agents, request
from quartermaster.dispatch.records import post_waiters
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Terms
from quartermaster.karma import interface as karma
from quartermaster.ledger import authorship
from quartermaster.ledger import deferred as ledger_deferred
from quartermaster.ledger.acceptance import STUCK, acceptance_of
from quartermaster.ledger.assignments import canonical_id
from quartermaster.ledger.status_text import describe_normal, local_time, whole_number
from quartermaster.ledger.stuck import ending_of
from quartermaster.overseer import Overseer
from quartermaster.results import DeferredResult, DelegateResult
from quartermaster.tick import deferred_requests
from quartermaster.tools.action import Context, action
from quartermaster.tools.addressees import resolve_addressee
from quartermaster.tools.arguments import HOST_ONLY, OWNERS, FilePath, Key, Only, Prose, Text, ToolArguments
from quartermaster.tools.principal import DIRECTORS, OWNER_ONLY, Role
from quartermaster.tools.reports import describe_sent

DESCRIPTION = "Post a request and open its assignment. Does not wait."


Expect = Annotated[Text | None, OWNERS, Field(description="The normal silence, as a duration such as 30m.")]
Check = Annotated[Text | None, OWNERS, Field(description="One of the [checks], to be run on `done`.")]
Value = Annotated[int | None, OWNERS, Field(ge=1, le=10**12, description="What it ships, in karma.")]
Reviewer = Annotated[Text | None, Field(description="Who must approve it.")]
Project = Annotated[
    Text | None,
    Only(who=OWNER_ONLY | {Role.SCRIPT}),
    Field(description="The project, if not the agent's own. Empty for none."),
]
After = Annotated[
    list[Text],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Arguments(ToolArguments):
    agent: Text = Field(description="An agent's exact nick, or a team's room.")
    request: Prose = Field(description="All that the agent needs.")
    expect_minutes: float | None = Field(
        None, gt=0.00001, le=LONGEST.days * 1440, description="Chase after this much silence."
    )
    due: Text | None = Field(None, description="A deadline: 2h, 5pm, friday or an ISO time.")
    priority: Priority = "normal"
    reviewer: Reviewer = None
    key: Key = None
    expect: Expect = None
    check: Check = None
    project: Project = None
    after: After = Field([], max_length=100, description="Ids to wait for.")
    value: Value = None
    # A path could name any file that the owner can read.
    files: Annotated[list[FilePath], HOST_ONLY] = Field([], description="Files to copy into the room.")


def describe_request(context: Context, arguments: object, result: Any, *, will_wait: bool = False) -> str:
    """Describe a new assignment with its normal and deadline, or say what a deferred request waits for."""
    overseer, due_at = context.overseer, result["due_at"]
    due = f" Due {local_time(due_at, overseer.now(), overseer.config.timezone)}." if due_at else ""
    if result.get("state") == "waiting":
        return f"{result['id']}: {result['standing']}.{due}"
    said = describe_sent(result, "asked")
    with overseer.ledger.reading():
        terms = overseer.ledger.get(result["id"]).terms
    if normal := result["expect_minutes"]:
        source = f" ({describe_normal(terms)})" if terms.expect_source == "learned" else ""
        said += f" It is chased after {format_duration(timedelta(minutes=normal))} of silence{source}."
    elif not result["agent"]:
        said += " The first of them that is free takes it."
    elif not will_wait:
        said += " With no --expect it is not chased, as its pace is not yet known."
    said += f" It works on {terms.project}, in the branch {terms.branch}." if terms.makes_change else ""
    return said + (f" Then {terms.reviewer} reviews it." if terms.reviewer else "") + due


@action(describe_request, description=DESCRIPTION, who=DIRECTORS)
def delegate(context: Context, arguments: Arguments) -> DelegateResult | DeferredResult:
    if arguments.files:
        _expect_minutes(arguments)  # A bad duration is refused before any file is copied.
        arguments = arguments.model_copy(update={"request": attach_files(context, arguments)})
    return _defer(context, arguments) if arguments.after else send(context, arguments)


def attach_files(context: Context, arguments: Arguments) -> str:
    """Copy files into the addressee's room, and return the request with their paths appended."""
    overseer, contents = context.overseer, []
    check_text(arguments.request, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    room = resolve_addressee(overseer, arguments.agent)[1]
    for path in arguments.files:
        try:
            with Path(context.path(path)).open("rb") as source:
                contents.append((path.name, content := source.read(MOST_TEXT_BYTES + 1)))
        except OSError as error:
            raise Refusal("bad_file", f"Could not read --file {path}: {error.strerror}. Nothing was sent.") from None
        if len(content) > MOST_TEXT_BYTES:
            raise Refusal("too_long", f"{path} is over 10 MB. Nothing was sent. Give its path in the request instead.")
    kept = [overseer.rooms.attach(room, name, content) for name, content in contents]
    return "\n".join([arguments.request.removesuffix("\n"), "", *(f"Attached: {path}" for path in kept)])


def _expect_minutes(arguments: Arguments) -> float | None:
    if arguments.expect is None:
        return arguments.expect_minutes
    if arguments.expect_minutes:
        raise Refusal("bad_argument", "Give expect or expect_minutes, and not both. Nothing was sent.")
    return parse_duration(arguments.expect).total_seconds() / 60


def terms_for(overseer: Overseer, arguments: Arguments) -> Terms:
    """Build a request's terms. Refuses whatever would be refused later, as far as can be told now."""
    minutes = _expect_minutes(arguments)
    check_text(arguments.request, "request")
    provision_new_members(overseer.home.coop, overseer.roster)
    catch_up(overseer)
    nick, room = resolve_addressee(overseer, arguments.agent)
    if arguments.check is not None and arguments.check not in (checks := overseer.config.checks):
        hint = (
            nearest(arguments.check, checks)
            or f" Under [checks] in {overseer.home.config}: {listed(checks) or 'none'}."
        )
        raise Refusal("unknown_check", f'There is no check "{arguments.check[:60]}". Nothing was sent.{hint}')
    if arguments.value:
        karma.require_funded(overseer.journal)
    reviewer = None if arguments.reviewer is None else authorship.reviewer_named(overseer, arguments.reviewer)
    authorship.check_not_reviewer(overseer, reviewer, nick, room)
    source = "delegation" if minutes else None
    given = arguments.model_dump(include={"request", "key", "check", "value", "project"})
    given["reviewer"] = reviewer
    given["priority"] = None if arguments.priority == NORMAL else arguments.priority
    terms = Terms(agent=nick, room=room, expect_minutes=minutes, expect_source=source, **given)
    return projects.in_project(overseer, terms)


def nonce_of(key: str | None) -> str:
    """Return the nonce of a request: the same for the same key, and a random one with none."""
    return new_nonce(key and f"delegate {key}")


def send(context: Context, arguments: Arguments) -> DelegateResult:
    """Post the request now, and open its assignment."""
    return send_terms(context, terms_for(context.overseer, arguments), arguments.due)


def send_terms(context: Context, terms: Terms, due: str | None) -> DelegateResult:
    """Post a request whose terms have been checked. `due` is a deadline as it was typed."""
    overseer, nonce = context.overseer, nonce_of(terms.key)
    with overseer.ledger.reading():
        if ledger_deferred.find(overseer.ledger, id := overseer.ledger.id_with_nonce(nonce)):
            raise Refusal(
                "key_conflict", f'The key "{terms.key}" belongs to {id}, which is held. Nothing was sent.', id=id
            )
    assignment, repeated = request.send_request(overseer, terms, nonce, context.actor, due=due)
    return _result(overseer, assignment, repeated=repeated)


def _defer(context: Context, arguments: Arguments) -> DelegateResult | DeferredResult:
    """Defer the request until all of `after` are accepted, and return its row. If they are already, post it now."""
    overseer = context.overseer
    terms, ledger = terms_for(overseer, arguments), overseer.ledger
    ids = tuple(dict.fromkeys(map(canonical_id, arguments.after)))
    with ledger.reading():
        for id in ids:
            if not (ledger_deferred.find(ledger, id) or ending_of(ledger, id)):
                ledger.get(id)  # It refuses an unknown id.
        forerunners = [ledger_deferred.Forerunner(id, acceptance_of(ledger, id)) for id in ids]
        is_retry = bool(ledger.id_with_nonce(nonce_of(arguments.key)))
    for earlier in forerunners:
        if earlier.stage in STUCK and not is_retry:
            raise Refusal(
                "already_closed",
                f"{earlier.name} {ledger_deferred.how_it_stands(earlier.stage)}, so it would be waited for in vain. "
                "Nothing was held.",
                command_hint=f"To redo it: {earlier.acceptance.next_steps[0].command}",
            )
    terms = terms.model_copy(update={"after": ids[0], "after_all": ids if len(ids) > 1 else None})
    return hold(context, terms, nonce_of(arguments.key), arguments.due)


def hold(context: Context, terms: Terms, nonce: str, due: str | None) -> DelegateResult | DeferredResult:
    """Record a deferred request, and post it at once if its forerunners have all passed."""
    overseer, ledger = context.overseer, context.overseer.ledger
    id, repeated = request.defer_request(overseer, terms, nonce, context.actor, due)
    with ledger.reading():
        deferred = ledger_deferred.find(ledger, id)
    for work in (earlier.work for earlier in deferred.forerunners if earlier.work) if deferred else ():
        with suppress(Refusal):  # The next tick tells it.
            post_waiters(overseer, work)
    if deferred and (not deferred.is_ready or deferred_requests.awaits_details(overseer, deferred)):
        note = (
            {"note": text}
            if (text := remote_agents.remote_check_warning(overseer, terms.check, terms.agent, terms.room))
            else {}
        )
        waiting = {"state": "waiting", "due_at": deferred.terms.due_at, "repeated": repeated}
        return cast(DeferredResult, {"ok": True, **deferred.row(), **waiting, **note})
    if deferred:
        deferred_requests.post_deferred_request(overseer, deferred)
    with ledger.reading():
        return _result(overseer, ledger.get(id), repeated=repeated)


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
