"""Post in an agent's name, and finish its turns. A runner and a terminal's hooks share this."""

from contextlib import suppress
from datetime import timedelta

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import LOUNGE, OVERSEER, POSTMAN, same
from coop_substrate.formats.times import iso
from coop_substrate.inbox import GO_ON, WAKES, Inbox, InboxLine, Thread, notes
from coop_substrate.inbox.project_work import note_questions
from coop_substrate.mail.task_sync import sync_task
from coop_substrate.protocol.grammar import LAST_WORDS, ParsedLine, replies_to
from coop_substrate.protocol.lifecycle import AGENT_WAITS, AT_THE_CHECK, State
from coop_substrate.protocol.slash_commands import usage_line
from coop_substrate.protocol.team_rules import fit_for_lounge
from coop_substrate.rooms.post import Overtaken
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.rooms.turn_nonce import turn_nonce
from coop_substrate.roster.members import Member
from coop_substrate.runner import turn_record
from coop_substrate.runner.brakes import Brake, Brakes
from coop_substrate.runtimes.runtime import AgentPost, Conclusion, Turn, alert_post, status_post
from coop_substrate.system import clock

STATUS_QUESTION = (
    "Your turn ended without a status for this. Do no more work now; say where it stands: "
    "done with the result (for a review, approve or reject), failed, declined, or blocked with your question."
)
_GO_ON = "The owner interrupted your turn, and has now resumed you. See what is done already, and go on from there."
_TELL_A_PEER_EVERY = timedelta(hours=1)


def post_once(inbox: Inbox, member: Member, post: AgentPost, occasion: object, *, if_nothing_new: bool = False) -> None:
    """Post once per `occasion`, in the agent's own room if the post's room is gone."""
    _post(inbox, member, post, _nonce(post, occasion), if_nothing_new=if_nothing_new)


def _post(inbox: Inbox, member: Member, post: AgentPost, nonce: str, *, if_nothing_new: bool) -> None:
    room = _room_to_post_in(inbox, member, post.room)
    text = _text_for(room, post)
    inbox.rooms.post(room, member.nick, text, nonce, only_after=inbox.cursor(room) if if_nothing_new else None)
    _read_back(inbox, room, [text])


def _post_together(inbox: Inbox, member: Member, posts: list[tuple[AgentPost, object]]) -> None:
    """Post each once per its occasion, as `post_once` does, with one write to a room however many there are."""
    for meant_for in dict.fromkeys(post.room for post, _ in posts):
        room = _room_to_post_in(inbox, member, meant_for)
        lines = [(_text_for(room, post), _nonce(post, occasion)) for post, occasion in posts if post.room == meant_for]
        inbox.rooms.post_all(room, member.nick, lines)
        _read_back(inbox, room, [text for text, _ in lines])


def _room_to_post_in(inbox: Inbox, member: Member, room: str) -> str:
    try:
        inbox.rooms.check_open(room, member.nick)
    except Refusal as refusal:
        if refusal.code not in ("room_missing", "not_a_participant"):
            raise
        room = member.room
    if room in inbox.unreadable:
        raise inbox.unreadable[room]
    return room


def _text_for(room: str, post: AgentPost) -> str:
    return fit_for_lounge(post.text) if same(room, LOUNGE) else post.text


def _nonce(post: AgentPost, occasion: object) -> str:
    return new_nonce(f"{occasion} {post.key}")


def _read_back(inbox: Inbox, room: str, texts: list[str]) -> None:
    """Take the agent's new posts into its inbox and its task files."""
    inbox.catch_up([room])
    for said in map(ParsedLine, texts):
        if head := inbox.head(said.tag):
            with suppress(Refusal, OSError):  # The word is in the room, which is what counts.
                sync_task(inbox.rooms.root, inbox.nick, said, head.state, hurried=inbox.rooms.hurried)


def finish_turn(inbox: Inbox, member: Member, turn: Turn, conclusion: Conclusion) -> bool:
    """Post a turn's outcome and clear the turn from the inbox.

    Returns False if a new line arrived first, in which case the caller must conclude the turn again.
    """
    try:
        for post in conclusion.posts:
            said = ParsedLine(post.text)
            may_close_work = said.verb in LAST_WORDS or (said.tag and not said.verb)
            names_turn = member.launched and may_close_work  # A terminal's turn is not ours to vouch for.
            nonce = turn_nonce(turn.id, post.key) if names_turn else _nonce(post, turn.id)
            _post(inbox, member, post, nonce, if_nothing_new=said.verb in LAST_WORDS)
    except Overtaken:
        return False
    if usage := conclusion.usage:
        post_once(inbox, member, AgentPost(member.room, usage_line(usage, turn.tags), "usage"), turn.id)
    with Brakes.open(inbox.rooms.root) as brakes:
        brakes.end_turn(turn.id, usage.cost_usd if usage else None)
    turn_record.remove_spare(inbox, turn)
    with inbox.transaction():
        for waiting, lines in conclusion.put_back.items():
            still_open = {"", *(head.tag for head in inbox.heads(line.tag for line in lines) if not head.is_finished)}
            inbox.mark([line for line in lines if line.tag in still_open], waiting)
        for thread in conclusion.ask_status:
            inbox.remind(thread.room, thread.tag, "status?", STATUS_QUESTION)
        for thread in conclusion.go_on:
            inbox.remind(thread.room, thread.tag, GO_ON, _GO_ON)
        for key, value in conclusion.notes.items():
            inbox.set_note(key, value)
        if turn.project_work:
            note_questions(inbox, turn.project_work, turn.after_seq)
        inbox.set_note(notes.TURN, None)
    return True


def tell_to_delegate(inbox: Inbox, member: Member, lines: list[InboxLine]) -> None:
    """Tell whoever mentioned the agent in these lines, which its program is not given, how to get work done by it.

    The answer wakes a peer, who may mention the agent again. So a peer's reply gets none, and a peer is told at most
    once an hour.
    """
    mentions = {
        (line.room, line.nick): line
        for line in lines
        if line.waiting == WAKES and line.wants_reply and line.nick not in (OVERSEER, POSTMAN)
    }
    for line in mentions.values():
        how = f'Delegate it: qm delegate {member.heir or member.nick} "..."'
        told = inbox.note(notes.TOLD_TO_DELEGATE) or {}
        if line.nick != inbox.owner:
            if replies_to(line.body) or told.get(line.nick, "") > iso(clock.now() - _TELL_A_PEER_EVERY):
                continue
            how = f"This needs no answer. To hand it part of your work: coop delegate {member.heir or member.nick} TEXT"
        text = f"@{line.nick} re {line.place}: {member.nick} is a program, and a mention does not run it. {how}"
        post_once(inbox, member, AgentPost(line.room, text, "delegate"), (line.place, line.at))
        inbox.set_note(notes.TOLD_TO_DELEGATE, told | {line.nick: iso(clock.now())})


def report_brake(inbox: Inbox, member: Member, brake: Brake, tags: list[str]) -> None:
    """Post `held` on the work that a brake delays, so that it is not chased, and tell the owner if nobody has."""
    posts: list[tuple[AgentPost, object]] = []
    for thread in inbox.threads(tags):
        still_paused = (thread.paused_until() or clock.now()) > clock.now()
        if not (thread.is_finished or still_paused or thread.latest_verb() == "held"):
            posts.append((status_post(thread, "held", brake.why), (thread.lines[-1].seq, thread.lines[-1].at)))
    _post_together(inbox, member, posts)
    if brake.trip:
        with Brakes.open(inbox.rooms.root) as brakes:
            if brakes.is_mine_to_tell(brake.trip, member.nick):
                post_once(inbox, member, alert_post(member, "brake", brake.why, brake.scope), brake.trip)
                brakes.mark_told(brake.trip)


def report_held_work(inbox: Inbox, member: Member) -> None:
    """Post `held` on the work that would have a turn, if the overseer did not hold it."""
    if holds := inbox.holds():
        for tag in sorted({line.tag for line in inbox.waiting_on(holds) if line.waiting == WAKES}):
            with suppress(Refusal):  # A room that can't be posted in must not hold up the agent's other work.
                report_brake(inbox, member, Brake(holds[tag]), [tag])


def report_queued(inbox: Inbox, member: Member, turn_id: str, tags: list[str]) -> None:
    """Post `queued` on the new work that waits behind a turn on `tags`."""
    behind = f"behind {', '.join(tags) or 'another turn'}"
    posts: list[tuple[AgentPost, object]] = [
        (status_post(thread, "queued", behind), (turn_id, thread.lines[-1].seq))
        for thread in inbox.threads(tag for tag in inbox.woken_and_not_queued() if tag not in tags)
        if thread.has_new_work() and thread.latest_verb() != "queued"
    ]
    _post_together(inbox, member, posts)


def report_resumed(inbox: Inbox, member: Member, turn: Turn) -> None:
    """Post `resumed` on each of the turn's assignments that was `queued` or `held`."""
    for thread in inbox.threads(turn.tags):
        if thread.latest_verb() in ("queued", "held"):
            post_once(inbox, member, status_post(thread, "resumed"), turn.id)


def release_holds(inbox: Inbox, member: Member, why: str) -> None:
    """Post `resumed` on all `queued` or `held` work, as the runner or terminal goes away.

    Nobody would be left to lift the hold, so the work would never become overdue.
    """
    posts: list[tuple[AgentPost, object]] = [
        (status_post(thread, "resumed", why), (thread.lines[-1].place, thread.lines[-1].at))
        for thread in inbox.open_threads()
        if thread.latest_verb() in ("queued", "held")
    ]
    _post_together(inbox, member, posts)


def _word_to_repeat(inbox: Inbox, thread: Thread) -> AgentPost | None:
    """Return the post that tells the ledger how a thread stands, if it stands anywhere but with the agent."""
    last_words = [line.verb for line in thread.own_lines() if line.verb in LAST_WORDS] or ["done"]
    verb = thread.ending or (last_words[-1] if thread.state in AT_THE_CHECK else thread.state)
    said = [line for line in thread.own_lines() if line.verb == verb]
    if said and (verb in LAST_WORDS or verb in AGENT_WAITS):
        is_first_final = thread.ending and not (thread.terms.holds_done or thread.terms.review_of)
        return status_post(thread, verb, said[0 if is_first_final else -1].body)
    if thread.state is State.STALLED:
        return status_post(thread, verb, "it had ended, by a line that the room has lost, and was not run again")
    return status_post(thread, "claimed") if inbox.offers(thread.tag) and not thread.ending else None


def post_owed_messages(inbox: Inbox, member: Member) -> None:
    """Repost last words and questions that were lost with their room.

    Also alert the owner to each last word that was posted before the agent had seen an amendment.
    """
    for tag, citation in (owed := inbox.note(notes.OWED) or []):
        for thread in inbox.threads([tag]):
            if post := _word_to_repeat(inbox, thread):
                post_once(inbox, member, post, citation)
    for tag, place in (crossed := inbox.note(notes.CROSSED) or []):
        text = f"it ended {tag} before it had seen your change at {place}. To ask again: qm redo {tag} TEXT"
        post_once(inbox, member, alert_post(member, "crossed", text), (tag, place))
    if owed or crossed:
        inbox.set_note(notes.OWED, None)
        inbox.set_note(notes.CROSSED, None)
