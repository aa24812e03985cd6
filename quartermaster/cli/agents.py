"""`qm agent`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from coop_substrate.errors import Refusal
from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.ledger import show_agents
from quartermaster.cli.output import heading, table

if TYPE_CHECKING:
    from coop_substrate.members import Member
    from quartermaster.overseer import Overseer

app = group("Add, change and inspect agents.")


def _setting(metavar: str, summary: str) -> Any:
    return typer.Option(metavar=metavar, help=summary)


Runtime = Annotated[str | None, _setting("KIND", "attached (somebody else starts it) or command.")]
Command = Annotated[str | None, _setting("CMD", "The program: request on stdin, result on stdout.")]
Dir = Annotated[str | None, _setting("DIR", "Where it works. Default: this folder.")]
HomeRoom = Annotated[str | None, _setting("ROOM", "Its home room. Default: its nick.")]
Role = Annotated[str | None, _setting("TEXT", "What it is for.")]
Owns = Annotated[str | None, _setting("TERMS", "The subjects it looks after, with commas between.")]
Expect = Annotated[str | None, _setting("DURATION", "Its normal silence, after which it is chased.")]
Unsigned = Annotated[
    bool | None,
    typer.Option("--unsigned/--signed", help="Whether its plain `echo >>` lines count as its word."),
]
Isolation = Annotated[str | None, _setting("KIND", "Only none is available.")]


def _changes(overseer: "Overseer", given: dict[str, Any]) -> dict[str, object]:
    """The options that were given, as coop.toml holds them."""
    from coop_substrate.settings import terms
    from coop_substrate.text import well_formed

    changes = {
        key: well_formed(value) if isinstance(value, str) else value
        for key, value in given.items()
        if value is not None
    }
    if changes.get("dir"):
        folder = Path(os.path.abspath(os.path.expanduser(changes["dir"])))
        if not folder.is_dir():
            raise Refusal("bad_setting", f"--dir {folder} is not a folder. Nothing was changed.")
        inside = folder.is_relative_to(overseer.home.path)
        changes["dir"] = str(folder.relative_to(overseer.home.path) if inside else folder)
    if "owns" in changes:
        changes["owns"] = list(terms(changes["owns"]))
    return changes


def _details(overseer: "Overseer", member: "Member") -> dict[str, Any]:
    from coop_substrate.runtimes.runner import runtime_for
    from quartermaster.ledger import OPEN
    from quartermaster.tools.fleet import agent_row

    with overseer.ledger.reading():
        still_open = overseer.ledger.ids(f"{OPEN} AND agent = ?", member.nick)
    details = {
        "ok": True,
        **agent_row(overseer, member, len(still_open)),
        "open": still_open,
        "command": member.command or None,
        "dir": member.folder(overseer.home.coop),
        "unsigned": member.unsigned,
        "isolation": member.isolation,
    }
    if member.launched and (obstacle := runtime_for(overseer.home.coop, member).obstacle()):
        details["note"] = f"As things stand {member.nick} can't start: {obstacle}."
    return details


@command(app, "add", 'qm agent add librarian --command ./file-receipts.sh --expect 30m --owns "receipts, invoices"')
def add(
    call: Call,
    nick: Annotated[str, typer.Argument(metavar="NICK", help="What to call it.")],
    runtime: Runtime = None,
    command: Command = None,
    dir: Dir = None,
    room: HomeRoom = None,
    role: Role = None,
    owns: Owns = None,
    expect: Expect = None,
    unsigned: Unsigned = None,
    isolation: Isolation = None,
) -> None:
    """Add an agent, with its secret and its room."""
    given = {name: value for name, value in locals().items() if name not in ("call", "nick")}
    from coop_substrate.enrol import add_member

    overseer = call.as_owner()
    given["runtime"] = runtime or ("command" if command else "attached")
    if given["runtime"] == "command" and not command:
        raise Refusal("bad_setting", "--runtime command needs --command CMD. Nothing was changed.")
    if given["runtime"] != "attached":
        given["dir"] = dir or "."
    member = add_member(overseer.home.coop, nick, _changes(overseer, given))
    if member.launched:
        how = "qm up is running and takes it on." if overseer.home.up_holder() else "`qm up` runs it."
    else:
        how = f'You start it yourself; in its shell: eval "$(qm agent env {member.nick})"'
    call.answer(_details(overseer, member), f"Added {member.nick}, in the room {member.room}. {how}")


@command(app, "set", 'qm agent set librarian --expect 1h --role ""')
def set_(
    call: Call,
    nick: Nick,
    runtime: Runtime = None,
    command: Command = None,
    dir: Dir = None,
    room: HomeRoom = None,
    role: Role = None,
    owns: Owns = None,
    expect: Expect = None,
    unsigned: Unsigned = None,
    isolation: Isolation = None,
) -> None:
    """Change an agent's settings. An empty value removes one."""
    given = {name: value for name, value in locals().items() if name not in ("call", "nick")}
    from coop_substrate.enrol import change_member

    if all(value is None for value in given.values()):
        raise typer.BadParameter("give a setting to change, such as --expect 30m.")
    overseer = call.as_owner()
    before = overseer.roster.agent(nick)
    if command and not runtime and not before.launched:
        given["runtime"] = "command"
    if given["runtime"] not in (None, "attached") and not before.dir:
        given["dir"] = dir or "."
    changes = _changes(overseer, given)
    member = change_member(overseer.home.coop, nick, changes)
    call.answer(_details(overseer, member), f"Changed {member.nick}: {', '.join(changes)}.")


@command(app, "list", "qm agent list")
def list_(call: Call) -> None:
    """List the agents."""
    from quartermaster.tools import registry

    agents = registry.call(call.overseer(), "fleet", {})["agents"]
    empty = {} if agents else {"note": "No agent has been added yet. Add one with `qm agent add NICK`."}
    call.answer({"ok": True, "agents": agents, **empty}, lambda result: show_agents(agents))


@command(app, "show", "qm agent show librarian")
def show(call: Call, nick: Nick) -> None:
    """Show one agent's settings and open work."""
    from quartermaster.cli.ledger import caught_up

    def show_it(details: dict[str, Any]) -> None:
        heading(details["nick"])
        shown = {
            name: value for name, value in details.items() if name not in ("ok", "nick", "note", "open_assignments")
        }
        words = {name: ", ".join(value) if isinstance(value, list) else value for name, value in shown.items()}
        table(
            (),
            [
                (name.replace("_", " "), "yes" if value is True else str(value))
                for name, value in words.items()
                if value
            ],
        )

    overseer = call.overseer()
    caught_up(overseer)
    call.answer(_details(overseer, overseer.roster.agent(nick)), show_it)


@command(app, "remove", "qm agent remove librarian")
def remove(call: Call, nick: Nick) -> None:
    """Remove an agent. Its key, home, room and history stay."""
    from coop_substrate.enrol import remove_member
    from quartermaster.cli.ledger import caught_up

    overseer = call.as_owner()
    caught_up(overseer)
    still_open = _details(overseer, overseer.roster.agent(nick))["open"]
    member = remove_member(overseer.home.coop, nick)
    result = {"ok": True, "nick": member.nick, "open": still_open}
    if still_open:
        result["note"] = f"Still open: {', '.join(still_open)}. To withdraw one: qm close ID --cancel"
    call.answer(result, f"Removed {member.nick}. Its key, home, room and history are kept.")


@command(app, "env", 'eval "$(qm agent env librarian)"')
def env(call: Call, nick: Nick) -> None:
    """Print the shell lines that let `coop` speak as an agent."""
    from coop_substrate.enrol import settle_newcomers
    from coop_substrate.members import load_roster

    root = call.home().coop
    roster = load_roster(root)
    variables = {"COOP_ROOT": root.path, "COOP_NICK": roster.agent(nick).nick}
    settle_newcomers(root, roster)
    call.answer(
        {"ok": True, "env": variables},
        "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
    )
