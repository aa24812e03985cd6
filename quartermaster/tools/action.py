"""What an action is, how one is declared, and what it is given to work with."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from quartermaster.home import settings_record
from quartermaster.ingest.catch_up import Observation, catch_up, catch_up_to_show
from quartermaster.journal.events import Event, Handled, Payload, WithChanges
from quartermaster.journal.store import Journal
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import A
from quartermaster.tools.principal import ANYWHERE, OWNER_ONLY, Principal, Role, Via

R = TypeVar("R", bound=Mapping[str, Any])
ProgressBar = Callable[[str, int | None], AbstractContextManager[Callable[[int], None]]]


class Desk(Protocol):
    """The conversation with the overseer. It lies above the actions, since it calls them, so a face supplies it."""

    def say(self, overseer: Overseer, text: str, *, key: str | None = None, typed_in: str | None = None) -> Handled:
        """Post the owner's message, and return the reply to it."""

    def post(self, overseer: Overseer, text: str, *, key: str | None = None, typed_in: str | None = None) -> int:
        """Post the owner's message, and return its line number."""

    def is_failed_slash_line(self, text: str, handled: Handled) -> bool:
        """Return whether the message called an action, which was not carried out."""

    def handle_pending(self, overseer: Overseer) -> list[Handled]:
        """Handle every message that is waiting."""


def _no_progress_bar(label: str, total: int | None) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda done: None)


class Context(NamedTuple):
    """One call's home, its caller, and what the face lends to it."""

    opened: Overseer | Journal  # A journal alone will do for an action that is `journal_only`.
    principal: Principal
    desk: Desk | None = None  # None when the desk is the caller.
    folder: str = ""  # Where the caller's relative paths start, if not in this process's working folder.
    progress_bar: ProgressBar = _no_progress_bar
    observed: list[Observation] | None = None  # The registry sets it for a read-only action, to collect its catch-ups.

    @property
    def overseer(self) -> Overseer:
        assert isinstance(self.opened, Overseer)
        return self.opened

    @property
    def journal(self) -> Journal:
        return self.opened.journal if isinstance(self.opened, Overseer) else self.opened

    @property
    def actor(self) -> str:
        """The caller's name in the journal."""
        return self.principal.actor(self.overseer.config.owner)

    def record(self, stream: str | None, data: Payload) -> Event:
        """Append an event as the caller's. Call it inside `ledger.writing()`."""
        return self.overseer.ledger.record(stream, self.actor, data)

    @contextmanager
    def changing_settings(self) -> Iterator[None]:
        """Open the write transaction in which a command edits a settings file. Edits by hand are recorded first."""
        overseer = self.overseer
        with overseer.ledger.writing():
            settings_record.record_edits(overseer.home, overseer.journal, overseer.now())
            yield

    def record_settings(self, event: WithChanges, *tables: tuple[str, str]) -> None:
        """Append the event for the caller's edit of these tables, such as ("members", NICK), with what has changed."""
        from quartermaster.home.setting_values import dotted

        overseer, keys = self.overseer, [dotted(*table) for table in tables]
        settings_record.record_command(overseer.home, overseer.journal, overseer.now(), self.actor, event, keys)

    def catch_up(self) -> Observation:
        """Record what is new in the rooms, with a progress bar if the face has one.

        A read-only action waits only briefly for the journal's lock, and then goes on with what is on record.
        """
        read = catch_up if self.observed is None else catch_up_to_show
        with self.progress_bar("Reading the rooms", None) as update:
            observation = read(self.overseer, progress=lambda room, line: update(line))
        if self.observed is not None:
            self.observed.append(observation)
        return observation

    def path(self, given: str | os.PathLike[str]) -> str:
        """Make a path that the caller gave absolute."""
        return os.path.abspath(os.path.join(self.folder, os.path.expanduser(given)))


class Action(NamedTuple, Generic[A, R]):
    """One thing that can be done in a home. `action` says what each field means."""

    name: str
    description: str
    arguments: type[A]
    result: Any
    run: Callable[[Context, A], R]
    report: Callable[[Context, A, R], str]
    who: frozenset[Role]
    via: frozenset[Via]
    reads_only: bool
    destructive: bool
    uses_desk: bool
    journal_only: bool

    def allows(self, principal: Principal) -> bool:
        return principal.role in self.who and principal.via in self.via


def action(
    report: Callable[[Context, Any, Any], str],
    *,
    description: str = "",
    who: frozenset[Role] = OWNER_ONLY,
    via: frozenset[Via] = ANYWHERE,
    reads_only: bool = False,
    destructive: bool = False,
    uses_desk: bool = False,
    journal_only: bool = False,
) -> Callable[[Callable[[Context, A], R]], Action[A, R]]:
    """Declare `function(context, arguments)` as the action of that name. Its annotations give the two types.

    report: words the result for a person, given the context, the arguments and the result.
    description: what it does. By default, the first line of the docstring.
    who, via: the roles that may call it, and the ways by which they may. `Only` limits a single argument.
    reads_only: it records nothing but what others have said in the rooms.
    destructive: it can't be undone, which MCP clients are told.
    uses_desk: it needs `context.desk`.
    journal_only: it uses only `context.journal`, and so works in a home whose settings are broken.
    """

    def declare(run: Callable[[Context, A], R]) -> Action[A, R]:
        summary = description or (run.__doc__ or "").partition("\n")[0]
        types = run.__annotations__["arguments"], run.__annotations__["return"]
        return Action(
            run.__name__, summary, *types, run, report, who, via, reads_only, destructive, uses_desk, journal_only
        )

    return declare
