"""The one list of actions, and the one place where a caller's permission, and the version that it saw, are checked.

The command line, HTTP, chat, MCP and Python are faces over `call`. An action's module is imported when the action is
first asked for, so that one command does not pay for all the others.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from importlib import import_module
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, nearest
from quartermaster.ingest.catch_up import Observation
from quartermaster.overseer import Overseer
from quartermaster.tools.action import Action, Context
from quartermaster.tools.arguments import limits_of, validated
from quartermaster.tools.principal import AUDITOR, Principal, Role, Via, not_the_owner

# The actions, by the module under `tools` that declares them.
_DECLARED_IN = {
    "fleet": ("fleet",),
    "delegate": ("delegate",),
    "follow_up": ("follow_up",),
    "heard": ("heard",),
    "close_assignment": ("close_assignment",),
    "assignments": ("assignments",),
    "brain": ("ask_owner", "note_agent", "doctor"),
    "propose_plan": ("propose_plan",),
    "owner.stuck": ("skip", "drop"),
    "owner.assignments": ("accept", "cancel", "reassign"),
    "owner.redo": ("redo",),
    "owner.reviews": ("review", "overrule"),
    "owner.landing": ("land", "discard"),
    "owner.priority": ("priority",),
    "owner.goals": ("goal_add", "goal_start", "goal_cancel", "goal_budget", "goal_show", "goal_list"),
    "owner.digest": ("digest",),
    "owner.inbox": ("say", "answer", "dismiss", "snooze", "unhide"),
    "owner.ask_back": ("ask_back",),
    "owner.permissions": ("allow", "deny"),
    "owner.pauses": ("pause", "resume"),
    "owner.schedules": ("schedule_add", "schedule_remove"),
    "owner.agents": ("agent_add", "agent_set", "agent_remove", "agent_retire", "agent_tick"),
    "owner.projects": ("project_add", "project_set", "project_remove", "project_list"),
    "owner.changes": ("changes", "diff", "workspace", "why"),
    "owner.terminals": ("agent_attach", "agent_detach", "agent_type"),
    "owner.conversations": ("agent_takeover", "agent_reset"),
    "owner.trials": ("agent_test",),
    "owner.rooms": ("room_add", "room_remove", "room_invite", "room_say"),
    "owner.karma": ("karma_fund", "karma_spend", "karma_ship"),
    "owner.remotes": (
        "remote_add_matrix",
        "remote_add_agent_update",
        "remote_map",
        "remote_create_rooms",
        "remote_remove",
    ),
    "owner.upkeep": ("tick", "sweep", "notify_test"),
    "owner.prune": ("prune",),
    "owner.checkpoints": ("journal_checkpoint", "journal_key"),
    "owner.journal": ("journal_backup", "journal_reindex"),
    "owner.proofs": ("journal_prove",),
    "owner.web": ("web_token",),
}
_MODULES = {name: module for module, names in _DECLARED_IN.items() for name in names}
NAMES = tuple(_MODULES)


def find(name: str) -> Action[Any, Any] | None:
    """Return the action of this name, if there is one."""
    return getattr(import_module(f"{__package__}.{_MODULES[name]}"), name) if name in _MODULES else None


def offered_to(principal: Principal) -> dict[str, Action[Any, Any]]:
    """Return the actions that a caller may use, by name. This imports them all."""
    return {action.name: action for action in filter(None, map(find, NAMES)) if action.allows(principal)}


def hidden_from(principal: Principal, action: Action[Any, Any]) -> list[str]:
    """Return the names of the action's arguments that this caller may not give."""
    return [
        name
        for name, only in limits_of(action.arguments).items()
        if principal.role not in only.who or principal.via not in only.via
    ]


def permitted(principal: Principal, name: str) -> Action[Any, Any]:
    """Return the action of this name, or raise Refusal if there is none or the caller may not use it."""
    action = find(name)
    if action and principal.role in action.who:
        if principal.via not in action.via:
            raise _host_only(name, principal)
        return action
    if action and principal.role is Role.AGENT:
        raise not_the_owner(principal)
    if action and principal.role is Role.AUDITOR:
        raise read_only()
    offered = offered_to(principal)
    hint = nearest(name, offered) or f" The tools: {listed(offered, len(offered))}."
    raise Refusal("unknown_tool", f'There is no tool "{name[:40]}".{hint}')


def prepare(principal: Principal, name: str, given: Mapping[str, object]) -> tuple[Action[Any, Any], Any]:
    """Check that the caller may make this call, and return the action with its validated arguments."""
    action = permitted(principal, name)
    for argument, only in limits_of(action.arguments).items():
        if given.get(argument) is not None and principal.role in only.who and principal.via not in only.via:
            raise _host_only(f"The argument {argument} of {name}", principal)
    return action, validated(action.arguments, given, hidden_from(principal, action))


def run(context: Context, action: Action[Any, Any], arguments: Any) -> Any:
    """Run a prepared call. One that gives `if_version` is refused unless its `id` still has that version."""
    if action.reads_only:
        return _run_read_only(context, action, arguments)
    if getattr(arguments, "if_version", None) is None:
        return action.run(context, arguments)
    from quartermaster.ledger.moved_on import check_version
    from quartermaster.tools.follow_up import was_sent

    overseer = context.overseer
    # The lock keeps two calls from both finding the version unchanged. The desk takes it too, so it is not held for one
    # that waits for the desk. That passes the version on instead.
    with nullcontext() if action.uses_desk else overseer.home.lock("version"):
        context.catch_up()
        with overseer.ledger.reading():
            if not was_sent(overseer.ledger, arguments.id, getattr(arguments, "key", None)):
                check_version(overseer, arguments.id, arguments.if_version, getattr(arguments, "text", ""))
        return action.run(context, arguments)


def _run_read_only(context: Context, action: Action[Any, Any], arguments: Any) -> Any:
    """Run an action that only reads. If the journal was locked, and the result has no `unreachable`, add a note."""
    observed: list[Observation] = []
    result = action.run(context._replace(observed=observed), arguments)
    if observed and (why := observed[-1].why_unrecorded()) and "unreachable" not in result:
        result["note"] = f"{result.get('note', '')} {why}".strip()
    return result


def call(context: Context, name: str, given: Mapping[str, object]) -> Any:
    """Check and run an action, and return its result.

    Raises Refusal or OSError, which each face reports in its own way.
    """
    action, arguments = prepare(context.principal, name, given)
    return run(context, action, arguments)


def call_and_report(context: Context, name: str, given: Mapping[str, object]) -> tuple[Any, str]:
    """Run an action as `call` does, and return its result together with the same in words."""
    action, arguments = prepare(context.principal, name, given)
    result = run(context, action, arguments)
    return result, action.report(context, arguments, result)


def read(overseer: Overseer, name: str, **given: object) -> Any:
    """Run an action that only reads, with no more authority than the auditor's."""
    return call(Context(overseer, AUDITOR), name, given)


def read_only() -> Refusal:
    """Build the refusal for the auditor's attempt to change something."""
    return Refusal("read_only", "The auditor's token only reads. Nothing was done.")


def _host_only(what: str, principal: Principal) -> Refusal:
    way = {Via.HTTP: "over HTTP", Via.HOST_CHAT: "in chat"}.get(principal.via, "from a line in a room")
    return Refusal("host_only", f"{what} is not taken {way}. Nothing was done. Use its qm command, on the host.")
