"""Mail between agents, as `.eml` files. A file's folder is its state: in transit, delivered or handled."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import RESERVED, is_name, listed
from coop_substrate.formats.text import one_line, well_formed
from coop_substrate.mail.tasks import agents_with_folders, number_named, number_of, own_folder
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock
from coop_substrate.system.files import decode
from coop_substrate.system.front_matter import slug
from coop_substrate.system.nofollow import Folder

KINDS = ("task", "reply", "notification", "question", "handoff", "debrief")
# The layout fixes this domain for addresses and ids. Nothing is ever sent to it.
_DOMAIN = "vault.sgraph.ai"
_MOST_BYTES = MOST_TEXT_BYTES + 10_000


@dataclass(frozen=True)
class Letter:
    name: str
    path: str  # From COOP_ROOT.
    state: str  # in_transit, delivered, handled, or missing if its recipient no longer has it.
    sender: str  # As its header says. Mail is not stamped.
    to: str
    subject: str
    date: str
    message_id: str
    references: str
    body: str

    def as_json(self) -> dict[str, object]:
        return {name: value for name, value in asdict(self).items() if name != "references"}


def _folders_by_state(nick: str) -> dict[str, tuple[str, ...]]:
    return {"in_transit": ("mailroom", nick), "delivered": (nick, "inbox"), "handled": (nick, "done")}


def _names(root: Root, *parts: str) -> list[str]:
    with suppress(OSError), Folder.open(root.mail, *parts) as folder:
        return folder.names(".eml")
    return []


def in_transit(root: Root, nick: str) -> int:
    return len(_names(root, "mailroom", nick.lower()))


def _read(root: Root, parts: tuple[str, ...], name: str, to: str, state: str) -> Letter:
    from email import message_from_string
    from email.header import decode_header, make_header
    from email.utils import parseaddr

    path = well_formed("/".join(["mail", *parts, name]))
    try:
        with Folder.open(root.mail, *parts) as folder:
            text = decode(folder.read(name, _MOST_BYTES))
    except OSError as error:
        return Letter(well_formed(name), path, state, "", to, f"(can't be read: {error.strerror})", "", "", "", "")
    # Only the head goes to the parser: the body is Markdown, whatever it looks like.
    head, _, body = text.replace("\r\n", "\n").partition("\n\n")
    message = message_from_string(head[:20_000])

    def header(key: str) -> str:
        raw = " ".join(str(message.get(key, "")).split())
        with suppress(Exception):  # The decoder has many ways to fail, and then the raw text will do.
            return well_formed(str(make_header(decode_header(raw)))) if "=?" in raw else raw
        return raw

    sender = parseaddr(header("From")[:200])[1].partition("@")[0].lower()
    subject, date, message_id, references = map(header, ("Subject", "Date", "Message-ID", "References"))
    return Letter(well_formed(name), path, state, sender, to, subject, date, message_id, references, body.rstrip("\n"))


def received(root: Root, nick: str, states: tuple[str, ...] | None = None) -> Iterator[Letter]:
    for state, parts in _folders_by_state(nick.lower()).items():
        for name in _names(root, *parts) if states is None or state in states else ():
            yield _read(root, parts, name, nick.lower(), state)


def sent(root: Root, nick: str) -> Iterator[Letter]:
    """Yield the agent's sent mail, each with the state of its recipient's copy."""
    for to in _recipients_of(root, nick):
        states = {name: state for state, parts in _folders_by_state(to).items() for name in _names(root, *parts)}
        for name in _names(root, nick.lower(), "outbox", to):
            yield _read(root, (nick.lower(), "outbox", to), name, to, states.get(name, "missing"))


def _recipients_of(root: Root, nick: str) -> list[str]:
    with suppress(OSError), Folder.open(root.mail, nick.lower(), "outbox") as outbox:
        return outbox.folders()
    return []


def addressable(root: Root) -> list[str]:
    """Return everyone who has a home or a mailbox. In a sandbox only the mailboxes are visible."""
    found = set()
    for parts in (("homes",), ("mail", "mailroom")):
        with suppress(OSError), Folder.open(root.path, *parts) as folder:
            found.update(folder.folders())
    return sorted(name for name in found if is_name(name) and name not in RESERVED)


def all_mail(root: Root) -> Iterator[Letter]:
    """Yield every mail once: the recipient's copy, or the sender's if that is all there is."""
    for nick in sorted({*addressable(root), *agents_with_folders(root)}):
        yield from received(root, nick)
        yield from (letter for letter in sent(root, nick) if letter.state == "missing")


def count_sent_since(root: Root, epoch_seconds: float) -> int:
    count = 0
    for nick in agents_with_folders(root):
        for to in _recipients_of(root, nick):
            with suppress(OSError), Folder.open(root.mail, nick, "outbox", to) as folder:
                count += sum(folder.status(name).st_mtime > epoch_seconds for name in folder.names(".eml"))
    return count


def find(root: Root, nick: str, named: str) -> Letter:
    """Find a mail that this agent received, by its file's name or, if that is unambiguous, its number."""
    wanted = os.path.basename(named.strip()).removesuffix(".eml")
    number = number_named(wanted)
    found = [
        letter for letter in received(root, nick) if letter.name[:-4] == wanted or number_of(letter.name) == number
    ]
    if len(found) > 1:
        names = [letter.name for letter in found]
        raise Refusal("ambiguous_name", f"That could be {listed(names)}. Give the file's name.", candidates=names)
    if not found:
        raise Refusal("unknown_id", f'{nick} has no mail "{named[:60]}". `coop mail list --all` lists it.')
    return found[0]


def send(root: Root, nick: str, to: str, subject: str, body: str, headers: dict[str, str]) -> Letter:
    """Send a mail. The recipient's copy is written first, so that a mail in the outbox has really been sent."""
    sender, to, known = nick.lower(), to.strip().removeprefix("@").lower(), addressable(root)
    if to not in known:
        raise Refusal("unknown_agent", f'Nobody is called "{to[:60]}". Nothing was sent. Known: {listed(known)}.')
    check_text(subject, "subject")
    check_text(subject + body, "mail")
    with (
        own_folder(root, sender),
        Folder.open(root.mail, sender, "outbox", to, make=True) as outbox,
        Folder.open(root.mail, "mailroom", to, make=True) as mailroom,
    ):
        number = max((number_of(name) or 0 for name in outbox.names(".eml")), default=0) + 1
        for name in _fresh_names(root, f"{number:03}-{slug(subject, 'mail')}", sender, to):
            content = _compose(name, sender, to, subject, body, headers)
            with suppress(FileExistsError):
                mailroom.write(name, content, replace=False)
                break
        outbox.write(name, content)
    return _read(root, (sender, "outbox", to), name, to, "in_transit")


def _fresh_names(root: Root, stem: str, sender: str, to: str) -> Iterator[str]:
    """Yield unused file names. A name is also the Message-ID, so it must be unique across senders and recipients."""
    taken = {name for parts in _folders_by_state(to).values() for name in _names(root, *parts)}
    for keeper in agents_with_folders(root):
        taken.update(name for other in _recipients_of(root, keeper) for name in _names(root, keeper, "outbox", other))
    yield from (name for name in (f"{stem}.eml", f"{stem}-{sender}-{to}.eml") if name not in taken)
    while True:
        yield f"{stem}-{os.urandom(3).hex()}.eml"


def _compose(name: str, sender: str, to: str, subject: str, body: str, more: dict[str, str]) -> str:
    from email.header import Header
    from email.utils import format_datetime

    subject = one_line(subject, 300)
    headers = {
        "From": f"{sender} <{sender}@{_DOMAIN}>",
        "To": f"{to} <{to}@{_DOMAIN}>",
        "Date": format_datetime(clock.now()),
        "Subject": subject if subject.isascii() and "=?" not in subject else Header(subject, "utf-8").encode(),
        "Message-ID": f"<{name[:-4]}@{_DOMAIN}>",
        **{key: one_line(value, 900) for key, value in more.items() if value},
        "Content-Type": "text/plain; charset=utf-8",
    }
    return "".join(f"{key}: {value}\n" for key, value in headers.items()) + f"\n{body}\n"


def _move(name: str, old: Folder, new: Folder) -> str:
    """Move a mail to another folder, and return its new name.

    In a sandbox the two folders may be separate mounts, and then it is copied.
    """
    try:
        old.move(name, new, new_name := new.free_name(name))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        content = old.read(name, _MOST_BYTES)
        if new_name != name and new.read(name, _MOST_BYTES) == content:  # It was copied just before a crash.
            new_name = name
        new.write(new_name, content)
        old.remove(name)
    return new_name


def deliver(root: Root, nick: str) -> list[Letter]:
    """Move the agent's mail in transit to its inbox. That move is the delivery receipt."""
    nick, moved = nick.lower(), []
    with own_folder(root, nick) as own:
        for name in _names(root, "mailroom", nick):
            with Folder.open(root.mail, "mailroom", nick) as mailroom, own.below("inbox", make=True) as inbox:
                new_name = _move(name, mailroom, inbox)
            moved.append(_read(root, (nick, "inbox"), new_name, nick, "delivered"))
    return moved


def mark_done(root: Root, nick: str, named: str) -> Letter:
    nick = nick.lower()
    with own_folder(root, nick) as own:
        letter = find(root, nick, named)
        if letter.state == "handled":
            return letter
        with (
            Folder.open(root.mail, *_folders_by_state(nick)[letter.state]) as old,
            own.below("done", make=True) as done,
        ):
            name = _move(letter.name, old, done)
    return _read(root, (nick, "done"), name, nick, "handled")
