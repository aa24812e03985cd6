"""Read a sentence against the registry itself, so that the rules reach every action and can name the nearest."""

import difflib
import re
from typing import Any

from coop_substrate.formats.errors import Refusal
from quartermaster.desk import slash_syntax
from quartermaster.desk.brains.options import call
from quartermaster.tools import registry
from quartermaster.tools.principal import Principal, Role, Via

_IN_CHAT = Principal(Role.OWNER, Via.HOST_CHAT)
# Chat has better words for these, or they need a version that a sentence can't give.
_NOT_BY_NAME = ("fleet", "assignments", "heard", "follow_up", "answer", "accept", "close_assignment", "allow", "deny")
_NEVER_SUGGESTED = (*_NOT_BY_NAME, "delegate", "ask_back")  # Their names are too like everyday words.
_A_LONG_SENTENCE = 4  # Words. In a longer one, half of an action's name is likely to be chance.
_FILLERS = re.compile(r"(?i)^(?:please |run |do )?(\S+) (?:an? new |an? |the )?")


def _names_in(sentence: str) -> list[tuple[str, str]]:
    """List the actions that a sentence's first words name, each with the rest. "add room x" names `room_add`."""
    first, second, rest = [*_FILLERS.sub(r"\1 ", sentence[:2_000].rstrip(".!")).split(maxsplit=2), "", "", ""][:3]
    first = first.lower().replace("-", "_")
    readings = [
        slash_syntax.split(f"/{first} {second} {rest}") or ("", ""),
        (f"{second.lower()}_{first}", rest),
        (f"agent_{first}", f"{second} {rest}".strip()),
    ]
    return [(name, words) for name, words in readings if name in registry.NAMES and name not in _NOT_BY_NAME]


def as_a_call(sentence: str, nicks: set[str]) -> dict[str, Any] | None:
    """Return the call that a sentence spells out as its slash line would, or None if it is not a valid one."""
    for name, words in _names_in(sentence) if len(sentence) <= 2_000 else ():
        try:
            given = slash_syntax.parse(registry.permitted(_IN_CHAT, name), words)
            registry.prepare(_IN_CHAT, name, given)
        except Refusal:
            continue
        agent = given.get("nick") or given.get("agent")
        names_an_agent = (
            agent is None or agent.lower() in nicks or (name == "agent_add" and "agent" in sentence.lower())
        )
        if names_an_agent and re.fullmatch(r"(?i)[a-z]-\d+", given.get("id", "a-1")):
            return call(name, **given)
    return None


def nearest_command(sentence: str) -> str:
    """Return a sentence that names the command nearest to some words, or "" if none is near."""
    offered = {name: action for name, action in registry.offered_to(_IN_CHAT).items() if name not in _NEVER_SUGGESTED}
    words = re.findall(r"[a-z]{3,}", sentence[:400].lower())[:2]

    def nearness(name: str) -> float:
        return sum(bool(difflib.get_close_matches(part, words, 1, 0.78)) for part in name.split("_")) / len(
            name.split("_")
        )

    name = max(offered, key=lambda name: (nearness(name), "_" in name))
    if nearness(name) < (1 if len(sentence.split()) > _A_LONG_SENTENCE and name != "schedule_add" else 0.5):
        return ""
    usage = slash_syntax.usage(offered[name], _IN_CHAT, with_options=False)
    return f"The nearest command is {usage}: {offered[name].description}"
