"""The page's views of changes: the list with its landing queues, one change, and its diff file by file."""

from pydantic import Field
from typing_extensions import TypedDict

from coop_substrate.formats.errors import Refusal
from coop_substrate.workspaces import history
from quartermaster.fold import Assignment
from quartermaster.ingest.catch_up import catch_up_to_show
from quartermaster.ledger import changes, landing_text, status_text
from quartermaster.ledger.acceptance import Stage
from quartermaster.ledger.changes import OVER
from quartermaster.ledger.steps import short_commit
from quartermaster.overseer import Overseer
from quartermaster.tools.arguments import Text, ToolArguments
from quartermaster.views.changes import ChangeStatus, Span, span_of, status, statuses
from quartermaster.web import diffs
from quartermaster.web.assignment import FIRST_OF_RESULT, AssignmentArguments, needs_about
from quartermaster.web.cards import NeedCard
from quartermaster.web.markdown import Document, document

MAX_FINISHED = 50

# By branch. The page may ask for the diff of this or of a recorded commit, and of no other in the repository.
_latest_snapshots: dict[str, Span] = {}


class ListArguments(ToolArguments):
    finished: bool = False


class CommitArguments(AssignmentArguments):
    commit: Text


class FileArguments(CommitArguments):
    path: Text = Field(pattern=r"^[^\x00]+$")
    old_path: Text = Field("", pattern=r"^[^\x00]*$")
    start: int = Field(default=0, ge=0, le=10**9)


class ChangeList(TypedDict):
    projects: list[str]
    changes: list[ChangeStatus]
    finished: list[ChangeStatus] | None


class CheckRun(TypedDict):
    name: str
    passed: bool
    output: str


class Verdict(TypedDict):
    by: str
    verdict: str | None  # None until it is given.
    review: str | None  # None if the owner ruled.
    remarks: Document | None


class Attempt(TypedDict):
    """An assignment that has worked on the change, and what has been found of its commit."""

    id: str
    commit: str | None
    result: Document | None
    checks: list[CheckRun]
    conflicts: list[str]
    verdict: Verdict | None


class ChangePage(ChangeStatus):
    may_land: bool
    may_send_back: bool
    may_discard: bool
    attempts: list[Attempt]
    needs: list[NeedCard]


class File(TypedDict):
    path: str
    old_path: str
    name: str  # To show, with its old name if it was renamed.
    added: int
    removed: int


class Files(TypedDict):
    commit: str
    files: list[File]
    first: diffs.DiffPage | None  # Of the first file, which saves a slow link one request.


def listing(overseer: Overseer, arguments: ListArguments) -> ChangeList:
    """List the changes that may yet land and, if asked, the latest of the others."""
    catch_up_to_show(overseer)
    with overseer.ledger.reading():
        over = changes.latest_finished(overseer, MAX_FINISHED) if arguments.finished else []
        return {
            "projects": [project.name for project in overseer.roster.projects.values()],
            "changes": statuses(overseer, changes.unfinished(overseer)),
            "finished": statuses(overseer, over) if arguments.finished else None,
        }


def change(overseer: Overseer, arguments: AssignmentArguments) -> ChangePage:
    """Return all of a change's page but its diff. It runs no git, since it is read again at every event."""
    catch_up_to_show(overseer)
    ledger = overseer.ledger
    with ledger.reading():
        found = changes.get(overseer, arguments.id)
        work, review, need = found.work, found.acceptance.review, landing_text.need_of(found)
        needs = needs_about(overseer, {work.id, review.id} if review else {work.id})
        offers_landing = need and any(step.action == "land" for step in need.steps)
        return {
            **status(overseer, found, changes.queue(overseer, found.project)),
            "may_land": bool(offers_landing) or found.acceptance.stage is Stage.UNLANDED,
            "may_send_back": bool(work.closed) and found.state not in OVER,
            "may_discard": found.state not in OVER,
            "attempts": [_attempt(overseer, attempt) for attempt in ledger.attempts_in(found.id).load()],
            "needs": [card for card in needs if card["kind"] not in (*landing_text.KINDS, Stage.UNLANDED)],
        }


def _attempt(overseer: Overseer, work: Assignment) -> Attempt:
    failed, passed, checks = work.landing.failed, work.landing.checked, list[CheckRun]()
    if work.checks and work.terms.check:
        last = work.checks[-1]
        checks.append({"name": work.terms.check, "passed": last.passed, "output": last.trouble or last.output})
    if (on_target := failed or passed) and on_target.check:
        name = f"{on_target.check}, on top of the target"
        checks.append({"name": name, "passed": not failed, "output": on_target.output})
    return {
        "id": work.id,
        "commit": work.closed.commit if work.closed else None,
        "result": _result(work),
        "checks": checks,
        "conflicts": [diffs.visible(path) for path in failed.conflicts] if failed else [],
        "verdict": _verdict(overseer, work),
    }


def _result(work: Assignment) -> Document | None:
    """Return the words with which work closed, without a review's verdict, which is shown beside them."""
    if not work.closed or work.closed.outcome == "cancelled":
        return None
    text = status_text.result_of(work).removeprefix(f"{work.closed.verdict}:" if work.closed.verdict else "").lstrip()
    return document(text, FIRST_OF_RESULT) if text else None


def _verdict(overseer: Overseer, work: Assignment) -> Verdict | None:
    if (ruled := work.ruling) and ruled.is_verdict:
        remarks = document(ruled.remarks) if ruled.remarks else None
        return {"by": ruled.message.nick, "verdict": ruled.ruling, "review": None, "remarks": remarks}
    for review in overseer.ledger.reviews_of(work.id).load(1):
        verdict = (review.closed.verdict or review.closed.outcome) if review.closed else None
        return {"by": review.party, "verdict": verdict, "review": review.id, "remarks": _result(review)}
    return None


def work_so_far(overseer: Overseer, arguments: AssignmentArguments) -> Files:
    """List the files that the author has touched so far, as `files` does."""
    with overseer.ledger.reading():
        found = changes.get(overseer, arguments.id)
    span = _latest_snapshots[found.branch] = span_of(overseer, found)
    return _files(span, span.commit)


def files(overseer: Overseer, arguments: CommitArguments) -> Files:
    """List the files that a commit of the change touches, with the first page of the first."""
    return _files(_find_span(overseer, arguments), arguments.commit)


def _files(span: Span, commit: str) -> Files:
    listed: list[File] = [
        {
            "path": file.path,
            "old_path": file.old_path,
            "name": " → ".join(diffs.visible(path) for path in (file.old_path, file.path) if path),
            "added": file.added,
            "removed": file.removed,
        }
        for file in history.changed_files(span.git, span.base, span.commit)
    ]
    first = _page(span, listed[0]["path"], listed[0]["old_path"], 0) if listed else None
    return {"commit": commit, "files": listed, "first": first}


def file(overseer: Overseer, arguments: FileArguments) -> diffs.DiffPage:
    """Return one page of one file's diff."""
    return _page(_find_span(overseer, arguments), arguments.path, arguments.old_path, arguments.start)


def _page(span: Span, path: str, old_path: str, start: int) -> diffs.DiffPage:
    with history.patch(span.git, span.base, span.commit, *filter(None, (path, old_path))) as patch:
        return diffs.page_of(patch, path, start)


def whole_patch(overseer: Overseer, arguments: CommitArguments) -> bytes:
    git, base, commit, _ = _find_span(overseer, arguments)
    with history.patch(git, base, commit) as patch:
        return patch.read()


def _find_span(overseer: Overseer, arguments: CommitArguments) -> Span:
    """Return what to compare to see this commit of a change. Refuse a commit that is not the change's."""
    with overseer.ledger.reading():
        found = changes.get(overseer, arguments.id)
        attempts = [found._replace(work=work) for work in overseer.ledger.attempts_in(found.id).load()]
    for attempt in reversed(attempts):
        if attempt.commit == arguments.commit:
            return span_of(overseer, attempt)
    if (snapshot := _latest_snapshots.get(found.branch)) and snapshot.commit == arguments.commit:
        return snapshot
    why = f"{short_commit(arguments.commit)} is not a commit of {found.id}, or no longer its work so far."
    raise Refusal("moved_on", f"{why} Reload the page.")
