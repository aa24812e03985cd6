"""What every command shares: `--home`, `--json`, and one way to report a refusal."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from coop_substrate.cli.parsing import given_twice
from coop_substrate.cli.streams import OutputLost
from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.times import parse_duration
from quartermaster.cli.output import progress, wrapped
from quartermaster.cli.parsing import StrictCommand, StrictGroup
from quartermaster.home.paths import Home

if TYPE_CHECKING:
    from quartermaster.journal.store import Journal
    from quartermaster.overseer import Overseer
    from quartermaster.tools.action import Context

R = TypeVar("R", bound=Mapping[str, Any])

HomeOption = Annotated[
    Path | None,
    typer.Option("--home", metavar="DIR", help="The home. Else QM_HOME, else the nearest upward."),
]
_JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def group(summary: str, **options: Any) -> typer.Typer:
    """Create a command group with the help and error settings that all of `qm` uses."""
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
        **{"cls": StrictGroup, **options},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"quartermaster {version('quartermaster')}")
        raise typer.Exit


def create_root_app(**options: Any) -> typer.Typer:
    """Create the root `qm` application, with its global options and no commands."""
    app = group("Delegate to your agents, and know how each request stands. New here? Try `qm demo`.", **options)

    @app.callback()
    def global_options(
        home: HomeOption = None,
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
        ] = False,
    ) -> None:
        """Each command reads `--home` from here too."""

    return app


class Call:
    """The context of one command invocation. Whatever it opens is closed when the command ends."""

    def __init__(self, named_home: Path | None, as_json: bool, opened: ExitStack) -> None:
        self.named_home = named_home
        self.as_json = as_json
        self.done: list[str] = []  # What has taken effect, in words, to be said on stderr if stdout fails.
        self._opened = opened
        self._overseer: Overseer | None = None

    def home(self) -> Home:
        return Home.find(self.named_home)

    def overseer(self) -> "Overseer":
        from quartermaster.overseer import Overseer

        self._overseer = self._overseer or self._opened.enter_context(closing(Overseer(self.home())))
        return self._overseer

    def overseer_even_on_a_full_disk(self) -> "Overseer":
        """Open the overseer for a command that only reads the journal. With no room to share that, take it alone."""
        from quartermaster.overseer import Overseer

        try:
            return self.overseer()
        except Refusal as refusal:
            if refusal.code != "disk_full":
                raise
        self._overseer = self._opened.enter_context(closing(Overseer(self.home(), exclusive=True)))
        return self._overseer

    def as_owner(self) -> "Overseer":
        """Open the overseer for a command that runs the home, which is not an action and only the owner may do."""
        overseer = self.overseer()
        refuse_agents(overseer.config.owner)
        return overseer

    def context(self, name: str) -> "Context":
        """Open what an action needs, for the owner or for the agent that COOP_NICK names."""
        from quartermaster.tools import registry
        from quartermaster.tools.action import Context
        from quartermaster.tools.principal import of_this_process

        action = registry.find(name)
        assert action
        if action.journal_only:
            return Context(self.journal(), of_this_process(None), progress_bar=progress)
        context = Context(self.overseer(), of_this_process(self.overseer().config.owner), progress_bar=progress)
        if not action.uses_desk:
            return context
        from quartermaster.desk import conversation

        return context._replace(desk=conversation)

    def run(self, action: str, /, **given: object) -> Any:
        """Call an action, and return its result."""
        return self._call(action, given)[0]

    def perform(self, action: str, /, **given: object) -> None:
        """Call an action, and print its result."""
        result, said = self._call(action, given)
        self.answer(result, said)
        if warning := result.get("warning"):
            print_note(warning)

    def _call(self, action: str, given: Mapping[str, object]) -> tuple[Any, str]:
        from quartermaster.tools import registry

        result, said = registry.call_and_report(self.context(action), action, given)
        self.done.append(said)
        return result, said

    def journal(self, file: Path | None = None) -> "Journal":
        """Open the home's journal or, read-only, the journal in `file`."""
        from quartermaster.journal.store import Journal

        journal = Journal(file, read_only=True) if file else self.home().open_journal()
        return self._opened.enter_context(closing(journal))

    def answer(self, result: R, show: Callable[[R], object] | str) -> None:
        """Print the result: as JSON with `--json`, otherwise through `show`, with any note on stderr."""
        if self.as_json:
            print(json.dumps(result))
            return
        if isinstance(show, str):
            print(wrapped(show))
        else:
            show(result)
        if note := result.get("note"):
            print_note(note)


def refuse_agents(owner: str | None) -> None:
    """Raise Refusal if COOP_NICK names anyone but the owner."""
    from quartermaster.tools.principal import Role, not_the_owner, of_this_process

    if (principal := of_this_process(owner)).role is not Role.OWNER:
        raise not_the_owner(principal)


def print_note(text: str) -> None:
    """Print a side note on stderr, so that pipes carry only the result."""
    sys.stdout.flush()
    print(wrapped(text), file=sys.stderr, flush=True)


def minutes(duration: str | None) -> float | None:
    """Parse a duration option into minutes. None stays None."""
    return None if duration is None else parse_duration(duration).total_seconds() / 60


def _named_home(context: typer.Context, own: Path | None) -> Path | None:
    """Return the `--home` given before the command's name or after it. Fail if those are two different folders."""
    first: Path | None = context.find_root().params.get("home")
    if first and own and len({os.path.realpath(os.path.expanduser(home)) for home in (first, own)}) > 1:
        context.fail(given_twice("--home", first, own))
    return own or first


def _run(function: Callable[..., None], home: Path | None, as_json: bool, arguments: dict[str, object]) -> None:
    """Run a command's function, and report a refusal. If stdout fails, pass on what the command came to."""
    call, refusal = Call(home, as_json, opened := ExitStack()), None
    try:
        try:
            with opened:
                function(call, **arguments)
        except (Refusal, OSError) as error:
            refusal = refusal_for(error)
            if as_json:
                print(json.dumps(refusal.as_result()))
            else:
                print_note(refusal.reason)
            raise typer.Exit(1) from None
        finally:
            sys.stdout.flush()
    except OutputLost as lost:
        lost.done, lost.refused = "\n".join(call.done), refusal.reason if refusal else ""
        raise


def command(
    app: typer.Typer, name: str, example: str, more_options: Callable[..., None] = lambda: None
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Register `function(call, ...)` as a command with `--home`, `--json` and a worked example.

    The parameters of `more_options` are added to the command, and arrive in the function's `**` parameter.
    """

    def register(function: Callable[..., None]) -> Callable[..., None]:
        def run(context: typer.Context, home: Path | None, as_json: bool, **arguments: object) -> None:
            _run(function, _named_home(context, home), as_json, arguments)

        keyword_only = inspect.Parameter.KEYWORD_ONLY
        declared = [
            *inspect.signature(function).parameters.values(),
            *inspect.signature(more_options).parameters.values(),
        ][1:]
        parameters = [
            inspect.Parameter("context", keyword_only, annotation=typer.Context),
            *(
                parameter.replace(kind=keyword_only)
                for parameter in declared
                if parameter.kind != parameter.VAR_KEYWORD
            ),
            inspect.Parameter("as_json", keyword_only, default=False, annotation=_JsonOption),
            inspect.Parameter("home", keyword_only, default=None, annotation=HomeOption),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        summary = inspect.getdoc(function) or ""
        epilog = f"\b\nExample: {example}"
        app.command(name, cls=StrictCommand, help=summary, short_help=summary.partition("\n")[0], epilog=epilog)(run)
        return function

    return register
