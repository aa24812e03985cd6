"""Build an assignment's status text and row. They say what is known, and no more. Pure."""

from datetime import datetime, timedelta, tzinfo

from coop_substrate.formats.names import OVERSEER, listed, same
from coop_substrate.formats.text import counted, excerpt, one_line
from coop_substrate.formats.times import format_duration, iso
from coop_substrate.protocol.grammar import AT_A_PROMPT, TRY_AGAIN
from coop_substrate.protocol.lifecycle import AT_THE_CHECK, State
from coop_substrate.protocol.priority import NORMAL
from quartermaster.fold import Assignment, body_of
from quartermaster.journal.events import Expectation, StoredMessage
from quartermaster.ledger import versions
from quartermaster.ledger.row_links import row_links
from quartermaster.ledger.steps import NextStep
from quartermaster.results import AssignmentRow, Usage

_HOLD_PREFIXES = {"blocked": "asks: ", "stalled": "stalled: ", "queued": "queued ", "held": "held: "}


def local_time(moment: datetime | str, now: datetime, zone: tzinfo) -> str:
    """Format a moment as the local time of day, with the date unless it is today's."""
    local = (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone(zone)
    return f"{local:%H:%M}" if local.date() == now.astimezone(zone).date() else f"{local:%Y-%m-%d %H:%M}"


def quoted(message: StoredMessage, most: int = 120) -> str:
    """Return a colon and the message's body in quotes, or an empty string if it has no body."""
    return f': "{text}"' if (text := one_line(body_of(message), most)) else ""


def whole_number(minutes: float | None) -> float | None:
    return int(minutes) if minutes is not None and minutes == int(minutes) else minutes


def describe_usage(usage: Usage) -> str:
    parts = [counted(usage["turns"], "turn"), f"{usage['input_tokens']:,} tokens in", f"{usage['output_tokens']:,} out"]
    parts.append("cost not reported" if usage["cost_usd"] is None else f"${usage['cost_usd']:.2f}")
    if usage["context_tokens"] and usage["context_window"]:
        parts.append(f"context {usage['context_tokens'] / usage['context_window']:.0%} full")
    return ", ".join(parts)


def describe_normal(normal: Expectation) -> str:
    """Describe a normal and where it came from."""
    if not normal.expect_minutes:
        return "no normal set"
    span = format_duration(timedelta(minutes=normal.expect_minutes))
    if normal.expect_source == "learned":
        return f"usually within {span}, from {counted(normal.expect_samples or 0, 'reply', 'replies')}"
    return f"normal {span}, set for {'the agent' if normal.expect_source == 'agent' else 'this work'}"


def result_of(assignment: Assignment) -> str:
    """Return the text of the closing message, and then its details. A bare `done` stands for the prose before it."""
    assert assignment.closed is not None
    text = body_of(assignment.closed.message) or (
        body_of(assignment.last_prose) if assignment.last_prose and assignment.closed.outcome == "done" else ""
    )
    return "\n\n".join(filter(None, [text, details_of(assignment)]))


def details_of(assignment: Assignment) -> str:
    """Return what the agent's final message added to the word that closed the work. Empty if nothing."""
    details, closed = assignment.details, assignment.closed
    is_current = details and closed and details.citation == closed.message.citation
    return body_of(details.message).partition(" ")[2] if details and is_current else ""


def standing(assignment: Assignment, now: datetime, zone: tzinfo, question: str = "", children: str = "") -> str:
    """Return an assignment's status text.

    `question`, if given, is shown as what it is blocked on, and `children` as what it waits for.
    """
    if closed := assignment.closed:
        when = local_time(closed.message.at, now, zone)
        if closed.outcome == "cancelled":
            return f"cancelled by {closed.message.nick} at {when}"
        if closed.outcome == "declined" and assignment.declined:
            return f"declined by the whole team, last at {when}{quoted(closed.message)}"
        unchanged = ", having changed nothing" if closed.commit and not closed.has_changes else ""
        if closed.checked:
            return f"done at {when}{unchanged}, and the check {assignment.terms.check} passed{quoted(closed.message)}"
        if closed.judged_by:
            unchecked = ", without its check passing," if assignment.terms.check and closed.outcome == "done" else ","
            text = f"from its words at {when}{unchanged}{quoted(closed.message)}"
            return f"taken as {closed.outcome} by {closed.judged_by}{unchecked} {text}"
        if closed.verdict:  # The quotation opens with it.
            on = f" on {assignment.terms.review_of}" if assignment.terms.review_of else ""
            return f"gave its verdict{on} at {when}{quoted(closed.message)}"
        return f"said {closed.outcome} at {when}{unchanged}{quoted(closed.message)}"
    sentence = (
        _describe_questions([*assignment.hold.texts[:-1], question] if assignment.hold else [question])
        if question
        else _describe_hold(assignment, now, zone, children) or _describe_wait(assignment, now)
    )
    if due_at := assignment.due_at:
        sentence += f"; {'was due' if assignment.past_due(now) else 'due'} {local_time(due_at, now, zone)}"
    return sentence


def _describe_questions(texts: list[str]) -> str:
    """Word all that blocked work has asked, oldest first. The last text is shown whole."""
    return _HOLD_PREFIXES["blocked"] + " And then: ".join([*(one_line(text, 300) for text in texts[:-1]), texts[-1]])


def _describe_hold(assignment: Assignment, now: datetime, zone: tzinfo, children: str) -> str:
    hold = assignment.active_hold(now)
    if not hold:
        return ""
    if awaited := assignment.permissions_awaited(now):
        return f"waits for your permission: {', '.join(awaited)}"
    if hold.state is State.DELEGATED:
        return f"waits for {children or 'work that it has delegated'}"
    # A stall's text may end in a command to copy, such as the one that allows what was denied.
    text = one_line(body_of(hold.message), 2_000 if hold.state is State.STALLED else 300)
    if hold.until:
        why = text.partition(",")[2].strip()
        return f"paused until {local_time(hold.until, now, zone)}" + (f": {why}" if why else "")
    if hold.earlier:
        return _describe_questions([*hold.texts[:-1], text])
    if hold.state in AT_THE_CHECK and (reviewed := assignment.terms.review_of):
        again = ", though it was asked again" if hold.state is State.CHECK_FAILED else " yet"
        return f"gave no verdict on {reviewed}{again}{quoted(hold.message, 300)}"
    if hold.state in AT_THE_CHECK:
        return f"said done, {_describe_check(assignment)}"
    if hold.state is State.STALLED and same(hold.message.nick, OVERSEER):
        return "stalled: its room shows it as ended, and the journal has no close for it, as after a restore"
    if hold.state is State.IDLE:
        return "turn ended, not closed" + (quoted(assignment.last_prose) if assignment.last_prose else "")
    return _HOLD_PREFIXES[hold.state] + text if text else hold.state


def _describe_check(assignment: Assignment) -> str:
    checked, name = assignment.check_result(), assignment.terms.check
    if checked is None:
        return f"and the check {name} has yet to pass" if name else "and its work has yet to be committed"
    if assignment.terms.makes_change and not checked.command:
        return f"but its work could not be committed: {one_line(checked.trouble or checked.output, 300)}"
    if checked.trouble:
        return f"but the check {name} could not be run: {one_line(checked.trouble, 300)}"
    failures = counted(sum(not check.trouble for check in assignment.checks), "time")
    return f"but the check {name} has failed {failures}: {one_line(checked.output[-200:], 200)}"


def _describe_wait(assignment: Assignment, now: datetime) -> str:
    silence = format_duration(assignment.silence(now))
    if not assignment.agent:
        declined = f"; declined by {listed(assignment.declined)}" if assignment.declined else ""
        why = (
            "waits its turn: all who could take it are busy"
            if assignment.waits_for_busy_team
            else "nobody has claimed it"
        )
        return f"asked {format_duration(now - assignment.opened_at)} ago, and {why}{declined}"
    asked = f"asked {format_duration(now - assignment.opened_at)} ago"
    if assignment.passed_on_at:
        asked = f"passed to it {format_duration(assignment.agents_silence(now))} ago"
    if assignment.last_word:
        sentence = f"last word {silence} ago{quoted(assignment.last_word, 60)}"
    elif assignment.activity:
        sentence = f"{asked}, no word yet"
    else:
        sentence = f"{asked}, " + ("picked up, nothing yet" if assignment.picked_up else "not picked up")
    sentence += f" ({describe_normal(assignment.expectation)})"
    if (activity := assignment.activity) and activity.in_a_turn:
        call = f"last tool call {format_duration(now - activity.at)} ago"
        sentence = f"working; {call}; {sentence}" if assignment.is_active(now) else f"{sentence}; {call}"
    if chases := assignment.chases - assignment.earlier_chases:
        sentence += "; chased " + {1: "once", 2: "twice"}.get(chases, f"{chases} times")
    return sentence


def next_step(assignment: Assignment, now: datetime) -> NextStep | None:
    """Return what moves the assignment on, if it is waiting for the owner or is late, or else how to watch it."""
    id, state = assignment.id, assignment.state(now)
    if awaited := assignment.permissions_awaited(now):
        return NextStep("show", awaited[0])
    if state == "check_failed" and assignment.terms.review_of:
        return NextStep("review", assignment.terms.review_of)
    if state == "idle" and assignment.last_prose and not assignment.terms.review_of:
        return NextStep("accept", id)
    if state == "stalled" and any(sent.verb == "cancel" for sent in assignment.sent):
        return NextStep("cancel", id)
    if state == "unclaimed":
        return NextStep("reassign", id)
    if state == "blocked":
        return NextStep("answer", id, "TEXT")
    if state == "stalled" and assignment.hold and body_of(assignment.hold.message).startswith(AT_A_PROMPT):
        return None
    if assignment.turn(now) == "owner":
        return NextStep("follow_up", id, TRY_AGAIN)
    if assignment.late_by(now) is not None or assignment.past_due(now):
        return NextStep("doctor", assignment.agent)
    return NextStep("watch", id) if assignment.is_active(now) else None


def row(assignment: Assignment, now: datetime, zone: tzinfo, *, observed: bool) -> AssignmentRow:
    """Build an assignment's row.

    `observed` says that its room was read just now; otherwise all of it is only on record.
    """
    closed, last_word = assignment.closed, assignment.last_word
    return {
        "id": assignment.id,
        "agent": assignment.agent or None,
        "room": assignment.room,
        "request": excerpt(assignment.terms.request),
        "message": assignment.asked.citation,
        "state": assignment.state(now),
        "turn": assignment.turn(now),
        "standing": standing(assignment, now, zone),
        "next_step": step.command if (step := next_step(assignment, now)) else None,
        "observed": observed,
        "opened_at": iso(assignment.opened_at),
        "heard_at": iso(assignment.heard_at) if assignment.heard_at else None,
        "active_at": iso(assignment.activity.at) if assignment.activity else None,
        "last_word": excerpt(body_of(last_word)) if last_word else None,
        "last_word_message": last_word.citation if last_word else None,
        "silent_for_minutes": int(assignment.silence(now).total_seconds() // 60),
        "agent_silent_for_minutes": int(assignment.agents_silence(now).total_seconds() // 60),
        "expect_minutes": whole_number(assignment.expectation.expect_minutes),
        "expect_source": assignment.expectation.expect_source,
        "expect_samples": assignment.expectation.expect_samples,
        "priority": assignment.priority or NORMAL,
        "check": assignment.terms.check,
        "checked": bool(closed and closed.checked),
        "after": assignment.terms.after,
        "after_all": list(assignment.terms.forerunners),
        "schedule": assignment.terms.schedule,
        "due_at": assignment.terms.due_at,
        "past_due": assignment.past_due(now),
        "overdue": assignment.late_by(now) is not None,
        "chases": assignment.chases,
        "redo_of": assignment.terms.redo_of,
        "closed_at": iso(assignment.closed_at) if assignment.closed_at else None,
        "outcome": closed.outcome if closed else None,
        "evidence": closed.message.citation if closed else None,
        "judged_by": closed.judged_by if closed else None,
        "version": versions.of_assignment(assignment),
        **row_links(assignment.terms, assignment.reviewer, closed),
    }
