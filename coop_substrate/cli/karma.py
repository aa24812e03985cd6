"""`coop karma`. Each command posts a stamped line, which the overseer accepts or refuses on record."""

import json
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from coop_substrate.cli.parsing import command, subcommands
from coop_substrate.cli.speak import confirm, post_or_queue
from coop_substrate.rooms.folder import own_room
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster.identity import find_member
from coop_substrate.roster.members import visible_roster

_FIELDS = ("do", "on", "amount", "to", "when", "by", "unit", "shares", "shown")


def _share(text: str) -> tuple[str, int]:
    if not (share := re.fullmatch(r"(\S+)=([0-9]{1,9})%?", text)):
        raise ArgumentTypeError(f'"{text}" should be NAME=NUMBER')
    return share[1], int(share[2])


def define(group: ArgumentParser) -> None:
    commands = subcommands(group)

    def order(name: str, summary: str, example: str) -> ArgumentParser:
        parser = command(commands, name, "karma:send", summary, f"coop karma {name} {example}".strip())
        parser.add_argument("--key", help="orders with the same key count as one, so a retry is safe")
        parser.set_defaults(do=name)
        return parser

    order("balance", "Ask what you hold.", "")
    spend = order("spend", "Spend on your own projects, memory, charity or your heir.", 'memory 5 "a longer index"')
    spend.add_argument("on", metavar="projects|memory|charity|heir", choices=("projects", "memory", "charity", "heir"))
    gift = order("gift", "Give to a peer.", 'scout 5 "for the vendor list" --when a-7 --by 2d')
    gift.add_argument("to", metavar="NICK")
    for parser in (spend, gift):
        parser.add_argument("amount", metavar="AMOUNT", type=int)
        parser.add_argument("text", metavar="PURPOSE", nargs="+")
    gift.add_argument("--when", metavar="ID", help="hold it until this assignment is done")
    gift.add_argument("--by", metavar="D|TIME", help="and take it back if that is not done by then")
    will = order(
        "will", "Say who gets what you hold when you retire, in percent.", "heir=70 scout=10 commons=10 charity=10"
    )
    split = order("split", "Declare how a unit's pay is to be shared.", "a-7 bee=2 scout=1")
    split.add_argument("unit", metavar="UNIT")
    for parser in (will, split):
        parser.add_argument("shares", metavar="NAME=NUMBER", nargs="+", type=_share)
    page = order("page", "Show or hide your patron page.", "on")
    page.add_argument("shown", metavar="on|off", choices=("on", "off"))


def send(arguments: Namespace) -> None:
    root, nick = find_member()
    roster = visible_roster(root)
    room = own_room(root, nick, roster.agent(nick).room if roster else "")
    given = {name: value for name in _FIELDS if (value := getattr(arguments, name, None)) is not None}
    given |= {"purpose": " ".join(arguments.text)} if "text" in arguments else {}
    nonce = arguments.key and new_nonce(f"karma {arguments.key}")
    line = post_or_queue(root, room, nick, "/karma " + json.dumps(given, ensure_ascii=False), nonce)
    confirm(arguments, room, line, "Posted ({place}). The overseer answers there, with your next turn or `coop read`.")
