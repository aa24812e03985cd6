"""Decide whether an agent may delegate, and to whom. Pure.

`coop delegate` applies these rules on the spot, as far as it can see the roster. The overseer applies them all.
"""

from collections.abc import Callable, Sequence

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import is_team_room, same
from coop_substrate.protocol.delegation import MOST_REQUEST_CHARACTERS
from coop_substrate.roster.members import Limits, Member, Roster


def check_request(request: str) -> None:
    if not request.strip():
        raise Refusal("empty_text", "The request is empty.")
    if len(request) > MOST_REQUEST_CHARACTERS:
        raise Refusal("too_long", f"The request is over {MOST_REQUEST_CHARACTERS:,} characters. Name a file instead.")


def check_caps(limits: Limits, parent: str, *, depth: int, number: int) -> None:
    """Refuse a child that would lie too far below the owner's request, or be one too many for its parent."""
    if depth > limits.delegation_depth:
        why = f"A child of {parent} would be {depth} levels deep, and delegation_depth is {limits.delegation_depth}."
        raise Refusal("too_deep", f"{why} Do it yourself, or say that you can't.")
    if number > limits.children_per_assignment:
        why = f"{parent} has reached children_per_assignment, which is {limits.children_per_assignment}."
        raise Refusal("too_many_children", f"{why} Do the rest yourself, or say that you can't.")


def helpers_named(roster: Roster, name: str, team_of: Callable[[str], Sequence[str] | None]) -> list[Member]:
    """Return the agent with this whole nick, or else the agents of the team room with this whole name."""
    is_room = not roster.find(name) and is_team_room(name)
    team = [member for member in roster.among(team_of(name) or ()) if not member.heir] if is_room else []
    return team or [roster.active_agent(name)]


def check_no_loop(helper: str, chain: Sequence[str]) -> None:
    """Refuse a helper that is one of the agents up the chain, which ends with the one that is asking."""
    if any(same(helper, nick) for nick in chain):
        who = "the agent that is asking" if same(helper, chain[-1]) else "an agent that this work is being done for"
        raise Refusal("delegation_loop", f"{helper} is {who}, so that would be a loop. Name another agent.")


def check_helper(roster: Roster, helper: Member, chain: Sequence[str]) -> None:
    """Refuse unless the last agent of `chain` may have this one asked. An agent and its heirs count as one."""
    chain = [roster.current(nick) for nick in chain]
    check_no_loop(helper.nick, chain)
    requester = roster.agent(chain[-1])
    if requester.is_isolated and not (helper.takes_talk or helper.is_isolated or helper.takes_from_isolated):
        raise Refusal(
            "not_isolated",
            f"{requester.nick} is isolated, and {helper.nick} is a program that is not. Only the owner can allow that, "
            f"with takes_from_isolated = true under [members.{helper.nick}] in coop.toml.",
        )
