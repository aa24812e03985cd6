"""Describe one event for a reader, with the message behind it."""

import json
from collections import Counter
from datetime import timedelta
from typing import Any

from coop_substrate.formats.names import OVERSEER
from coop_substrate.formats.text import counted, excerpt, excerpt_of_end, one_line, spelled_out
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.grammar import short_form
from coop_substrate.protocol.records import TermsRecord, read_record
from quartermaster.fold import body_of
from quartermaster.journal import events
from quartermaster.journal.events import Event, WithMessage
from quartermaster.ledger.replies import discussed_words
from quartermaster.ledger.steps import short_commit

# The text of these is a check's output, whose end says why it failed.
CHECK_KINDS = (events.Checked.kind, events.LandingChecked.kind, events.LandingFailed.kind)


def _describe(event: Event) -> tuple[str, str]:
    """Return a phrase for what happened, and the text that goes with it."""
    data = event.data
    text = body_of(data.message) if isinstance(data, WithMessage) else ""
    match data:
        case events.Intended():
            return f"about to ask {data.agent or 'the team'}", ""
        case events.Deferred(after=None):
            return "held until the next tick", data.request
        case events.Deferred():
            return f"held for {' and '.join(data.forerunners) or 'the next tick'}", data.request
        case events.DeferredAmended():
            return f"{event.actor} amended it before it was asked", data.text
        case events.Dropped():
            return f"cancelled by {data.message.nick} before it was asked", text
        case events.ReassignOrdered():
            return f"{data.message.nick} reassigned it to {data.to}", ""
        case events.HandedOver():
            return f"passed to {'the heir, ' * (data.why == 'retirement')}{data.agent}", ""
        case events.Checked():
            verdict = "passed" if data.passed else "could not be run" if data.trouble else "failed"
            return f"the check {verdict}", data.trouble or data.output
        case events.Closed(checked=True):
            return f"closed: {data.message.nick} said {data.verdict or 'done'}, and the check passed", text
        case events.ScheduleAdded():
            return f"added the schedule {data.id} ({data.cron})", data.request
        case events.ScheduleSkipped():
            return f"skipped {data.id}", data.why
        case events.ScheduleRemoved():
            return f"removed the schedule {data.id}", ""
        case events.GoalProposed():
            return f"proposed the goal {data.id}, of {counted(len(data.steps), 'step')}", data.title
        case events.GoalReplaced():
            return f"the proposal {data.by} replaced {data.id}", ""
        case events.GoalStarted():
            return f"started {data.id}" + (" (recovered from its copy)" if data.recovered else ""), ""
        case events.GoalBudgetSet():
            return (
                f"{data.message.nick} set the budget of {data.id}",
                "none" if data.budget is None else f"${data.budget}",
            )
        case events.GoalCancelled():
            return f"{data.message.nick} cancelled {data.id}", ""
        case events.GoalEnded():
            return f"{data.id} ended {data.state}", ""
        case events.RetirementAsked():
            return f"{data.message.nick} asked for {data.agent}'s retirement", ""
        case events.Retired():
            return f"{data.agent} retired, and {data.heir} carries on", ""
        case events.KarmaMoved():
            moves = "; ".join(f"{move.amount:,} from {move.source} to {move.to}" for move in data.moves)
            return f"karma, {data.why.replace('_', ' ')}: {moves or 'nothing'}", data.purpose or ""
        case events.KarmaNoted():
            return f"karma, {data.message.nick}: {data.what}", data.reason or text
        case events.Undelivered():
            return "not delivered", data.reason
        case events.Opened():
            return f"asked {data.agent or 'the team'}" + (" (recovered from the room)" if data.recovered else ""), text
        case events.TermsPosted():
            return "posted its terms", _describe_terms(data.message.text)
        case events.Prioritized():
            return f"{event.actor} set its priority to {data.priority}", ""
        case events.AwaitedPosted():
            return "told the agent what waits for it", ", ".join(data.by) or "nothing"
        case events.HoldPosted():
            return "told the agent to hold it" if data.why else "told the agent to go on", data.why
        case events.Detailed():
            return f"{data.message.nick} added details", text.partition(" ")[2]
        case events.ClosePosted():
            return "told the room that it is closed", ""
        case events.Delegated():
            return f"{data.message.nick} delegated to {one_line(data.to, 60)}", data.request
        case events.ChildReported():
            return "told the agent what came of a delegation", text
        case events.Claimed():
            return f"{data.message.nick} claimed it", ""
        case events.Released():
            return f"{data.message.nick} declined, which leaves it to the others", text
        case events.PickedUp():
            return "picked up", ""
        case events.Heard():
            judged = f" (attributed by {data.judged_by})" if data.judged_by else ""
            return f"{data.message.nick} said {data.verb or ''}".strip() + judged, text
        case events.Observed():
            return f"runner reported {data.verb}", text
        case events.Closed(outcome="cancelled"):
            return f"closed: cancelled by {data.message.nick}", text
        case events.Closed(judged_by=None):
            return f"closed: {data.message.nick} said {data.verdict or data.outcome}{_committed(data)}", text
        case events.Closed():
            summary = f"\n(summary by {data.judged_by}: {data.summary})" if data.summary else ""
            return (
                f"closed: {data.judged_by} took {data.message.nick}'s words as {data.outcome}{_committed(data)}",
                text + summary,
            )
        case events.Ruled(ruling="discard"):
            return f"{data.message.nick} discarded its change", ""
        case events.LandOrdered():
            return f"{data.message.nick} approved the landing of {data.commit}", ""
        case events.LandingChecked():
            return f"the check {data.check} passed on {data.rebased}, on top of {data.onto}", data.output
        case events.LandingFailed(check=None):
            return f"it conflicts with {data.onto}", "\n".join(data.conflicts)
        case events.LandingFailed():
            return f"the check {data.check} failed on top of {data.onto}", data.output
        case events.LandingBlocked():
            return "its landing had to wait", data.reason
        case events.Pushed():
            return f"pushed {data.pushed_commit} to {data.remote}", data.trouble or data.output
        case events.Landed():
            return f"landed on {data.target} as {data.landed_commit}", ""
        case events.WorkspaceRemoved():
            return "removed its workspace" + (f", which is saved as {data.saved}" if data.saved else ""), ""
        case events.WorkspaceKept():
            return "could not remove its workspace", data.reason
        case events.Ruled(ruling="skip"):
            return f"{data.message.nick} skipped it, so nothing waits for it", ""
        case events.Ruled(ruling="cancel"):
            return f"{data.message.nick} cancelled its goal before it was accepted", ""
        case events.Ruled(ruling="approve" | "reject"):
            return f"{data.message.nick} overruled: {data.ruling}", data.remarks
        case events.ReviewerSet():
            return f"{data.message.nick} named {data.reviewer} as its reviewer", ""
        case events.Unattributed():
            return f"{data.message.nick} said (unattributed)", data.message.text
        case events.Disregarded():
            return f"disregarded a line under the name {data.message.nick}, as {data.why}", data.message.text
        case events.OwnerTold():
            return f"told the owner ({data.about.replace('_', ' ')})", ""
        case events.TargetFailing():
            return f"the target {data.target} keeps failing", data.reason
        case events.TargetCleared():
            return f"the target {data.target} works again", ""
        case events.UsageReported():
            return f"{data.agent} used {data.input_tokens:,} tokens in and {data.output_tokens:,} out", ""
        case events.TurnRecorded():
            return _describe_turn(data), "\n".join(data.calls)
        case events.TurnInterrupted():
            return f"{event.actor} interrupted {data.agent}'s turn", ""
        case events.TakenOver():
            return f"took over {data.agent} in a terminal", f"conversation {data.conversation}"
        case events.HandedBack():
            return f"handed {data.agent} back", ""
        case events.ConversationReset():
            return f"had {data.agent} start a new conversation", ""
        case events.Alerted():
            return f"{data.message.nick}'s runner reported ({data.about})", data.text
        case events.QuestionAsked():
            return f"{data.asker} asked {data.id}", data.text
        case events.QuestionAnswered():
            return f"{data.message.nick} answered {data.id}", data.text
        case events.QuestionDiscussed():
            return f"{data.message.nick} said, about {data.id}", discussed_words(data.message)
        case events.PermissionAsked():
            tool, call = spelled_out(data.tool), spelled_out(data.detail)
            rest = (
                "" if one_line(call, 300) == call else f"; `qm show {data.id}` has it whole"
            )  # A timeline flattens it.
            return f"{data.agent} asked permission ({data.id}) to use {tool}{rest}", call
        case events.PermissionAnswered():
            did = "denied" if not data.allow else "always allowed" if data.always else "allowed"
            return f"{event.actor} {did} {data.id}", data.reason
        case events.PermissionEnded():
            return f"{data.message.nick}'s runner reported {data.id} {data.outcome}", ""
        case events.PermissionAwaited():
            return f"began to wait for {data.id}", ""
        case events.PermissionSettled():
            return f"stopped waiting for {data.id}", ""
        case events.Handled():
            return "handled", data.reply
        case events.PaneTyped() if data.key:
            return f"pressed {data.key} in {data.agent}'s pane", ""
        case events.PaneTyped():
            return f"typed into {data.agent}'s pane", data.text
        case events.Paused() if event.actor == OVERSEER:
            return f"found {data.agent or 'the fleet'} paused, with no order on record", ""
        case events.Paused() | events.Resumed():
            return f"{event.kind} {data.agent or 'the fleet'}", ""
        case events.AgentConfigured():
            return f"{data.change} the agent {data.agent}", _describe_settings(data, data.settings)
        case events.ProjectConfigured():
            return f"{data.change} the project {data.project}", _describe_settings(data, data.settings)
        case events.SettingsChanged():
            files = " and ".join(dict.fromkeys(change.file for change in data.changes))
            return f"first saw {files}" if data.first else f"found {files} changed", _describe_settings(data)
        case events.OwnerNamed():
            return f"the owner is {data.owner}", _describe_settings(data)
        case events.RoomReset():
            return f"the room {data.room} was {data.how}", ""
        case events.CheckpointKeySet():
            return "a key signs the checkpoints from here on", data.key
        case events.OriginStarted():
            return "the journal no longer held all that was signed, and began a new origin", data.origin
        case events.RoomsDigested():
            return "digested the rooms", ", ".join(f"{room.room} to line {room.last_line}" for room in data.rooms)
        case events.GapNoticed():
            return f"not listening since {data.since}", ""
        case events.Unknown():
            return f"{event.kind} (a kind that this version does not know)", ""
    return event.kind.replace("_", " "), text


def _describe_terms(line: str) -> str:
    """List what a terms line sets, without the parts that only tie it to its request and to the agent's inbox."""
    if not isinstance(terms := read_record(line), TermsRecord):
        return ""
    shown = {
        "goal": terms.goal,
        "step": terms.step,
        "schedule": terms.schedule,
        "after": " and ".join(terms.after_all) or terms.after,
        "child of": terms.parent,
        "redo of": terms.redo_of,
        "review of": terms.review_of,
        "round": terms.round,
        "project": terms.project,
        "branch": terms.branch,
        "commit": short_commit(terms.commit),
        "onto": short_commit(terms.onto),
        "reviewer": terms.reviewer,
        "check": terms.check,
        "priority": terms.priority,
        "expect": terms.expect_minutes and format_duration(timedelta(minutes=terms.expect_minutes)),
        "due": terms.due_at,
        "value": terms.value,
        "restated as": terms.state,
    }
    return "; ".join(f"{name} {value}" for name, value in shown.items() if value)


def _describe_settings(event: events.WithChanges, given: dict[str, Any] | None = None) -> str:
    """List an event's changes. One from before format 6 has only the settings that were `given`."""
    lines = [f"{change.key}: {_describe_change(change.old, change.new)}" for change in event.changes]
    return "; ".join(lines) or (json.dumps(given) if given else "")


def _describe_change(old: object, new: object) -> str:
    def written(value: object) -> str:
        return events.WITHHELD if value == events.WITHHELD else json.dumps(value, ensure_ascii=False)

    if old is None:
        return written(new)
    if new is None:
        return f"removed, was {written(old)}"
    if old == new:
        return "changed, in a part that is not recorded"
    if isinstance(old, list) and isinstance(new, list):
        was, is_now = Counter(old), Counter(new)
        moves = {"added": list((is_now - was).elements()), "removed": list((was - is_now).elements())}
        return ", ".join(f"{verb} {written(items)}" for verb, items in moves.items() if items) or "reordered"
    return f"from {written(old)} to {written(new)}"


def _committed(closed: events.Closed) -> str:
    return (
        f", committed as {closed.commit}" if closed.has_changes else ", with nothing changed" if closed.commit else ""
    )


def _describe_turn(turn: events.TurnRecorded) -> str:
    said = f"{turn.agent}'s turn made {counted(turn.total_calls, 'tool call')}"
    if left_out := turn.total_calls - len(turn.calls):
        said += f" ({left_out:,} in the middle not listed)"
    return said + (f", and took in {', '.join(map(short_form, turn.steered))} while it ran" if turn.steered else "")


def timeline_row(event: Event, *, whole: bool = False) -> dict[str, Any]:
    """Return an event as one row of a timeline. Long text is an excerpt, unless `whole`."""
    what, text = _describe(event)
    message = (
        event.data.message if isinstance(event.data, WithMessage | events.QuestionAsked | events.KarmaMoved) else None
    )
    row = {
        "seq": event.seq,
        "at": event.at,
        "kind": event.kind,
        "id": event.stream,
        "actor": event.actor,
        "what": what,
        "text": text if whole else excerpt_of_end(text) if event.kind in CHECK_KINDS else excerpt(text),
        "said_at": message.at if message else None,
        "message": message.citation if message else None,
    }
    if isinstance(turn := event.data, events.TurnRecorded):  # Its text is bounded already.
        row |= {"text": text, "message": turn.citation, **turn.model_dump(include={"calls", "total_calls", "steered"})}
    return row
