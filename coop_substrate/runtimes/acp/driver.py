"""The driver of a turn with an ACP agent. It hands each call to `client`, which runs in a thread of its own."""

import queue
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from coop_substrate.runtimes.acp.turn import AcpTurn
from coop_substrate.runtimes.driver import Decision, Driver, Message

if TYPE_CHECKING:
    from coop_substrate.runtimes.acp.client import Client


class AcpDriver(Driver):
    def __init__(self, turn: AcpTurn) -> None:
        super().__init__()
        self._turn = turn
        self._client: Client | None = None
        self._calls: queue.SimpleQueue[Callable[[Client], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="acp", daemon=True)

    def begin(self) -> None:
        self._thread.start()

    def _run(self) -> None:
        try:
            # The SDK takes a second or two to load, and needs pydantic, which a sandbox's `coop` lacks.
            from coop_substrate.runtimes.acp.client import Client

            self._client = Client(self._turn, self.link, self.report)
            self._client.run(self._calls.get)
        except Exception as error:  # Otherwise the agent would wait for ever.
            self.report.error = f"the ACP client failed ({error!r})"
            self.link.finish()

    def receive(self, message: Message) -> None:
        self._calls.put(lambda client: client.deliver(message))

    def answer(self, request: str, decision: Decision) -> None:
        self._calls.put(lambda client: client.answer(request, decision))

    def steer(self, key: str, text: str) -> bool:
        if not (self._client and self._client.is_prompting and self._client.takes_steering):
            return False
        self._calls.put(lambda client: client.steer(key, text))
        return True

    def interrupt(self) -> bool:
        self._calls.put(lambda client: client.interrupt())
        return bool(self._client and self._client.is_prompting)

    def end(self, stderr: str) -> None:
        self._calls.put(None)
        if self._thread.is_alive():
            self._thread.join()
