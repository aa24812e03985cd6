"""`coop workspace`: make the folder of an assignment in a project ready, and print it."""

import os
from argparse import Namespace

from coop_substrate.cli.output import print_result
from coop_substrate.formats.errors import Refusal
from coop_substrate.rooms.reply import check_tag
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.roster.paths import Root
from coop_substrate.routing.rooms import RoutedRooms, open_rooms


def workspace(arguments: Namespace) -> None:
    from coop_substrate.isolation import bundle
    from coop_substrate.runner.attached_workspace import ready_member
    from coop_substrate.workspaces import ports

    root, tag = find_root(), check_tag(arguments.id)
    if bundle.is_inside_sandbox(root):
        folder, branch, first_port = _of_this_turn(root, find_nick(), tag)
    else:
        member = ready_member(root, find_nick(), tag)
        assert member.workspace is not None
        folder, branch, first_port = member.folder(root), member.workspace.branch, ports.given(root, member.workspace)
    print_result(arguments, folder, id=tag, folder=folder, branch=branch, first_port=first_port)


def _of_this_turn(root: Root, nick: str, tag: str) -> tuple[str, str, int | None]:
    """Return the folder, branch and first port of the one workspace that a sandbox has. Refuse any other."""
    from coop_substrate.inbox import Inbox

    with Inbox.open(root.home(nick, "inbox-brief.db"), open_rooms(root), nick) as inbox:
        inbox.catch_up()
        head = inbox.head(tag)
    if not (head and tag == os.environ.get("COOP_TAG") and "COOP_WORKSPACE" in os.environ):
        raise Refusal("no_workspace", f"This turn is not in a workspace of {tag}, and your sandbox shows no other.")
    return os.environ["COOP_WORKSPACE"], head.terms.branch, int(os.environ["COOP_PORT"])


def prepare_before_showing(rooms: RoutedRooms, nick: str) -> None:
    """Make an attached agent's workspaces ready, so that a folder is there by the time that it reads of it."""
    if rooms.roster and rooms.roster.projects and (member := rooms.roster.find(nick)) and not member.launched:
        from coop_substrate.runner.attached_workspace import prepare_all  # It is slow to import.

        prepare_all(rooms.root, nick)
