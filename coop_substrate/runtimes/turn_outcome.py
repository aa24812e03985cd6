"""Choose the lines for a model's turn, and work out what to post when it ends.

The end of a turn is not "done": only the agent's word is.
"""

import re

from coop_substrate.formats.names import OVERSEER, POSTMAN
from coop_substrate.formats.text import excerpt, well_formed
from coop_substrate.formats.times import read_iso
from coop_substrate.inbox import RUNNER, WAKES, Inbox, InboxLine, Thread
from coop_substrate.protocol.grammar import AGENT_VERBS, LAST_WORDS, ParsedLine, mentioned_in, pause_end, replies_to
from coop_substrate.rooms import crossing
from coop_substrate.rooms.folder import RoomFolder
from coop_substrate.rooms.stamp import MOST_TEXT_BYTES
from coop_substrate.runtimes.runtime import AgentPost, Conclusion, Turn, last_word_post, status_post
from coop_substrate.system import clock

MOST_LINES_A_TURN = 50
_CONCLUSIVE_VERBS = (*LAST_WORDS, "blocked", "paused")


def choose_batch(inbox: Inbox, waiting: list[InboxLine]) -> tuple[list[InboxLine], list[str]]:
    """Pick the waiting lines for the next turn, up to a limit, and the assignments that it serves.

    A message from a peer or the owner may be what earlier work was waiting for, so that work is included.
    """
    waking = [line for line in waiting if line.waiting == WAKES]
    # The final text is the reply, so a turn answers one room. Those who spoke in another get the next turn.
    answering = next((line.room for line in waking if line.wants_reply), None)
    waking = [line for line in waking if line.tag or line.nick == RUNNER or line.room == answering][:MOST_LINES_A_TURN]
    riding = [line for line in waiting if line.waiting != WAKES][:MOST_LINES_A_TURN]
    tags = [line.tag for line in waking if line.tag]
    if any(line.wants_reply for line in waking):
        tags += [thread.tag for thread in inbox.open_threads() if thread.is_active() and not thread.has_new_work()]
    return sorted(waking + riding), list(dict.fromkeys(tags))


def _without_emphasis(line: str) -> str:
    """Strip Markdown emphasis from around the whole line, or from around just its tag and verb."""
    wrapped = re.match(r"(\*\*|`)(\[[^\]]{1,30}\][^`*]{0,15})\1(.*)", line) or re.fullmatch(r"(\*\*|`)(.*)\1()", line)
    return wrapped[2] + wrapped[3] if wrapped else line


def _effective_verb(status: InboxLine | ParsedLine) -> str:
    """Return a status's verb, counting a pause that has no end, or whose end has passed, as `progress`."""
    lapsed = status.verb == "paused" and (read_iso(pause_end(status.body)) or clock.now()) <= clock.now()
    return "progress" if lapsed else status.verb


def split_status_lines(final_text: str) -> tuple[str, dict[str, ParsedLine]]:
    """Split a final text into its prose and the status lines that end it, by tag.

    A line that is quoted or in a code fence is not a status line.
    """
    lines = final_text.rstrip().split("\n")
    found: dict[str, ParsedLine] = {}
    while lines:
        said = ParsedLine(_without_emphasis(lines[-1].strip()))
        if said.verb in AGENT_VERBS and said.tag not in found:
            found[said.tag] = said
        elif lines[-1].strip():
            break
        lines.pop()
    if sum(line.lstrip().startswith(("```", "~~~")) for line in lines) % 2:
        return final_text.strip(), {}
    return "\n".join(lines).strip(), found


def conclude(inbox: Inbox, turn: Turn, final_text: str, *, denied: str = "", stays_running: bool = False) -> Conclusion:
    """Work out what to post after a turn, and which assignments to ask the agent for a status on.

    `denied` says what the agent was not allowed to do. An agent that `stays_running` may well go on by itself.
    """
    final_text = excerpt(well_formed(final_text), MOST_TEXT_BYTES // 5)
    final_text = "" if final_text.strip(" \n.*`_").lower() == "(no reply)" else final_text
    prose, statuses = split_status_lines(final_text)
    taken, said = inbox.lines(turn.taken), inbox.said_since(turn.after_seq)
    reminded = {line.tag for line in taken if line.verb == "status?"}
    conclusion = Conclusion()
    for thread in inbox.threads([*turn.tags, *statuses]):
        # An answer that reached the turn has lifted whatever the agent had said before it.
        steered = max((line.seq for line in taken if line.tag == thread.tag), default=0)
        since = [line for line in said if line.tag == thread.tag and line.seq > steered]
        verbs = [_effective_verb(line) for line in since if line.verb in AGENT_VERBS]
        if thread.is_finished or (verbs and verbs[-1] in _CONCLUSIVE_VERBS):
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
        elif thread.tag in reminded:
            conclusion.posts.append(status_post(thread, "idle", "its turn ended without a last word"))
        elif not _asked_a_peer(inbox, said, "" if statuses else prose, thread.room):
            conclusion.ask_status.append(thread)
    conclusion.posts += _replies(inbox, turn, taken, said, prose) if prose else []
    return conclusion


def _latest_prose(thread: Thread, through_seq: int) -> str:
    return next((line.body for line in reversed(thread.own_lines()) if not line.verb and line.seq <= through_seq), "")


def _earlier_answer(thread: Thread, reminded: set[str], verb: str) -> str:
    """Return the previous turn's final text if this `done` answers a reminder, since it refers to that."""
    return _latest_prose(thread, thread.lines[-1].seq) if thread.tag in reminded and verb == "done" else ""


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
