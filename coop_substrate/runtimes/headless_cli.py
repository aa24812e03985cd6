"""The runtime for a coding agent's CLI: one headless turn per batch of messages, resuming its conversation."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Protocol

from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import iso
from coop_substrate.inbox import RIDES_ALONG, WAKES, Inbox, InboxLine, notes
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.roster.members import Member
from coop_substrate.roster.obstacle import Obstacle
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes import turn_outcome
from coop_substrate.runtimes.briefing import brief
from coop_substrate.runtimes.program import obstacle_to_starting
from coop_substrate.runtimes.runtime import Conclusion, Launch, Turn, alert_post, stalled_posts, status_post
from coop_substrate.system.files import tail
from coop_substrate.system.json_lines import json_lines
from coop_substrate.system.process import describe_exit

# However near the stated reset is, or if it has passed, don't hammer the service.
SHORTEST_PAUSE = timedelta(seconds=5)


@dataclass
class Report:
    """What a CLI's output says of one turn."""

    conversation: str | None = None
    finished: bool = False
    final_text: str = ""
    error: str = ""
    conversation_lost: bool = False
    limit_resets_at: datetime | None = None
    denied: list[str] = field(default_factory=list)
    usage: TurnUsage | None = None
    totals: dict[str, float] = field(default_factory=dict)  # The CLI's counters, which run on across resumes.


class Cli(Protocol):
    """An adapter for one coding agent's CLI."""

    name: str
    how_to_allow: str

    def arguments(self, root: Root, member: Member, conversation: str | None) -> Sequence[str]:
        """Return the arguments for a turn that reads its prompt from stdin."""

    def read(
        self, events: Iterator[dict[str, Any]], stderr: str, totals: dict[str, float], started: datetime
    ) -> Report:
        """Parse a turn's output. `totals` are the counters as the conversation's last turn left them."""


def read_report(cli: Cli, files: str, totals: dict[str, float], started: datetime) -> Report:
    """Parse the output streams in the folder `files`. Malformed output gives a report with an error."""
    try:
        return cli.read(json_lines(os.path.join(files, "stdout")), tail(os.path.join(files, "stderr")), totals, started)
    except (TypeError, KeyError, AttributeError, ValueError, OverflowError) as error:
        return Report(error=f"the output of {cli.name} is not in the form that was expected ({error!r})")


def counter_growth(total: float, before: float) -> float:
    """Return how much a running counter has grown. One that has gone down is taken to have restarted from zero."""
    return total - before if total >= before else total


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

    def _conversation(self, inbox: Inbox) -> notes.Conversation:
        kept = inbox.note(notes.CONVERSATION)
        return kept if kept and kept["cli"] == self._cli.name else {"cli": self._cli.name, "id": None, "totals": {}}

    def launch(self, inbox: Inbox, lines: list[InboxLine]) -> Launch:
        # Both CLIs keep the first turn's system prompt for good, so everything goes in the user's message.
        arguments = self._cli.arguments(self._root, self._member, self._conversation(inbox)["id"])
        return Launch([*self._member.program(), *arguments], brief(inbox, self._member, lines))

    def conclude(self, inbox: Inbox, turn: Turn) -> Conclusion:
        before = self._conversation(inbox)
        report = read_report(self._cli, self._root.agent_run_path(self._member.nick), before["totals"], turn.started())
        after = before | {"id": report.conversation or before["id"], "totals": report.totals or before["totals"]}
        if report.finished:
            denied = ", ".join(one_line(what, 240) for what in list(dict.fromkeys(report.denied))[:3])
            hint = self._cli.how_to_allow.format(nick=self._member.nick)
            conclusion = turn_outcome.conclude(
                inbox, turn, report.final_text, denied=denied and f"it was denied {denied}. {hint}"
            )
        elif report.conversation_lost and before["id"] and not turn.trouble:
            conclusion = Conclusion(put_back={WAKES: inbox.lines(turn.taken)})
            after |= {"id": None, "totals": {}}
        elif report.limit_resets_at and not turn.trouble:
            conclusion = self._paused(inbox, turn, max(report.limit_resets_at, turn.started() + SHORTEST_PAUSE))
        else:
            stderr = tail(self._root.agent_run_path(self._member.nick, "stderr"))
            crash = f"{self._cli.name} ended early ({describe_exit(turn.exit_status or 0)}): {stderr[-400:]}"
            conclusion = self._failed(inbox, turn, turn.trouble or report.error or crash)
        conclusion.notes.setdefault(notes.LAST_FAILURE, None)
        conclusion.usage = usage = report.usage
        if usage and usage.context_tokens and usage.context_window:
            conclusion.notes[notes.CONTEXT_FILL] = usage.context_tokens / usage.context_window
        elif not after["id"]:
            conclusion.notes[notes.CONTEXT_FILL] = None
        conclusion.notes[notes.CONVERSATION] = after
        return conclusion

    def _paused(self, inbox: Inbox, turn: Turn, until: datetime) -> Conclusion:
        why = f"until {iso(until)}, usage limit"
        posts = [status_post(thread, "paused", why) for thread in inbox.threads(turn.tags) if not thread.is_finished]
        posts = posts or [alert_post(self._member, "paused", why)]
        limit = {"since": turn.started_at, "until": iso(until)}
        return Conclusion(posts, put_back={WAKES: inbox.lines(turn.taken)}, notes={notes.USAGE_LIMIT: limit})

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
