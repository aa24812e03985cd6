"""Send the overseer's amendments, answers, children's results and cancels into a running turn.

A line stays waiting until the CLI shows that it has taken it in. So one that is lost on the way starts the next turn.
"""

import logging

from coop_substrate.formats.names import OVERSEER
from coop_substrate.inbox import TAKEN, WAKES, Inbox, InboxLine
from coop_substrate.runner import turn_record
from coop_substrate.runtimes.briefing.prompt import new_messages
from coop_substrate.runtimes.live_turn import LiveTurn
from coop_substrate.runtimes.runtime import Turn

log = logging.getLogger("coop")

_STEERING_VERBS = ("amend", "answer", "child", "cancel", "handover")


class Steering:
    """The lines that have been sent into one running turn."""

    def __init__(self, live: LiveTurn) -> None:
        self._live = live
        self._sent: dict[int, InboxLine] = {}  # By seq.

    def take_receipts(self, inbox: Inbox, turn: Turn) -> None:
        """Count the lines that the CLI has taken in as part of the turn."""
        delivered = self._live.delivered()
        if lines := [line for line in self._sent.values() if line.place in delivered and line.seq not in turn.taken]:
            turn.taken += [line.seq for line in lines]
            with inbox.transaction():
                inbox.mark(lines, TAKEN)
                turn_record.save(inbox, turn)

    def send_news(self, inbox: Inbox, turn: Turn) -> None:
        for line in inbox.ready_on(["", *turn.tags]):
            is_on_its_work = line.tag in turn.tags and line.verb in _STEERING_VERBS
            # An answer that is about work in a project bears that work's tag.
            answers_a_question = not line.tag and line.waiting == WAKES and not turn.project_work
            if line.nick == OVERSEER and line.seq not in self._sent and (is_on_its_work or answers_a_question):
                if not (line.whole and self._live.steer(line.place, new_messages(inbox, [line]))):
                    return  # No later line may overtake it.
                self._sent[line.seq] = line
                log.info("%s was sent %s during its turn", inbox.nick, line.place)
