"""Tell the owner things by posting notices in the room `desk`."""

from datetime import datetime
from typing import NamedTuple

from coop_substrate.formats.names import DESK, OVERSEER, same
from coop_substrate.formats.text import counted, one_line
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.grammar import mentioned_in
from coop_substrate.rooms.interface import PostedQuestion
from coop_substrate.rooms.stamp import new_nonce
from quartermaster.dispatch import remote_agents
from quartermaster.fold import Assignment, body_of
from quartermaster.home import secret_refs
from quartermaster.journal.events import (
    Alerted,
    BrainFailed,
    Event,
    GapNoticed,
    KarmaMoved,
    OriginStarted,
    OwnerTold,
    QuestionDiscussed,
    Retired,
    RoomReset,
    ScheduleSkipped,
    Swept,
    Unattributed,
)
from quartermaster.karma import interface as karma
from quartermaster.ledger import desk_queries, permission_text, permissions, questions, reviews, status_text, versions
from quartermaster.ledger.acceptance import acceptance_of
from quartermaster.ledger.dead_ends import DeadEnd
from quartermaster.ledger.decide import Action
from quartermaster.ledger.goals import Goal
from quartermaster.ledger.owner_inbox import dead_end_need
from quartermaster.ledger.questions import Question
from quartermaster.ledger.replies import discussed_words
from quartermaster.notify import desk_outage, next_step
from quartermaster.overseer import Overseer
from quartermaster.results import Notice

_OPENINGS = {
    "late": "is still silent: ",
    "no_word": "has gone long with no word: ",
    "past_due": "is past its deadline: ",
    "paused": "is ",
}
_MOST_GOALS_TOLD = 3
_HOME_NEWS = (
    Alerted,
    BrainFailed,
    GapNoticed,
    KarmaMoved,
    OriginStarted,
    QuestionDiscussed,
    Retired,
    RoomReset,
    ScheduleSkipped,
    Swept,
    Unattributed,
)


def _post_notice(
    overseer: Overseer,
    stream: str | None,
    told: OwnerTold,
    identity: str,
    *,
    push: bool = True,
    through_seq: int = 0,
    asking: PostedQuestion | None = None,
    showing: dict[str, str] | None = None,
) -> Notice:
    """Post a notice at the desk and record it.

    It is posted first and recorded after, so a crash between the two can only lead to a harmless retry. `showing`
    has the version of each assignment or question that the notice shows, by its id.
    """
    text, nonce = f"@{overseer.config.owner} {told.text}", new_nonce(f"{identity} {told.key}")
    line = overseer.rooms.post(DESK, OVERSEER, text, nonce, asking=asking)
    with overseer.ledger.writing():
        shown = versions.as_shown(overseer, DESK, line, nonce, showing or {})
        push = not desk_outage.clear_pushed(overseer, stream, told) and push
        targets = [secret_refs.label(url) for url in overseer.config.notify.urls] if push else []
        overseer.ledger.record(stream, OVERSEER, told.model_copy(update={"targets": targets, "shown": shown}))
        if through_seq:
            overseer.journal.set_mark("told_through", through_seq)
    return {"id": stream, "about": told.about, "text": told.text}


def tell_about(overseer: Overseer, assignment: Assignment, action: Action) -> Notice:
    showing = {assignment.id: versions.of_assignment(assignment)}
    if action.what == "said" and (said := assignment.said_to_us):
        text = f"{assignment.id} ({assignment.party}) says{status_text.quoted(said, 400)} ({said.place})"
        told = OwnerTold(about="said", key=action.key, text=text)
        return _post_notice(overseer, assignment.id, told, assignment.id, push=False, showing=showing)
    told = _assignment_notice(overseer, assignment, action)
    return _post_notice(overseer, assignment.id, told, assignment.terms.message.citation, showing=showing)


def _assignment_notice(overseer: Overseer, assignment: Assignment, action: Action) -> OwnerTold:
    now, closed = overseer.now(), assignment.closed
    how = _OPENINGS.get(action.what, "") + status_text.standing(assignment, now, overseer.config.timezone)
    subject = assignment
    if closed:
        with overseer.ledger.reading():
            subject = reviews.as_news(overseer.ledger, assignment) or assignment
            if subject.needs_acceptance:
                how = reviews.describe(subject, acceptance_of(overseer.ledger, subject.id))
            asked = questions.select(overseer.journal, questions.UNANSWERED, about=assignment.id)
        gates = ", ".join(f"{question.id} ({question.asked.gate})" for question in asked if question.asked.gate)
        pointer = f" ({closed.message.place})" + (f". You never answered its gate {gates}." if gates else "")
    elif action.what == "paused":
        pointer = f". It goes on by itself then. To have it sooner: qm reassign {assignment.id} NICK"
    else:
        pointer = (
            f" -> {next_step.phrase_step(overseer, step)}" if (step := status_text.next_step(assignment, now)) else ""
        )
    return OwnerTold(
        about=action.what,
        key=action.key,
        text=f"{subject.id} ({subject.party}) {how}{pointer}",
        urgent=(closed.outcome if closed else action.what) in overseer.config.notify.urgent,
        need=None if closed or action.what == "paused" else f"{assignment.id} {action.key}",
    )


def push_about(overseer: Overseer, assignment: Assignment, action: Action) -> None:
    """Push a notice about an assignment to the phone. This replaces `tell_about` while the desk is down."""
    if action.what != "said":
        desk_outage.push_early(overseer, [(assignment.id, _assignment_notice(overseer, assignment, action))])


def dead_end_notice(id: str, dead_end: DeadEnd) -> OwnerTold:
    need = dead_end_need(id, dead_end)
    return OwnerTold(about=need.kind, key=need.key, text=f"{id}: {need.text} -> {need.command}", need=need.key)


def tell_once(overseer: Overseer, id: str, notice: OwnerTold) -> Notice:
    """Post a notice about an assignment or a deferred request.

    The caller has checked that its key was not told before.
    """
    with overseer.ledger.reading():
        identity = overseer.journal.anchor_at(next(overseer.ledger.events_of(id)).seq).hash
    return _post_notice(overseer, id, notice, identity, showing=_version_of(overseer, id))


def tell_of_goal(overseer: Overseer, goal: Goal, notice: OwnerTold, *, push: bool = True) -> Notice:
    """Post a notice about a goal. The caller has checked that its key was not the last to be told."""
    return _post_notice(overseer, None, notice, goal.nonce, push=push) | {"id": goal.id}


def _version_of(overseer: Overseer, id: str) -> dict[str, str]:
    with overseer.ledger.reading():
        return versions.by_id(overseer.ledger, [id])


def _question_notice(question: Question, stage: int, text: str, urgent: bool) -> OwnerTold:
    return OwnerTold(
        about="question",
        key=f"{question.id} {stage}",
        text=text,
        urgent=urgent,
        need=question.id if stage < 2 else f"{question.id} expired",
    )


def tell_of_question(overseer: Overseer, question: Question, stage: int, text: str, *, urgent: bool) -> Notice:
    told = _question_notice(question, stage, text, urgent)
    showing = _version_of(overseer, question.id)
    asking = PostedQuestion(question.id, question.asked.options) if stage == 0 else None
    notice = _post_notice(overseer, None, told, question.at.isoformat(), asking=asking, showing=showing)
    return notice | {"id": question.id}


def push_question(overseer: Overseer, question: Question, text: str, *, urgent: bool) -> None:
    """Push a question to the phone. This replaces its first notice while the desk is down."""
    desk_outage.push_early(overseer, [(None, _question_notice(question, 0, text, urgent))])


def _untold_permissions(overseer: Overseer) -> list[tuple[permissions.Permission, OwnerTold]]:
    """List the pending requests that the owner has neither been told of nor set aside, with their notices."""
    config, now, found = overseer.config, overseer.now(), []
    with overseer.ledger.reading():
        for permission in permissions.pending(overseer):
            id, asked = permission.id, permission.asked
            if not (permission.told or desk_queries.is_set_aside(overseer.journal, id, now)):
                expires = status_text.local_time(asked.until, now, config.timezone)
                how = permission_text.how_to_answer(asked, expires, in_chat=next_step.is_remote(overseer))
                text, urgent = f"{permission_text.for_a_notice(asked)}\n{how}", "permission" in config.notify.urgent
                found.append((permission, OwnerTold(about="permission", key=id, text=text, urgent=urgent, need=id)))
    return found


def tell_of_permissions(overseer: Overseer) -> list[Notice]:
    """Post a notice for each new permission request."""
    return [
        _post_notice(overseer, None, told, held.asked.digest, showing={held.id: held.version}) | {"id": held.id}
        for held, told in _untold_permissions(overseer)
    ]


def push_permissions(overseer: Overseer) -> None:
    """Push new permission requests to the phone. This replaces `tell_of_permissions` while the desk is down."""
    desk_outage.push_early(overseer, [(None, told) for _, told in _untold_permissions(overseer)])


class _News(NamedTuple):
    seq: int
    identity: str
    told: OwnerTold
    should_push: bool
    showing: dict[str, str]


def _untold_home_news(overseer: Overseer) -> tuple[list[_News], int]:
    """Return the untold news in order, and the seq of the last event that was examined, or 0 if none was."""
    journal, news = overseer.journal, []
    with overseer.ledger.reading():
        told_through = int(journal.mark("told_through") or 0)
        untold = sorted(event for kind in _HOME_NEWS for event in journal.home_events(kind, told_through))
        anchors = [journal.anchor_at(event.seq) for event in untold]
        # With ticks running, each item of a sweep has been pushed by itself already.
        push_sweep = bool(overseer.ledger.owed().ids()) or journal.mark("last_tick") is None
    for event, anchor in zip(untold, anchors, strict=True):
        data = event.data
        if isinstance(data, Unattributed):
            if not overseer.roster.names_owner_or_overseer(mentioned_in(data.message.text)):
                continue
        if isinstance(data, QuestionDiscussed) and same(data.message.nick, overseer.config.owner):
            continue
        if isinstance(data, KarmaMoved) and not karma.news_for_owner(data):
            continue
        text = describe_home_news(overseer, event) + (f" Journal head {anchor}" if isinstance(data, Swept) else "")
        told = OwnerTold(about=event.kind, key=str(event.seq), text=text)
        if isinstance(data, Alerted):
            told = told.model_copy(
                update={"need": f"n-{event.seq}", "urgent": data.about in overseer.config.notify.urgent}
            )
        push = isinstance(data, Alerted) or (isinstance(data, Swept) and (push_sweep or bool(data.unreachable)))
        showing = _version_of(overseer, data.id) if isinstance(data, QuestionDiscussed) else {}
        news.append(_News(event.seq, anchor.hash, told, push or bool(showing), showing))
    return news, untold[-1].seq if untold else 0


def tell_home_news(overseer: Overseer) -> list[Notice]:
    """Post, in order, the news that belongs to no assignment and that the owner has not been told."""
    news, last_seq = _untold_home_news(overseer)
    notices = [
        _post_notice(
            overseer, None, item.told, item.identity, push=item.should_push, through_seq=item.seq, showing=item.showing
        )
        for item in news
    ]
    if last_seq > (news[-1].seq if news else 0):
        with overseer.journal.writing():
            overseer.journal.set_mark("told_through", last_seq)
    return notices


def push_home_news(overseer: Overseer) -> None:
    """Push untold news to the phone. This replaces `tell_home_news` while the desk is down."""
    desk_outage.push_early(overseer, [(None, item.told) for item in _untold_home_news(overseer)[0] if item.should_push])


def describe_home_news(overseer: Overseer, event: Event) -> str:
    def local(moment: str) -> str:
        return status_text.local_time(moment, overseer.now(), overseer.config.timezone)

    match event.data:
        case GapNoticed(since=since):
            length = format_duration(datetime.fromisoformat(event.at) - datetime.fromisoformat(since))
            return f"I was not listening from {local(since)} to {local(event.at)} ({length}); nobody was chased."
        case RoomReset(room=room, how=how):
            return f"The room {room} was found {how} at {local(event.at)}, and was read again from its start."
        case OriginStarted():
            return (
                "The journal no longer holds all that I had signed, as after a restored backup. Event "
                f"{event.seq} records that. Tell your auditor why: their check fails until they accept the loss."
            )
        case Alerted(message=message, about=about, text=text):
            return f"{message.nick}, {about}: {one_line(text, 400)} ({message.place})"
        case Unattributed(message=message):
            return f'{message.nick} says, at {message.place}: "{one_line(body_of(message), 400)}"'
        case QuestionDiscussed(id=id, message=message):
            with overseer.ledger.reading():
                question = questions.get(overseer.journal, id)
            said = f'{message.nick}, on {id}: "{one_line(discussed_words(message), 1_000)}" ({message.place})'
            if question.state not in questions.UNANSWERED:
                return said
            return f"{said} It still asks: {question.wording()} -> {next_step.how_to_answer(overseer, question)}"
        case ScheduleSkipped(id=id, why=why):
            return f"{id} was due, and was not asked: {why}"
        case Retired(agent=elder, heir=heir):
            member = overseer.roster.find(heir)
            start = f"You start it: see `qm agent attach {heir}`." if member and not member.launched else ""
            start = remote_agents.describe_remote_heir(overseer, overseer.roster.current(heir)) or start
            return f"{elder} has retired, and {heir} carries on its work. {start}".rstrip()
        case KarmaMoved() as moved:
            return karma.news_for_owner(moved)
        case BrainFailed(text=text):
            return f"{text} Agents' prose is left for you to judge."
        case Swept() as report:
            counts = [
                f"{report.total('needs_you')} waiting for you",
                f"{report.total('late')} late",
                f"{report.total('finished')} finished",
                f"{report.total('open')} under way",
                *([f"{counted(len(report.unreachable), 'room')} unreadable"] if report.unreachable else []),
            ]
            goals = [f"{goal.id} {goal.text}" for goal in report.goals[:_MOST_GOALS_TOLD]]
            goals += [f"And {counted(len(more), 'more goal')}"] if (more := report.goals[_MOST_GOALS_TOLD:]) else []
            return ". ".join([f"Sweep: {', '.join(counts)}", *goals, "`qm report` has it."])
    raise AssertionError(event.kind)
