"""The sentences that several actions share in reporting their results."""

from collections.abc import Mapping
from typing import Any

from coop_substrate.protocol.grammar import short_form


def describe_sent(result: Mapping[str, Any], did: str) -> str:
    """Describe a posted message in one line: the id, what was done, to whom and where."""
    already = "already " if result["repeated"] else ""
    whom = result["agent"] or f"the team in {result['room']}"
    return f"{result['id']}: {already}{did} {whom} ({short_form(result['message'])})."


def describe_unreachable(result: Mapping[str, Any]) -> list[str]:
    """Return a line for each room that could not be read."""
    return [f"Could not read {problem['room']}: {problem['reason']}" for problem in result["unreachable"]]
