"""`coop brief`: print the agent's briefing."""

import os
from argparse import Namespace
from contextlib import suppress
from dataclasses import replace

from coop_substrate.cli.output import print_result
from coop_substrate.cli.workspace import prepare_before_showing
from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox
from coop_substrate.rooms.history import UNCHECKED_NOTE
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.roster.members import Member
from coop_substrate.routing.rooms import open_rooms
from coop_substrate.runtimes.briefing import prompt as briefing


def brief(arguments: Namespace) -> None:
    root, nick = find_root(), find_nick()
    rooms = open_rooms(root)
    member = rooms.roster.agent(nick) if rooms.roster else Member(nick, nick)
    prepare_before_showing(rooms, nick)
    with Inbox.open(root.home(nick, "inbox-brief.db"), rooms, member.nick) as inbox:
        inbox.catch_up()
        if rooms.roster and member.launched and (head := inbox.head(os.environ.get("COOP_TAG", ""))):
            with suppress(Refusal):  # Its project has been removed.
                member = replace(member, workspace=rooms.roster.workspace_for(head.terms))
        text = briefing.brief(inbox, member) + ("" if rooms.roster else f"\n{UNCHECKED_NOTE}\n")
        tags = [thread.tag for thread in inbox.open_threads()]
    print_result(arguments, text.rstrip(), briefing=text, open=tags)
