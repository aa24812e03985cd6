"""`qm agent`: adding, changing, listing, showing and removing agents."""

import shlex
from typing import Annotated, Any, Literal

import typer

from coop_substrate.formats.text import one_line
from quartermaster.cli.agent_settings import options
from quartermaster.cli.completion import Nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.fleet import describe_presence, show_agents
from quartermaster.cli.frame import Call, command, group
from quartermaster.cli.output import heading, table

app = group("Add, change and inspect agents.")


@command(app, "add", 'qm agent add coder --runtime claude --dir ~/src/shop --owns "checkout, tests"', options)
def add(
    call: Call, nick: Annotated[str, typer.Argument(metavar="NICK", help="What to call it.")], **given: Any
) -> None:
    """Add an agent, with its secret and its room."""
    call.perform("agent_add", nick=nick, **given)


@command(app, "set", 'qm agent set coder --expect 1h --allow "Bash(npm test:*)"', options)
def set_(call: Call, nick: Nick, **given: Any) -> None:
    """Change an agent's settings. An empty value removes one."""
    if all(value is None for value in given.values()):
        raise typer.BadParameter("give a setting to change, such as --expect 30m.")
    call.perform("agent_set", nick=nick, **given)


@command(app, "tick", "qm agent tick manager stop")
def tick(
    call: Call,
    nick: Nick,
    action: Annotated[Literal["start", "stop"], typer.Argument(metavar="start|stop")],
    every: Annotated[str, typer.Option(metavar="DURATION", help="How often.")] = "5m",
) -> None:
    """Have an agent woken now and then to look around."""
    call.perform("agent_tick", nick=nick, action=action, every=every)


@command(app, "list", "qm agent list")
def list_(call: Call) -> None:
    """List the agents."""
    from quartermaster.tools import registry

    agents = registry.read(call.overseer(), "fleet")["agents"]
    empty = {} if agents else {"note": "No agent has been added yet. Add one with `qm agent add NICK`."}
    call.answer({"ok": True, "agents": agents, **empty}, lambda result: show_agents(agents))


@command(app, "show", "qm agent show librarian")
def show(call: Call, nick: Nick) -> None:
    """Show one agent's settings and open work."""
    from coop_substrate.mesh import api as mesh_api
    from quartermaster.ledger.status_text import describe_usage
    from quartermaster.views import agent as view

    def show_details(details: Any) -> None:
        heading(details["nick"])
        shown = {
            name: value for name, value in details.items() if name not in ("ok", "nick", "note", "open_assignments")
        }
        shown["mesh"] = "\n".join(
            f"{seat['topology']}: {one_line(seat['role'] or 'no role', 200)}; {seat['rating']}"
            for seat in details["mesh"]
        )
        shown["presence"] = details["presence"] and describe_presence(details)
        shown["usage"] = details["usage"] and describe_usage(details["usage"])
        texts = {name: ", ".join(value) if isinstance(value, list) else value for name, value in shown.items()}
        table(
            (),
            [
                (name.replace("_", " "), "yes" if value is True else str(value))
                for name, value in texts.items()
                if value
            ],
        )

    overseer = call.overseer()
    catch_up_with_progress(overseer)
    member = overseer.roster.agent(nick)
    call.answer(
        {**view.details(overseer, member), "mesh": mesh_api.agent(overseer.home.coop, member.nick)["seats"]},
        show_details,
    )


@command(app, "remove", "qm agent remove librarian")
def remove(call: Call, nick: Nick) -> None:
    """Remove an agent. Its key, home, room and history stay."""
    call.perform("agent_remove", nick=nick)


@command(app, "env", 'eval "$(qm agent env librarian)"')
def env(call: Call, nick: Nick) -> None:
    """Print the shell lines that let `coop` speak as an agent."""
    from coop_substrate.membership.enrol import provision_new_members
    from coop_substrate.roster.members import load_roster

    root = call.home().coop
    roster = load_roster(root)
    variables = {"COOP_ROOT": root.path, "COOP_NICK": roster.agent(nick).nick}
    provision_new_members(root, roster)
    call.answer(
        {"ok": True, "env": variables},
        "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items()),
    )
