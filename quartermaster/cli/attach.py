"""`qm agent attach` and `qm agent detach`: installing and removing the hooks of a terminal agent."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import printable
from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group

if TYPE_CHECKING:
    from coop_substrate.runner.terminal.attach import Plan

app = group("")

_NEXT_STEP = {
    "claude": "Start claude in that folder, or restart it there (`claude --continue` keeps the conversation).",
    "codex": "Start codex in that folder and trust the hooks when it asks. It can be woken after its first prompt.",
}


def _preview(plan: "Plan") -> str:
    """Format the planned changes to the project's settings files as a diff."""
    lines = []
    for change in plan.changes:
        lines.append(f"{change.path}{' (new)' if change.before is None else ''}")
        for sign, additions in (("-", plan.removing), ("+", plan.adding)):
            for path, keys, _, value in additions:
                hook = value["hooks"][0]["command"] if isinstance(value, dict) else None
                lines += [f"  {sign} {'.'.join(keys)}: {hook or value}"] if path == change.path else []
    return "\n".join(lines)


@command(app, "attach", "qm agent attach coder --to claude --dir ~/src/shop")
def attach(
    call: Call,
    nick: Nick,
    to: Annotated[
        Literal["claude", "codex"] | None, typer.Option(help="Which CLI runs there. Needed the first time.")
    ] = None,
    dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project. Default: its last one, else this folder.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask before changing the project's settings.")] = False,
) -> None:
    """Connect a terminal that you work in, through hooks.

    The agent is added if it is new. Run again, it brings the hooks up to date and frees the nick.
    """
    from coop_substrate.formats.names import LOUNGE
    from coop_substrate.membership.enrol import add_member, check_free, has_lounge, provision_new_members
    from coop_substrate.runner.terminal import attach as hooks

    overseer = call.as_owner()
    root, member = overseer.home.coop, overseer.roster.find(nick)
    if member is None:
        check_free(overseer.roster, nick)
    elif member.launched:
        raise Refusal(
            "not_attached", f"{member.nick} is launched. First: qm agent set {member.nick} --runtime attached"
        )
    nick = member.nick if member else nick
    earlier = hooks.attachment(root, nick) or {}
    if not (cli := to or earlier.get("cli")):
        raise typer.BadParameter("say which CLI with --to claude or --to codex.")
    folder = os.path.abspath(dir or earlier.get("dir") or (member.folder(root) if member and member.dir else "."))
    if not os.path.isdir(folder):
        raise Refusal("bad_setting", f"--dir {folder} is not a folder. Nothing was changed.")
    room = member.room if member else nick
    joins_lounge = not (member and member.heir) and has_lounge(root, overseer.roster, room)
    plan = hooks.plan(root, nick, cli, folder, [room, LOUNGE] if joins_lounge else [room])
    if plan.changes and not call.as_json:
        print(printable(_preview(plan)), end="\n\n")
    if plan.changes and not yes:
        if call.as_json or not sys.stdin.isatty():
            raise Refusal(
                "not_confirmed", "Nothing was changed. To make these changes, add --yes.", preview=_preview(plan)
            )
        typer.confirm("Make these changes?" if member else f"Add the agent {nick}, and make these changes?", abort=True)
    if member is None:
        add_member(root, nick, {})
    provision_new_members(root, overseer.roster)
    hooks.apply_plan(root, nick, plan)
    result = {
        "ok": True,
        "nick": nick,
        "to": cli,
        "dir": folder,
        "changed": [change.path for change in plan.changes],
        "preview": _preview(plan),
    }
    call.answer(result, f"{nick} is attached to {cli} in {folder}.\n{_NEXT_STEP[cli]}")


@command(app, "detach", "qm agent detach coder")
def detach(call: Call, nick: Nick) -> None:
    """Take out what `qm agent attach` added, and nothing else."""
    from coop_substrate.runner.terminal import attach as hooks

    overseer = call.as_owner()
    root, nick = overseer.home.coop, overseer.roster.agent(nick).nick
    was_attached = hooks.attachment(root, nick) is not None
    plan = hooks.plan(root, nick)
    hooks.apply_plan(root, nick, plan)
    changed = [change.path for change in plan.changes]
    said = (
        f"{nick} is detached. Changed: {', '.join(changed) or 'nothing'}."
        if was_attached
        else f"{nick} was not attached."
    )
    call.answer({"ok": True, "nick": nick, "changed": changed}, said)
