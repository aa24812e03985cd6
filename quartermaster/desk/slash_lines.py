"""Chat as a face over the registry: the owner's slash line calls the action that it names. No brain takes part.

A line runs at most once. That it has begun is marked in the journal before the action runs, and its outcome after, so
what follows a crash is either the same reply or word that the outcome is unknown.
"""

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import nearest
from quartermaster.desk import slash_syntax
from quartermaster.desk.owner_view import OwnerView
from quartermaster.desk.slash_syntax import SlashLine
from quartermaster.journal.events import (
    Closed,
    Dropped,
    Event,
    GoalBudgetSet,
    GoalCancelled,
    ReassignOrdered,
    StoredMessage,
)
from quartermaster.ledger import permissions
from quartermaster.overseer import Overseer
from quartermaster.tools import registry
from quartermaster.tools.action import Action, Context
from quartermaster.tools.owner.assignments import carry_out_reassignment, check_reassignment, describe_reassignment
from quartermaster.tools.owner.goals import describe_budget, describe_cancel
from quartermaster.tools.principal import OWNER, Principal, Role, Via

LIST = "actions"
PREVIOUS_STEP = "previous"
# These two are older than the registry, and take looser words than it does, such as "/cancel a-7, wrong one".
_READ_AS_SENTENCES = ("answer", "cancel")
PERMITS = ("allow", "deny")
_ALWAYS = r"(?i) (?:--|\u2014)?always\Z"  # A phone turns two hyphens into a dash.
_MOST_TYPED_HERE = 50


class Outcome(NamedTuple):
    """What a slash line led to. `did` is empty unless its action was carried out."""

    did: list[str]
    remarks: list[str]


def recognise(text: str) -> SlashLine | None:
    """Return the slash line that a message is, or None if it is for the brain, as "/tmp is full" is."""
    line = slash_syntax.split(text)
    if not line or line.name == "help" or (line.name in _READ_AS_SENTENCES and line.rest):
        return None
    is_meant = line.name == LIST or not line.rest or slash_syntax.names_under(line.name) or _suggestion(line.name)
    return line if is_meant else None


def _suggestion(name: str) -> str:
    """Suggest the action that a misspelt name stands for. A very short name is close to too many."""
    return nearest(name, registry.offered_to(Principal(Role.OWNER, Via.HOST_CHAT))) if len(name) > 3 else ""


def note_typed_here(overseer: Overseer, nonce: str, text: str, folder: str) -> None:
    """Remember that the line about to be posted was typed on this host, in `folder`.

    Its stamp does not show that: the web desk and a chat service also post the owner's verified lines.
    """
    with overseer.ledger.writing():
        recent = [*_typed_here(overseer).items(), (_fingerprint(nonce, text), folder)]
        overseer.journal.set_mark("typed_here", json.dumps(dict(recent[-_MOST_TYPED_HERE:])))


def _typed_here(overseer: Overseer) -> dict[str, str]:
    return dict(json.loads(overseer.journal.mark("typed_here") or "{}"))


def _fingerprint(nonce: str | None, text: str) -> str:
    return hashlib.sha256(f"{nonce} {text.strip()}".encode(errors="replace")).hexdigest()


def handle(overseer: Overseer, message: StoredMessage, line: SlashLine, *, replied: bool) -> Outcome:
    """Answer a slash line of the owner's: run its action, list the actions, or say what is wrong with it.

    `replied` means that the room holds a reply already, as after a crash or a restored backup. Nothing is then run.
    """
    if not replied and _is_stamped(message):
        principal = _caller(overseer, message).principal
        if line.name == LIST:
            return Outcome([], [_listing(principal, line.rest.lstrip("/").lower().replace(" ", "_").replace("-", "_"))])
        if not registry.find(line.name):
            if slash_syntax.names_under(line.name):
                return Outcome([], ["Nothing was done.", _listing(principal, line.name)])
            return Outcome(
                [], [f"There is no /{line.name}. Nothing was done.{_suggestion(line.name)} /{LIST} lists all."]
            )
    return _at_most_once(
        overseer, message, line.name, lambda context: _run_line(context, message, line), replied=replied
    )


def run_calls(overseer: Overseer, message: StoredMessage, calls: list[dict[str, Any]]) -> Outcome:
    """Make some calls in the owner's name, as their slash lines would, and stop at the first that is refused.

    Each has an `action` and its `arguments`. In `after`, PREVIOUS_STEP stands for the id that the call before gave.
    """

    def run(context: Context) -> Outcome:
        whole, previous = Outcome([], []), ""
        for number, call in enumerate(calls, 1):
            given, action = dict(call["arguments"]), registry.find(call["action"])
            assert action
            if "after" in given:
                given["after"] = [previous if id == PREVIOUS_STEP else id for id in given["after"]]
            outcome, previous = _run(context, action, given, f"slash {message.citation} {number}")
            whole = Outcome(whole.did + outcome.did, whole.remarks + outcome.remarks)
            if not outcome.did and number < len(calls):
                return Outcome(whole.did, [*whole.remarks, f"I stopped there, at step {number} of {len(calls)}."])
        return whole

    return _at_most_once(overseer, message, calls[0]["action"], run)


def _is_stamped(message: StoredMessage) -> bool:
    return message.trust == "verified"


def _caller(overseer: Overseer, message: StoredMessage) -> Context:
    with overseer.ledger.reading():
        folder = _typed_here(overseer).get(_fingerprint(message.nonce, message.text))
    principal = Principal(Role.OWNER, Via.HOST_CHAT if folder else Via.ROOM)
    return Context(overseer, principal, folder=folder or str(overseer.home.path))


def _at_most_once(
    overseer: Overseer, message: StoredMessage, name: str, run: Callable[[Context], Outcome], *, replied: bool = False
) -> Outcome:
    with overseer.ledger.reading():
        last = json.loads(overseer.journal.mark("slash_line") or "{}")
    if last.get("citation") == message.citation:
        unknown = f"I was cut short in /{name}, so it may or may not have been done. I have not run it again."
        return Outcome(*last["outcome"]) if last["outcome"] else Outcome([], [unknown])
    if replied:
        return Outcome([], [])
    if not _is_stamped(message):
        return Outcome([], ["That line has no stamp, and only your stamped word calls an action. Nothing was done."])
    with suppress(Refusal):  # A bad config leaves the last good one in force.
        overseer.refresh()
    _mark(overseer, message, None)
    outcome = run(_caller(overseer, message))
    _mark(overseer, message, outcome)
    with suppress(Refusal):  # The next message may be about an agent that this one added.
        overseer.refresh()
    return outcome


def _mark(overseer: Overseer, message: StoredMessage, outcome: Outcome | None) -> None:
    with overseer.ledger.writing():
        overseer.journal.set_mark("slash_line", json.dumps({"citation": message.citation, "outcome": outcome}))


def _run_line(context: Context, message: StoredMessage, line: SlashLine) -> Outcome:
    action = registry.find(line.name)
    assert action
    try:
        registry.permitted(context.principal, action.name)
        is_allow = action.name == "allow"
        given = slash_syntax.parse(action, re.sub(_ALWAYS, " always=true", line.rest) if is_allow else line.rest)
        if action.name in PERMITS and "id" in given and "if_version" not in given:
            given["if_version"] = _permission_version(context.overseer, message, given["id"])
        if action.name == "reassign" and line.rest.split() == [given.get("id"), given.get("agent")]:
            # Such a line takes effect as it is read, or never: after a restored backup it may be long out of date.
            check_reassignment(context.overseer, *line.rest.split())
            return Outcome([], [f"/reassign {line.rest} could not be done when it was read. If it stands, repeat it."])
    except (Refusal, OSError) as error:
        return _refused(context, action, refusal_for(error))
    return _run(context, action, given, f"slash {message.citation}")[0]


def _permission_version(overseer: Overseer, message: StoredMessage, id: str) -> str:
    with overseer.ledger.reading():
        view = OwnerView.of_queued(overseer, message.citation)
        assert view  # The message is being handled.
        return view.version_of_permission(permissions.get(overseer, id))


def _run(context: Context, action: Action[Any, Any], given: dict[str, Any], key: str) -> tuple[Outcome, str]:
    """Call an action, and return its outcome and the id in its result, if any."""
    if "key" in action.arguments.model_fields:  # A restored journal knows nothing of the marks.
        given = {"key": key, **given}
    try:
        result, said = registry.call_and_report(context, action.name, given)
    except (Refusal, OSError) as error:
        return _refused(context, action, refusal_for(error)), ""
    return Outcome([said], [result.get("note") or "", result.get("warning") or ""]), result.get("id", "")


def _refused(context: Context, action: Action[Any, Any], refusal: Refusal) -> Outcome:
    remarks = [str(refusal.details.get("preview", "")), refusal.reason]
    if refusal.code == "not_confirmed":
        remarks.append("Here, that is yes=true.")
    if refusal.code == "bad_argument":
        remarks.append(f"Usage: {slash_syntax.usage(action, context.principal)}")
    return Outcome([], remarks)


def _listing(principal: Principal, prefix: str) -> str:
    """List the actions that chat offers: all in brief, or those under a name with their options."""
    offered = registry.offered_to(principal._replace(via=Via.HOST_CHAT))
    chosen = [offered[name] for name in slash_syntax.names_under(prefix) if name in offered]
    lines = [
        slash_syntax.usage(action, principal, with_options=bool(chosen))
        + ("" if action.allows(principal) else " (only from qm say or qm chat)")
        + (f"\n  {action.description}" if chosen else "")
        for action in chosen or offered.values()
    ]
    return "\n".join(lines if chosen else [*lines, f"/{LIST} NAME says what one does, and lists its options."])


def finish_order(overseer: Overseer, event: Event) -> Outcome | None:
    """Tell the agents of a `/cancel` or `/reassign`, which took effect as it was read, and say what was done.

    Returns None for any other event.
    """
    context, id, order = Context(overseer, OWNER), event.stream or "", event.data
    try:
        if isinstance(order, GoalCancelled):
            return Outcome([describe_cancel(order.id)], [])
        if isinstance(order, GoalBudgetSet):
            return Outcome([describe_budget(order.id, order.budget)], [])
        if isinstance(order, Dropped):
            return Outcome([f"{id}: cancelled before it was asked."], [])
        if isinstance(order, Closed) and order.outcome == "cancelled":
            given = {"id": id, "message": order.message.citation, "outcome": "cancelled"}
            return Outcome([f"{id}: cancelled."], [registry.call(context, "close_assignment", given).get("note", "")])
        if isinstance(order, ReassignOrdered):
            result = carry_out_reassignment(overseer, id, "", order.to)
            return Outcome([describe_reassignment(context, None, result)], [result.get("note", "")])
    except Refusal as refusal:
        return Outcome([f"{id}: your order is on record."], [refusal.reason])
    return None
