"""The owner's actions on projects: add, change, remove and list."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, cast

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import check_name, listed, same
from coop_substrate.formats.text import counted
from coop_substrate.membership.tables import add_table, change_table, remove_table
from coop_substrate.roster.members import PROJECT_SETTINGS, parse_roster
from coop_substrate.roster.projects import Project
from coop_substrate.system import toml_file
from coop_substrate.workspaces import repository
from quartermaster.home.config import CHECK_SETTINGS, parse_config
from quartermaster.journal.events import WITHHELD, ProjectConfigured
from quartermaster.ledger import changes as ledger_changes
from quartermaster.ledger import deferred
from quartermaster.overseer import Overseer
from quartermaster.tick.schedules import active_schedules
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.tools.owner.agent_settings import Setting
from quartermaster.tools.principal import ON_HOST, READERS, Role, Via
from quartermaster.views import projects as view
from quartermaster.views.projects import ProjectRow

_UNCHANGED = "Nothing was changed."
_MAY_HOLD_A_SECRET = ("setup", "after_push", "check_command")


class NameArguments(ToolArguments):
    name: Text


class SetArguments(NameArguments):
    """A project, and the settings to give it. An empty value removes one."""

    path: Setting | None = None
    target: Setting | None = None
    setup: Setting | None = None
    setup_timeout: Setting | None = None
    check: Setting | None = None
    check_command: Setting | None = None  # Stored under [checks].
    reviewer: Setting | None = None
    land: Setting | None = None
    remote: Setting | None = None
    after_push: Setting | None = None
    keep: Setting | None = None


class AddArguments(SetArguments):
    path: Annotated[Setting, Field(min_length=1)]


class ListArguments(ToolArguments):
    pass


class AddResult(ProjectRow):
    ok: Literal[True]
    warning: NotRequired[str]


class SetResult(AddResult):
    changed: list[str]


class RemoveResult(TypedDict):
    ok: Literal[True]
    name: str
    warning: NotRequired[str]


class ListResult(TypedDict):
    ok: Literal[True]
    projects: list[ProjectRow]
    note: NotRequired[str]


def describe_landing(row: ProjectRow) -> str:
    """Say in one sentence what a change goes through in this project."""
    gates = [f"passed the check {row['check']}"] * bool(row["check"])
    gates += [f"been approved by {row['reviewer']}"] * bool(row["reviewer"])
    then = {
        "ask": f"waits for `qm land`, and lands on {row['target']}",
        "auto": f"lands on {row['target']} by itself",
        "push": f"is pushed to its own branch on {row['remote']}, to be merged into {row['target']} there",
    }[row["land"]]
    return f"A change that has {' and '.join(gates)} {then}." if gates else f"A change {then}."


def _describe_added(context: Context, arguments: AddArguments, result: AddResult) -> str:
    name = result["name"]
    lines = [f"Added the project {name}, in {result['path']}. {describe_landing(result)}"]
    if not result["check"]:
        lines.append(f'To have each change tested: qm project set {name} --check-command "make test"')
    if context.overseer.roster.agents:
        return "\n".join([*lines, f"Next, give it an agent: qm agent set NICK --project {name}"])
    return "\n".join([*lines, f"Next, give it an agent: qm agent add coder --runtime claude --project {name}"])


@action(_describe_added, via=ON_HOST)
def project_add(context: Context, arguments: AddArguments) -> AddResult:
    """Add a git repository in which each assignment gets its own worktree."""
    name = check_name(arguments.name, "a project")
    return _save(context, name, arguments.model_dump(exclude={"name"}, exclude_none=True), None)


def _describe_set(context: Context, arguments: SetArguments, result: SetResult) -> str:
    return f"Changed {result['name']}: {', '.join(result['changed'])}. {describe_landing(result)}"


@action(_describe_set, via=ON_HOST)
def project_set(context: Context, arguments: SetArguments) -> SetResult:
    """Change a project's settings. An empty value removes one."""
    before = context.overseer.roster.project(arguments.name, _UNCHANGED)
    if not (given := arguments.model_dump(exclude={"name"}, exclude_none=True)):
        raise Refusal("bad_argument", f"Give a setting to change, such as land. {_UNCHANGED}")
    context.catch_up()
    return {**_save(context, before.name, given, before), "changed": list(given)}


def _save(context: Context, name: str, given: Mapping[str, str], before: Project | None) -> AddResult:
    """Write a project's settings to coop.toml and the journal, or refuse and write nothing."""
    overseer = context.overseer
    with _changing_nothing_if_refused():
        changes = _stored_form(context, name, given, before)
        check_command = changes.pop("check_command", "")
        with context.changing_settings():
            project = _write(overseer, name, changes, check_command, before)
            written = [("projects", name)]
            if check_command:
                changes["check_command"] = check_command
                written.append(("checks", project.check))
            if project != before or check_command:
                context.record_settings(_configured(name, "changed" if before else "added", changes), *written)
    result = cast(AddResult, {"ok": True, **view.project_row(overseer, project, with_commands=True)})
    if warning := " ".join(_warnings(overseer, project, has_new_command=bool(check_command))):
        result["warning"] = warning
    return result


@contextmanager
def _changing_nothing_if_refused() -> Iterator[None]:
    """Add to any refusal that nothing was changed."""
    try:
        yield
    except Refusal as refusal:
        raise (refusal if refusal.finding.endswith(_UNCHANGED) else refusal.adding(_UNCHANGED)) from None


def _write(
    overseer: Overseer, name: str, changes: Mapping[str, str], check_command: str, before: Project | None
) -> Project:
    """Write a project's table and any command for its check, unless the project could not work with them."""
    root = overseer.home.coop
    with toml_file.editing(root.config, parse_roster) as document:
        if not before and name.lower() in parse_roster(root.config, document.as_string()).projects:
            raise Refusal("name_taken", f'"{name}" is taken.', command_hint=f"To change it: qm project set {name}")
        tables: Any = document.get("projects")
        change_table(tables[name] if before else add_table(document, "projects", name), changes, PROJECT_SETTINGS)
        project = parse_roster(root.config, document.as_string()).project(name)
        checks = [*overseer.config.checks, *([project.check] if check_command else [])]
        for fault in view.faults(overseer, project, checks):
            raise fault
        if before and (project.repository(root), project.target) != (before.repository(root), before.target):
            _check_is_idle(overseer, before)
        elif before and before.land != "push" and project.land == "push":
            _check_nothing_else_is_pushed(overseer, before, project)
        if check_command:
            _define_check(overseer, project.check, check_command)
    return project


def _warnings(overseer: Overseer, project: Project, *, has_new_command: bool) -> Iterator[str]:
    """Yield what the owner may not have meant by a project's settings."""
    if project.after_push and project.land != "push":
        yield "--after-push is run only with --land push."
    others = (other for other in overseer.roster.projects.values() if not same(other.name, project.name))
    if has_new_command and (sharing := [other.name for other in others if other.check == project.check]):
        yield f"The check {project.check} is also that of {listed(sharing)}, where the same command is run."
    if gap := view.sandbox_gap(overseer, project):
        yield gap.warning


def _stored_form(context: Context, name: str, given: Mapping[str, str], before: Project | None) -> dict[str, str]:
    """Convert the given settings to the values that coop.toml stores, with the defaults that the repository gives."""
    overseer, changes = context.overseer, dict(given)
    if changes.get("path") == "":
        raise Refusal("bad_setting", "A project needs its path.")
    found = repository.describe(
        context.path(changes["path"]) if "path" in changes or not before else before.repository(overseer.home.coop)
    )
    if "path" in changes:
        top, home = Path(found.top), overseer.home.path
        changes["path"] = str(top.relative_to(home) if top.is_relative_to(home) else top)
    if not changes.get("target", before and before.target):
        changes["target"] = found.default_branch
    if changes.get("remote") and changes["remote"] not in found.remotes:
        raise view.unknown_remote(found, changes["remote"])
    if reviewer := changes.get("reviewer"):
        changes["reviewer"] = overseer.roster.active_agent(reviewer.removeprefix("@")).nick
    if changes.get("check_command") == "":
        changes.setdefault("check", "")  # Its entry under [checks] stays, since other work may name it.
    if command := changes.get("check_command"):
        own = before.check if before else ""
        check = changes["check"] = changes.get("check") or own or name
        if check != own and check in overseer.config.checks and overseer.config.checks[check].command != command:
            raise Refusal(
                "name_taken",
                f'There is a check "{check}" already, with another command.',
                command_hint="Name a new one with --check.",
            )
    return changes


def _define_check(overseer: Overseer, name: str, command: str) -> None:
    """Write a check's command under [checks] in quartermaster.toml. A timeout that it has is kept."""
    with toml_file.editing(str(overseer.home.config), parse_config) as document:
        checks = document.setdefault("checks", {})
        table, key = (checks[name], "command") if isinstance(checks.get(name), dict) else (checks, name)
        change_table(table, {key: command}, {key: CHECK_SETTINGS["command"]})


def _configured(name: str, change: str, stored: Mapping[str, str]) -> ProjectConfigured:
    settings = {
        key: (WITHHELD if key in _MAY_HOLD_A_SECRET else value) if value else None for key, value in stored.items()
    }
    return ProjectConfigured(project=name, change=change, settings=settings)


def _check_nothing_else_is_pushed(overseer: Overseer, before: Project, pushing: Project) -> None:
    """Refuse to start pushing while unfinished changes may rest on commits that the owner has not pushed."""
    git = repository.open_git(overseer.home.coop, before)
    own, remotes = (git.find(repository.target_ref(project)) for project in (before, pushing))
    if own and not (remotes and git.is_ancestor(own, remotes)):
        try:
            _check_is_idle(overseer, before)
        except Refusal as refusal:
            unpushed = f"Pushing a change would also push what {before.target} has and {pushing.remote} lacks."
            raise refusal.adding(unpushed) from None


def _check_is_idle(overseer: Overseer, project: Project) -> None:
    """Refuse to take a repository or a target away from changes that still need it."""
    live = [change for change in ledger_changes.with_workspace(overseer) if same(change.project, project.name)]
    if ids := [change.id for change in live if change.state not in ledger_changes.OVER]:
        raise Refusal(
            "project_in_use",
            f"{project.name} has {counted(len(ids), 'unfinished change')}: {listed(ids)}.",
            command_hint=f"See `qm changes`. Land each, or give it up: qm discard {ids[0]}",
            changes=ids,
        )


@action(
    lambda context, arguments, result: f"Removed the project {result['name']}. Its repository is as it was.",
    via=ON_HOST,
)
def project_remove(context: Context, arguments: NameArguments) -> RemoveResult:
    """Remove a project that has no agents and no unfinished changes. Its repository stays."""
    overseer = context.overseer
    project = overseer.roster.project(arguments.name, _UNCHANGED)
    context.catch_up()
    with context.changing_settings():
        with _changing_nothing_if_refused():
            _check_is_idle(overseer, project)
        if nicks := [member.nick for member in view.agents_of(overseer, project)]:
            raise Refusal(
                "project_in_use",
                f"{project.name} is the project of {listed(nicks)}. {_UNCHANGED}",
                command_hint=f'First: qm agent set {nicks[0]} --project ""',
                agents=nicks,
            )
        remove_table(overseer.home.coop, "projects", project.name)
        context.record_settings(_configured(project.name, "removed", {}), ("projects", project.name))
    result: RemoveResult = {"ok": True, "name": project.name}
    if ids := _future_work_in(overseer, project):
        result["warning"] = f"These name {project.name}, and can't be asked unless you add it again: {listed(ids)}."
    return result


def _future_work_in(overseer: Overseer, project: Project) -> list[str]:
    """List the ids of the deferred requests and the schedules that name a project."""
    with overseer.ledger.reading():
        named = {request.id: request.terms.project for request in deferred.find_all(overseer.ledger)}
        named |= {schedule.terms.id: schedule.terms.project for schedule in active_schedules(overseer)}
    return [id for id, name in named.items() if same(name or "", project.name)]


def _describe_list(context: Context, arguments: ListArguments, result: ListResult) -> str:
    return "\n".join(f"{row['name']}, in {row['path']}. {describe_landing(row)}" for row in result["projects"])


@action(_describe_list, who=READERS, reads_only=True)
def project_list(context: Context, arguments: ListArguments) -> ListResult:
    """List the projects and their settings."""
    overseer, caller = context.overseer, context.principal
    with_commands = caller.role is Role.OWNER and caller.via is Via.HOST
    rows = [
        view.project_row(overseer, project, with_commands=with_commands)
        for project in overseer.roster.projects.values()
    ]
    result: ListResult = {"ok": True, "projects": rows}
    if not rows:
        result["note"] = "There is no project. Add one with `qm project add NAME PATH`."
    return result
