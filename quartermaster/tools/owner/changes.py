"""The actions that read changes: the list, one's diff and folder, and where a commit came from."""

import os
from dataclasses import asdict
from typing import Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.text import excerpt, one_line
from coop_substrate.workspaces import history
from quartermaster.ledger import changes as ledger_changes
from quartermaster.ledger.changes import Change, ChangeRow
from quartermaster.results import Usage
from quartermaster.tools.action import Context, action
from quartermaster.tools.arguments import Id, Text, ToolArguments
from quartermaster.tools.principal import ON_HOST, READERS
from quartermaster.views import changes as view
from quartermaster.views import origins
from quartermaster.views.changes import ChangeStatus
from quartermaster.views.why import Fact, evidence, label, usage_of

MOST_DIFF_BYTES = 1_000_000
_MOST_CHAT_CHARACTERS = 4_000


class ListArguments(ToolArguments):
    all: bool = Field(False, description="Those that are over too.")


class IdArguments(ToolArguments):
    id: Id


class DiffArguments(IdArguments):
    stat: bool = Field(False, description="Only how many lines each file gains and loses.")


class WhyArguments(ToolArguments):
    commit: Text = Field(min_length=1, max_length=1_000, description="Any name that git has for it.")
    project: Text | None = None


class ListResult(TypedDict):
    ok: Literal[True]
    changes: list[ChangeStatus]
    note: NotRequired[str]


class DiffResult(TypedDict):
    ok: Literal[True]
    id: str
    project: str
    base: str
    commit: str
    committed: bool
    files: list[dict[str, Any]]
    diff: str
    truncated: bool
    note: NotRequired[str]


class WorkspaceResult(TypedDict):
    ok: Literal[True]
    id: str
    project: str
    branch: str
    path: str


class WhyResult(ChangeRow):
    ok: Literal[True]
    asked_about: str  # The commit, in full.
    subject: str | None
    on_target: bool | None
    link: str
    also: list[str]
    evidence: list[Fact]
    usage: Usage | None


def _describe_list(context: Context, arguments: ListArguments, result: ListResult) -> str:
    return "\n".join(f'{row["id"]} ({row["project"]}) "{row["title"]}": {row["standing"]}' for row in result["changes"])


@action(_describe_list, who=READERS, reads_only=True)
def changes(context: Context, arguments: ListArguments) -> ListResult:
    """List the changes that may yet land, and what each waits for."""
    overseer = context.overseer
    context.catch_up()
    with overseer.ledger.reading():
        if arguments.all:
            found = ledger_changes.everything(overseer)
        else:
            live = ledger_changes.with_workspace(overseer)
            found = [change for change in live if change.state not in ledger_changes.OVER or change.work.landing.kept]
        result: ListResult = {"ok": True, "changes": view.statuses(overseer, found)}
    if not found and overseer.roster.projects:
        result["note"] = "There has been no change yet." if arguments.all else "No change is under way or waiting."
    elif not found:
        result["note"] = "Changes are made in a project, and there is none. Add one with `qm project add NAME PATH`."
    return result


def _change(context: Context, id: str) -> Change:
    context.catch_up()
    with context.overseer.ledger.reading():
        return ledger_changes.get(context.overseer, id)


def _describe_diff(context: Context, arguments: DiffArguments, result: DiffResult) -> str:
    return excerpt(result["diff"].rstrip("\n"), _MOST_CHAT_CHARACTERS)


@action(_describe_diff, who=READERS, reads_only=True)
def diff(context: Context, arguments: DiffArguments) -> DiffResult:
    """Show what a change does: the commit that would land, or else the work so far."""
    change = _change(context, arguments.id)
    git, base, commit, is_committed = view.span_of(context.overseer, change)
    files = history.changed_files(git, base, commit)
    with history.patch(git, base, commit, stat=arguments.stat) as patch:
        text, is_cut = patch.read(MOST_DIFF_BYTES).decode(errors="replace"), bool(patch.read(1))
    result: DiffResult = {
        "ok": True,
        "id": change.id,
        "project": change.project,
        "base": base,
        "commit": commit,
        "committed": is_committed,
        "files": [asdict(file) for file in files],
        "diff": text,
        "truncated": is_cut,
    }
    if not files:
        result["note"] = f"{change.id} has changed nothing{'' if change.work.closed else ' so far'}."
    elif not is_committed:
        how = "as it was left" if change.work.closed else "so far"
        result["note"] = f"This is the work on {change.id} {how}. It is not a commit that can land."
    return result


@action(lambda context, arguments, result: str(result["path"]), who=READERS, reads_only=True)
def workspace(context: Context, arguments: IdArguments) -> WorkspaceResult:
    """Give the folder of a change's worktree, or say where its work is saved."""
    change = _change(context, arguments.id)
    path = view.folder_of(context.overseer, change)
    return {"ok": True, "id": change.id, "project": change.project, "branch": change.branch, "path": path}


def _describe_why(context: Context, arguments: WhyArguments, result: WhyResult) -> str:
    return "\n".join(f"{label(fact)}: {one_line(fact['text'], 300)} ({fact['known']})" for fact in result["evidence"])


@action(_describe_why, who=READERS, reads_only=True)
def why(context: Context, arguments: WhyArguments) -> WhyResult:
    """Lead from a commit to its change: who asked for what, and how it was checked, reviewed and approved."""
    overseer = context.overseer
    context.catch_up()
    folder = os.path.realpath(context.path(".")) if context.principal.via in ON_HOST else None
    origin = origins.find(overseer, arguments.commit, arguments.project, folder)
    with overseer.ledger.reading():
        return {
            "ok": True,
            **origin.change.row(),
            "asked_about": origin.commit,
            "subject": origin.subject,
            "on_target": origin.is_on_target,
            "link": origin.link,
            "also": [other.id for other in origin.others],
            "evidence": evidence(overseer, origin),
            "usage": usage_of(overseer.ledger, origin.change),
        }
