"""Word a permission request for the owner, who must judge it by reading it.

The agent chose its text. So every invisible character is spelled out, each of its lines is marked as quoted, and a
text that is shortened says so and names the command that shows it whole.
"""

from typing import Any

from coop_substrate.formats.text import counted, spelled_out
from quartermaster.journal.events import PermissionAsked
from quartermaster.ledger import permissions
from quartermaster.ledger.permissions import Permission
from quartermaster.ledger.snapshot import Snapshot

_SUMMARY_CHARACTERS = 200
_NOTICE_CHARACTERS = 1_500
_NOTE_CHARACTERS = 300


def _flat(text: str) -> str:
    return spelled_out(text).replace("\n", "<U+000A>")


def _quoted(text: str) -> str:
    return "\n".join(f"  | {line}" for line in text.split("\n"))


def _shortened(id: str, left_out: int) -> str:
    return f"(Shortened by {counted(left_out, 'character')}. To see it whole: qm show {id})"


def _wants(asked: PermissionAsked) -> str:
    return f"asks to use {_flat(asked.tool)}" + (f" for {', '.join(asked.about)}" if asked.about else "")


def summary(asked: PermissionAsked) -> str:
    """Word a request on one line, for a list."""
    shown = _flat(asked.detail[:_SUMMARY_CHARACTERS])[:_SUMMARY_CHARACTERS]
    if len(asked.detail) <= _SUMMARY_CHARACTERS and shown == _flat(asked.detail):
        return f"{_wants(asked)}: {shown}"
    return f"{_wants(asked)} (shortened; `qm show {asked.id}` has it whole): {shown}…"


def in_full(asked: PermissionAsked, most: int | None = None) -> str:
    """Word a request on several lines: who asks, the call, and what "always" would save.

    With `most`, the call is shortened to that many characters.
    """
    detail, note = spelled_out(asked.detail), spelled_out(asked.note)
    lines = [f"{asked.id} ({asked.agent}) {_wants(asked)}:", _quoted(detail[:most])]
    lines += [_shortened(asked.id, len(detail) - most)] if most and len(detail) > most else []
    if note:
        lines += ["Its note:", _quoted(note[: most and _NOTE_CHARACTERS])]
        lines += [_shortened(asked.id, len(note) - _NOTE_CHARACTERS)] if most and len(note) > _NOTE_CHARACTERS else []
    if asked.rules:
        lines += [f'"Always" adds to the allowed tools of {asked.agent}:', _quoted("\n".join(asked.rules))]
    return "\n".join(lines)


def for_a_notice(asked: PermissionAsked) -> str:
    """Word a request as `in_full` does, shortened if it is too long for a notice or the inbox."""
    return in_full(asked, _NOTICE_CHARACTERS)


def as_json(snapshot: Snapshot, permission: Permission) -> dict[str, Any]:
    """Describe a request, with its texts whole and spelled out. Call it inside a transaction."""
    asked = permission.asked
    return {
        "id": asked.id,
        "agent": asked.agent,
        "about": list(asked.about),
        "tool": _flat(asked.tool),
        "detail": spelled_out(asked.detail),
        "tool_note": spelled_out(asked.note),
        "rules": list(asked.rules),
        "until": asked.until,
        "state": permissions.state_of(snapshot, permission),
        "version": permission.version,
    }


def how_to_answer(asked: PermissionAsked, expires: str, *, in_chat: bool = False) -> str:
    """Word the owner's choices, as commands or as what to say at the desk. `expires` is the time to show."""
    id = asked.id
    if in_chat:
        choices = [
            f'At the desk, say "allow {id}"',
            *[f'"always {id}"'] * bool(asked.rules),
            f'"deny {id} because ..."',
        ]
    else:
        choices = [f"qm allow {id}", *[f"qm allow {id} --always"] * bool(asked.rules), f"qm deny {id} [REASON]"]
    return f"{', or '.join(choices)}. It expires at {expires}."


def how_it_stands(snapshot: Snapshot, permission: Permission) -> str:
    """Say what has become of a request, as the rest of a sentence that starts with its id."""
    answer, agent = permission.answer, permission.asked.agent
    match permissions.state_of(snapshot, permission):
        case permissions.PENDING:
            return "waits for you"
        case "answered" if answer:
            return f"was {'allowed' if answer.allow else 'denied'}, and {agent}'s runner has not confirmed that"
        case "expired":
            return "expired before an answer reached its runner"
        case "withdrawn" if permissions.is_called_off(snapshot, permission):
            return f"was withdrawn, since {agent} no longer has that work"
        case "withdrawn":
            return f"was withdrawn, since {agent}'s turn ended or it stopped waiting"
        case outcome:
            return f"was {outcome}"
