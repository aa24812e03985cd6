"""Telling the owner, with a line in the room `desk`."""

from datetime import datetime

from coop_substrate.names import DESK, OVERSEER
from coop_substrate.rooms.stamp import new_nonce
from coop_substrate.text import counted, one_line
from coop_substrate.times import spoken
from quartermaster import wording
from quartermaster.fold import Assignment
from quartermaster.journal.events import Alerted, Event, GapNoticed, OwnerTold, RoomReset, Swept
from quartermaster.overseer import Overseer
from quartermaster.results import Notice
from quartermaster.tick.chase import Action

_OPENINGS = {"late": "is still silent: ", "past_due": "is past its deadline: "}
HOME_NEWS = (Alerted, GapNoticed, RoomReset, Swept)


def _tell(overseer: Overseer, stream: str | None, told: OwnerTold, identity: str) -> Notice:
    """Posted first and recorded after, so a crash between the two can only lead to a harmless retry."""
    overseer.rooms.post(DESK, OVERSEER, f"@{overseer.config.owner} {told.text}", new_nonce(f"{identity} {told.key}"))
    with overseer.ledger.writing():
        overseer.ledger.record(stream, OVERSEER, told)
        if stream is None:
            overseer.journal.set_mark("told_through", told.key)
    return {"id": stream, "about": told.about, "text": told.text}


def tell_about(overseer: Overseer, assignment: Assignment, action: Action) -> Notice:
    now = overseer.now()
    how = _OPENINGS.get(action.what, "") + wording.standing(assignment, now, overseer.config.timezone)
    if assignment.closed:
        pointer = f" ({assignment.closed.message.place})"
    else:
        pointer = f" -> {step}" if (step := wording.next_step(assignment, now)) else ""
    told = OwnerTold(about=action.what, key=action.key, text=f"{assignment.id} ({assignment.agent}) {how}{pointer}")
    return _tell(overseer, assignment.id, told, assignment.terms.message.citation)


def tell_home_news(overseer: Overseer) -> list[Notice]:
    """Alerts, gaps, re-made rooms and sweep reports that the owner has not been told of, in order."""
    journal = overseer.journal
    with journal.reading():
        told_through = int(journal.mark("told_through") or 0)
        untold = sorted(event for kind in HOME_NEWS for event in journal.home_events(kind, told_through))
        anchors = [journal.anchor_at(event.seq) for event in untold]
    notices = []
    for event, anchor in zip(untold, anchors, strict=True):
        text = describe_home_news(overseer, event) + (f" Journal head {anchor}" if event.kind == Swept.kind else "")
        notices.append(_tell(overseer, None, OwnerTold(about=event.kind, key=str(event.seq), text=text), anchor.hash))
    return notices


def describe_home_news(overseer: Overseer, event: Event) -> str:
    def local(moment: str) -> str:
        return wording.local_time(moment, overseer.now(), overseer.config.timezone)

    match event.data:
        case GapNoticed(since=since):
            length = spoken(datetime.fromisoformat(event.at) - datetime.fromisoformat(since))
            return f"I was not listening from {local(since)} to {local(event.at)} ({length}); nobody was chased."
        case RoomReset(room=room, how=how):
            return f"The room {room} was found {how} at {local(event.at)}, and was read afresh."
        case Alerted(message=message, about=about, text=text):
            return f"{message.nick}, {about}: {one_line(text, 400)} ({message.place})"
        case Swept() as report:
            counts = [
                f"{len(report.needs_you)} waiting for you",
                f"{len(report.late)} late",
                f"{len(report.finished)} finished",
                f"{len(report.open)} under way",
                *([f"{counted(len(report.unreachable), 'room')} unreadable"] if report.unreachable else []),
            ]
            return f"Sweep: {', '.join(counts)}. `qm report` has it."
    raise AssertionError(event.kind)
