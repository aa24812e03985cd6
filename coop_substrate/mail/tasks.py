"""An agent's own queue: `mail/NICK/issues/STATE/NNN-slug.md`. The folder is the state, so a change is a rename."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.text import excerpt, one_line, well_formed
from coop_substrate.roster.paths import Root
from coop_substrate.system.front_matter import Document, slug
from coop_substrate.system.nofollow import Folder

STATES = ("open", "blocked", "done")
PRIORITIES = ("low", "normal", "high", "urgent")
_MOST_SECTION_CHARACTERS = 100_000


def _now() -> str:
    from coop_substrate.formats.times import iso_seconds
    from coop_substrate.system import clock

    return iso_seconds(clock.now())


def number_of(file_name: str) -> int | None:
    digits = re.match(r"[0-9]{1,9}(?![0-9])", file_name)
    return int(digits[0]) if digits else None


def number_named(text: str) -> int:
    """Parse `text` as a file's number. Return -1, which no file has, if it is not a number."""
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else -1


@dataclass(frozen=True)
class Task:
    agent: str
    state: str
    name: str
    document: Document
    changed_at: float
    read_error: str = ""  # Why the file could not be read, if it could not.

    @property
    def path(self) -> str:
        """The file's path, relative to COOP_ROOT."""
        return well_formed(f"mail/{self.agent}/issues/{self.state}/{self.name}")

    @property
    def title(self) -> str:
        return self.document.title() or self.document.get("title") or self.name[:-3]

    def as_json(self) -> dict[str, object]:
        def get(key: str) -> str:
            return well_formed(self.document.get(key))

        done = self.state == "done"
        changed = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(min(max(self.changed_at, 0), 1e10)))
        return {
            "agent": self.agent,
            "number": number_of(self.name),
            "state": self.state,
            "title": one_line(well_formed(self.title), 200),
            "priority": "".join(get("priority").lower().split()[:1]) or "normal",
            "created": get("created") or None,
            "closed": (get("closed") or changed) if done else None,
            "outcome": (get("outcome") or None) if done else None,
            "blocked_on": (get("blocked_on") or None) if self.state == "blocked" else None,
            "assignment": get("assignment").lower() or None,
            "path": self.path,
            "trouble": self.read_error or None,
        }


def read_queue(root: Root, nick: str, states: tuple[str, ...] = STATES) -> list[Task]:
    """Read an agent's tasks in these states. Empty if it has none. Raise OSError if a folder can't be read."""
    found = []
    for state in states:
        with suppress(FileNotFoundError), Folder.open(root.mail, nick.lower(), "issues", state) as folder:
            for name in (name for name in folder.names(".md") if name.lower() != "readme.md"):
                try:
                    document, changed_at = Document.decode(folder.read(name), exact=True), folder.status(name).st_mtime
                    found.append(Task(nick.lower(), state, name, document, changed_at))
                except FileNotFoundError:
                    continue  # It has just been moved.
                except OSError as error:
                    found.append(Task(nick.lower(), state, name, Document(), 0, str(error.strerror)))
    return found


def agents_with_folders(root: Root) -> list[str]:
    """Return everyone with a folder under mail/, in lower case."""
    with suppress(FileNotFoundError), Folder.open(root.mail) as mail:
        return [name for name in mail.folders() if name not in ("mailroom", "sessions")]
    return []


@contextmanager
def own_folder(root: Root, nick: str, *, hurried: bool = False) -> Iterator[Folder]:
    """Open `mail/NICK`, locked against that agent's other commands."""
    os.makedirs(root.mail, exist_ok=True)
    with Folder.open(root.mail, nick.lower(), make=True) as own:
        own.lock(hurried=hurried)
        yield own


class Queue:
    """An agent's task queue, opened for changes by that agent. Use it inside `own_folder`."""

    def __init__(self, root: Root, nick: str, own: Folder) -> None:
        self._root = root
        self._nick = nick.lower()
        self._own = own

    def _folder(self, state: str) -> Folder:
        with self._own.below("issues", make=True) as issues:
            return issues.below(state, make=True)

    def add(self, title: str, sections: dict[str, str], **fields: str | None) -> Task:
        if not title.strip():
            raise Refusal("empty_text", "A task needs a title. Nothing was opened.")
        numbers = [0]
        for state in STATES:
            with self._folder(state) as folder:
                numbers += [number_of(name) or 0 for name in folder.names(".md")]
        document = Document(f"# {one_line(title, 200)}")
        for key, value in {"created": _now(), "priority": "normal", **fields}.items():
            document.set(key, value)
        for heading, text in sections.items():
            if text.strip():
                document.add_section(heading, excerpt(text, _MOST_SECTION_CHARACTERS))
        name = f"{max(numbers) + 1:03}-{slug(title, 'task')}.md"
        with self._folder("open") as folder:
            folder.write(name, str(document), replace=False)
        return Task(self._nick, "open", name, document, time.time())

    def get(self, named: str) -> Task:
        """Find a task by its number, its file's name or its assignment's id."""
        tasks, wanted = read_queue(self._root, self._nick), os.path.basename(named.strip()).lower()
        number = number_named(wanted)
        found = [
            task
            for task in tasks
            if number_of(task.name) == number or wanted in (task.name.lower(), task.name.lower()[:-3])
        ] or [task for task in tasks if wanted and task.document.get("assignment").lower() == wanted]
        if len(found) > 1:
            names = [task.name for task in found]
            raise Refusal(
                "ambiguous_name", f"That could be {' or '.join(names)}. Give the file's name.", candidates=names
            )
        if not found:
            raise Refusal("unknown_id", f'{self._nick} has no task "{named[:60]}". `coop task list --all` lists them.')
        if found[0].read_error:
            raise Refusal("bad_file", f"{found[0].path} can't be read: {found[0].read_error}. Nothing was changed.")
        return found[0]

    def block(self, task: Task, on: str) -> Task:
        if not on.strip():
            raise Refusal("empty_text", "Say what it is blocked on. Nothing was changed.")
        task.document.set("blocked_on", one_line(on, 300))
        return self._move(task, "blocked", "Blocked", on)

    def unblock(self, task: Task, how: str) -> Task:
        if task.state == "open":
            raise Refusal("not_blocked", f"{task.name} is not blocked. Nothing was changed.")
        task.document.set("blocked_on", None)
        return self._move(task, "open", "Unblocked", how)

    def close(self, task: Task, outcome: str) -> Task:
        task.document.set("blocked_on", None)
        task.document.set("closed", _now())
        return self._move(task, "done", "Outcome", outcome)

    def _move(self, task: Task, state: str, heading: str, text: str) -> Task:
        """Append a section to a task and move it to `state`.

        It is edited and then renamed, so a crash between the two leaves one file, which the retry moves.
        """
        if task.state == "done":
            raise Refusal("already_closed", f"{task.name} is done, and is never reopened. Open a new task.")
        task.document.add_section(f"{heading} ({_now()})", excerpt(text, _MOST_SECTION_CHARACTERS))
        with self._folder(task.state) as old, self._folder(state) as new:
            old.write(task.name, str(task.document).encode(errors="surrogateescape"))
            if state != task.state:
                old.move(task.name, new)
        return Task(self._nick, state, task.name, task.document, time.time())
