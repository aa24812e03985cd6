"""The owner's actions on accounts at Matrix and Agent Update.

All are for the host alone. Adding an account sends a file's contents to an address of the caller's choice, and mapping
decides whose word a stranger's messages are, in a way that would outlast a rotated token.
"""

import os
from typing import Annotated, Any, Literal, cast

from pydantic import Field, SecretStr
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.membership.enrol import provision_new_members
from coop_substrate.remote import new_rooms, setup
from coop_substrate.remote.accounts import Account, load_account
from quartermaster.dispatch import remote_agents
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import InLine, Only, Text, ToolArguments
from quartermaster.tools.owner.agent_settings import Setting
from quartermaster.tools.principal import ON_HOST, Via


class TokenArguments(ToolArguments):
    token_file: Setting | None = Field(None, description="The file that holds the overseer's token.")
    token_env: Setting | None = Field(None, description="Or the variable that does.")


class MatrixArguments(TokenArguments):
    homeserver: Text
    owner: Text | None = Field(None, description="The owner's own Matrix id.")
    user: Text | None = Field(None, description="Log in as this user, instead of giving a token.")
    # Never in a slash line, which stays in the room and the journal.
    password: Annotated[SecretStr | None, Only(via=frozenset({Via.HOST}))] = None


class AgentUpdateArguments(TokenArguments):
    url: Text
    desk: bool = Field(False, description="Make the owner's direct chat with it the desk.")


class ServiceArguments(ToolArguments):
    service: Literal["matrix", "agent-update"]


class MapArguments(ServiceArguments):
    nick: Text
    address: Annotated[Text | None, InLine.WORD] = None
    remove: bool = False


class CreateRoomsArguments(ToolArguments):
    rooms: list[Text] = Field([], description="Rooms, or agents. By default, the desk and every remote agent's room.")


class ServiceResult(TypedDict):
    ok: Literal[True]
    service: str


class AddResult(ServiceResult):
    url: str
    nick: str
    members: dict[str, str]
    code: str | None
    reason: str | None
    rooms: list[dict[str, Any]]
    ignored: list[dict[str, str]]
    waiting: int
    refused: list[str]
    note: str | None


class MapResult(ServiceResult):
    nick: str
    address: str | None
    note: str | None


class CreateRoomsResult(ServiceResult):
    rooms: list[new_rooms.RoomOnMatrix]
    note: str | None


class RemoveResult(ServiceResult):
    rooms: list[str]
    logged_out: bool


def _token_reference(context: Context, service: str, arguments: TokenArguments, user: str | None = None) -> str:
    file = arguments.token_file and os.path.join(context.folder, os.path.expanduser(arguments.token_file))
    return setup.token_reference(service, file, arguments.token_env, user)


def _add(context: Context, wanted: Account, user: str = "", password: str = "") -> AddResult:
    """Check and save an account, and return its status."""
    root, owner = context.overseer.home.coop, context.overseer.roster.owner
    account, notes = setup.add(root, wanted, user, password)
    if account.service == "matrix" and not account.address(owner):
        notes.append(f"No invitation is accepted until you say who you are: qm remote map matrix {owner} @YOU:SERVER")
    return cast(AddResult, {"ok": True, **setup.survey(root, account), "note": " ".join(notes) or None})


@action(lambda context, arguments, result: setup.format_survey(result), via=ON_HOST)
def remote_add_matrix(context: Context, arguments: MatrixArguments) -> AddResult:
    """Put the overseer on Matrix. It joins the rooms that the owner invites it to."""
    members = {context.overseer.roster.owner: arguments.owner} if arguments.owner is not None else {}
    token = _token_reference(context, "matrix", arguments, arguments.user)
    password = arguments.password.get_secret_value() if arguments.password else ""
    if bool(arguments.user) != bool(password):
        fix = "In a terminal, `qm remote add matrix --user ID` asks for the password."
        raise Refusal("bad_argument", f"A login needs both a user and a password. Nothing was saved. {fix}")
    return _add(
        context, Account("matrix", arguments.homeserver, token, members=members), arguments.user or "", password
    )


@action(lambda context, arguments, result: setup.format_survey(result), via=ON_HOST)
def remote_add_agent_update(context: Context, arguments: AgentUpdateArguments) -> AddResult:
    """Put the overseer on Agent Update (never run against the service)."""
    token = _token_reference(context, "agent-update", arguments)
    return _add(context, Account("agent-update", arguments.url, token, desk=arguments.desk))


def _describe_mapping(context: Context, arguments: MapArguments, result: MapResult) -> str:
    return f"On {result['service']}, {result['nick']} is {result['address'] or 'nobody'}."


@action(_describe_mapping, via=ON_HOST)
def remote_map(context: Context, arguments: MapArguments) -> MapResult:
    """Say whose word a sender's messages are, from now on."""
    overseer, service, address = context.overseer, arguments.service, arguments.address
    if arguments.remove == (address is not None):
        raise Refusal("bad_argument", "Give either an address or --remove.")
    provision_new_members(overseer.home.coop, overseer.roster)
    nick, notes = setup.map_member(overseer.home.coop, service, arguments.nick, address), []
    if address and (member := overseer.roster.find(nick)):
        notes.append(setup.absence_warning(overseer.home.coop, service, member.room, address.strip()))
        notes += [problem.text for problem in remote_agents.find_guest_replies(overseer, member)]
    note = "\n".join(filter(None, notes)) or None
    return {"ok": True, "service": service, "nick": nick, "address": address, "note": note}


@action(lambda context, arguments, result: new_rooms.format_rooms(result["rooms"]), via=ON_HOST)
def remote_create_rooms(context: Context, arguments: CreateRoomsArguments) -> CreateRoomsResult:
    """Create rooms on Matrix without encryption, and invite the owner and each room's far agents."""
    overseer = context.overseer
    provision_new_members(overseer.home.coop, overseer.roster)
    context.catch_up()  # A room's log is set aside when it is replaced, so all that it holds is recorded first.
    with context.progress_bar("Creating rooms", None) as update:
        rooms, notes = new_rooms.create_rooms(overseer.home.coop, overseer.roster, arguments.rooms, update)
    owner = load_account(overseer.home.coop, "matrix").address(overseer.roster.owner)
    if any(owner in room["invited"] for room in rooms):
        notes.append("Accept the invitations in your Matrix app.")
    return {"ok": True, "service": "matrix", "rooms": rooms, "note": " ".join(notes) or None}


@action(lambda context, arguments, result: setup.format_removal(result), via=ON_HOST)
def remote_remove(context: Context, arguments: ServiceArguments) -> RemoveResult:
    """Forget an account. Its rooms become local ones, and keep their lines."""
    return cast(RemoveResult, {"ok": True, **setup.remove_account(context.overseer.home.coop, arguments.service)})
