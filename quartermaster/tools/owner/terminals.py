"""The owner's actions on an agent's terminal: install its hooks, take them out, and type into its tmux pane."""

import os
import re
from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import LOUNGE
from coop_substrate.formats.text import printable, well_formed
from coop_substrate.membership.enrol import check_free, has_lounge, provision_new_members
from coop_substrate.runner.terminal import attach as hooks
from quartermaster.journal.events import PaneTyped
from quartermaster.journal.events.agents import PANE_KEYS
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import FilePath, InLine, Only, Text, ToolArguments
from quartermaster.tools.owner.agents import NickArguments, enrol
from quartermaster.tools.principal import ON_HOST, Via
from quartermaster.views import tmux

_NEXT_STEP = {
    "claude": "Start claude in that folder, or restart it there (`claude --continue` keeps the conversation).",
    "codex": "Start codex in that folder and trust the hooks when it asks. It can be woken after its first prompt.",
}


class AttachArguments(NickArguments):
    to: Literal["claude", "codex"] | None = Field(None, description="Which CLI runs there. Needed the first time.")
    dir: FilePath | None = Field(None, description="The project. Default: its last one, else the caller's folder.")
    yes: bool = Field(False, description="Change the project's settings. Otherwise the refusal has a `preview`.")
    preview: Annotated[Text | None, Only(via=frozenset({Via.HOST}))] = Field(
        None, description="Change them only if the changes are still those of this preview."
    )


class TypeArguments(ToolArguments):
    nick: Text
    text: Annotated[Text, InLine.REST] = Field("", max_length=4_000)
    press: Literal["Enter", "Escape", "Up", "Down", "C-c"] = "Enter"


class TypeResult(TypedDict):
    ok: Literal[True]
    nick: str


class DetachResult(TypeResult):
    changed: list[str]
    was_attached: bool


class AttachResult(TypeResult):
    to: str
    dir: str
    changed: list[str]
    preview: str


def _preview(plan: hooks.Plan) -> str:
    """Format the planned changes to the project's settings files as a diff."""
    lines = []
    for change in plan.changes:
        lines.append(f"{change.path}{' (new)' if change.before is None else ''}")
        for sign, additions in (("-", plan.removing), ("+", plan.adding)):
            for path, keys, _, value in additions:
                hook = value["hooks"][0]["command"] if isinstance(value, dict) else None
                lines += [f"  {sign} {'.'.join(keys)}: {hook or value}"] if path == change.path else []
    return "\n".join(lines)


def _describe_attached(context: Context, arguments: AttachArguments, result: AttachResult) -> str:
    return f"{result['nick']} is attached to {result['to']} in {result['dir']}.\n{_NEXT_STEP[result['to']]}"


@action(_describe_attached, via=ON_HOST)  # It writes hooks, which are commands, into any folder.
def agent_attach(context: Context, arguments: AttachArguments) -> AttachResult:
    """Connect a terminal that the owner works in, through hooks. The agent is added if it is new."""
    overseer = context.overseer
    root, member = overseer.home.coop, overseer.roster.find(arguments.nick)
    if member is None:
        check_free(overseer.roster, arguments.nick)
    elif member.launched:
        raise Refusal(
            "not_attached", f"{member.nick} is launched. First: qm agent set {member.nick} --runtime attached"
        )
    nick = member.nick if member else arguments.nick
    earlier = hooks.attachment(root, nick) or {}
    if not (cli := arguments.to or earlier.get("cli")):
        raise Refusal("bad_argument", "to: say which CLI, claude or codex. Nothing was changed.", missing="to")
    usual = earlier.get("dir") or (member.folder(root) if member and member.dir else ".")
    if not os.path.isdir(folder := context.path(arguments.dir or usual)):
        raise Refusal("bad_setting", f"--dir {folder} is not a folder. Nothing was changed.")
    hooks.refuse_linked_worktree(folder)
    room = member.room if member else nick
    joins_lounge = not (member and member.heir) and has_lounge(root, overseer.roster, room)
    plan = hooks.plan(root, nick, cli, folder, [room, LOUNGE] if joins_lounge else [room])
    preview = _preview(plan)
    if plan.changes and not arguments.yes:
        raise Refusal("not_confirmed", "Nothing was changed. To make these changes, add --yes.", preview=preview)
    if arguments.preview is not None and arguments.preview != well_formed(preview):
        raise Refusal("not_confirmed", "The changes are no longer those shown. Nothing was changed.", preview=preview)
    if member is None:
        enrol(context, nick, {})
    provision_new_members(root, overseer.roster)
    hooks.apply_plan(root, nick, plan)
    changed = [change.path for change in plan.changes]
    return {"ok": True, "nick": nick, "to": cli, "dir": folder, "changed": changed, "preview": preview}


def _describe_detached(context: Context, arguments: NickArguments, result: DetachResult) -> str:
    if not result["was_attached"]:
        return f"{result['nick']} was not attached."
    return f"{result['nick']} is detached. Changed: {', '.join(result['changed']) or 'nothing'}."


@action(_describe_detached)
def agent_detach(context: Context, arguments: NickArguments) -> DetachResult:
    """Take out what attaching added, and nothing else."""
    root, nick = context.overseer.home.coop, context.overseer.roster.agent(arguments.nick).nick
    was_attached = hooks.attachment(root, nick) is not None
    plan = hooks.plan(root, nick)
    hooks.apply_plan(root, nick, plan)
    changed = [change.path for change in plan.changes]
    return {"ok": True, "nick": nick, "changed": changed, "was_attached": was_attached}


# `type_into` opens a pane to the web desk's token. It does not open it to an account on a chat service.
@action(lambda context, arguments, result: f"Typed into {result['nick']}'s pane.", via=ON_HOST | {Via.HTTP})
def agent_type(context: Context, arguments: TypeArguments) -> TypeResult:
    """Type a line into an agent's tmux pane, or press a key there.

    It is journalled first, so nothing is ever typed off the record.
    """
    overseer, text, press = context.overseer, arguments.text, arguments.press
    member = overseer.roster.agent(arguments.nick)
    if not tmux.may_type(overseer, member):
        raise Refusal(
            "typing_off",
            f'Typing into {member.nick}\'s pane is off. It needs a tmux target, and type_into = ["{member.nick}"] '
            f"under [web] in {overseer.home.config.name}.",
        )
    if printable(text) != text or re.search("[\n\t]", text):
        raise Refusal("bad_argument", "Type one line, with no control characters. Nothing was typed.")
    recorded = text + ("" if text and press == "Enter" else PANE_KEYS[press])
    with overseer.home.lock("typing"):
        tmux.check_takes_input(overseer, member)
        with overseer.ledger.writing():
            context.record(None, PaneTyped(agent=member.nick, target=member.tmux, text=recorded))
        target = tmux.exact_target(member.tmux)
        if text:  # Through stdin, since tmux reads some arguments as commands and anyone can list them.
            buffer = f"quartermaster-{os.getpid()}"
            tmux.run(overseer, member, "load-buffer", "-b", buffer, "-", stdin=text)
            tmux.run(overseer, member, "paste-buffer", "-d", "-b", buffer, "-t", target)
        tmux.run(overseer, member, "send-keys", "-t", target, press)
    return {"ok": True, "nick": member.nick}
