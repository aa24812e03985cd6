"""Find the work that the owner's words name, through the journal's search index."""

from collections.abc import Callable
from typing import NamedTuple

from coop_substrate.formats.names import same
from quartermaster.desk.brains import clauses
from quartermaster.desk.brains.intents import named_agents
from quartermaster.fold import Assignment
from quartermaster.ledger import search
from quartermaster.overseer import Overseer

_MOST_LOADED = 200


class Found(NamedTuple):
    """The assignments that fit some words best, the newest first. `is_exact` if they have every one."""

    assignments: list[Assignment]
    words: list[str]
    is_exact: bool = False


def open_work(overseer: Overseer, agent: str = "") -> list[Assignment]:
    """List the open assignments of one agent, or of all."""
    with overseer.ledger.reading():
        return overseer.ledger.open(agent=agent or None).load()


def by_words(
    overseer: Overseer, text: str, agent: str = "", fits: Callable[[Assignment], object] = lambda work: True
) -> Found:
    """Find the work whose request has most of the text's telling words, and at least half of them.

    It is that of `agent`, or of the one agent that the text names. With no such words, it is that agent's open
    work.
    """
    nicks = overseer.roster.agents
    named = named_agents(text, nicks)
    agent, words = agent or (named[0] if len(named) == 1 else ""), clauses.naming_words(text, nicks)
    if not words:
        return Found(list(filter(fits, open_work(overseer, agent)))[::-1] if agent else [], words)
    with overseer.ledger.reading():
        counts = search.requests_with(overseer.journal, words)
        likely = sorted((id for id in counts if counts[id] * 2 >= len(words)), key=lambda id: -counts[id])
        loaded = [overseer.ledger.get(id) for id in likely[:_MOST_LOADED]]
    fitting = [work for work in loaded if same(work.agent, agent or work.agent) and fits(work)]
    best = [work for work in fitting if counts[work.id] == counts[fitting[0].id]]
    return Found(best, words, bool(best) and counts[best[0].id] == len(words))


def is_open(work: Assignment) -> bool:
    return not work.closed
