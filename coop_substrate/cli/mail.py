"""`coop mail`: send, fetch, list and file mail."""

from argparse import ArgumentParser, Namespace

from coop_substrate.cli.arguments import text_argument
from coop_substrate.cli.output import print_result
from coop_substrate.cli.parsing import TEXT_HELP, command, subcommands
from coop_substrate.formats.text import indented, one_line, well_formed
from coop_substrate.mail import commits, letters
from coop_substrate.mail.letters import Letter
from coop_substrate.mail.tasks import PRIORITIES
from coop_substrate.roster.identity import find_member


def define(group: ArgumentParser) -> None:
    commands = subcommands(group)
    send = command(commands, "send", "mail:send", "Send a mail. It wakes nobody.", 'coop mail send scout "Vendors" -')
    send.add_argument("to", metavar="NICK")
    send.add_argument("subject", metavar="SUBJECT")
    send.add_argument("text", metavar="TEXT", nargs="*", help=TEXT_HELP)
    send.add_argument("--kind", choices=letters.KINDS, help=", ".join(letters.KINDS))
    send.add_argument("--priority", choices=PRIORITIES, help=", ".join(PRIORITIES))
    send.add_argument("--reply-to", metavar="MAIL", help="the mail of yours that this answers")
    command(commands, "deliver", "mail:deliver", "Fetch your new mail, and print it.", "coop mail deliver")
    done = command(commands, "done", "mail:done", "File a mail whose work is finished.", "coop mail done 001-vendors")
    done.add_argument("mail", metavar="MAIL", help="its file's name, or its number")
    show = command(commands, "list", "mail:list_", "List the mail that you have not filed.", "coop mail list --sent")
    show.add_argument("--all", action="store_true", help="handled mail too")
    show.add_argument("--sent", action="store_true", help="what you have sent, and how far each has got")


def send(arguments: Namespace) -> None:
    root, nick = find_member()
    headers = {"X-EmailFS-Kind": arguments.kind or "", "X-EmailFS-Priority": arguments.priority or ""}
    if arguments.reply_to:
        earlier = letters.find(root, nick, arguments.reply_to)
        thread = [*earlier.references.split()[-8:], earlier.message_id]
        headers |= {"In-Reply-To": earlier.message_id, "References": " ".join(thread)}
        headers["X-EmailFS-Kind"] = arguments.kind or "reply"
    body = text_argument(" ".join(arguments.text))
    letter = letters.send(root, nick, arguments.to, well_formed(arguments.subject), body, headers)
    commits.record(root, nick, f"send {letter.name} to {letter.to}")
    print_result(arguments, letter.path, **letter.as_json())


def deliver(arguments: Namespace) -> None:
    root, nick = find_member()
    fetched = letters.deliver(root, nick)
    commits.record(root, nick, "deliver " + ", ".join(letter.name for letter in fetched))
    shown = [
        indented(f"{_summary_line(letter, f'from {letter.sender}')}\n{letter.body}".rstrip()) for letter in fetched
    ]
    print_result(arguments, "\n\n".join(shown) or "No new mail.", mail=[letter.as_json() for letter in fetched])


def done(arguments: Namespace) -> None:
    root, nick = find_member()
    letter = letters.mark_done(root, nick, arguments.mail)
    commits.record(root, nick, f"done {letter.name}")
    print_result(arguments, letter.path, **letter.as_json())


def list_(arguments: Namespace) -> None:
    root, nick = find_member()
    states = None if arguments.all else ("in_transit", "delivered")
    found = list(letters.sent(root, nick) if arguments.sent else letters.received(root, nick, states))
    lines = [
        _summary_line(letter, f"to {letter.to}" if arguments.sent else f"from {letter.sender}") for letter in found
    ]
    nothing = "You have sent no mail." if arguments.sent else "No mail." if arguments.all else "No mail waits for you."
    print_result(arguments, "\n".join(lines) or nothing, mail=[letter.as_json() for letter in found])


def _summary_line(letter: Letter, party: str) -> str:
    return one_line(f"{letter.name} ({letter.state.replace('_', ' ')}) {party}: {letter.subject}", 400)
