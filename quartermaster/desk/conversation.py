"""Queue what is said to the overseer, and have each message handled once, in order, whatever crashes.

A message leaves the queue only with the event that records its reply.
"""

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import DESK
from coop_substrate.protocol.grammar import ParsedLine
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.desk import goal_turns, slash_lines
from quartermaster.ingest.catch_up import catch_up
from quartermaster.journal.events import Event, Handled, WithMessage
from quartermaster.ledger import desk_queries
from quartermaster.overseer import Overseer


def handle_pending(overseer: Overseer, *, wait_seconds: float = 0.0, owner_only: bool = False) -> list[Handled]:
    """Handle every queued message, and then any news of goals. Return the replies to the messages.

    Nothing is done if another process has the lock for over `wait_seconds`.
    """
    with overseer.ledger.reading():
        if not (_next_message(overseer, owner_only) or (not owner_only and goal_turns.may_have_news(overseer))):
            return []
    lock, handled = overseer.home.lock("desk"), []
    if lock.acquire(wait_seconds):
        try:
            while True:
                with overseer.ledger.reading():
                    event = _next_message(overseer, owner_only)
                if event:
                    from quartermaster.desk.handling import handle  # Most ticks start sooner without the brains.

                    handled.append(handle(overseer, event))
                elif owner_only or not goal_turns.take_next(overseer):
                    break
        finally:
            lock.release()
    return handled


def post(overseer: Overseer, text: str, *, key: str | None = None, typed_in: str | None = None) -> int:
    """Post the owner's message at the desk, and return its line number.

    `typed_in` is the working folder of a message that was typed on this host. A `/cancel` or `/reassign` takes effect
    as it is read, and so never joins the queue; that is answered here.
    """
    nonce = new_nonce(key and f"say {key}")
    if typed_in and slash_lines.recognise(text):
        slash_lines.note_typed_here(overseer, nonce, text, typed_in)
    with overseer.ledger.reading():
        head = overseer.journal.head().seq
    line = overseer.rooms.post(DESK, overseer.config.owner, text, nonce)
    if ParsedLine(text).command in ("budget", "cancel", "reassign"):
        from quartermaster.desk.handling import answer_order

        answer_order(overseer, nonce, head)
    return line


def say(overseer: Overseer, text: str, *, key: str | None = None, typed_in: str | None = None) -> Handled:
    """Post the owner's message at the desk, and return the reply to it."""
    line = post(overseer, text, key=key, typed_in=typed_in)
    message = overseer.rooms.fetch(DESK, line)
    with overseer.ledger.reading():
        head = overseer.journal.head().seq
    catch_up(overseer)
    handle_pending(overseer, wait_seconds=overseer.config.brain.timeout.total_seconds() * 2 + 30, owner_only=True)
    with overseer.ledger.reading():
        for event in overseer.journal.home_events(Handled, max(0, head - 1_000), newest_first=True):
            if message and event.data.citation == message.citation:
                return event.data
    raise Refusal(
        "not_answered", f"Your words are stored at {DESK}:{line}, but have no reply. See `qm room tail desk`."
    )


def is_failed_slash_line(text: str, handled: Handled) -> bool:
    """Return whether the message called an action, which was not carried out."""
    line = None if handled.did else slash_lines.recognise(text)
    return line is not None and line.name != slash_lines.LIST


def owes_a_reply(overseer: Overseer) -> bool:
    """Return whether a message from the owner has yet to be handled."""
    with overseer.ledger.reading():
        return _next_message(overseer, owner_only=True) is not None


def _next_message(overseer: Overseer, owner_only: bool) -> Event | None:
    """Return the next message to handle: the owner's oldest or, for a model brain, an agent's untagged prose."""
    journal = overseer.journal
    if event := desk_queries.oldest_owner_message(journal):
        return event
    if owner_only or overseer.config.brain.kind == "rules":
        return None
    # Only an agent's latest prose about open work is worth a model's time.
    for event in desk_queries.unjudged_prose(journal):
        assert isinstance(event.data, WithMessage)
        work, member = overseer.ledger.find(event.stream or ""), overseer.roster.find(event.data.message.nick)
        said = ParsedLine(event.data.message.text)
        if said.mentions and not overseer.roster.names_owner_or_overseer(said.mentions):
            continue  # It was said to a peer.
        if not event.stream:
            return event
        # A runner asks its agent for a status first, so its prose waits until that has failed.
        if work and not work.closed and work.last_word == event.data.message:
            if work.state(overseer.now()) == ("idle" if member and member.runs_a_cli else "heard"):
                return event
    return None
