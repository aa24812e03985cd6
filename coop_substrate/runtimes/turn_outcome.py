"""Choose the lines for a model's turn, and work out what to post when it ends.

The end of a turn is not "done": only the agent's word is.
"""

from coop_substrate.formats.names import OVERSEER, POSTMAN
from coop_substrate.formats.text import excerpt, well_formed
from coop_substrate.formats.times import read_iso
from coop_substrate.inbox import RUNNER, WAKES, Inbox, InboxLine, Thread
from coop_substrate.inbox.project_work import ProjectWork
from coop_substrate.protocol.grammar import (
    AGENT_VERBS,
    LAST_WORDS,
    VERDICTS,
    WORK,
    ParsedLine,
    mentioned_in,
    pause_end,
    replies_to,
)
from coop_substrate.protocol.lifecycle import State
from coop_substrate.protocol.priority import URGENT, rank
from coop_substrate.protocol.result_files import split_files
from coop_substrate.protocol.slash_commands import details_line
from coop_substrate.rooms import crossing
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.runtimes.final_text import adds_to, split_status_lines
from coop_substrate.runtimes.runtime import AgentPost, Conclusion, Turn, last_word_post, status_post
from coop_substrate.system import clock

__all__ = ["choose_batch", "conclude", "most_urgent", "split_status_lines"]

MOST_LINES_A_TURN = 50
_CONCLUSIVE_VERBS = (*LAST_WORDS, "blocked", "paused")


def most_urgent(inbox: Inbox, waiting: list[InboxLine]) -> InboxLine:
    """Return the oldest of the waiting lines whose work has the highest priority."""
    priorities = inbox.priorities(line.tag for line in waiting)
    return min(waiting, key=lambda line: rank(priorities.get(line.tag)))


def choose_batch(inbox: Inbox, waiting: list[InboxLine]) -> tuple[list[InboxLine], list[str]]:
    """Pick the waiting lines for the next turn, up to a limit, and the assignments that it serves.

    An assignment in a project has a turn to itself, with the messages that concern it.
    """
    project_work = ProjectWork(inbox)
    concerns = {line.seq: project_work.concerned_by(line) for line in waiting}
    priorities = inbox.priorities(concerns[line.seq] or line.tag for line in waiting)
    waking = [line for line in waiting if line.waiting == WAKES]
    first = min(waking, key=lambda line: rank(priorities.get(concerns[line.seq] or line.tag)), default=None)
    chosen = concerns[first.seq] if first else ""
    candidates = [chosen] if chosen else [tag for tag in inbox.open_tags() if tag not in project_work]
    return _choose_among(inbox, [line for line in waiting if concerns[line.seq] == chosen], candidates)


def _choose_among(inbox: Inbox, waiting: list[InboxLine], open_tags: list[str]) -> tuple[list[InboxLine], list[str]]:
    """Pick lines, and the assignments that they serve, from among those that may share a turn.

    A turn takes work of one priority, the highest that waits, and an urgent assignment has a turn to itself.
    A message from a peer or the owner may be what earlier work was waiting for, so that work is included.
    """
    waking = [line for line in waiting if line.waiting == WAKES]
    # The final text is the reply, so a turn answers one room. Those who spoke in another get the next turn.
    answering = next((line.room for line in waking if line.wants_reply), None)
    waking = [line for line in waking if line.tag or line.nick == RUNNER or line.room == answering]
    threads = inbox.threads(open_tags) if answering else []
    in_hand = [thread.tag for thread in threads if thread.is_active() and not thread.has_new_work()]
    priorities = inbox.priorities([*in_hand, *(line.tag for line in waking)])
    foremost = min(["", *in_hand], key=lambda tag: rank(priorities.get(tag)))

    def work_of(line: InboxLine) -> str:
        """Return the tag that gives a line its priority. A message goes by the work that may be waiting for it."""
        return foremost if line.wants_reply else line.tag

    first = min(map(work_of, waking), key=lambda tag: rank(priorities.get(tag)), default="")
    riding = [line for line in waiting if line.waiting != WAKES]
    if priorities.get(first) == URGENT:
        waking, in_hand = [line for line in waking if work_of(line) == first], [first]
        riding = [line for line in riding if line.verb not in WORK or line.tag == first]
    else:
        waking = [line for line in waking if rank(priorities.get(work_of(line))) == rank(priorities.get(first))]
    waking = waking[:MOST_LINES_A_TURN]
    tags = [line.tag for line in waking if line.tag] + (in_hand if any(line.wants_reply for line in waking) else [])
    return sorted(waking + riding[:MOST_LINES_A_TURN]), list(dict.fromkeys(tags))


def _effective_verb(status: InboxLine | ParsedLine) -> str:
    """Return a status's verb, counting a pause that has no end, or whose end has passed, as `progress`."""
    lapsed = status.verb == "paused" and (read_iso(pause_end(status.body)) or clock.now()) <= clock.now()
    return "progress" if lapsed else status.verb


def conclude(inbox: Inbox, turn: Turn, final_text: str, *, denied: str = "", stays_running: bool = False) -> Conclusion:
    """Work out what to post after a turn, and which assignments to ask the agent for a status on.

    `denied` says what the agent was not allowed to do. An agent that `stays_running` may well go on by itself.
    """
    prose, statuses = split_status_lines(excerpt(well_formed(final_text), MOST_TEXT_BYTES // 5))
    taken, said = inbox.lines(turn.taken), inbox.said_since(turn.after_seq)
    reminded = {line.tag for line in taken if line.verb == "status?"}
    conclusion = Conclusion()
    for thread in inbox.threads([*turn.tags, *statuses]):
        # An answer that reached the turn has lifted whatever the agent had said before it.
        steered = max((line.seq for line in taken if line.tag == thread.tag), default=0)
        since = [line for line in said if line.tag == thread.tag and line.seq > steered]
        verbs = [_effective_verb(line) for line in since if line.verb in AGENT_VERBS]
        if thread.is_finished or (verbs and verbs[-1] in _CONCLUSIVE_VERBS):
            # Prose that leads up to another assignment's status line, or answers a message, is not about this one.
            if thread.tag in statuses or not (statuses or any(line.wants_reply for line in taken)):
                conclusion.posts += _details(thread, turn, statuses.get(thread.tag), prose)
            continue
        if status := statuses.get(thread.tag):
            body = "\n\n".join(filter(None, [status.body, prose, _earlier_answer(thread, reminded, status.verb)]))
            conclusion.posts.append(
                (last_word_post if status.verb in LAST_WORDS else status_post)(thread, _effective_verb(status), body)
            )
            verbs.append(_effective_verb(status))
        elif prose and not statuses and not (thread.tag in reminded and _latest_prose(thread, turn.after_seq)):
            # The answer to a reminder is not posted, so that `qm close --accept` takes the real result.
            conclusion.posts.append(status_post(thread, "", prose))
        if (
            thread.tag not in turn.tags
            or thread.has_new_work()
            or (verbs and (verbs[-1] in _CONCLUSIVE_VERBS or stays_running))
        ):
            continue
        if denied:
            conclusion.posts.append(status_post(thread, "stalled", denied))
        elif thread.waits_for_children() or thread.state is State.BLOCKED:
            continue
        elif thread.tag in reminded:
            conclusion.posts.append(status_post(thread, "idle", "its turn ended without a last word"))
        elif not _asked_a_peer(inbox, said, "" if statuses else prose, thread.room):
            conclusion.ask_status.append(thread)
    conclusion.posts += _replies(inbox, turn, taken, said, prose) if prose else []
    return conclusion


def _details(thread: Thread, turn: Turn, status: ParsedLine | None, prose: str) -> list[AgentPost]:
    """Build the post that keeps the final text with a last word given during the turn, if the text adds to it."""
    words = [line for line in thread.own_lines() if line.verb in AGENT_VERBS and line.seq > turn.after_seq]
    if not words or words[-1].verb not in LAST_WORDS or thread.ending in ("cancel", "handover"):
        return []
    result = split_files(words[-1].body)[0]
    text = "\n\n".join(part for part in (status.body if status else "", prose) if adds_to(result, part))
    return [AgentPost(thread.room, details_line(thread.tag, text), f"{thread.tag} details")] if text else []


def _latest_prose(thread: Thread, through_seq: int) -> str:
    return next((line.body for line in reversed(thread.own_lines()) if not line.verb and line.seq <= through_seq), "")


def _earlier_answer(thread: Thread, reminded: set[str], verb: str) -> str:
    """Return the previous turn's final text if this `done` or verdict answers a reminder, since it refers to that."""
    refers_back = thread.tag in reminded and verb in ("done", *VERDICTS)
    return _latest_prose(thread, thread.lines[-1].seq) if refers_back else ""


def _asked_a_peer(inbox: Inbox, said: list[InboxLine], prose: str, room: str) -> bool:
    """Return whether one of these lines, or `prose` once it is posted in `room`, wakes another agent."""
    roster = inbox.rooms.roster
    asking = [(line.room, line.mentions.split()) for line in said if not line.verb and not replies_to(line.body)]
    named = {(where, nick) for where, nicks in (*asking, (room, mentioned_in(prose))) for nick in nicks}
    peers = {(where, nick) for where, nick in named if nick != inbox.nick.lower() and roster and roster.find(nick)}
    return any(RoomFolder(inbox.rooms.root, where).seats(nick) for where, nick in peers)


def _replies(inbox: Inbox, turn: Turn, taken: list[InboxLine], said: list[InboxLine], prose: str) -> list[AgentPost]:
    """Build the posts that send the final text back to whoever spoke to the agent.

    A reply to a reply mentions nobody, so the exchange ends there.
    """
    latest = {(line.room, line.nick): line for line in taken if line.wants_reply and line.nick != OVERSEER}
    posts = []
    for room in dict.fromkeys(room for room, _ in latest):
        answered = {nick for line in said if line.room == room for nick in line.mentions.split()}
        unanswered = [line for line in latest.values() if line.room == room and line.nick not in answered]
        if unanswered:
            asking = [f"@{line.nick} " for line in unanswered if not replies_to(line.body) and line.nick != POSTMAN]
            asking = [] if _asked_a_peer(inbox, [], prose, room) else asking  # The agent chose whom to wake.
            seen_line, _ = crossing.seen(inbox.rooms.root, inbox.nick, RoomFolder(inbox.rooms.root, room)) or (0, 0)
            crossed = [line.line for line in inbox.heard_since(turn.after_seq, room) if line.line > seen_line]
            text = f"{''.join(asking)}re {unanswered[-1].place}: {prose}"
            posts.append(AgentPost(room, crossing.with_crossings(text, room, crossed), f"reply {room}"))
    return posts
