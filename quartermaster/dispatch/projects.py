"""Put a request into its project: choose that, take its check and reviewer, and name the change."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import listed
from coop_substrate.roster.members import Member
from coop_substrate.roster.projects import Workspace
from coop_substrate.system.files import LOCK_TIMEOUT_SECONDS
from quartermaster.dispatch.records import possible_takers
from quartermaster.journal.events import Intended, Terms
from quartermaster.ledger import authorship
from quartermaster.overseer import Overseer

_NOTHING_SENT = "Nothing was sent."


def in_project(overseer: Overseer, terms: Terms) -> Terms:
    """Return a request's terms with its project, and what that gives it. Refuses what could not be done there.

    The project is the one that the request names, or else the one that all who may take it have. "" names none.
    """
    if terms.project == "":
        return terms
    takers = possible_takers(overseer, terms)
    if not (name := terms.project or ("" if terms.review_of else _shared_project(takers, terms.room))):
        return terms
    project = overseer.roster.project(name, _NOTHING_SENT)
    check_on_this_host(overseer, project.name, takers)
    from coop_substrate.workspaces import repository

    try:
        repository.open_git(overseer.home.coop, project)  # It refuses if the checkout has gone.
    except Refusal as refusal:
        raise refusal.adding(_NOTHING_SENT) from None
    given: dict[str, object] = {"project": project.name}
    if project.check and not terms.check:
        if project.check not in overseer.config.checks:
            why = f'The project {project.name} has the check "{project.check}", which is not under [checks].'
            raise Refusal("unknown_check", f"{why} {_NOTHING_SENT}")
        given["check"] = project.check
    if terms.reviewer_is_projects:  # They are of a schedule or of work that has waited, and it may have another now.
        terms = terms.model_copy(update={"reviewer": None, "reviewer_is_projects": None})
    if project.reviewer and not terms.reviewer:
        reviewer = authorship.reviewer_named(overseer, overseer.roster.current(project.reviewer))
        authorship.check_not_reviewer(overseer, reviewer, terms.agent, terms.room)
        given |= {"reviewer": reviewer, "reviewer_is_projects": True}
    terms = terms.model_copy(update=given)
    check_on_this_host(overseer, project.name, overseer.roster.among([terms.reviewer or ""]))
    return terms


def _shared_project(takers: list[Member], room: str) -> str:
    names = {member.project.lower() for member in takers}
    if len(names) > 1:
        why = f"The agents in {room} do not all have the same project, so name one with --project."
        raise Refusal("bad_argument", f"{why} {_NOTHING_SENT}")
    return "".join(names)


def check_on_this_host(overseer: Overseer, project: str | None, members: list[Member]) -> None:
    """Refuse to give work in a project, or its review, to an agent on another host."""
    if project and (far := [member.nick for member in members if member.nick.lower() in overseer.far_agents()]):
        why = f"{listed(far)} runs on another host, and can't reach a workspace of the project {project}."
        raise Refusal("far_agent", f"{why} {_NOTHING_SENT}")


def with_change(overseer: Overseer, id: str, intent: Intended) -> Intended:
    """Give a project's request a new change, unless it has one, and tell an attached agent where to work."""
    if not intent.project:
        return intent
    if not intent.change:  # The nonce keeps apart the branches of two homes that share a repository.
        intent = intent.model_copy(update={"change": id, "branch": f"qm/{id}-{intent.nonce[:4]}"})
    if all(member.launched for member in possible_takers(overseer, intent)):
        return intent
    return intent.model_copy(update={"request": intent.request + folder_note(overseer, id, intent)})


def folder_note(overseer: Overseer, id: str, terms: Terms) -> str:
    """Return what ends a request to an agent that no runner starts in its workspace. Empty outside a project."""
    if not (project := overseer.roster.projects.get((terms.project or "").lower())):
        return ""
    workspace = Workspace(project, terms.change or id, terms.branch or "", "review" if terms.review_of else "")
    return f"\n\nWork in the folder {workspace.folder(overseer.home.coop)}. `coop workspace {id}` makes it ready."


def target_now(overseer: Overseer, terms: Terms) -> str | None:
    """Return the commit that the target of a change is at. None for other work, or if that can't be told."""
    project = overseer.roster.projects.get((terms.project or "").lower())
    if project and terms.makes_change:
        from coop_substrate.workspaces import repository

        with suppress(Refusal):  # Preparing its workspace fails too, and says why.
            return repository.tip(overseer.home.coop, project)
    return None


@contextmanager
def workspace_kept(overseer: Overseer, change: str | None) -> Iterator[None]:
    """Keep a change from being taken up again while its workspace is removed, and the other way round."""
    lock = overseer.home.lock(f"workspace-{change}")
    if change and not lock.acquire(LOCK_TIMEOUT_SECONDS):
        raise Refusal("busy", f"The workspace of {change} is being removed. Try again in a moment.")
    try:
        yield
    finally:
        lock.release(discard=True)
