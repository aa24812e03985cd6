"""`coop ask`: put a decision to the owner."""

import os
from argparse import Namespace

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.speak import confirm, post_or_queue, sync_task_queue
from coop_substrate.formats.errors import Refusal
from coop_substrate.inbox import Inbox
from coop_substrate.protocol.slash_commands import Ask
from coop_substrate.rooms.folder import own_room
from coop_substrate.rooms.reply import check_tag, reply_text
from coop_substrate.roster.identity import find_nick, find_root
from coop_substrate.routing.rooms import open_rooms


def ask(arguments: Namespace) -> None:
    """Post the question, then mark the work that waits for it as `blocked`, so that nobody is chased meanwhile."""
    root, nick = find_root(), find_nick()
    rooms, named = open_rooms(root), arguments.about or os.environ.get("COOP_TAG")
    home_room = rooms.roster.agent(nick).room if rooms.roster else ""
    with Inbox.open(root.home(nick, "inbox-brief.db"), rooms, nick) as inbox:
        inbox.catch_up()
        work = [
            thread
            for thread in inbox.open_threads()
            if (thread.tag == check_tag(named) if named else thread.is_active())
        ]
    if named and not work:
        raise Refusal("unknown_id", f"{named} is not open work of {nick}'s. Nothing was sent.")
    if len(work) > 1:
        raise Refusal(
            "ambiguous_name", f"Say which work waits for this: --for {' or '.join(thread.tag for thread in work)}"
        )
    options = arguments.option or (["yes", "no"] if arguments.gate else [])
    question = Ask(
        text_argument(" ".join(arguments.text)),
        options,
        arguments.gate,
        arguments.urgent,
        work[0].tag if work else None,
    )
    folder = own_room(root, nick, work[0].room if work else home_room)
    line = post_or_queue(root, folder, nick, question.line())
    for thread in work:
        post_or_queue(root, folder, nick, text := reply_text(thread.tag, "blocked", question.text))
        sync_task_queue(root, nick, text, folder)
    confirm(arguments, folder, line)
