"""The Python API: the `Quartermaster` class, a face over the registry of actions."""

import os
import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from types import TracebackType
from typing import Any, overload

from coop_substrate.formats.errors import Refusal, refusal_for
from quartermaster.desk import conversation
from quartermaster.home.paths import Home
from quartermaster.overseer import Overseer
from quartermaster.results import (
    AssignmentsResult,
    CloseResult,
    DeferredResult,
    DelegateResult,
    FleetResult,
    FollowUpResult,
    HeardResult,
    Refused,
    TickResult,
)
from quartermaster.tools import registry
from quartermaster.tools.action import Context
from quartermaster.tools.principal import SCRIPT, of_this_process


class Quartermaster:
    """A connection to one home. Each method first catches up on the rooms, and returns a dictionary with `ok`.

    A refusal is a result, not an exception. An instance may be shared between threads.
    """

    Error = Refusal

    def __init__(self, _overseer: Overseer) -> None:
        """Wrap an open overseer. Callers use `Quartermaster.open` instead."""
        self._overseer = _overseer
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None) -> "Quartermaster":
        """Open the home at `home`, else at QM_HOME, else the nearest one in this folder or above it.

        Raises `Quartermaster.Error` if it can't be used.
        """
        try:
            return cls(Overseer(Home.find(home)))
        except OSError as error:
            raise refusal_for(error) from None

    def fleet(self) -> FleetResult | Refused:
        """List the agents and rooms as they are right now."""
        result: FleetResult | Refused = self._call_tool("fleet")
        return result

    @overload
    def delegate(
        self,
        agent: str,
        request: str,
        expect_minutes: float | None = None,
        due: str | datetime | None = None,
        key: str | None = None,
        *,
        priority: str | None = None,
        reviewer: str | None = None,
        project: str | None = None,
    ) -> DelegateResult | Refused: ...

    @overload
    def delegate(
        self,
        agent: str,
        request: str,
        expect_minutes: float | None = None,
        due: str | datetime | None = None,
        key: str | None = None,
        *,
        after: str | Sequence[str] | None,
        priority: str | None = None,
        reviewer: str | None = None,
        project: str | None = None,
    ) -> DelegateResult | DeferredResult | Refused: ...

    def delegate(
        self,
        agent: str,
        request: str,
        expect_minutes: float | None = None,
        due: str | datetime | None = None,
        key: str | None = None,
        *,
        after: str | Sequence[str] | None = None,
        priority: str | None = None,
        reviewer: str | None = None,
        project: str | None = None,
    ) -> DelegateResult | DeferredResult | Refused:
        """Post a request and open its assignment. The same `key` returns the same assignment.

        With `after`, one id or several, the request is held until that work is accepted. `priority` is
        urgent, high, normal or low. A `reviewer` is another agent, who must approve the result.
        `project` puts the work in another project than the agent's own, or with "" in none.
        """
        when = due.isoformat() if isinstance(due, datetime) else due
        result: DelegateResult | DeferredResult | Refused = self._call_tool(
            "delegate",
            agent=agent,
            request=request,
            expect_minutes=expect_minutes,
            due=when,
            key=key,
            after=after,
            priority=priority,
            reviewer=reviewer,
            project=project,
        )
        return result

    def follow_up(
        self, id: str, text: str, amend: bool = False, key: str | None = None, if_version: str | None = None
    ) -> FollowUpResult | Refused:
        """Answer if it is the owner's turn, chase if it is the agent's, or `amend` the work.

        With `if_version`, from the assignment's row, nothing is sent if the work has moved on since.
        """
        result: FollowUpResult | Refused = self._call_tool(
            "follow_up", id=id, text=text, amend=amend, key=key, if_version=if_version
        )
        return result

    def heard(self, id: str, message: str) -> HeardResult | Refused:
        """Attribute a message of the assignee's, given as a citation or ROOM:LINE."""
        result: HeardResult | Refused = self._call_tool("heard", id=id, message=message)
        return result

    def close_assignment(
        self, id: str, message: str, outcome: str = "done", summary: str | None = None
    ) -> CloseResult | Refused:
        """Close an assignment on a stored message: the assignee's, or for `cancelled` the owner's."""
        result: CloseResult | Refused = self._call_tool(
            "close_assignment", id=id, message=message, outcome=outcome, summary=summary
        )
        return result

    def assignments(
        self,
        include_closed: bool = False,
        agent: str | None = None,
        window: int | None = None,
        limit: int | None = None,
        *,
        id: str | None = None,
        page: int | None = None,
        since: str | datetime | None = None,
    ) -> AssignmentsResult | Refused:
        """List the assignments, overdue first. `bound` says what the list leaves out.

        With `id`, give one assignment with a `page` of its result and thread, or a goal's steps.
        """
        since = since.isoformat() if isinstance(since, datetime) else since
        result: AssignmentsResult | Refused = self._call_tool(
            "assignments",
            include_closed=include_closed,
            agent=agent,
            window=window,
            limit=limit,
            id=id,
            page=page,
            since=since,
        )
        return result

    def tick(self) -> TickResult | Refused:
        """Chase what is late, answer the desk and tell the owner what is new, once. It starts no agent."""
        result: TickResult | Refused = self._call_tool("tick")
        return result

    def as_owner(self, action: str, /, **arguments: object) -> dict[str, Any]:
        """Call any of the owner's actions by name, such as `as_owner("pause", nick="coder")`.

        The journal names the owner as the actor. Where COOP_NICK names an agent, it is refused as `qm` would be.
        """

        def call(overseer: Overseer) -> Any:
            context = Context(overseer, of_this_process(overseer.config.owner), conversation)
            return registry.call(context, action, arguments)

        result: dict[str, Any] = self._run_locked(call)
        return result

    def close(self) -> None:
        """Close the journal. `with Quartermaster.open() as qm:` does so by itself."""
        with self._lock:
            self._closed = True
            self._overseer.close()

    def __enter__(self) -> "Quartermaster":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.close()

    def _call_tool(self, name: str, **arguments: object) -> Any:
        return self._run_locked(
            lambda overseer: registry.call(Context(overseer, SCRIPT, conversation), name, arguments)
        )

    def _run_locked(self, action: Callable[[Overseer], object]) -> Any:
        with self._lock:
            if self._closed:
                raise ValueError("This Quartermaster is closed. Open another.")
            try:
                self._overseer.refresh()
                return action(self._overseer)
            except (Refusal, OSError) as error:
                return refusal_for(error).as_result()
