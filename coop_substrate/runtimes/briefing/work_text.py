"""Word the part of a briefing that is about work: the open assignments, their terms, and the new messages."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted, excerpt, quoted
from coop_substrate.formats.times import read_iso
from coop_substrate.inbox import FYI, RUNNER, Inbox, InboxLine, Thread
from coop_substrate.inbox.lines import parse_terms
from coop_substrate.protocol.delegation import whose_request
from coop_substrate.protocol.grammar import CHILD
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.priority import NORMAL, rank
from coop_substrate.protocol.records import TermsRecord
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.roster.projects import Workspace
from coop_substrate.system.toml_file import parse_toml, read_edited
from coop_substrate.workspaces import ports

MOST_LISTED = 20
REMINDER_CHARACTERS = 1_500

_STATUS_TEXT = {
    "blocked": "you asked a question, and are waiting for the answer",
    "checking": "you said done, and the overseer has yet to close it",
    "check_failed": "its check has failed; the owner has been told",
    "paused": "you paused it",
    "stalled": "stalled; the owner has been told",
    "idle": "your turn ended without a status; the owner has been told",
}
# Short words and paths only. Settings, URLs, quoted text and long or mixed strings are where a secret would be.
_PLAIN_WORD = r"(?:[A-Za-z]{1,15}[0-9]{0,2}(?![A-Za-z0-9])|[0-9]{1,3}(?![A-Za-z0-9])|[-_./&|;])++"
_NAMES_A_SECRET = r"(?i)pass|secret|token|key|auth|cred|(?<!\S)-[pu]"


def open_work(
    inbox: Inbox,
    member: Member,
    new_lines: list[InboxLine],
    *,
    whole: Collection[str] = (),
    characters: int = REMINDER_CHARACTERS,
    most: int = MOST_LISTED,
    hold_back: bool = False,
) -> str:
    """Format the section "Your open assignments": the `most` that are most urgent or latest, each cut to `characters`.

    Those in `whole` are always listed, and in full. With `hold_back`, work for another turn is only named.
    """
    threads = sorted(inbox.open_threads(), key=lambda thread: -rank(thread.terms.priority))
    shown = [thread for thread in threads[:-most] if thread.tag in whole] + threads[-most:]
    entries = [
        f"### {thread.tag} (not for this conversation: it has turns of its own)"
        if hold_back and thread.tag not in whole and not _is_here(thread.terms, member)
        else f"### {thread.tag} (queued: it comes in a later turn)"
        if hold_back and thread.tag not in whole and thread.has_new_work()
        else assignment(inbox, thread, new_lines, None if thread.tag in whole else characters)
        for thread in sorted(shown, key=lambda thread: rank(thread.terms.priority))
    ]
    if len(shown) < len(threads):
        entries.append(f"{len(threads) - len(shown)} others are not listed; `coop read --all` has them.")
    offers = [] if member.launched else [offer for offer in inbox.open_offers() if offer.tag]
    for offer in sorted(offers, key=lambda offer: rank(offer.priority))[:most]:
        line = inbox.lines([offer.seq])[0]
        heading = f"### {offer.tag} (your team's, at {line.place}; the first `ack` takes it)"
        request = quoted(excerpt(line.body, characters))
        entries.append("\n".join([heading, *terms(inbox, parse_terms(offer.tag, offer.terms)), request]))
    return "\n\n".join(["## Your open assignments", *(entries + unreadable_rooms(inbox) or ["None."])])


def _is_here(record: TermsRecord, member: Member) -> bool:
    """Return whether work on these terms is done in the folder where the member's turn runs."""
    if not (workspace := member.workspace):
        return not record.project
    return (record.branch, bool(record.review_of)) == (workspace.branch, bool(workspace.purpose))


def unreadable_rooms(inbox: Inbox) -> list[str]:
    return [f"The room {room} could not be read, so this may be incomplete." for room in inbox.unreadable]


def assignment(inbox: Inbox, thread: Thread, new_lines: list[InboxLine], characters: int | None = None) -> str:
    """Format one assignment, without what `new_lines` say of it. Each text is cut to `characters`, if that is set."""
    new = [line for line in new_lines if line.tag == thread.tag]
    status = "yours to finish" if thread.is_active() else _STATUS_TEXT.get(thread.state, "")
    status = "you are waiting for work that you delegated" if thread.waits_for_children() else status
    entries = [f"### {thread.tag} ({'see the new messages' if new else status})"]
    if not any(line.verb == "request" for line in new):
        entries += terms(inbox, thread.terms)
    new_seqs = {line.seq for line in new}
    for line in thread.lines:
        if line.seq not in new_seqs and line.verb in ("request", "amend", "answer", "blocked", CHILD):
            said = (
                "You asked"
                if line.verb == "blocked"
                else "Of work that you delegated"
                if line.verb == CHILD
                else f"The {line.verb}"
            )
            text = line.body if characters is None else excerpt(line.body, characters)
            entries.append(f"{said}, at {line.place}:\n{quoted(text)}")
    return "\n".join(entries)


def terms(inbox: Inbox, record: TermsRecord) -> list[str]:
    """Return a line for each of an assignment's terms. A plain request has none."""
    lines = [f"Priority: {record.priority}."] if rank(record.priority) != rank(NORMAL) else []
    lines += [f"Deadline: {due.astimezone(UTC):%Y-%m-%dT%H:%MZ}."] if (due := read_iso(record.due_at)) else []
    lines += _project_terms(inbox, record) if record.project else []
    if record.check:
        command = _check_command(inbox.rooms.root, record.check)
        lines.append(f"Your done counts once the check {record.check}{command and f' (`{command}`)'} passes.")
    if record.requester:
        lines.append(whose_request(record))
    if record.review_of:
        lines.append(f"This is a review of {record.review_of}. Its status is approve or reject, and not done.")
    if record.reviewer:
        lines.append(f"Your result goes to {record.reviewer} for review.")
    if record.awaited_by:
        lines.append(f"Waiting to start from your result: {', '.join(record.awaited_by)}.")
    return lines


def _project_terms(inbox: Inbox, record: TermsRecord) -> list[str]:
    """Word the terms of work in a project. A launched agent's workspace is described in the fixed part instead."""
    roster, lines = inbox.rooms.roster, []
    if roster and (member := roster.find(inbox.nick)) and not member.launched:
        with suppress(Refusal):  # Its project has been removed, which stalls the work.
            lines += [describe_workspace(inbox.rooms.root, roster.workspace_for(record))]
    if record.review_of:
        lines.append(f"The commit to review is {record.commit[:12]}.")
    elif record.onto:
        lines.append("Your work is now on the newer target. Any conflicts are marked in the files.")
    return lines


def describe_workspace(root: Root, workspace: Workspace | None) -> str:
    """Say where the agent works, what becomes of its edits there, and which ports it has. Empty with no workspace."""
    if not workspace:
        return ""
    folder, project = workspace.folder(root), workspace.project.name
    if workspace.purpose:
        text = (
            f"Review in {folder}, your own checkout of the commit of {project} under review. No edit there is kept. "
            "For the project's conventions, read its CLAUDE.md or AGENTS.md, if it has one."
        )
    else:
        text = (
            f"Work only in {folder}, a git worktree of {project} on the branch {workspace.branch}. "
            "When you say done, the host commits all that is there, so do not commit."
        )
    with suppress(Refusal, OSError):  # They can't be looked up from inside a sandbox.
        if port := ports.given(root, workspace):
            text += f" Its ports are {port} to {port + ports.COUNT - 1}."
    return text


def _check_command(root: Root, name: str) -> str:
    """Return a check's command. Empty if the overseer's settings are out of reach, or it may hold a secret."""
    with suppress(Refusal, KeyError, TypeError):
        check = parse_toml(root.overseer_config, read_edited(root.overseer_config))["checks"][name]
        command = str(check["command"] if isinstance(check, dict) else check)
        is_plain = len(command) <= 120 and all(re.fullmatch(_PLAIN_WORD, word) for word in command.split(" "))
        return command if is_plain and not re.search(_NAMES_A_SECRET, command) else ""
    return ""


def new_messages(inbox: Inbox, lines: list[InboxLine]) -> str:
    """Format lines as the "New messages" section of a prompt. Empty if there are none."""
    entries = []
    for line in lines:
        about = f"[{line.tag}] {line.verb}" if line.tag else "[fyi]" if line.verb == FYI else ""
        if line.nick == RUNNER:
            entries.append(f"From your runner{f', on {line.tag}' if line.tag else ''}: {line.body}")
        else:
            party = "the overseer" if line.nick == OVERSEER else "the owner" if line.nick == inbox.owner else "a peer"
            head = inbox.head(line.tag) if line.verb == "request" else None
            sender = f"{line.nick} ({party})"
            if head and head.terms.requester:
                sender = f"{head.terms.requester} (a peer), passed on by the overseer"
            heading = f"From {sender}, at {line.place}: {about}".rstrip()
            entries.append("\n".join([heading, quoted(line.body), *(terms(inbox, head.terms) if head else ())]))
    for head in filter(None, map(inbox.head, dict.fromkeys(line.tag for line in lines if line.verb == CHILD))):
        if head.state is State.BLOCKED:
            entries.append(f"Your question on {head.tag} is still waiting for the owner's answer.")
        if waiting := len(head.terms.delegations):
            entries.append(f"{head.tag} still waits for {counted(waiting, 'other result')}, which will wake you.")
    if any(line.verb == FYI for line in lines):
        entries.append("Lines marked [fyi] are not yours to answer. They are the latest only; `coop read` has all.")
    if any(line.wants_reply for line in lines):
        entries.append("Your final message is posted as your reply. If none is needed, make it just: (no reply)")
    return "\n\n".join(["## New messages", *entries]) if entries else ""
