"""Land one change: rebase it on the target, check the result, and move the target to it or push it.

A rebased commit that has passed its check, the *candidate*, is marked in git before the target moves. So after a crash
or a restored journal, looking for the candidate on the target tells whether the change has landed. `Landed` is recorded
only from such a look.
"""

from coop_substrate.formats.errors import Refusal, refusal_for
from coop_substrate.formats.names import DESK, OVERSEER
from coop_substrate.roster.projects import Project
from coop_substrate.workspaces import landing, remotes, repository, worktrees
from coop_substrate.workspaces.landing import Candidate
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Landed, LandingBlocked, LandingChecked, LandingFailed, Payload, Pushed
from quartermaster.landing import after_push, checkouts
from quartermaster.landing.checkouts import ShouldStop, Stopped
from quartermaster.ledger import authorship, changes
from quartermaster.ledger.changes import Change, ChangeState
from quartermaster.ledger.steps import short_commit
from quartermaster.overseer import Overseer

_MOST_TRIES = 5  # While somebody else keeps moving the target.
_IN_THE_WAY = "checkout_in_the_way"


def land(overseer: Overseer, change: Change, should_stop: ShouldStop) -> None:
    """Land a change that is in the queue, or record why not. The caller holds the project's lock. Raises Stopped."""
    assert change.commit
    try:
        for _ in range(_MOST_TRIES):
            if look_for(overseer, change) or _try_once(overseer, change, should_stop):
                return
        raise Refusal("target_moving", f"The target has moved during each of {_MOST_TRIES} tries.")
    except (Refusal, OSError) as error:
        if (refusal := refusal_for(error)).is_journal_error or refusal.code == "busy":
            raise
        blocked = LandingBlocked(commit=change.commit, code=refusal.code, reason=refusal.reason)
        earlier = change.work.landing.blocked
        # Other reasons quote git or a remote, whose words may differ at every try.
        if not earlier or earlier.code != blocked.code or (earlier != blocked and blocked.code == _IN_THE_WAY):
            _record(overseer, change, blocked)


def look_for(overseer: Overseer, change: Change) -> bool:
    """Record that a change has landed if its target is seen to hold it, however it got there. Raises Refusal."""
    root, workspace, commit = overseer.home.coop, change.workspace(), change.commit
    assert commit
    project = workspace.project
    if project.land == "push" or change.work.landing.pushed:
        remotes.fetch(root, project)
    candidate = landing.checked(root, workspace, commit)
    for tip in dict.fromkeys([candidate.rebased, commit] if candidate else [commit]):
        if found := landing.find_on_target(root, project, tip):
            commits = candidate.commits if candidate and found == candidate.rebased else (found,)
            _record(
                overseer, change, Landed(commit=commit, target=project.target, landed_commit=found, commits=commits)
            )
            return True
    return False


def _try_once(overseer: Overseer, change: Change, should_stop: ShouldStop) -> bool:
    """Take a change as far as it goes on the target's present tip. Return False if that has to be done again."""
    root, workspace, commit = overseer.home.coop, change.workspace(), change.commit
    assert commit
    project, head = workspace.project, worktrees.head(root, workspace)
    if change.is_latest and head not in ("", commit):
        why = f"Its workspace has a new commit, {short_commit(head)}, which nobody has checked or approved."
        raise Refusal("new_commit", f"{why} A redo has that checked.")
    onto, candidate = repository.tip(root, project), landing.checked(root, workspace, commit)
    if not (candidate and candidate.onto == onto):
        if not (candidate := _make_candidate(overseer, change, onto, should_stop)):
            return True
    if project.land == "push":
        _require_still_wanted(overseer, change)
        _push(overseer, change, project, candidate)
        return True
    with overseer.home.lock("tick"):  # The owner's `discard` and `redo` hold it too.
        _require_still_wanted(overseer, change)
        return landing.fast_forward(root, project, onto, candidate.rebased) and look_for(overseer, change)


def _make_candidate(overseer: Overseer, change: Change, onto: str, should_stop: ShouldStop) -> Candidate | None:
    """Rebase a change on a commit of the target, and check it. If either fails, record that and return None."""
    root, work, commit = overseer.home.coop, change.work, change.commit
    assert commit and work.closed
    checkout = change.workspace("landing", commit)
    # The owner may have accepted the work without its own check, but the project's guards the target.
    names = dict.fromkeys(filter(None, [work.terms.check if work.closed.checked else "", checkout.project.check]))
    checks = {name: checkouts.check_named(overseer, name) for name in names}
    with checkouts.fresh(overseer, checkout):
        rebased = landing.rebase(root, checkout, onto)
        if not rebased.commit:
            conflicts = rebased.conflicts
            _record(
                overseer, change, LandingFailed(commit=commit, onto=onto, conflicts=conflicts, output=rebased.output)
            )
            return None
        for name, check in checks.items():
            ran = checkouts.run_check(overseer, work, checkout, check, should_stop)
            on = {"commit": commit, "onto": onto, "check": name, "output": ran.output}
            if not ran.passed:
                _record(overseer, change, LandingFailed.model_validate(on))
                return None
            _record(overseer, change, LandingChecked(**on, rebased=rebased.commit, command=check.command))
        landing.mark_checked(root, change.workspace(), commit, onto, rebased.commit)
    return Candidate(onto, rebased.commit, rebased.commits)


def _require_still_wanted(overseer: Overseer, change: Change) -> None:
    """Raise Stopped if the owner has withdrawn the change, or its approval, while it was being checked."""
    catch_up(overseer, [DESK])
    overseer.refresh()
    with overseer.ledger.reading():
        now = changes.get(overseer, change.id)
    if (now.state, now.commit, now.settings) != (ChangeState.LANDING, change.commit, change.settings):
        raise Stopped


def _push(overseer: Overseer, change: Change, project: Project, candidate: Candidate) -> None:
    """Push a candidate to its change's branch, and run the owner's command unless it has run for this change."""
    assert change.commit
    remotes.push(overseer.home.coop, change.workspace(), candidate.rebased)
    with overseer.ledger.reading():
        attempts = [
            work for work in authorship.attempts(overseer.ledger, change.work.id) if work.terms.change == change.id
        ]
    has_run = any(work.landing.pushed and not work.landing.pushed.trouble for work in attempts)
    pushed = Pushed(commit=change.commit, pushed_commit=candidate.rebased, remote=project.remote)
    if project.after_push and not has_run:
        pushed = after_push.run(overseer, change, pushed)
    _record(overseer, change, pushed)


def _record(overseer: Overseer, change: Change, data: Payload) -> None:
    with overseer.ledger.writing():
        if not overseer.ledger.get(change.work.id).landing.landed:
            overseer.ledger.record(change.work.id, OVERSEER, data)
