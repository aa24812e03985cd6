"""Word a change for its reviewer, and a failed landing for its author."""

from coop_substrate.formats.text import excerpt, quoted
from quartermaster.fold import Assignment
from quartermaster.overseer import Overseer

_MOST_DIFF_CHARACTERS = 30_000


def for_reviewer(overseer: Overseer, work: Assignment) -> list[str]:
    """Return the paragraphs that name the commit to review and show what it changes. Raises Refusal."""
    closed = work.closed
    if not (closed and closed.commit and closed.base and work.terms.project):
        return []
    if not closed.has_changes:
        return ["It has changed no file."]
    from coop_substrate.workspaces import history, repository

    git = repository.open_git(overseer.home.coop, overseer.roster.project(work.terms.project))
    base, commit = (repository.known_commit(git, name) for name in (closed.base, closed.commit))
    with history.patch(git, base, commit) as patch:
        diff = patch.read(4 * _MOST_DIFF_CHARACTERS + 1).decode(errors="replace")  # A character has at most 4 bytes.
    if len(diff) > _MOST_DIFF_CHARACTERS:
        with history.patch(git, base, commit, stat=True) as summary:
            diff = excerpt(summary.read().decode(errors="replace"), _MOST_DIFF_CHARACTERS)
    return [
        f"Your verdict is on the commit {closed.commit}, of which you have a checkout. "
        f"`git diff {closed.base} HEAD` there shows the change:\n{quoted(diff)}"
    ]


def of_failed_landing(work: Assignment) -> list[str]:
    """Return the paragraph that tells an author why its commit did not land, and what to do. Empty if it has not."""
    if not (failed := work.landing.failed):
        return []
    moved = f"The target has moved on to {failed.onto}, and your workspace now has your change on top of that."
    if failed.check:
        return [f"{moved} There the check {failed.check} fails. Fix that. Its output:\n{quoted(failed.output)}"]
    files = quoted("\n".join(failed.conflicts))
    return [f"{moved} These files conflict. Edit them to keep what both sides meant, and remove the markers:\n{files}"]
