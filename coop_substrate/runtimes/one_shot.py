"""Read a one-shot turn's report from its stored output, with the driver that would have read it live."""

import os
from typing import Protocol, runtime_checkable

from coop_substrate.runtimes.driver import MALFORMED, Driver, Message, Report, malformed
from coop_substrate.runtimes.runtime import NEW_CONVERSATION, Resume
from coop_substrate.runtimes.turn_events import Started, TurnEvent
from coop_substrate.system.files import tail
from coop_substrate.system.json_lines import json_lines


@runtime_checkable
class OneShotCli(Protocol):
    """An adapter whose CLI can take a turn with no more input than its prompt."""

    name: str

    def one_shot(self, conversation: Resume) -> Driver:
        """Return the driver that reads such a turn."""


class _Replay:
    """The link of a driver whose program has ended."""

    def __init__(self, report: Report) -> None:
        self._report = report

    def send(self, message: Message) -> None:
        raise ValueError("a one-shot turn takes no input")

    def emit(self, event: TurnEvent) -> None:
        if isinstance(event, Started):
            self._report.conversation = event.conversation

    def finish(self, patience_seconds: float = 0, *, may_go_on: bool = False) -> None:
        pass


def read_report(cli: OneShotCli, files: str, conversation: Resume = NEW_CONVERSATION) -> Report:
    """Parse the output streams in the folder `files`. Malformed output gives a report with an error."""
    driver = cli.one_shot(conversation)
    driver.link = _Replay(driver.report)
    try:
        for message in json_lines(os.path.join(files, "stdout")):
            driver.receive(message)
        driver.end(tail(os.path.join(files, "stderr")))
    except MALFORMED as error:
        return Report(error=malformed(cli.name, error))
    return driver.report
