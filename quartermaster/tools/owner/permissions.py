"""The owner's answers to a permission request: allow it, or deny it."""

import time
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER, same
from coop_substrate.formats.text import one_line
from coop_substrate.protocol.grammar import TRY_AGAIN
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.permissions import Outcome
from coop_substrate.protocol.records import PermitRecord
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.ingest.catch_up import catch_up
from quartermaster.ledger import permission_text, permissions
from quartermaster.ledger.permissions import Permission
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import IfVersion, InLine, Text, ToolArguments

RECEIPT_SECONDS = 3.0
_POLL_SECONDS = 0.02
_MOST_REASON_CHARACTERS = 4_000


class _Arguments(ToolArguments):
    id: Annotated[Text, Field(description="A permission request, such as p-1.")]
    if_version: IfVersion = None


class AllowArguments(_Arguments):
    always: bool = Field(False, description="Also save the rule that the request shows.")


class DenyArguments(_Arguments):
    reason: Annotated[Text, InLine.REST] = Field("", max_length=_MOST_REASON_CHARACTERS, description="For the agent.")


class PermitResult(TypedDict):
    ok: Literal[True]
    id: str
    agent: str
    about: list[str]
    message: str
    outcome: str | None  # The runner's receipt. None if it did not come in time.
    saved: list[str]  # The rules that were added to the agent's `allowed_tools`.
    note: NotRequired[str]


def _describe_allowed(context: Context, arguments: AllowArguments, result: PermitResult) -> str:
    received = f", and {result['agent']} has gone ahead" if result["outcome"] else ""
    return f"{result['id']} is allowed{received}.{_describe_saved(result['agent'], result['saved'])}"


def _describe_saved(agent: str, rules: list[str]) -> str:
    return f" From now on {agent} may use: {', '.join(rules)}" if rules else ""


def _describe_denied(context: Context, arguments: DenyArguments, result: PermitResult) -> str:
    received = f", and {result['agent']} has been told" if result["outcome"] else ""
    return f"{result['id']} is denied{received}. Nothing ran."


@action(_describe_allowed, destructive=True)
def allow(context: Context, arguments: AllowArguments) -> PermitResult:
    """Let an agent make the tool call that it asked about."""
    return _answer(context, arguments.id, PermitRecord(allow=True, always=arguments.always))


@action(_describe_denied)
def deny(context: Context, arguments: DenyArguments) -> PermitResult:
    """Refuse an agent the tool call that it asked about."""
    return _answer(context, arguments.id, PermitRecord(reason=arguments.reason.strip()))


def _answer(context: Context, id: str, record: PermitRecord) -> PermitResult:
    """Post the owner's answer, save its rules, and wait for the runner's receipt. Raises Refusal if it came late."""
    overseer = context.overseer
    with overseer.home.lock("permit"):  # Or two answers at once could both find it pending.
        context.catch_up()
        with overseer.ledger.reading():
            permission = permissions.get(overseer, id)
            _check_answerable(overseer, permission, record)
        asked = permission.asked
        permission = _post(overseer, permission, record._replace(request=asked.digest, by=context.actor))
        saved = _save_rules(context, permission) if record.always else []
    assert permission.answer
    citation = permission.answer.message.citation
    permission = _await_receipt(overseer, permission)
    result: PermitResult = {
        "ok": True,
        "id": permission.id,
        "agent": asked.agent,
        "about": list(asked.about),
        "message": citation,
        "outcome": permission.end.outcome if permission.end else None,
        "saved": saved,
    }
    with overseer.ledger.reading():
        if permission.end and permission.end.outcome != (Outcome.ALLOWED if record.allow else Outcome.DENIED):
            how = permission_text.how_it_stands(overseer, permission)
            raise _too_late(overseer, permission, how, _describe_saved(asked.agent, saved))
        if not permission.end and _has_no_runner(overseer, permission):
            result["note"] = f"{asked.agent}'s runner has stopped. {_retry(overseer, permission)[1]}".strip()
        elif not permission.end:
            result["note"] = f"{asked.agent}'s runner has not confirmed it yet. To check: qm show {permission.id}"
    return result


def _check_answerable(overseer: Overseer, permission: Permission, record: PermitRecord) -> None:
    id, agent, state = permission.id, permission.asked.agent, permissions.state_of(overseer, permission)
    how = permission_text.how_it_stands(overseer, permission)
    kept = f' You wrote: "{one_line(record.reason, 400)}"' if record.reason else ""
    if state in (Outcome.EXPIRED, Outcome.WITHDRAWN):
        raise _too_late(overseer, permission, how, kept)
    if state != permissions.PENDING:
        raise Refusal("already_closed", f"{id} {how}. Only the first answer counts.{kept}", id=id)
    if record.allow and _has_no_runner(overseer, permission):  # A denial still goes through, and clears the item.
        raise _too_late(overseer, permission, f"is no longer held, since {agent}'s runner has stopped")
    if record.always and not permission.asked.rules:
        raise Refusal("no_rule", f"{id} offers no rule to save. Nothing was done. To allow it once: qm allow {id}")


def _has_no_runner(overseer: Overseer, permission: Permission) -> bool:
    """Return whether the agent is one that this host runs, and nothing runs it. Another host's runner can't be seen."""
    member = overseer.roster.find(permission.asked.agent)
    return member is not None and member.launched and not overseer.runner_is_live(member)


def _too_late(overseer: Overseer, permission: Permission, how: str, more: str = "") -> Refusal:
    command, advice = _retry(overseer, permission)
    reason = " ".join(filter(None, [f"{permission.id} {how}. Nothing ran.", more.strip(), advice]))
    return Refusal("too_late", reason, id=permission.id, retry=command or None)


def _retry(overseer: Overseer, permission: Permission) -> tuple[str, str]:
    """Return the command that has the agent try again, and a sentence that offers it. Both are empty if none would."""
    agent, now = permission.asked.agent, overseer.now()
    if not (member := overseer.roster.find(agent)):
        return "", ""
    own = [work for work in filter(None, map(overseer.ledger.find, permission.asked.about)) if same(work.agent, agent)]
    work = next((work for work in own if not work.closed), next(iter(own), None))
    is_stopped = _has_no_runner(overseer, permission)
    if work is None:
        command = "" if permission.asked.about else f'qm room say {member.room} "@{agent} {TRY_AGAIN}"'
    elif work.closed:
        command = f'qm redo {work.id} "{TRY_AGAIN}"'
    else:  # Only an amendment reaches an agent that has gone on without the call.
        is_stuck = work.state(now) in (State.STALLED, State.IDLE)
        command = f'qm follow-up {work.id} "{TRY_AGAIN}"' + ("" if is_stuck else " --amend")
    return command, f"To retry{', once `qm up` runs' if is_stopped else ''}: {command}" if command else ""


def _post(overseer: Overseer, permission: Permission, record: PermitRecord) -> Permission:
    """Post the `/permit` line, and return the request once the journal has that answer. Raises Refusal."""
    room, error = permission.asked.message.room, None
    try:
        overseer.rooms.post(room, OVERSEER, record.line(), new_nonce(f"permit {record.request}"))
    except Refusal as refusal:
        error = refusal  # The post may have been stored all the same.
    permission = _read_again(overseer, permission)
    if not (answer := permission.answer):
        unknown = f"The answer was posted, but the room {room} could not be read back. See `qm show {permission.id}`."
        raise error or Refusal("unknown_outcome", unknown)
    if (answer.allow, answer.always) != (record.allow, record.always):
        raise Refusal("already_closed", f"An earlier answer to {permission.id} was on its way, and only that counts.")
    return permission


def _read_again(overseer: Overseer, permission: Permission) -> Permission:
    catch_up(overseer, [permission.asked.message.room])
    with overseer.ledger.reading():
        return permissions.get(overseer, permission.id)


def _save_rules(context: Context, permission: Permission) -> list[str]:
    """Add the request's rules to its agent's `allowed_tools`, as `qm agent set --allow` would."""
    from quartermaster.tools.owner.agent_settings import SettingsArguments
    from quartermaster.tools.owner.agents import agent_set

    asked = permission.asked
    try:
        context.overseer.refresh()
        agent_set.run(context, SettingsArguments(nick=asked.agent, allowed_tools=list(asked.rules)))
    except Refusal as refusal:
        reason = f"{asked.id} is allowed this once, but its rule was not saved: {refusal.reason}"
        raise Refusal(refusal.code, reason, id=asked.id) from None
    return list(asked.rules)


def _await_receipt(overseer: Overseer, permission: Permission) -> Permission:
    deadline = time.monotonic() + RECEIPT_SECONDS
    while not permission.end and time.monotonic() < deadline and not _has_no_runner(overseer, permission):
        time.sleep(_POLL_SECONDS)
        permission = _read_again(overseer, permission)
    return permission
