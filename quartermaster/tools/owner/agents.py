"""The owner's actions on agents: add, change, remove, retire, and wake now and then."""

import time
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.membership.enrol import add_member, change_member, remove_member
from coop_substrate.protocol.slash_commands import USUAL_TICK, read_tick
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.members import Member
from coop_substrate.roster.runtime_kinds import CLI_PROGRAMS, RUNS_A_COMMAND
from coop_substrate.runner.terminal import attach
from quartermaster.dispatch.handover import complete_retirements
from quartermaster.dispatch.records import restate_rooms_of
from quartermaster.dispatch.remote_agents import describe_remote_heir, room_seen_by
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import HOST_ONLY, InLine, Text, ToolArguments, limits_of
from quartermaster.tools.owner.agent_settings import SettingsArguments, configured_event, stored_form
from quartermaster.tools.owner.rule_presets import coding_preset
from quartermaster.views import agent as view
from quartermaster.views.projects import check_is_local, sandbox_gap
from quartermaster.views.shared_folders import shared_folders

_PATIENCE_SECONDS = 5


class NickArguments(ToolArguments):
    nick: Text


class TickArguments(NickArguments):
    action: Literal["start", "stop"]
    every: Annotated[Text, InLine.REST] = USUAL_TICK


class AddArguments(SettingsArguments):
    preset: Text | None = Field(None, description="A coding agent's name, such as claude, with fixed settings.")


class AddResult(view.AgentDetails):
    warning: NotRequired[str]


class SetResult(AddResult):
    changed: list[str]


class RemoveResult(TypedDict):
    ok: Literal[True]
    nick: str
    open: list[str]
    note: NotRequired[str]


class TickResult(TypedDict):
    ok: Literal[True]
    nick: str
    message: str


class RetireResult(TickResult):
    heir: str | None


def enrol(context: Context, nick: str, settings: Mapping[str, object]) -> Member:
    """Add an agent to coop.toml, and record that. If the journal can't be written, nothing is added."""
    with context.changing_settings():
        member = add_member(context.overseer.home.coop, nick, settings)
        context.record_settings(configured_event(member.nick, "added", settings), ("members", member.nick))
    return member


def _expand_preset(context: Context, given: dict[str, Any], runtime: str) -> str:
    """Replace `allow_preset` among the given settings with its rules, and return a warning of what it left out."""
    if not given.pop("allow_preset"):
        return ""
    preset = coding_preset(runtime, context.overseer.config.checks)
    given["allowed_tools"] = [*(given["allowed_tools"] or ()), *preset.rules] or None
    return preset.warning


def _name_project(context: Context, nick: str, given: dict[str, Any]) -> None:
    """Replace the project among the given settings with its own spelling, or refuse one that the agent can't use."""
    if given["project"]:
        given["project"] = context.overseer.roster.project(given["project"], "Nothing was changed.").name
        check_is_local(context.overseer, nick, "Nothing was changed.")


def _warn_of_shared_folder(context: Context, nick: str) -> str:
    """Return a warning, with the commands that fix it, if the agent works in another's folder."""
    context.overseer.refresh()
    return "".join(
        f"{shared.text} To do that: " + " && ".join(f"qm {arguments}" for arguments in shared.fix)
        for shared in shared_folders(context.overseer)
        if nick in shared.nicks
    )


def _warn_of_sandbox_gap(context: Context, nick: str) -> str:
    """Return a warning if the agent is an isolated author whose reviewer is not isolated, or is that reviewer."""
    context.overseer.refresh()
    gaps = (sandbox_gap(context.overseer, project) for project in context.overseer.roster.projects.values())
    return " ".join(gap.warning for gap in gaps if gap and nick in gap.nicks)


def _describe_rules(arguments: SettingsArguments, result: AddResult) -> str:
    rules = result["allowed_tools"] if arguments.allow_preset else []
    return "".join(["\nIt may use these without asking:" * bool(rules), *(f"\n  {rule}" for rule in rules)])


def _describe_added(context: Context, arguments: SettingsArguments, result: AddResult) -> str:
    nick = result["nick"]
    if result["runtime"] != "attached":
        how = "qm up is running, and will start it." if context.overseer.home.up_holder() else "`qm up` runs it."
    else:
        how = f'You start it: see `qm agent attach`, or in its shell run\n  eval "$(qm agent env {nick})"'
    where = f" and the project {result['project']}" if result["project"] else ""
    return f"Added {nick}, in the room {result['room']}{where}. {how}{_describe_rules(arguments, result)}"


def _preset_settings(arguments: AddArguments) -> dict[str, str]:
    """Return the fixed settings of a preset, which a token may add. Raises Refusal.

    The agent works in its own home. It is refused what it would have to ask for, since a token could also say yes.
    """
    if arguments.preset not in CLI_PROGRAMS:
        raise Refusal("bad_setting", f"The presets are {listed(CLI_PROGRAMS)}. Nothing was changed.")
    for name, only in limits_of(AddArguments).items():
        if only == HOST_ONLY and getattr(arguments, name) is not None:
            raise Refusal("bad_setting", f"A preset takes no {name}. Nothing was changed. Give a runtime instead.")
    return {"runtime": arguments.preset, "prompts": "deny"}


@action(_describe_added)
def agent_add(context: Context, arguments: AddArguments) -> AddResult:
    """Add an agent, with its secret and its room."""
    overseer, nick, given = context.overseer, arguments.nick, arguments.model_dump(exclude={"nick", "preset"})
    if arguments.preset is not None:
        given |= _preset_settings(arguments)
    given["runtime"] = given["runtime"] or ("command" if given["command"] else "attached")
    if given["runtime"] in RUNS_A_COMMAND and not given["command"]:
        raise Refusal("bad_setting", f"--runtime {given['runtime']} needs --command CMD. Nothing was changed.")
    # An isolated agent is never given the folder that holds the keys. It then works in its own home.
    among_keys = given["isolation"] not in (None, "none") and overseer.home.path.is_relative_to(context.path("."))
    if given["runtime"] != "attached" and not (among_keys or arguments.preset):
        given["dir"] = given["dir"] or "."
    _name_project(context, nick, given)
    warnings = [_expand_preset(context, given, given["runtime"])]
    member = enrol(context, nick, stored_form(overseer.home, given, start=context.folder))
    result = cast(AddResult, view.details(overseer, member))
    if team := [resident for resident in overseer.roster.residents(nick) if not same(resident, nick)]:
        warnings.append(
            f"{nick} was the room of {listed(team)}. `qm delegate {nick}` now asks this agent, and not that team. "
            f"To undo that: qm agent remove {nick}"
        )
    warnings += [_warn_of_shared_folder(context, member.nick), _warn_of_sandbox_gap(context, member.nick)]
    if any(warnings):
        result["warning"] = " ".join(filter(None, warnings))
    return result


def _describe_set(context: Context, arguments: SettingsArguments, result: SetResult) -> str:
    if not result["changed"]:
        return "Nothing was changed."
    return f"Changed {result['nick']}: {', '.join(result['changed'])}.{_describe_rules(arguments, result)}"


@action(_describe_set)
def agent_set(context: Context, arguments: SettingsArguments) -> SetResult:
    """Change an agent's settings. An empty value removes one."""
    overseer, nick, given = context.overseer, arguments.nick, arguments.model_dump(exclude={"nick"})
    if all(value is None for value in given.values()):
        raise Refusal("bad_argument", "Give a setting to change, such as expect. Nothing was changed.")
    before = overseer.roster.agent(nick)
    _name_project(context, before.nick, given)
    if given["command"] and not given["runtime"] and not before.launched:
        given["runtime"] = "command"
    if given["runtime"] not in (None, before.runtime):
        # Clear the old runtime's settings, and mark closed work so that the new runner does not start it again.
        given |= {
            name: given[name] or "" for name in ("command", "model", "args", "permission_mode") if getattr(before, name)
        }
        given["allowed_tools"] = given["allowed_tools"] or ([""] if before.allowed_tools else None)
        given["dir"] = given["dir"] or (None if before.dir else ".")
        context.catch_up()
        restate_rooms_of(overseer, before.nick)
    warning = _expand_preset(context, given, given["runtime"] or before.runtime)
    changes = stored_form(overseer.home, given, before.allowed_tools, context.folder)
    with context.changing_settings():
        member = change_member(overseer.home.coop, nick, changes)
        if member != before:
            context.record_settings(configured_event(member.nick, "changed", changes), ("members", member.nick))
    result = cast(SetResult, {**view.details(overseer, member), "changed": list(changes)})
    if changes.keys() & {"dir", "project"}:
        warning = f"{warning} {_warn_of_shared_folder(context, member.nick)}".strip()
    if changes.keys() & {"isolation", "project"}:
        warning = f"{warning} {_warn_of_sandbox_gap(context, member.nick)}".strip()
    if warning:
        result["warning"] = warning
    return result


@action(lambda context, arguments, result: f"Removed {result['nick']}. Its key, home, room and history are kept.")
def agent_remove(context: Context, arguments: NickArguments) -> RemoveResult:
    """Remove an agent. Its key, home, room and history stay."""
    overseer, nick = context.overseer, arguments.nick
    context.catch_up()
    still_open = view.details(overseer, overseer.roster.agent(nick))["open"]
    with context.changing_settings():
        attach.apply_plan(overseer.home.coop, nick, attach.plan(overseer.home.coop, nick))
        member = remove_member(overseer.home.coop, nick)
        context.record_settings(configured_event(member.nick, "removed", {}), ("members", member.nick))
    result: RemoveResult = {"ok": True, "nick": member.nick, "open": still_open}
    if still_open:
        result["note"] = f"Still open: {', '.join(still_open)}. To withdraw one: qm close ID --cancel"
    for project in (project for project in overseer.roster.projects.values() if same(project.reviewer, member.nick)):
        another = f"It was {project.name}'s reviewer. Name another: qm project set {project.name} --reviewer NICK"
        result["note"] = f"{result.get('note', '')}\n{another}".strip()
    return result


def _describe_retirement(context: Context, arguments: NickArguments, result: RetireResult) -> str:
    overseer, nick = context.overseer, result["nick"]
    if not (heir := result["heir"]):
        return f"{nick} is in a turn, and retires when that has ended. You will be told."
    launched = overseer.roster.agent(heir).launched
    start = "" if launched else f" You start it: see `qm agent attach {heir}` or `qm agent env {heir}`."
    start = f" {elsewhere}" if (elsewhere := describe_remote_heir(overseer, heir)) else start
    return f"{nick} has retired to the room elders, and {heir} carries on.{start}"


@action(_describe_retirement, destructive=True)
def agent_retire(context: Context, arguments: NickArguments) -> RetireResult:
    """Have an heir take over, between the agent's turns."""
    overseer = context.overseer
    member = overseer.roster.active_agent(arguments.nick)
    context.catch_up()  # Lets a room just created on a remote service replace the local one before the post.
    room = room_seen_by(overseer, member.room, member.nick)
    line = overseer.rooms.post(room, overseer.config.owner, f"@{member.nick} /retire", new_nonce())
    context.catch_up()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    complete_retirements(overseer)
    while not (heir := overseer.roster.agent(member.nick).heir) and time.monotonic() < deadline:
        time.sleep(0.1)  # The agent's runner creates the heir, at once if the agent is idle.
        overseer.refresh()
    context.catch_up()
    return {"ok": True, "nick": member.nick, "heir": heir or None, "message": f"{room}:{line}"}


def _describe_tick(context: Context, arguments: TickArguments, result: TickResult) -> str:
    if arguments.action == "start":
        return f"{result['nick']} is woken every {arguments.every}."
    return f"{result['nick']}'s standing tick is stopped."


@action(_describe_tick)
def agent_tick(context: Context, arguments: TickArguments) -> TickResult:
    """Have an agent woken now and then to look around."""
    overseer, order = context.overseer, f"start {arguments.every}" if arguments.action == "start" else "stop"
    member = overseer.roster.agent(arguments.nick)
    if read_tick(order):
        member.check_can_tick()
    room = room_seen_by(overseer, member.room, member.nick)
    line = overseer.rooms.post(room, overseer.config.owner, f"@{member.nick} /tick {order}", new_nonce())
    return {"ok": True, "nick": member.nick, "message": f"{room}:{line}"}
