"""Find the change that a commit came from.

Only the journal and git's own contents count. A trailer says where to look, and proves nothing: anybody can write one.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed, same
from coop_substrate.formats.text import one_line
from coop_substrate.roster.projects import Project
from coop_substrate.workspaces import history, repository
from coop_substrate.workspaces.git import Git
from coop_substrate.workspaces.history import Commit
from quartermaster.ledger import changes
from quartermaster.ledger.changes import TRAILER, Change
from quartermaster.ledger.steps import short_commit
from quartermaster.overseer import Overseer

Link = Literal["landed", "own_commit", "merge", "same_edits"]

_MOST_COMMITS = 200  # Of one change, or after the commit, that are looked at.
_MOST_TRAILERS = 20


class Origin(NamedTuple):
    commit: str
    subject: str | None  # None if no repository of a project has the commit, and only the journal knows it.
    is_on_target: bool | None
    link: Link
    change: Change
    others: list[Change]  # Those that were squashed into the same commit.


class _Place(NamedTuple):
    project: Project
    git: Git
    commit: str


def find(overseer: Overseer, text: str, project: str | None, folder: str | None) -> Origin:
    """Return where the commit that someone typed in `folder` came from. Refuse if it is not known to be a change's."""
    named = [overseer.roster.project(project)] if project else list(overseer.roster.projects.values())
    places, troubles = _places(overseer, text, named)
    if len({place.commit for place in places}) > 1:
        places = [place for place in places if folder and Path(folder).is_relative_to(place.git.work_tree)] or places
    if len({place.commit for place in places}) > 1:
        names = listed([place.project.name for place in places])
        why = f'"{one_line(text)}" is another commit in each of {names}.'
        raise Refusal("ambiguous_commit", f"{why} Name one with --project.")
    for place in places:
        if origin := _trace(overseer, place):
            return origin
    if places:
        raise _not_ours(places[0])
    if origin := _from_the_journal(overseer, text, project):
        return origin
    if not named:
        raise Refusal("unknown_project", "There is no project. Add one with `qm project add NAME PATH`.")
    why = f'"{one_line(text)}" names no commit, or more than one, in {listed([one.name for one in named])}.'
    raise Refusal("unknown_commit", " ".join([why, *troubles, "If it was made elsewhere, fetch it first."]))


def _places(overseer: Overseer, text: str, projects: list[Project]) -> tuple[list[_Place], list[str]]:
    """Return the projects that have a commit of this name, and what kept any from being searched."""
    places, troubles = [], []
    for project in projects:
        try:
            git = repository.open_git(overseer.home.coop, project)
            places.append(_Place(project, git, repository.known_commit(git, text.strip())))
        except Refusal as refusal:
            troubles += [refusal.reason] * (refusal.code != "unknown_commit")
    return places, troubles


def _from_the_journal(overseer: Overseer, text: str, project: str | None) -> Origin | None:
    """Look for a landed commit by its digits alone, as when its project has been removed."""
    if not re.fullmatch("[0-9a-f]{7,64}", digits := text.strip().lower()):
        return None
    with overseer.ledger.reading():
        names = changes.landed_commits_from(overseer, digits)
        found = changes.that_landed(overseer, names[0]) if len(names) == 1 else []
    found = [change for change in found if not project or same(change.project, project)]
    return Origin(names[0], None, None, "landed", found[0], found[1:]) if found else None


def _trace(overseer: Overseer, place: _Place) -> Origin | None:
    git, commit = place.git, history.read(place.git, place.commit)
    tip = git.find(repository.target_ref(place.project))
    is_on_target = bool(tip) and git.is_ancestor(commit.name, tip)

    def landed_as(*names: str) -> list[Change]:
        with overseer.ledger.reading():
            found = [change for name in names for change in changes.that_landed(overseer, name)]
        return [change for change in found if same(change.project, place.project.name)]

    def origin(link: Link, found: list[Change]) -> Origin:
        return Origin(commit.name, commit.subject, is_on_target, link, found[0], found[1:])

    if found := landed_as(commit.name):
        return origin("landed", found)
    # A merge of the target into some branch also has such a parent, but is not what brought the change in.
    if len(commit.parents) > 1 and is_on_target and history.is_on_first_parents(git, commit, tip):
        if found := landed_as(*commit.parents[1:]):
            return origin("merge", found)
    later = history.descendants(git, commit.name, tip)[:_MOST_COMMITS] if is_on_target else []
    next_to_land = next(filter(None, map(landed_as, later)), [])
    with overseer.ledger.reading():
        claimed = [change for id in _claims(commit) if (change := changes.find(overseer, id))]
        suspects = {change.id: change for change in (*claimed, *next_to_land, *changes.unfinished(overseer))}
    own = {
        id: _own_commits(overseer, git, change)
        for id, change in suspects.items()
        if same(change.project, place.project.name)
    }
    if found := [suspects[id] for id, names in own.items() if commit.name in names]:
        return origin("own_commit", found[:1])
    if edits := len(commit.parents) == 1 and history.edits(git, commit.name):
        for id, names in own.items():
            if _makes_edits(git, suspects[id], names, edits):
                return origin("same_edits", [suspects[id]])
    return None


def _claims(commit: Commit) -> list[str]:
    """List the assignments that a commit's message names. A squash may have indented its trailers."""
    ids = re.findall(rf"(?m)^\s*{TRAILER}: *(a-[0-9]{{1,18}})\s*$", commit.message)
    return list(dict.fromkeys(ids))[:_MOST_TRAILERS]


def _own_commits(overseer: Overseer, git: Git, change: Change) -> list[str]:
    """List the commits that any attempt at a change closed with or was pushed as, while the repository has them."""
    with overseer.ledger.reading():
        attempts = overseer.ledger.attempts_in(change.id).load()
    names = [work.landing.pushed.pushed_commit for work in attempts if work.landing.pushed]
    for closed in (work.closed for work in attempts):
        if closed and closed.base and closed.commit and git.find(closed.commit):
            names += history.between(git, closed.base, closed.commit)[-_MOST_COMMITS:]
    return list(dict.fromkeys(names))


def _makes_edits(git: Git, change: Change, names: list[str], edits: str) -> bool:
    """Return whether a change as a whole, or one of these commits of it, makes the edits with this digest."""
    if change.base and change.commit in names and history.edits(git, change.base, change.commit or "") == edits:
        return True
    return any(git.find(name) and history.edits(git, name) == edits for name in names)


def _not_ours(place: _Place) -> Refusal:
    commit = history.read(place.git, place.commit)
    said = [
        f'{short_commit(commit.name)} "{one_line(commit.subject)}" is not known to come from a change in '
        f"{place.project.name}. Git gives its author as {one_line(commit.author, 60)}."
    ]
    if claims := _claims(commit):
        said.append(
            f"Its message names {listed(claims)}, but anybody can write that, and this home's journal does not bear "
            "it out. It may be another home's, or have been edited since."
        )
    return Refusal("not_from_a_change", " ".join(said), commit=commit.name, project=place.project.name, claims=claims)
