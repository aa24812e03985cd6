"""`qm remote`: setting up accounts on Matrix and Agent Update."""

from enum import StrEnum
from typing import Annotated

import typer

from quartermaster.cli.completion import Nick
from quartermaster.cli.frame import Call, command, group

app = group("Keep rooms on a chat service, for other hosts and your phone.")
add_app = group("Check the overseer's account on a service, and save it.")
app.add_typer(add_app, name="add")


class _RemoteService(StrEnum):
    MATRIX = "matrix"
    AGENT_UPDATE = "agent-update"


ServiceArgument = Annotated[_RemoteService, typer.Argument(metavar="SERVICE", help="matrix or agent-update.")]
TokenFile = Annotated[str | None, typer.Option(metavar="FILE", help="The file that holds the overseer's token.")]
TokenEnv = Annotated[str | None, typer.Option(metavar="NAME", help="Or the variable that does.")]


@command(
    add_app,
    "matrix",
    "qm remote add matrix --homeserver https://matrix.example.org --user @qm:example.org --owner @owner:example.org",
)
def add_matrix(
    call: Call,
    homeserver: Annotated[str, typer.Option(metavar="URL", help="Where its client API is.")],
    user: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Log in as this user. The password is asked for, or read from stdin."),
    ] = None,
    token_file: TokenFile = None,
    token_env: TokenEnv = None,
    owner: Annotated[str | None, typer.Option(metavar="ID", help="Your own Matrix id.")] = None,
) -> None:
    """Put the overseer on Matrix. It joins the rooms that you invite it to."""
    from coop_substrate.system.password import read_password

    call.as_owner()  # Nobody is asked for a password that can't be used.
    password = read_password(user) if user and not (token_file or token_env) else None
    token = {"token_file": token_file, "token_env": token_env, "user": user, "password": password}
    call.perform("remote_add_matrix", homeserver=homeserver, owner=owner, **token)


@command(add_app, "agent-update", "qm remote add agent-update --url https://api.example.org --token-file qm.token")
def add_agent_update(
    call: Call,
    url: Annotated[str, typer.Option("--url", metavar="URL", help="The base of its API.")],
    token_file: TokenFile = None,
    token_env: TokenEnv = None,
    desk: Annotated[bool, typer.Option("--desk", help="Make your direct chat with it the desk.")] = False,
) -> None:
    """Put the overseer on Agent Update (never run against the service)."""
    call.perform("remote_add_agent_update", url=url, token_file=token_file, token_env=token_env, desk=desk)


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
    call.perform("remote_map", service=service.value, nick=nick, address=address, remove=remove)


@command(app, "create-rooms", "qm remote create-rooms desk scout")
def create_rooms(
    call: Call,
    rooms: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ROOM]...", help="Rooms, or agents. By default, the desk and every remote agent's room."
        ),
    ] = None,
) -> None:
    """Create rooms on Matrix without encryption, and invite you and their agents."""
    call.perform("remote_create_rooms", rooms=rooms)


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
    call.perform("remote_remove", service=service.value)
