"""`qm remote`: setting up accounts on Matrix and Agent Update."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from coop_substrate.formats.errors import Refusal
from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group

if TYPE_CHECKING:
    from coop_substrate.remote.accounts import Account
    from coop_substrate.roster.paths import Root

app = group("Keep rooms on Matrix or Agent Update, for other hosts and your phone.")
add_app = group("Check the overseer's account on a service, and save it.")
app.add_typer(add_app, name="add")


class _RemoteService(StrEnum):
    MATRIX = "matrix"
    AGENT_UPDATE = "agent-update"


ServiceArgument = Annotated[_RemoteService, typer.Argument(metavar="SERVICE", help="matrix or agent-update.")]
TokenFile = Annotated[str | None, typer.Option(metavar="FILE", help="The file that holds the overseer's token.")]
TokenEnv = Annotated[str | None, typer.Option(metavar="NAME", help="Or the variable that does.")]


def _add(call: Call, root: "Root", wanted: "Account", owner: str) -> None:
    """Check and save an account, then print its status."""
    from coop_substrate.remote import setup

    account, notes = setup.add(root, wanted)
    if account.service == _RemoteService.MATRIX and not account.address(owner):
        notes.append(f"No invitation is accepted until you say who you are: qm remote map matrix {owner} @YOU:SERVER")
    found = setup.survey(root, account)
    call.answer({"ok": True, **found, "note": " ".join(notes) or None}, setup.format_survey(found))


@command(
    add_app,
    "matrix",
    "qm remote add matrix --homeserver https://matrix.example.org --token-file qm.token --owner @owner:example.org",
)
def add_matrix(
    call: Call,
    homeserver: Annotated[str, typer.Option(metavar="URL", help="Where its client API is.")],
    token_file: TokenFile = None,
    token_env: TokenEnv = None,
    owner: Annotated[str | None, typer.Option(metavar="ID", help="Your own Matrix id.")] = None,
) -> None:
    """Put the overseer on Matrix. It joins the rooms that you invite it to."""
    from coop_substrate.remote.accounts import Account
    from coop_substrate.remote.setup import token_reference

    overseer = call.as_owner()
    members = {overseer.roster.owner: owner} if owner is not None else {}
    wanted = Account(_RemoteService.MATRIX.value, homeserver, token_reference(token_file, token_env), members=members)
    _add(call, overseer.home.coop, wanted, overseer.roster.owner)


@command(add_app, "agent-update", "qm remote add agent-update --url https://api.example.org --token-file qm.token")
def add_agent_update(
    call: Call,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="The base of its API.")],
    token_file: TokenFile = None,
    token_env: TokenEnv = None,
    desk: Annotated[bool, typer.Option("--desk", help="Make your direct chat with it the desk.")] = False,
) -> None:
    """Put the overseer on Agent Update. This has only been run against a stand-in."""
    from coop_substrate.remote.accounts import Account
    from coop_substrate.remote.setup import token_reference

    overseer = call.as_owner()
    wanted = Account(_RemoteService.AGENT_UPDATE.value, url, token_reference(token_file, token_env), desk=desk)
    _add(call, overseer.home.coop, wanted, overseer.roster.owner)


@command(app, "map", "qm remote map matrix scout @scout:example.org")
def map_(
    call: Call,
    service: ServiceArgument,
    nick: Nick,
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="A Matrix id, or an agent's name on Agent Update.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="It is nobody there from now on.")] = False,
) -> None:
    """Say whose word a sender's messages are, from now on."""
    from coop_substrate.membership.enrol import provision_new_members
    from coop_substrate.remote.setup import absence_warning, map_member
    from quartermaster.dispatch import remote_agents

    if remove == (address is not None):
        raise Refusal("bad_argument", "Give either an address or --remove.")
    overseer = call.as_owner()
    provision_new_members(overseer.home.coop, overseer.roster)
    nick = map_member(overseer.home.coop, service.value, nick, address)
    notes = []
    if address and (member := overseer.roster.find(nick)):
        notes.append(absence_warning(overseer.home.coop, service.value, member.room, address.strip()))
        notes += [problem.text for problem in remote_agents.find_guest_replies(overseer, member)]
    note = "\n".join(filter(None, notes)) or None
    result = {"ok": True, "service": service.value, "nick": nick, "address": address, "note": note}
    call.answer(result, f"On {service.value}, {nick} is {address or 'nobody'}.")


@command(app, "list", "qm remote list")
def list_(call: Call) -> None:
    """Show how each service stands, its rooms, and those that were passed over."""
    from coop_substrate.remote import setup
    from coop_substrate.remote.accounts import load_accounts

    root = call.home().coop
    found = [setup.survey(root, account) for account in load_accounts(root).values()]
    text = "\n".join(map(setup.format_survey, found)) or "No service has been added, so every room is local."
    call.answer({"ok": True, "remotes": found}, text)


@command(app, "remove", "qm remote remove matrix")
def remove(call: Call, service: ServiceArgument) -> None:
    """Forget an account. Its rooms become local ones, and keep their lines."""
    from coop_substrate.remote import setup

    rooms = setup.remove_account(call.as_owner().home.coop, service.value)
    result = {"ok": True, "service": service.value, "rooms": rooms}
    call.answer(result, setup.format_removal(service.value, rooms))
