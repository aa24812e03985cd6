"""Mail between agents, as `.eml` files. Where one lies is its state: in transit, delivered or handled."""

import errno
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

from coop_substrate import clock
from coop_substrate.errors import Refusal
from coop_substrate.files import decode
from coop_substrate.folders import Folder
from coop_substrate.front_matter import slug
from coop_substrate.mail.tasks import keepers, number_named, number_of, own_folder
from coop_substrate.names import RESERVED, is_name, listed
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES, check_text
from coop_substrate.root import Root
from coop_substrate.text import one_line, well_formed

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


def _places(nick: str) -> dict[str, tuple[str, ...]]:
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
    for state, parts in _places(nick.lower()).items():
        for name in _names(root, *parts) if states is None or state in states else ():
            yield _read(root, parts, name, nick.lower(), state)


def sent(root: Root, nick: str) -> Iterator[Letter]:
    """Each with the state that its recipient's copy is in."""
    for to in _recipients_of(root, nick):
        states = {name: state for state, parts in _places(to).items() for name in _names(root, *parts)}
        for name in _names(root, nick.lower(), "outbox", to):
            yield _read(root, (nick.lower(), "outbox", to), name, to, states.get(name, "missing"))


def _recipients_of(root: Root, nick: str) -> list[str]:
    with suppress(OSError), Folder.open(root.mail, nick.lower(), "outbox") as outbox:
        return outbox.folders()
    return []


def addressable(root: Root) -> list[str]:
    """Whoever has a home or a mailbox. In a sandbox only the mailboxes can be seen."""
    found = set()
    for parts in (("homes",), ("mail", "mailroom")):
        with suppress(OSError), Folder.open(root.path, *parts) as folder:
            found.update(folder.folders())
    return sorted(name for name in found if is_name(name) and name not in RESERVED)


def everything(root: Root) -> Iterator[Letter]:
    """Every mail once: the recipient's copy, or the sender's if that is all there is."""
    for nick in sorted({*addressable(root), *keepers(root)}):
        yield from received(root, nick)
        yield from (letter for letter in sent(root, nick) if letter.state == "missing")


def count_sent_since(root: Root, epoch_seconds: float) -> int:
    count = 0
    for nick in keepers(root):
        for to in _recipients_of(root, nick):
            with suppress(OSError), Folder.open(root.mail, nick, "outbox", to) as folder:
                count += sum(folder.status(name).st_mtime > epoch_seconds for name in folder.names(".eml"))
    return count


def find(root: Root, nick: str, named: str) -> Letter:
    """One of this agent's own mails, by its file's name or, if that leaves no doubt, its number."""
    wanted = os.path.basename(named.strip()).removesuffix(".eml")
    number = number_named(wanted)
    found = [one for one in received(root, nick) if one.name[:-4] == wanted or number_of(one.name) == number]
    if len(found) > 1:
        names = [one.name for one in found]
        raise Refusal("ambiguous_name", f"That could be {listed(names)}. Give the file's name.", candidates=names)
    if not found:
        raise Refusal("unknown_id", f'{nick} has no mail "{named[:60]}". `coop mail list --all` lists it.')
    return found[0]


def send(root: Root, nick: str, to: str, subject: str, body: str, headers: dict[str, str]) -> Letter:
    """The recipient's copy is written first, so that a mail in the outbox has really been sent."""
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
            content = _composed(name, sender, to, subject, body, headers)
            with suppress(FileExistsError):
                mailroom.write(name, content, replace=False)
                break
        outbox.write(name, content)
    return _read(root, (sender, "outbox", to), name, to, "in_transit")


def _fresh_names(root: Root, stem: str, sender: str, to: str) -> Iterator[str]:
    """The name is also the Message-ID, so it must differ from every other sender's and recipient's."""
    taken = {name for parts in _places(to).values() for name in _names(root, *parts)}
    for keeper in keepers(root):
        taken.update(name for other in _recipients_of(root, keeper) for name in _names(root, keeper, "outbox", other))
    yield from (name for name in (f"{stem}.eml", f"{stem}-{sender}-{to}.eml") if name not in taken)
    while True:
        yield f"{stem}-{os.urandom(3).hex()}.eml"


def _composed(name: str, sender: str, to: str, subject: str, body: str, more: dict[str, str]) -> str:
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


def _carry(name: str, old: Folder, new: Folder) -> str:
    """Returns its new name. In a sandbox the two may be separate mounts, and then it is copied."""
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
    """Move what is in transit to the inbox, which is the receipt."""
    nick, moved = nick.lower(), []
    with own_folder(root, nick) as own:
        for name in _names(root, "mailroom", nick):
            with Folder.open(root.mail, "mailroom", nick) as mailroom, own.below("inbox", make=True) as inbox:
                new_name = _carry(name, mailroom, inbox)
            moved.append(_read(root, (nick, "inbox"), new_name, nick, "delivered"))
    return moved


def mark_done(root: Root, nick: str, named: str) -> Letter:
    nick = nick.lower()
    with own_folder(root, nick) as own:
        letter = find(root, nick, named)
        if letter.state == "handled":
            return letter
        with Folder.open(root.mail, *_places(nick)[letter.state]) as old, own.below("done", make=True) as done:
            name = _carry(letter.name, old, done)
    return _read(root, (nick, "done"), name, nick, "handled")
