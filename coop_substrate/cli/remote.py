"""`coop remote`: putting one agent on Matrix, on a host that has no overseer."""

import argparse
from argparse import Namespace

from coop_substrate.cli import parsing
from coop_substrate.cli.output import print_notes, print_result
from coop_substrate.roster.identity import find_root


def define(parser: argparse.ArgumentParser) -> None:
    commands = parsing.subcommands(parser)
    example = (
        "coop remote add matrix --nick scout --homeserver https://matrix.example.org --user @scout:example.org "
        "--owner @owner:example.org --overseer @qm:example.org"
    )
    add = parsing.command(commands, "add", "remote:add", "Check an agent's account, and save it.", example)
    add.add_argument("service", metavar="matrix", choices=("matrix",))
    add.add_argument("--nick", required=True, help="the agent in coop.toml whose account it is")
    add.add_argument("--homeserver", required=True, metavar="URL")
    add.add_argument("--user", metavar="ID", help="log in as this user; the password is asked for, or read from stdin")
    add.add_argument("--token-file", metavar="FILE", help="or the file that holds its access token")
    add.add_argument("--token-env", metavar="NAME", help="or the variable that does")
    add.add_argument("--owner", metavar="ID", help="the owner's Matrix id; needed the first time")
    add.add_argument("--overseer", metavar="ID", help="the overseer's Matrix id; needed the first time")
    parsing.command(commands, "list", "remote:list_", "Show how the service and its rooms stand.", "coop remote list")
    summary = "Forget the account. Its rooms become local ones."
    remove = parsing.command(commands, "remove", "remote:remove", summary, "coop remote remove matrix")
    remove.add_argument("service", metavar="matrix", choices=("matrix",))


def add(arguments: Namespace) -> None:
    from coop_substrate.formats.errors import Refusal
    from coop_substrate.formats.names import OVERSEER
    from coop_substrate.membership.enrol import provision_new_members
    from coop_substrate.remote import setup
    from coop_substrate.remote.accounts import Account, load_accounts
    from coop_substrate.roster.members import load_roster
    from coop_substrate.system.password import read_password

    root = find_root()
    roster = load_roster(root)
    if not (member := roster.find(roster.current(arguments.nick))):
        raise Refusal("unknown_agent", f"Write [members.{arguments.nick[:40]}] into {root.config} first.")
    token = setup.token_reference(arguments.service, arguments.token_file, arguments.token_env, arguments.user)
    given = {roster.owner: arguments.owner, OVERSEER: arguments.overseer}
    members = {nick: address for nick, address in given.items() if address is not None}
    if members != given and arguments.service not in load_accounts(root):
        raise Refusal("bad_argument", "Give the Matrix ids of the owner and the overseer, with --owner and --overseer.")
    wanted = Account(arguments.service, arguments.homeserver, token, member.nick, members=members)
    password = read_password(arguments.user) if arguments.user else ""
    account, warnings = setup.add(root, wanted, arguments.user or "", password)
    provision_new_members(root, roster)
    found = setup.survey(root, account)
    print_result(arguments, setup.format_survey(found), **found, note=" ".join(warnings) or None)
    print_notes([] if arguments.json else warnings)


def list_(arguments: Namespace) -> None:
    from coop_substrate.remote import setup
    from coop_substrate.remote.accounts import load_accounts

    root = find_root()
    found = [setup.survey(root, account) for account in load_accounts(root).values()]
    text = "\n".join(map(setup.format_survey, found)) or "No service has been added, so every room is local."
    print_result(arguments, text, remotes=found)


def remove(arguments: Namespace) -> None:
    from coop_substrate.remote import setup

    removed = setup.remove_account(find_root(), arguments.service)
    print_result(arguments, setup.format_removal(removed), **removed)
