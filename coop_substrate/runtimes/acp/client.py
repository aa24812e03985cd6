"""The host's side of the Agent Client Protocol, for one turn: open a session, prompt it, and answer what it asks.

This uses the SDK's `Connection`, below its typed client. That client drops the usage from a prompt's response, and
answers requests for a terminal with success where we must refuse them.
"""

import asyncio
import itertools
import json
import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from acp import AGENT_METHODS, CLIENT_METHODS, PROTOCOL_VERSION, WIRE_VALIDATION_CONTEXT, RequestError
from acp.connection import Connection
from acp.schema import InitializeResponse, PromptResponse, RequestPermissionRequest

from coop_substrate.formats.text import one_line
from coop_substrate.runtimes.acp.turn import AcpTurn
from coop_substrate.runtimes.acp.updates import Transcript
from coop_substrate.runtimes.driver import MALFORMED, Decision, Link, Message, Report
from coop_substrate.runtimes.limits import limit_reset
from coop_substrate.runtimes.turn_events import Delivered, PermissionNeeded, PermissionWithdrawn, Started
from coop_substrate.system import clock

# The modes in which known agents ask their host. Several start in another, in which a model decides.
ASKING_MODES = ("default", "workspace-write")
MOST_DENIAL_PROMPTS = 5  # A model that keeps trying what is denied must not keep its turn going.
_AFTER_DENIALS = "Go on if anything is left to do. Then write your final message in full, even if you have already."
_SIGN_IN_NEEDED = RequestError.auth_required().code
_STOP_REASONS = {
    "max_tokens": "the model ran out of tokens",
    "max_turn_requests": "the agent reached its limit of requests in one turn",
    "refusal": "the model refused to go on",
    "cancelled": "the turn was cancelled",
}


class _Unusable(Exception):
    """The agent can't do what its settings ask for."""


class _Lost(_Unusable):
    """The turn's session can't be loaded."""


class _OpenRequest(NamedTuple):
    call_id: str
    decision: asyncio.Future[Decision | None]  # None cancels it.


class _Transport:
    """Carries the SDK's messages to and from the program, which the runner owns."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.incoming: asyncio.Queue[Message | None] = asyncio.Queue()

    async def send(self, message: Message) -> None:
        self._link.send(message)

    async def receive(self) -> Message | None:
        return await self.incoming.get()

    async def close(self) -> None:
        pass


class Client:
    """One turn's exchange. Other threads may read `is_prompting` and `takes_steering`, and nothing else."""

    def __init__(self, turn: AcpTurn, link: Link, report: Report) -> None:
        self.is_prompting = self.takes_steering = False
        self._turn, self._link, self._report = turn, link, report
        self._transport = _Transport(link)
        self._connection = Connection(self._handle, self._transport, listening=False)
        self._transcript = Transcript(link.emit, report, turn.totals)
        self._session = ""
        self._request_ids = itertools.count(1)
        self._open_requests: dict[str, _OpenRequest] = {}
        self._allowed: set[tuple[str, str]] = set()  # The id and detail of each running call that was allowed.
        self._untold_denials: list[str] = []
        self._has_denied = self._is_interrupted = self._has_exited = False

    def run(self, next_call: Callable[[], Callable[["Client"], None] | None]) -> None:
        """Hold the exchange, making each call that `next_call` waits for, until it returns None."""
        asyncio.run(self._serve(next_call))

    async def _serve(self, next_call: Callable[[], Callable[["Client"], None] | None]) -> None:
        self._connection.start_listening()
        async with self._connection, asyncio.TaskGroup() as self._tasks:
            self._tasks.create_task(self._take_turn())
            while call := await asyncio.to_thread(next_call):
                call(self)
            self._has_exited = True
            self._transport.incoming.put_nowait(None)

    def deliver(self, message: Message) -> None:
        self._transport.incoming.put_nowait(message)

    def answer(self, request: str, decision: Decision) -> None:
        if waiting := self._open_requests.pop(request, None):
            waiting.decision.set_result(decision)

    def steer(self, key: str, text: str) -> None:
        self._tasks.create_task(self._steer(key, text))

    def interrupt(self) -> None:
        self._is_interrupted = True
        self._tasks.create_task(self._cancel())

    async def _take_turn(self) -> None:
        try:
            await self._open_session()
            await self._prompt_until_done()
        except RequestError as error:
            self._report.rejected = error.code == 400 or _cause(error).startswith("400 ")  # Gemini's way, and Qwen's.
            said = _cause(error), str(error).removeprefix("Internal error: ")
            self._report.limit_resets_at = next(filter(None, (limit_reset(text, clock.now()) for text in said)), None)
            self._fail(_describe(error))
        except _Unusable as error:
            self._report.conversation_lost = isinstance(error, _Lost)
            self._fail(str(error))
        except ConnectionError:
            if not self._has_exited:  # If it has, its exit status and stderr say more.
                self._fail("the agent sent something that is not JSON-RPC")
        except MALFORMED as error:
            self._fail_on_shape(error)
        finally:
            self.is_prompting = False
            self._transcript.close()
            self._link.finish()

    def _fail(self, why: str) -> None:
        self._report.error = self._report.error or why

    def _fail_on_shape(self, error: Exception) -> None:
        self._fail(f"the agent's output is not in the form that ACP specifies ({one_line(repr(error), 300)})")

    async def _request(self, method: str, **params: object) -> Any:
        return await self._connection.send_request(AGENT_METHODS[method], params)

    async def _open_session(self) -> None:
        """Load or create the session, and set its mode and model."""
        # OpenCode loads a session of another folder, and then hangs. So the folder's checksum is kept with the totals.
        folder = self._report.totals["folder"] = zlib.crc32(os.fsencode(self._turn.folder))
        if self._turn.session and self._turn.totals.get("folder", folder) != folder:
            raise _Lost("its session belongs to another folder")
        greeting = await self._request("initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={})
        agent = InitializeResponse.model_validate(greeting, context=WIRE_VALIDATION_CONTEXT)
        if agent.protocol_version != PROTOCOL_VERSION:
            raise _Unusable(f"the agent speaks version {agent.protocol_version} of ACP, not {PROTOCOL_VERSION}")
        extensions = (agent.field_meta or {}) | (greeting.get("agentCapabilities", {}).get("_meta") or {})
        self.takes_steering = bool((extensions.get("steering") or {}).get("supported"))
        self._transcript.is_gemini = bool(agent.agent_info and agent.agent_info.name == "gemini-cli")
        can_load = bool(agent.agent_capabilities and agent.agent_capabilities.load_session)
        if self._turn.session and not can_load:
            raise _Lost("the agent can't load a session")
        session = await (self._load_session() if self._turn.session else self._new_session())
        self._session = str(session["sessionId"])
        await self._set_mode(session)
        if self._turn.model:
            await self._set_option(session, "model", self._turn.model)
        self._report.conversation = self._session if can_load else ""
        self._link.emit(Started(self._report.conversation))

    async def _new_session(self) -> Message:
        return dict(await self._request("session_new", cwd=self._turn.folder, mcpServers=[]))

    async def _load_session(self) -> Message:
        """Load the turn's session. The history that it replays is discarded, since no prompt is running."""
        named = {"sessionId": self._turn.session}
        try:
            loaded = await self._request("session_load", cwd=self._turn.folder, mcpServers=[], **named)
        except RequestError as error:
            if error.code == _SIGN_IN_NEEDED:  # The session will still be there afterwards.
                raise
            raise _Lost(_describe(error)) from None
        return {**(loaded or {}), **named}

    async def _set_mode(self, session: Message) -> None:
        """Put the session in the turn's mode, or else in an asking mode if it has one."""
        modes = session.get("modes")
        offered = [mode["id"] for mode in modes["availableModes"]] if modes else _values(_option(session, "mode"))
        wanted = self._turn.mode or next((mode for mode in ASKING_MODES if mode in offered), "")
        if wanted and wanted not in offered:
            raise _Unusable(f'the agent has no mode "{wanted}". Its modes: {", ".join(offered) or "none"}')
        if wanted and not modes:
            await self._set_option(session, "mode", wanted)
        elif modes and wanted not in ("", modes["currentModeId"]):
            await self._request("session_set_mode", sessionId=self._session, modeId=wanted)

    async def _set_option(self, session: Message, category: str, value: str) -> None:
        if not (option := _option(session, category)):
            raise _Unusable(f"the agent offers no choice of {category} over ACP. Give it in --args instead")
        if option["currentValue"] != value:
            await self._request(
                "session_set_config_option", sessionId=self._session, configId=option["id"], value=value
            )

    async def _prompt_until_done(self) -> None:
        """Send the prompt. A rejection can't carry a reason, so reasons follow in prompts of their own."""
        stop_reason = await self._prompt(self._turn.prompt)
        for _ in range(MOST_DENIAL_PROMPTS):
            if not self._untold_denials or stop_reason not in ("end_turn", "cancelled"):
                break
            denials, self._untold_denials = self._untold_denials, []
            stop_reason = await self._prompt("\n".join([*denials, _AFTER_DENIALS]))
        # The Codex adapter answers a rejection by cancelling its turn.
        if stop_reason == "end_turn" or (stop_reason == "cancelled" and self._has_denied and not self._is_interrupted):
            self._report.finished = not self._report.error
        else:
            self._fail(_STOP_REASONS[stop_reason])
            # A session too full to take a prompt would be so for ever.
            self._report.conversation_lost = stop_reason == "max_tokens" and self._transcript.is_empty

    async def _prompt(self, text: str) -> str:
        """Send one prompt, and return why the agent stopped."""
        if self._is_interrupted:
            return "cancelled"
        self.is_prompting = True
        response = await self._request("session_prompt", sessionId=self._session, prompt=_text_blocks(text))
        self._transcript.end_prompt(response.get("usage"))
        return PromptResponse.model_validate(response, context=WIRE_VALIDATION_CONTEXT).stop_reason

    async def _steer(self, key: str, text: str) -> None:
        params = {"sessionId": self._session, "prompt": _text_blocks(text)}
        with suppress(RequestError, ConnectionError):  # With no receipt, the message waits for the next turn.
            receipt = self.is_prompting and await self._connection.send_request("_session/steering", params)
            if isinstance(receipt, dict) and receipt.get("outcome") == "injected":
                self._link.emit(Delivered(key))

    async def _cancel(self) -> None:
        if self.is_prompting:
            with suppress(ConnectionError):
                await self._connection.send_notification(AGENT_METHODS["session_cancel"], {"sessionId": self._session})
        for request in list(self._open_requests):
            self._withdraw(request)

    def _withdraw(self, request: str) -> None:
        if waiting := self._open_requests.pop(request, None):
            if not waiting.decision.done():
                waiting.decision.set_result(None)
            if not self._has_exited:
                self._link.emit(PermissionWithdrawn(request))

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Message | None:
        """Take a notification or a request. Unknown notifications are ignored, and unknown requests refused."""
        try:
            if method == CLIENT_METHODS["session_request_permission"] and not is_notification:
                return {"outcome": await self._request_permission(params)}
            if not is_notification:
                raise RequestError.method_not_found(method)
            if method == CLIENT_METHODS["session_update"] and self.is_prompting:
                self._take_update(params)
            return None
        except MALFORMED as error:
            self._fail_on_shape(error)
            self._link.finish()
            return {"outcome": {"outcome": "cancelled"}}

    def _take_update(self, params: Message) -> None:
        if params["sessionId"] == self._session and (ended := self._transcript.take(params["update"])):
            self._allowed = {grant for grant in self._allowed if grant[0] != ended}
            for request in [request for request, waiting in self._open_requests.items() if waiting.call_id == ended]:
                self._withdraw(request)

    async def _request_permission(self, params: Message) -> Message:
        asked = RequestPermissionRequest.model_validate(params, context=WIRE_VALIDATION_CONTEXT)
        if self._is_interrupted or self._has_exited or not self.is_prompting:
            return {"outcome": "cancelled"}
        options = {option.kind: option.option_id for option in reversed(asked.options)}
        needed = self._transcript.permission_needed(str(next(self._request_ids)), params["toolCall"])
        grant = (asked.tool_call.tool_call_id, needed.detail)
        # OpenCode asks twice about a command that names a path outside its folder.
        decision = Decision(allow=True) if grant in self._allowed else await self._ask(needed, grant[0])
        if decision and decision.allow:
            if "allow_once" in options:
                self._allowed.add(grant)
                return {"outcome": "selected", "optionId": options["allow_once"]}
            self._fail(f"the agent offers no way to allow {needed.tool} just once")
        elif decision:
            self._has_denied = True
            if decision.reason:
                self._untold_denials.append(
                    f"{needed.tool}({one_line(needed.detail, 200)}) was denied: {decision.reason}"
                )
            if "reject_once" in options:
                return {"outcome": "selected", "optionId": options["reject_once"]}
        return {"outcome": "cancelled"}

    async def _ask(self, needed: PermissionNeeded, call_id: str) -> Decision | None:
        waiting = self._open_requests[needed.id] = _OpenRequest(call_id, asyncio.get_running_loop().create_future())
        self._link.emit(needed)
        try:
            return await asyncio.shield(waiting.decision)
        finally:  # The agent may cancel its own request.
            self._withdraw(needed.id)


def _text_blocks(text: str) -> list[Message]:
    return [{"type": "text", "text": text}]


def _option(session: Message, category: str) -> Message:
    """Return the session's configuration option of this category. Empty if it has none."""
    return next((option for option in session.get("configOptions") or [] if option.get("category") == category), {})


def _values(option: Message) -> list[str]:
    """List what a configuration option can be set to. Its choices may come in groups."""
    return [choice["value"] for group in option.get("options", []) for choice in group.get("options", [group])]


def _cause(error: RequestError) -> str:
    """Return the cause that an agent gives in an error's data, as some do instead of in its message."""
    details = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
    return details if isinstance(details, str) else json.dumps(details) if details else ""


def _describe(error: RequestError) -> str:
    advice = " Sign in with the agent's own command first." if error.code == _SIGN_IN_NEEDED else ""
    return one_line(f"{error} ({_cause(error)})" if _cause(error) else str(error), 600) + advice
