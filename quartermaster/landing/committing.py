"""Commit what an agent has left at its `done`, and run the check on that commit."""

from dataclasses import replace

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.text import excerpt
from coop_substrate.system.files import LOCK_TIMEOUT_SECONDS
from coop_substrate.workspaces import commits, worktrees
from coop_substrate.workspaces.commits import Committed
from quartermaster.fold import Assignment, body_of
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Checked, StoredMessage
from quartermaster.landing import checkouts
from quartermaster.landing.checkouts import ShouldStop
from quartermaster.ledger import changes
from quartermaster.ledger.changes import TRAILER
from quartermaster.overseer import Overseer
from quartermaster.tick.checks import record_result

_MOST_BODY_CHARACTERS = 2_000


def commit(overseer: Overseer, work: Assignment, done: StoredMessage) -> Committed:
    """Commit all that is left in the workspace of open work, under its agent's name. Raises Refusal."""
    with overseer.ledger.reading():
        change = changes.get(overseer, work.id)
    root, workspace = overseer.home.coop, replace(change.workspace(), onto=work.terms.onto or "")
    paragraphs = change.title, excerpt(body_of(done), _MOST_BODY_CHARACTERS).strip(), f"{TRAILER}: {work.id}"
    lock = worktrees.lock(root, workspace)  # A follow-up's turn waits for it.
    if not lock.acquire(LOCK_TIMEOUT_SECONDS, holder="a commit"):
        raise Refusal("busy", f"The workspace of {change.id} is being set up. Try again in a moment.")
    try:
        return commits.commit(root, workspace, author=done.nick, message="\n\n".join(filter(None, paragraphs)))
    finally:
        lock.release()


def describe_unresolved(committed: Committed) -> str:
    return "These files still have conflict markers:\n" + "\n".join(committed.unresolved)


def commit_and_check(overseer: Overseer, work: Assignment, should_stop: ShouldStop) -> None:
    """Commit work whose `done` is held, check that commit, and record the result. Raises Stopped."""
    assert work.hold
    done = work.hold.message
    result = Checked(citation=done.citation)
    try:
        committed = commit(overseer, work, done)
        result = result.model_copy(update={"commit": committed.commit, "base": committed.base})
        if committed.unresolved:
            result = result.model_copy(update={"output": describe_unresolved(committed)})
        elif work.terms.check:
            check = checkouts.check_named(overseer, work.terms.check)
            result = result.model_copy(update={"command": check.command})
            with overseer.ledger.reading():
                checkout = changes.get(overseer, work.id).workspace("check", committed.commit)
            with checkouts.fresh(overseer, checkout):
                ran = checkouts.run_check(overseer, work, checkout, check, should_stop)
            result = result.model_copy(update={"passed": ran.passed, "output": ran.output})
        else:
            result = result.model_copy(update={"passed": True})
    except (Refusal, OSError) as error:
        if (refusal := refusal_for(error)).is_journal_error or refusal.code == "busy":
            raise
        result = result.model_copy(update={"trouble": refusal.reason})
    catch_up(overseer, [work.room])
    record_result(overseer, work.id, done, result)
