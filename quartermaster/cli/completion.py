"""Command arguments with shell completion. Completing never fails and never changes anything."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Annotated

import typer

from coop_substrate.formats.errors import Refusal
from quartermaster.home.paths import Home


def _from_home(choices: Callable[[Home], Iterable[str]]) -> Callable[[typer.Context, str], list[str]]:
    """Make a completion callback that offers `choices(home)`, or nothing if the home can't be read."""

    def complete(context: typer.Context, incomplete: str) -> list[str]:
        try:
            home = Home.find(context.params.get("home") or context.find_root().params.get("home"))
            return [choice for choice in choices(home) if choice.lower().startswith(incomplete.lower())]
        except (Refusal, OSError):
            return []

    return complete


def _nicks(home: Home) -> list[str]:
    from coop_substrate.roster.members import load_roster

    return [member.nick for member in load_roster(home.coop).agents.values()]


def _projects(home: Home) -> list[str]:
    from coop_substrate.roster.members import load_roster

    return [project.name for project in load_roster(home.coop).projects.values()]


def _rooms(home: Home) -> list[str]:
    from coop_substrate.rooms.folder import list_rooms

    return list_rooms(home.coop)


def _ids(home: Home) -> list[str]:
    from coop_substrate.system.clock import now
    from quartermaster.ledger.assignments import Ledger

    with closing(home.open_journal()) as journal, journal.reading():
        ledger = Ledger(journal, now)
        return ledger.open().ids() + ledger.closed().ids(20)


def _change_ids(home: Home) -> list[str]:
    from quartermaster.ledger.changes import with_workspace
    from quartermaster.overseer import Overseer

    with closing(Overseer(home)) as overseer, overseer.ledger.reading():
        return [change.id for change in with_workspace(overseer)]


def _answerable_ids(home: Home) -> list[str]:
    """List the ids of the inbox items that `qm answer` accepts."""
    from quartermaster.ledger.owner_inbox import list_needs
    from quartermaster.overseer import Overseer

    with closing(Overseer(home)) as overseer, overseer.ledger.reading():
        return [need.id for need in list_needs(overseer) if need.steps[0].action == "answer"]


def _permission_ids(home: Home) -> list[str]:
    from quartermaster.ledger.permissions import pending
    from quartermaster.overseer import Overseer

    with closing(Overseer(home)) as overseer, overseer.ledger.reading():
        return [permission.id for permission in pending(overseer)]


def _schedules(home: Home) -> list[str]:
    from quartermaster.overseer import Overseer
    from quartermaster.tick.schedules import active_schedules

    with closing(Overseer(home)) as overseer, overseer.ledger.reading():
        return [schedule.terms.id for schedule in active_schedules(overseer)]


complete_nick = _from_home(_nicks)
complete_project = _from_home(_projects)
complete_check = _from_home(lambda home: home.load_config().checks)
complete_id = _from_home(_ids)
complete_answerable = _from_home(_answerable_ids)
complete_permission = _from_home(_permission_ids)
complete_schedule = _from_home(_schedules)
Nick = Annotated[str, typer.Argument(metavar="NICK", help="An agent's nick.", autocompletion=complete_nick)]
RoomName = Annotated[str, typer.Argument(metavar="ROOM", help="A room's name.", autocompletion=_from_home(_rooms))]
Id = Annotated[str, typer.Argument(metavar="ID", help="An assignment, such as a-7.", autocompletion=complete_id)]
ChangeId = Annotated[
    str, typer.Argument(metavar="ID", help="A change, such as a-7.", autocompletion=_from_home(_change_ids))
]
TextArgument = Annotated[str, typer.Argument(metavar="TEXT", help="The text, or - to read it from stdin.")]
IfVersion = Annotated[
    str | None, typer.Option(metavar="V", help="Its version as you saw it. If that has changed, nothing is done.")
]
