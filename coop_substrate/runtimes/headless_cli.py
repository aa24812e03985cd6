"""The runtime for a coding agent's CLI: one headless turn per batch of messages, resuming its conversation."""

import os
import shlex
from dataclasses import replace
from datetime import timedelta
from typing import Protocol

from coop_substrate.formats.text import one_line
from coop_substrate.inbox import RIDES_ALONG, WAKES, Inbox, InboxLine, notes
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import Obstacle
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes import turn_outcome, turn_report
from coop_substrate.runtimes.briefing import prompt as briefing
from coop_substrate.runtimes.cli_version import why_one_shot
from coop_substrate.runtimes.driver import Report
from coop_substrate.runtimes.one_shot import OneShotCli, read_report
from coop_substrate.runtimes.program import obstacle_to_starting
from coop_substrate.runtimes.runtime import (
    INTERRUPTED,
    Conclusion,
    Launch,
    Resume,
    Turn,
    alert_post,
    paused_for_limit,
    stalled_posts,
)
from coop_substrate.runtimes.secrets import masker
from coop_substrate.system.files import tail
from coop_substrate.system.process import describe_exit

# However near the stated reset is, or if it has passed, don't hammer the service.
SHORTEST_PAUSE = timedelta(seconds=5)


class Cli(Protocol):
    """An adapter for one coding agent's CLI."""

    name: str
    how_to_allow: str  # What the owner is told after a denial for which no rule is known.

    def launch(self, root: Root, member: Member, prompt: str, conversation: Resume, *, live: bool) -> Launch:
        """Prepare a turn in this conversation: a live one, or a one-shot that reads its prompt from stdin."""


class ModelRuntime:
    uses_model = True

    def __init__(self, root: Root, member: Member, cli: Cli) -> None:
        self._root = root
        self._member = member
        self._cli = cli

    def obstacle(self) -> Obstacle | None:
        return obstacle_to_starting(self._root, self._member, self._member.program()[0])

    def takes(self, line: InboxLine) -> bool:
        return True

    def choose(self, inbox: Inbox, waiting: list[InboxLine]) -> tuple[list[InboxLine], list[str]]:
        return turn_outcome.choose_batch(inbox, waiting)

    def _conversation(self, inbox: Inbox, name: str) -> notes.Conversation:
        kept = inbox.note(notes.conversation(name))
        return kept if kept and kept["cli"] == self._cli.name else self._new_conversation()

    def _new_conversation(self) -> notes.Conversation:
        return {"cli": self._cli.name, "id": None, "totals": {}}

    def launch(self, inbox: Inbox, lines: list[InboxLine], *, can_wait: bool = False) -> Launch:
        # The CLIs keep the first turn's system prompt for good, so everything goes in the user's message.
        before = self._conversation(inbox, notes.conversation_name(self._member.workspace))
        live = not why_one_shot(self._root, self._member)
        member = self._member if live and can_wait else replace(self._member, prompts="deny")
        prompt = briefing.turn_prompt(inbox, member, lines, before.get("briefed", "") if before["id"] else "")
        return replace(
            self._cli.launch(self._root, member, prompt.text, Resume(before["id"], before["totals"]), live=live),
            asks_owner=member.asks_owner,
            briefed=prompt.briefed,
            fixed_part=briefing.fixed_part(inbox, member, lines),
        )

    def conclude(self, inbox: Inbox, turn: Turn) -> Conclusion:
        before, files = self._conversation(inbox, turn.conversation), self._root.agent_run_path(self._member.nick)
        report = turn_report.load(files, turn.id) or self._report_from_output(files, before)
        after: notes.Conversation = {
            "cli": self._cli.name,
            "id": report.conversation or before["id"],
            "totals": report.totals or before["totals"],
            # After any other turn, it is not known how much of the prompt the conversation has kept.
            "briefed": turn.briefed if report.finished and not report.compacted else "",
            "rejected": report.rejected,
        }
        if report.finished:
            conclusion = turn_outcome.conclude(inbox, turn, report.final_text, denied=self._denial(report))
        elif turn.cause == INTERRUPTED:
            unfinished = [thread for thread in inbox.threads(turn.tags) if thread.is_active()]
            again = [line for line in inbox.lines(turn.taken) if line.wants_reply]
            conclusion = Conclusion(go_on=unfinished, put_back={WAKES: again})
        elif report.conversation_lost and before["id"] and not turn.trouble:
            conclusion = Conclusion(put_back={WAKES: inbox.lines(turn.taken)})
            after = self._new_conversation()
        elif report.limit_resets_at and not turn.trouble:
            until = max(report.limit_resets_at, turn.started() + SHORTEST_PAUSE)
            conclusion = paused_for_limit(inbox, self._member, turn, until)
        else:
            crash = f"{self._cli.name} ended early ({describe_exit(turn.exit_status or 0)})"
            mask = masker(self._root, self._member.nick)
            why = turn.trouble or report.error or f"{crash}: {mask(tail(os.path.join(files, 'stderr')))[-400:]}"
            if report.rejected and before.get("rejected"):  # Something in it, such as a bad image, spoils it.
                why = f"refused twice in a row, so the next try starts a new conversation: {why}"
                after = self._new_conversation()
            conclusion = self._failed(inbox, turn, mask(why))
        conclusion.notes.setdefault(notes.LAST_FAILURE, None)
        conclusion.usage = usage = report.usage
        conclusion.notes[notes.conversation(turn.conversation)] = after
        if turn.conversation:  # It ends with its change, so how full it is gives no reason to retire.
            return conclusion
        if not after["id"]:
            conclusion.notes[notes.CONTEXT_FILL] = None
        elif usage and usage.context_tokens and usage.context_window:
            conclusion.notes[notes.CONTEXT_FILL] = usage.context_tokens / usage.context_window
        return conclusion

    def _report_from_output(self, files: str, conversation: notes.Conversation) -> Report:
        """Read the report of a turn that left none from its output, as is needed for one of release 0.1.0."""
        if not isinstance(self._cli, OneShotCli):
            return Report()
        return read_report(self._cli, files, Resume(conversation["id"], conversation["totals"]))

    def _denial(self, report: Report) -> str:
        """Say what the turn was denied, and how to allow it. Empty if nothing was."""
        nick, mask = self._member.nick, masker(self._root, self._member.nick)
        denied = ", ".join(one_line(mask(what), 240) for what in list(dict.fromkeys(report.denied))[:3])
        rules = [rule for rule in dict.fromkeys(report.rules_to_allow) if mask(rule) == rule][:5]
        flags = " ".join(f"--allow {shlex.quote(rule)}" for rule in rules)
        hint = f"To allow it: qm agent set {nick} {flags}" if rules else self._cli.how_to_allow.format(nick=nick)
        return denied and f"it was denied {denied}. {hint}"

    def _failed(self, inbox: Inbox, turn: Turn, why: str) -> Conclusion:
        """Build the conclusion of a turn that failed.

        Nothing is retried automatically. Messages that went unanswered are included in the next turn.
        """
        unanswered = [line for line in inbox.lines(turn.taken) if line.wants_reply]
        posts, is_news = stalled_posts(inbox, turn, why), why != inbox.note(notes.LAST_FAILURE)
        # Whoever mentions an agent sees that no answer comes. Of a line that it won, nobody else would know.
        won = {offer.seq for offer in inbox.offers("")} & {line.seq for line in unanswered}
        if won or (not posts and (unanswered or not turn.tags) and is_news):
            left = f" ({', '.join(line.place for line in unanswered[-5:])} not answered)" if unanswered else ""
            posts.append(alert_post(self._member, "stalled", why + left))
        return Conclusion(posts, put_back={RIDES_ALONG: unanswered}, notes={notes.LAST_FAILURE: why})
