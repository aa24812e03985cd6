"""Wake a model brain once when a goal needs a decision or ends. In that turn it can only read and propose.

It looks only at goals that the owner has had a new notice about, so a goal that goes well costs nothing.
"""

import json
from datetime import timedelta
from typing import NamedTuple

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.times import iso
from quartermaster.journal.events import Event, OwnerTold
from quartermaster.ledger import desk_queries, goal_status, goals, questions
from quartermaster.notify import next_step, notices
from quartermaster.overseer import Overseer

STALE_AFTER = timedelta(days=1)  # Or a change from the rules to a model would wake it for every goal there has been.
_SEEN_THROUGH = "goal_news_through"
_WOKEN_FOR = "goal_woken_for"
_TURN = "goal_turn"
_FOR_THE_OWNER_ALONE = ("question", "permission")


class _News(NamedTuple):
    goal: str
    notice: Event  # The latest about it.
    matters: list[str]  # The keys of its inbox items, or of its end.


def may_have_news(overseer: Overseer) -> bool:
    """Return whether a model is the brain, and there are events that it has not been checked for."""
    journal = overseer.journal
    return overseer.config.brain.kind != "rules" and int(journal.mark(_SEEN_THROUGH) or 0) < journal.head().seq


def take_next(overseer: Overseer) -> bool:
    """Wake the brain for the next goal that has news, and return whether there was one. Hold the desk's lock."""
    journal = overseer.journal
    with overseer.ledger.reading():
        if not may_have_news(overseer):
            return False
        head, news = journal.head().seq, _oldest_news(overseer)
    if news:
        _wake(overseer, news.goal, news.notice)
    with journal.writing():
        journal.set_mark(_SEEN_THROUGH, news.notice.seq if news else head)
        if news:
            journal.set_mark(f"{_WOKEN_FOR} {news.goal}", json.dumps(news.matters))
    return news is not None


def _oldest_news(overseer: Overseer) -> _News | None:
    """Find a goal that the owner has had a notice about, and that has a matter which the brain was not woken for."""
    journal, latest = overseer.journal, {}
    for event in desk_queries.notices_after(journal, int(journal.mark(_SEEN_THROUGH) or 0)):
        told = event.data
        if isinstance(told, OwnerTold) and event.at >= iso(overseer.now() - STALE_AFTER):
            if (
                id := told.key.partition(" ")[0]
                if told.about == "goal"
                else goals.id_of_work(journal, event.stream or "")
            ):
                latest[id] = event
    needs = goal_status.needs_by_goal(overseer) if latest else {}
    for id, notice in sorted(latest.items(), key=lambda item: item[1].seq):
        goal = goals.get(journal, id)
        if goal_status.state_of(overseer.ledger, goal, needs) in ("done", "cancelled"):
            matters = [goal.told] if goal.told else []  # The key of the notice of its end.
        else:
            matters = [need.key for need in needs.get(id, ()) if need.kind not in _FOR_THE_OWNER_ALONE]
        if set(matters) - set(json.loads(journal.mark(f"{_WOKEN_FOR} {id}") or "[]")):
            return _News(id, notice, matters)
    return None


def _wake(overseer: Overseer, id: str, news: Event) -> None:
    """Run the model on a goal's news, and tell the owner what came of it. After a crash, repeat no proposal."""
    from quartermaster.desk.brains import interface, turn_summary  # Most ticks start sooner without the brains.
    from quartermaster.desk.brains.toolbox import BrainTurn

    assert isinstance(news.data, OwnerTold)
    journal, turn = overseer.journal, BrainTurn(f"{id}/{news.seq}", goal=id)
    with overseer.ledger.writing():
        began_at, _ = desk_queries.begin_turn(journal, _TURN, turn.citation)
    is_a_retry = turn_summary.actions_since(overseer, turn, began_at)
    remarks = [] if is_a_retry else interface.on_goal_news(overseer, news.data.text, turn, began_at)
    if not (lines := [*turn_summary.actions_since(overseer, turn, began_at), *remarks]):
        return
    text = "\n".join([f"About {id}:", *lines])
    with overseer.ledger.reading():
        goal = goals.get(journal, id)
        asked = [one for one in questions.select(journal, questions.OPEN, after_seq=began_at) if not one.told]
    if question := next((one for one in asked if one.asked.asker == OVERSEER and one.id in turn.shown), None):
        how = next_step.how_to_answer(overseer, question)
        notices.tell_of_question(overseer, question, 0, f"{text}\n-> {how}", urgent=False)
    else:
        notices.tell_of_goal(overseer, goal, OwnerTold(about="brain", key=turn.citation, text=text), push=False)
