"""`coop workspace`: make the folder of an assignment in a project ready, and print it."""

from argparse import Namespace

from coop_substrate.cli.output import print_result
from coop_substrate.rooms.reply import check_tag
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.routing.rooms import RoutedRooms


def workspace(arguments: Namespace) -> None:
    from coop_substrate.runner.attached_workspace import ready_member
    from coop_substrate.workspaces import ports

    root, tag = find_root(), check_tag(arguments.id)
    member = ready_member(root, find_nick(), tag)
    assert member.workspace is not None
    folder, first_port = member.folder(root), ports.given(root, member.workspace)
    print_result(arguments, folder, id=tag, folder=folder, branch=member.workspace.branch, first_port=first_port)


def prepare_before_showing(rooms: RoutedRooms, nick: str) -> None:
    """Make an attached agent's workspaces ready, so that a folder is there by the time that it reads of it."""
    if rooms.roster and rooms.roster.projects and (member := rooms.roster.find(nick)) and not member.launched:
        from coop_substrate.runner.attached_workspace import prepare_all  # It is slow to import.

        prepare_all(rooms.root, nick)
