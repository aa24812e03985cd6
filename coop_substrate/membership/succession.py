"""Create a retiring agent's heir. The caller holds the lock on the elder's nick, so no turn is running.

`begin` notes the heir's name, and `finish` can be run any number of times after that, from the top. The
change to coop.toml is the one step that others act on: before it the heir is nobody, and after it only the
elder's own affairs are left to wind up.
"""

import errno
import os
import shutil
import stat
from contextlib import suppress
from typing import Any

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import ELDERS, POSTMAN, is_name, is_team_room, same
from coop_substrate.formats.times import iso
from coop_substrate.lineage import memory
from coop_substrate.membership.enrol import introduce, make_room
from coop_substrate.rooms.folder import rooms_of
from coop_substrate.rooms.local import FileRooms
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.roster import generations
from coop_substrate.roster.members import Member, load_roster, parse_roster
from coop_substrate.roster.paths import Root
from coop_substrate.system import clock, toml_file
from coop_substrate.system.files import open_plain, remove
from coop_substrate.system.nofollow import Folder
from coop_substrate.system.state_file import StateFormat

_RETIRING = StateFormat(
    required={"heir": str},
    unversioned=lambda nick: {"heir": nick},
    remedy="If coop.toml gives this agent an heir, write just that nick in the file. If not, delete the file.",
)


def pending_heir(root: Root, nick: str) -> str:
    """Return the heir's name if a succession has begun and not finished. Otherwise empty."""
    if not (stored := _RETIRING.read(path := root.agent_run_path(nick, "retiring"))):
        return ""
    if not is_name(stored["heir"]):
        raise _RETIRING.damaged(path)
    return str(stored["heir"])


def begin(root: Root, nick: str) -> str:
    """Choose and record the heir's name, and return it. A repeated call returns the same name."""
    if heir := pending_heir(root, nick):
        return heir
    roster = load_roster(root)
    elder = roster.active_agent(nick)
    line = [*generations.forebears(root, nick), elder.nick]
    generation = len(line) + 1
    while roster.knows(heir := generations.nick_of(line[0], generation)) or os.path.exists(root.key(heir)):
        generation += 1
    root.make_agent_run_dir(nick)
    _RETIRING.write(root.agent_run_path(nick, "retiring"), {"heir": heir})
    return heir


def resume(root: Root, nick: str, heir: str) -> None:
    """Record the heir's name again, if a room has announced a succession that never finished and its note is lost."""
    if not (pending_heir(root, nick) or os.path.lexists(root.home(nick, "retired.flag"))):
        root.make_agent_run_dir(nick)
        _RETIRING.write(root.agent_run_path(nick, "retiring"), {"heir": heir})


def finish(root: Root, nick: str) -> None:
    """Create the heir and retire the elder. It is safe to run again after a crash."""
    heir, elder = pending_heir(root, nick), load_roster(root).agent(nick)
    if not elder.heir:
        _make_home(root, elder, heir)
        _pass_queue(root, elder, heir)
        _join_rooms(root, elder, heir)
        _enrol(root, elder, heir)
    with Folder.open(root.home(nick)) as home:
        if not home.has("retired.flag"):
            home.write("retired.flag", f"successor: {heir}\ntime: {iso(clock.now())}\n")
    roster = load_roster(root)
    make_room(root, roster, ELDERS)
    for room in rooms_of(root, nick):
        if not same(room.name, ELDERS):
            room.unseat(nick)
    introduce(root, roster)
    remove(root.agent_run_path(nick, "retiring"))


def _make_home(root: Root, elder: Member, heir: str) -> None:
    line, home = [*generations.forebears(root, elder.nick), elder.nick], root.home(heir)
    root.issue_secret(heir)
    generations.record_forebears(root, heir, line)
    for name in set(os.listdir(home)) - {"secret"}:  # What an earlier try left.
        path = os.path.join(home, name)
        shutil.rmtree(path) if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink(path)
    with Folder.open(root.home(elder.nick)) as old, Folder.open(home) as new:
        _copy(old, new, [name for name in os.listdir(old.fd) if not _is_not_inherited(name)])
    try:
        _write_lineage(root, heir, line)
    except OSError as error:
        if error.errno not in (errno.ELOOP, errno.ENOTDIR, errno.EISDIR, errno.EINVAL):
            raise
        # A link, or a file where a folder should be. It is kept, and the heir starts a sound one.
        os.rename(root.home(heir, "lineage"), root.home(heir, f"lineage-{os.urandom(3).hex()}"))
        _write_lineage(root, heir, line)


def _is_not_inherited(name: str) -> bool:
    return name in ("secret", "retired.flag", "messages.md") or name.startswith(
        (".seen-", "inbox.db", "inbox-brief.db")
    )


def _copy(old: Folder, new: Folder, names: list[str]) -> None:
    """Copy these entries recursively, links as links. Sockets, pipes and unreadable files stay with the elder."""
    for name in names:
        with suppress(FileNotFoundError, PermissionError):
            mode = old.status(name).st_mode
            if stat.S_ISLNK(mode):
                os.symlink(os.readlink(name, dir_fd=old.fd), name, dir_fd=new.fd)
            elif stat.S_ISDIR(mode):
                with old.below(name) as source, new.below(name, make=True, mode=mode & 0o777 | 0o700) as target:
                    _copy(source, target, os.listdir(source.fd))
            elif stat.S_ISREG(mode):
                with (
                    open(open_plain(name, dir_fd=old.fd), "rb") as content,
                    open(open_plain(name, os.O_WRONLY | os.O_CREAT, mode & 0o777, dir_fd=new.fd), "wb") as copy,
                ):
                    shutil.copyfileobj(content, copy)
                    copy.flush()
                    if "/lineage" in new.path:  # The rest can be large, and stays in the elder's home in any case.
                        os.fsync(copy.fileno())


def _write_lineage(root: Root, heir: str, forebears: list[str]) -> None:
    with memory.open_lineage(root, heir) as lineage:
        letter = memory.read_text(lineage, memory.LETTER).strip()
        handed = (
            f"{forebears[-1]}'s hand-off letter:\n\n{letter}" if letter else f"{forebears[-1]} left no hand-off letter."
        )
        header = (
            f"# {heir}\n\nGeneration {len(forebears) + 1} of {forebears[0]}, since {clock.now():%Y-%m-%d}. {handed}"
        )
        header = header.replace("\n---\n", "\n* * *\n")  # The first --- is where the earlier generations begin.
        lineage.write("LINEAGE.md", f"{header}\n\n---\n\n{memory.read_text(lineage, 'LINEAGE.md')}")
        lineage.write("identity.txt", memory.identity_text(forebears[0], len(forebears) + 1, heir))
        lineage.write("ancestry.txt", "".join(f"{nick}\n" for nick in forebears))
        if lineage.has(memory.LETTER):
            lineage.remove(memory.LETTER)


def _pass_queue(root: Root, elder: Member, heir: str) -> None:
    with Folder.open(root.path, "mail", elder.nick.lower(), make=True) as old:
        if old.has("issues"):
            with Folder.open(root.mail, heir.lower(), make=True) as new:
                old.move("issues", new, new.free_name("issues"))
    root.make_agent_run_dir(heir)
    with suppress(FileNotFoundError):
        shutil.copyfile(root.agent_run_path(elder.nick, "closed"), root.agent_run_path(heir, "closed"))


def _join_rooms(root: Root, elder: Member, heir: str) -> None:
    """Add the heir to the elder's rooms, and post `/retired` in each that may have the elder's work.

    That line comes before any message from the heir.
    """
    root.issue_secret(POSTMAN)
    rooms = FileRooms(root, roster := load_roster(root), hurried=True)
    text, nonce = f"/retired {elder.nick} {heir}", new_nonce(f"retired {heir}")
    rooms.post(make_room(root, roster, ELDERS).name, POSTMAN, text, nonce)
    for room in rooms_of(root, elder.nick):
        room.seat(heir)
        if is_team_room(room.name):
            with suppress(Refusal):  # The tick hands over whatever work this misses.
                rooms.post(room.name, POSTMAN, text, nonce)


def _enrol(root: Root, elder: Member, heir: str) -> None:
    import tomlkit

    with toml_file.editing(root.config, parse_roster) as document:
        members: Any = document["members"]
        old = members[elder.nick]
        new = tomlkit.inline_table() if isinstance(members, tomlkit.items.InlineTable) else tomlkit.table()
        new.update({**old.unwrap(), "room": elder.room})
        for passed_on in ("owns", "room", "tmux"):
            old.pop(passed_on, None)
        old["heir"] = heir
        members[heir] = new
