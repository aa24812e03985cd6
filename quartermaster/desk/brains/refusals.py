"""Give a refusal to a model, which has tools and no command line: its code chooses the tool to name."""

from collections.abc import Collection
from typing import Any

from coop_substrate.formats.errors import Refusal

_FIND_AGENTS = {"fleet": "`fleet` lists the agents and their rooms."}
_FIND_WORDS = {"assignments": "`assignments` with the id gives its thread, with each message's citation."}
_READ_IT = {"assignments": "`assignments` with the id says how it stands."}
_TELL_THE_OWNER = {"ask_owner": "Only the owner can put that right, and `ask_owner` reaches them."}

# By a refusal's code, the tools that help with it and what to say of each. The first that the caller has is named.
_HELP = {
    **dict.fromkeys(("unknown_agent", "ambiguous_name", "retired", "own_work"), _FIND_AGENTS),
    **dict.fromkeys(("not_a_participant", "room_missing"), _TELL_THE_OWNER | _FIND_AGENTS),
    **dict.fromkeys(("bad_citation", "no_such_message", "wrong_sender", "wrong_room", "wrong_tag"), _FIND_WORDS),
    **dict.fromkeys(("moved_on", "unknown_outcome", "budget_spent", "goal_cancelled"), _READ_IT),
    "unknown_id": {"assignments": "`assignments` lists the work."},
    "already_closed": {"delegate": "To have it done again, make a new request with `delegate`."} | _READ_IT,
    "not_asked": {"follow_up": "`follow_up` with amend changes it. Only the owner can withdraw it."} | _READ_IT,
    "permission_pending": {"follow_up": "Only the owner grants it. `follow_up` with amend changes the work."},
    "gate_open": {"assignments": "`assignments` shows when the owner has answered."},
}


def for_a_model(refusal: Refusal, tools: Collection[str]) -> dict[str, Any]:
    """Return a refusal as a result. In place of any command, it names the `tool` that helps, if the caller has one."""
    helps = _HELP.get(refusal.code, _TELL_THE_OWNER if refusal.command_hint else {})
    if tool := next((name for name in helps if name in tools), None):
        return refusal.as_result() | {"reason": f"{refusal.finding} {helps[tool]}", "tool": tool}
    ending = " Only the owner can put that right." if refusal.command_hint else ""
    return refusal.as_result() | {"reason": refusal.finding + ending}
