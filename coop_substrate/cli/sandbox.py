"""`coop sandbox`: set up, check, enter and remove the agents' sandboxes."""

import os
import signal
import subprocess
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from coop_substrate import isolation
from coop_substrate.cli.output import print_notes, print_result
from coop_substrate.cli.parsing import command, subcommands
from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.isolation import access, accounts, bundle, container
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.roster.identity import find_root
from coop_substrate.roster.members import Member, Roster, load_roster
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.command import command_argv
from coop_substrate.runtimes.program import environment

_NONE_ISOLATED = "No agent is isolated. To isolate one: qm agent set NICK --isolation bwrap"


def define(group: ArgumentParser) -> None:
    commands = subcommands(group)
    for name, summary in (
        ("up", "Make the accounts and containers, and try each sandbox from inside."),
        ("down", "Remove the containers, ending whatever runs in them. Homes and accounts stay."),
        ("status", "Show the state of each isolated agent's sandbox. It changes nothing."),
    ):
        parser = command(commands, name, f"sandbox:{name}", summary, f"coop sandbox {name}")
        parser.add_argument("nick", metavar="NICK", nargs="?", help="only this agent's")
    run = command(
        commands, "run", "sandbox:run", "Run a command in an agent's sandbox.", "coop sandbox run coder claude"
    )
    run.add_argument("nick", metavar="NICK")
    run.add_argument("argv", metavar="COMMAND", nargs=REMAINDER)


def _isolated_members(arguments: Namespace) -> tuple[Root, Roster, list[Member]]:
    if bundle.is_inside_sandbox(root := find_root()):
        raise Refusal("no_isolation", "This is the inside of a sandbox. `coop sandbox` is for the owner, on the host.")
    roster = load_roster(root)
    members = [roster.agent(arguments.nick)] if arguments.nick else list(roster.agents.values())
    if arguments.nick and not members[0].is_isolated:
        raise Refusal("no_isolation", f"{members[0].nick} is not isolated: see `qm agent set NICK --isolation KIND`.")
    return root, roster, [member for member in members if member.is_isolated]


def _row(root: Root, roster: Roster, member: Member, problem: str = "") -> dict[str, object]:
    account, name, running = accounts.find(root, member.nick), None, None
    problem = problem or str(isolation.obstacle(root, member) or "")
    if member.isolation == "container":
        name = container.name_of(root, member.room)
        try:
            running = bool((found := container.inspect(root, roster, member.room)) and found["State"]["Running"])
            if not running:
                container.check_image(roster)
        except Refusal as refusal:
            problem = problem or refusal.reason
    return {
        "nick": member.nick,
        "isolation": member.isolation,
        "account": account.pw_name if account else None,
        "container": name,
        "running": running,
        "problem": problem or None,
    }


def _report(arguments: Namespace, rows: list[dict[str, object]], ok_text: str) -> None:
    def line(row: dict[str, object]) -> str:
        facts = [row["isolation"], row["account"] and f"account {row['account']}"]
        facts.append(row["container"] and f"container {row['container']} {'running' if row['running'] else 'down'}")
        return f"{row['nick']}: {', '.join(map(str, filter(None, facts)))}; {row['problem'] or ok_text}"

    if any(row["problem"] for row in rows):
        raise Refusal("no_isolation", "\n".join(map(line, rows)), sandboxes=rows)
    print_result(arguments, "\n".join(map(line, rows)) or _NONE_ISOLATED, sandboxes=rows)


def _program(member: Member) -> str:
    return (member.program() if member.runs_a_cli else command_argv(member.command))[0]


def _warn_of_missing_paths(root: Root, members: list[Member]) -> None:
    for member in members:
        missing = [path for path in access.extra_visible_paths(root, member) if not os.path.exists(path)]
        print_notes([f"{member.nick} is to see {path}, but there is nothing there." for path in missing])


def up(arguments: Namespace) -> None:
    root, roster, members = _isolated_members(arguments)
    _warn_of_missing_paths(root, members)
    provision_new_members(root, roster)
    rows = []
    for member in members:
        try:
            isolation.prepare_sandbox(root, member, environment(root, member), _program(member))
            rows.append(_row(root, roster, member))
        except (Refusal, OSError) as error:
            rows.append(_row(root, roster, member, refusal_for(error).reason))
    _report(arguments, rows, "its sandbox starts, and isolates it")


def status(arguments: Namespace) -> None:
    root, roster, members = _isolated_members(arguments)
    _warn_of_missing_paths(root, members)
    rows = [_row(root, roster, member) for member in members]
    in_use = {
        accounts.name_of(root, agent.nick)
        for agent in roster.agents.values()
        if agent.isolation in ("user", "container")
    }
    if spare := [name for name in accounts.of_this_coop(root) if name not in in_use]:
        print_notes(
            ["No agent needs these accounts now. To remove one, adding any dir that it had to the first two steps:"]
        )
        print_notes([f"  {accounts.removal_command(root, name)}" for name in spare])
    _report(arguments, rows, "nothing is seen to be in the way")


def down(arguments: Namespace) -> None:
    root, roster, members = _isolated_members(arguments)
    if arguments.nick:
        rooms = [member.room for member in members if member.isolation == "container"]
        removed = [container.name_of(root, room) for room in rooms if container.remove(root, roster, room)]
    else:
        removed = container.remove_all(root, roster) if container.was_used(root) else []
    print_result(arguments, f"Removed {', '.join(removed)}." if removed else "There was no container.", removed=removed)


def run(arguments: Namespace) -> None:
    root, roster, (member,) = _isolated_members(arguments)
    provision_new_members(root, roster)
    argv = arguments.argv[arguments.argv[:1] == ["--"] :] or ["/bin/sh"]
    try:
        sandbox = isolation.prepare_sandbox(root, member, environment(root, member), argv[0])
    except Refusal as refusal:
        raise Refusal(refusal.code, f"Nothing was run. {member.nick}: {refusal.reason}") from None
    before = list(sandbox.argv)
    if member.isolation == "container" and sys.stdin.isatty():
        before.insert(-1, "--tty")
    # In a session of its own, it can't type into the terminal that it was started from.
    child = subprocess.Popen([*before, *argv], env=sandbox.env, cwd=member.folder(root), start_new_session=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGWINCH):
        signal.signal(number, lambda number, _: os.killpg(child.pid, number))
    sys.exit(child.returncode if child.wait() >= 0 else 128 - child.returncode)
