"""`qm agent`: adding, changing, listing, showing and removing agents."""

import os
import shlex
from typing import Annotated, Any, Literal

import typer

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import one_line
from quartermaster.cli.agent_settings import options, options_to_settings
from quartermaster.cli.completion import Nick
from quartermaster.cli.display import catch_up_with_progress
from quartermaster.cli.fleet import describe_presence, show_agents
from quartermaster.cli.frame import Call, command, group, print_note
from quartermaster.cli.output import heading, table

app = group("Add, change and inspect agents.")


@command(app, "add", 'qm agent add coder --runtime claude --dir ~/src/shop --owns "checkout, tests"', options)
def add(
    call: Call, nick: Annotated[str, typer.Argument(metavar="NICK", help="What to call it.")], **given: Any
) -> None:
    """Add an agent, with its secret and its room."""
    from coop_substrate.membership.enrol import add_member
    from quartermaster.views import agent as view

    overseer = call.as_owner()
    given["runtime"] = given["runtime"] or ("command" if given["command"] else "attached")
    if given["runtime"] == "command" and not given["command"]:
        raise Refusal("bad_setting", "--runtime command needs --command CMD. Nothing was changed.")
    # An isolated agent is never given the folder that holds the keys. It then works in its own home.
    among_keys = given["isolation"] not in (None, "none") and overseer.home.path.is_relative_to(os.getcwd())
    if given["runtime"] != "attached" and not among_keys:
        given["dir"] = given["dir"] or "."
    member = add_member(overseer.home.coop, nick, options_to_settings(overseer.home, given))
    if member.launched:
        how = "qm up is running and takes it on." if overseer.home.up_holder() else "`qm up` runs it."
    else:
        how = f'You start it: see `qm agent attach`, or in its shell run\n  eval "$(qm agent env {member.nick})"'
    call.answer(view.details(overseer, member), f"Added {member.nick}, in the room {member.room}. {how}")
    if team := [resident for resident in overseer.roster.residents(nick) if not same(resident, nick)]:
        print_note(
            f"{nick} was the room of {listed(team)}. `qm delegate {nick}` now asks this agent, and not that team. "
            f"To undo that: qm agent remove {nick}"
        )


@command(app, "set", 'qm agent set coder --expect 1h --allow "Bash(npm test:*)"', options)
def set_(call: Call, nick: Nick, **given: Any) -> None:
    """Change an agent's settings. An empty value removes one."""
    from coop_substrate.membership.enrol import change_member
    from quartermaster.dispatch.records import restate_rooms_of
    from quartermaster.views import agent as view

    if all(value is None for value in given.values()):
        raise typer.BadParameter("give a setting to change, such as --expect 30m.")
    overseer = call.as_owner()
    before = overseer.roster.agent(nick)
    if given["command"] and not given["runtime"] and not before.launched:
        given["runtime"] = "command"
    if given["runtime"] not in (None, before.runtime):
        # Clear the old runtime's settings, and mark closed work so that the new runner does not start it again.
        given |= {
            name: given[name] or "" for name in ("command", "model", "args", "permission_mode") if getattr(before, name)
        }
        given["allowed_tools"] = given["allowed_tools"] or ([""] if before.allowed_tools else None)
        given["dir"] = given["dir"] or (None if before.dir else ".")
        catch_up_with_progress(overseer)
        restate_rooms_of(overseer, before.nick)
    changes = options_to_settings(overseer.home, given, before.allowed_tools)
    member = change_member(overseer.home.coop, nick, changes)
    call.answer(view.details(overseer, member), f"Changed {member.nick}: {', '.join(changes)}.")


@command(app, "tick", "qm agent tick manager stop")
def tick(
    call: Call,
    nick: Nick,
    action: Annotated[Literal["start", "stop"], typer.Argument(metavar="start|stop")],
    every: Annotated[str, typer.Option(metavar="DURATION", help="How often.")] = "5m",
) -> None:
    """Have an agent woken now and then to look around."""
    from coop_substrate.protocol.slash_commands import read_tick
    from coop_substrate.rooms.stamp import new_nonce

    overseer = call.as_owner()
    member, tick_arguments = overseer.roster.agent(nick), f"start {every}" if action == "start" else "stop"
    if read_tick(tick_arguments):
        member.check_can_tick()
    line = overseer.rooms.post(
        member.room, overseer.config.owner, f"@{member.nick} /tick {tick_arguments}", new_nonce()
    )
    said = (
        f"{member.nick} is woken every {every}." if action == "start" else f"{member.nick}'s standing tick is stopped."
    )
    call.answer({"ok": True, "nick": member.nick, "message": f"{member.room}:{line}"}, said)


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
        view.details(overseer, member) | {"mesh": mesh_api.agent(overseer.home.coop, member.nick)["seats"]},
        show_details,
    )


@command(app, "remove", "qm agent remove librarian")
def remove(call: Call, nick: Nick) -> None:
    """Remove an agent. Its key, home, room and history stay."""
    from coop_substrate.membership.enrol import remove_member
    from coop_substrate.runner.terminal import attach
    from quartermaster.views import agent as view

    overseer = call.as_owner()
    catch_up_with_progress(overseer)
    still_open = view.details(overseer, overseer.roster.agent(nick))["open"]
    attach.apply_plan(overseer.home.coop, nick, attach.plan(overseer.home.coop, nick))
    member = remove_member(overseer.home.coop, nick)
    result = {"ok": True, "nick": member.nick, "open": still_open}
    if still_open:
        result["note"] = f"Still open: {', '.join(still_open)}. To withdraw one: qm close ID --cancel"
    call.answer(result, f"Removed {member.nick}. Its key, home, room and history are kept.")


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
