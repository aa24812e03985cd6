"""One running turn of any kind of agent: its program, its driver, its time limits and its record.

The program's output arrives on one thread, the limits are watched on another, and the runner calls from a third. One
lock keeps them apart, so that a driver is called by one at a time.
"""

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from coop_substrate.formats.text import one_line
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.permissions import MOST_DETAIL_CHARACTERS, Outcome
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes import activity, allow_rules, turn_report
from coop_substrate.runtimes.driver import Decision, Message, Report, malformed
from coop_substrate.runtimes.runtime import PARTLY_DONE, Launch
from coop_substrate.runtimes.secrets import masker
from coop_substrate.runtimes.spawn import start
from coop_substrate.runtimes.turn_events import (
    Compacted,
    Delivered,
    PermissionNeeded,
    PermissionWithdrawn,
    Started,
    Text,
    ToolCall,
    ToolResult,
    TurnEvent,
)
from coop_substrate.system.files import tail
from coop_substrate.system.process import STOP_GRACE_SECONDS, describe_exit
from coop_substrate.system.stopwatch import Stopwatch

START_SECONDS = 120.0  # For a live CLI to open its conversation, or to make sense again after garbage.
EXIT_SECONDS = 3.0  # For a CLI to exit once its turn is over.
ONE_SHOT_EXIT_SECONDS = 30.0  # A wrapper may have work of its own to do after the CLI's result.
MOST_LINE_BYTES = 64 << 20
# More than is shown, so that no secret is cut before it is masked.
_MOST_TEXT_BYTES = activity.MOST_ENTRY_CHARACTERS * 5
_NOBODY_TO_ASK = "This needs the owner's permission, and nobody can be asked now. Do not work around it."
_TOO_LONG_TO_SHOW = f"This needs the owner's permission, and is over {MOST_DETAIL_CHARACTERS:,} characters. Split it."


class LiveTurn:
    """A turn under way. It is the `Link` of its driver."""

    def __init__(
        self,
        root: Root,
        member: Member,
        launch: Launch,
        *,
        files: str,
        id: str,
        tags: Sequence[str] = (),
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        """Start the program in the agent's folder and sandbox. Raises OSError or Refusal if it can't start.

        `wake` is called, from any thread, when the runner has something to do.
        """
        self.exit_status: int | None = None  # Set once all is over.
        self.trouble = self.cause = ""  # Why it was stopped before its end, as in `Turn`.
        self.mask = masker(root, member.nick, member.workspace)
        self._id, self._files, self._member, self._launch, self._wake = id, files, member, launch, wake
        self._driver = launch.driver
        self._driver.link = self
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._held: dict[str, PermissionNeeded] = {}
        self._open_calls: set[str] = set()
        self._denied_calls: set[str] = set()
        self._delivered: list[str] = []
        self._unread = bytearray()
        self._garbage = ""  # Its latest line, if that was not a JSON object.
        self._has_started = launch.stdin is not None  # A one-shot program may say nothing until it ends.
        self._takes_input, self._needs_briefing, self._may_go_on = True, False, False
        self._stopwatch = Stopwatch()
        self._silent_since = 0.0
        self._patience: float | None = None  # Once its turn is over: the silence after which it is ended.
        self._kill_at: float | None = None
        self._log = activity.ActivityLog(files, id, tags, self.mask)
        with self._lock:
            try:
                self._process = start(root, member, launch, files=files, on_output=self._take_output)
            except BaseException:
                self._log.close("it could not start")
                raise
            self._driver.begin()
        threading.Thread(target=self._supervise, daemon=True).start()

    @property
    def report(self) -> Report:
        return self._driver.report

    @property
    def _has_result(self) -> bool:
        """Whether the CLI has given its result, though it may not have exited."""
        return self._patience is not None

    def held_calls(self) -> list[PermissionNeeded]:
        """Return the tool calls that wait for the owner's answer."""
        with self._lock:
            return list(self._held.values())

    def delivered(self) -> list[str]:
        """Return the keys of the messages that the CLI has taken in."""
        with self._lock:
            return list(self._delivered)

    def answer(self, request: str, decision: Decision, outcome: Outcome) -> bool:
        """Answer a held call. Return False if it is no longer held, in which case it does not run."""
        with self._lock:
            if not (self._process.is_running and (call := self._held.pop(request, None))):
                return False
            if decision.always:
                self._member = replace(self._member, allowed_tools=(*self._member.allowed_tools, *call.rules))
            self._log.add("answered", outcome=outcome.value)
            if outcome is Outcome.EXPIRED:
                self._note_denial(call)
            self._tell(call, decision)
            return True

    def steer(self, key: str, text: str) -> bool:
        """Send a message into the turn. Return False if it can't go now. Only `delivered` shows that it arrived."""
        with self._lock:
            return self._takes_input and not self.trouble and self._driver.steer(key, text)

    def stop(self, why: str, cause: str = "") -> None:
        """Begin ending the turn: by an interrupt if its CLI takes one, and then by force."""
        with self._lock:
            if self._kill_at is not None or not self._process.is_running:
                return
            if not self._has_result:
                self.trouble, self.cause = why, cause
            self._held.clear()
            self._process.may_leave_children = False  # An interrupted CLI may exit, and leave its command running.
            is_polite = not self._has_result and self._driver.interrupt()
            self._kill_at = self._stopwatch.read() + STOP_GRACE_SECONDS
            if not is_polite:
                self._process.stop()

    def join(self, seconds: float | None = None) -> bool:
        """Wait until all is over, or for so long. Return whether it is."""
        return self._ended.wait(seconds)

    def save_report(self) -> None:
        turn_report.save(self._files, self._id, self.report)

    def send(self, message: Message) -> None:
        if self._process.input:
            self._process.input.write(json.dumps(message).encode() + b"\n")

    def finish(self, patience_seconds: float = EXIT_SECONDS, *, may_go_on: bool = False) -> None:
        with self._lock:
            self._patience = patience_seconds if self._process.input else max(patience_seconds, ONE_SHOT_EXIT_SECONDS)
            self._silent_since, self._may_go_on = self._stopwatch.read(), may_go_on
            with suppress(OSError):  # So that its result is posted even if the runner dies before it exits.
                self.save_report()
            if self._process.input and not may_go_on:
                self._takes_input = False
                self._held.clear()
                self._process.input.close()

    def emit(self, event: TurnEvent) -> None:
        with self._lock:
            match event:
                case Started(conversation):
                    self._has_started, self.report.conversation = True, conversation
                    self._save_unfinished()
                    self._go_on()
                case Text(text):
                    self._log.add("text", text=text)
                case ToolCall(id, tool, detail):
                    self._log.add("call", id=id, tool=tool, detail=detail)
                    self._open_calls.add(id)
                    self._go_on()
                    if self._needs_briefing and self._launch.fixed_part:  # It goes with this tool's result.
                        self._needs_briefing = not self.steer("", self._launch.fixed_part)
                case ToolResult(id, ok, output):
                    denied = {"denied": True} if id in self._denied_calls and not ok else {}
                    self._log.add("result", id=id, ok=ok, output=output, **denied)
                    self._open_calls.discard(id)
                    self._denied_calls.discard(id)
                case PermissionNeeded():
                    self._take_request(event)
                case PermissionWithdrawn(id):
                    self._held.pop(id, None)
                case Delivered(key):
                    self._go_on()
                    if key:  # The runner's messages have one, and our own do not.
                        self._delivered.append(key)
                        self._log.add("delivered", key=key)
                case Compacted():
                    self.report.compacted = self._needs_briefing = True
                    self._log.add("compacted")
        if isinstance(event, Started | PermissionNeeded | PermissionWithdrawn | Delivered):
            self._wake()

    def _go_on(self) -> None:
        """Note that the CLI is at work, as it may be again after a result when a background task ends."""
        if self._takes_input and self._has_result:
            self._patience, self.report.finished = None, False
            self._save_unfinished()

    def _save_unfinished(self) -> None:
        """Store a report with no result, so that if the runner dies the next one stalls the work and can resume it."""
        with suppress(OSError):
            turn_report.save(self._files, self._id, Report(self.report.conversation))

    def _take_request(self, call: PermissionNeeded) -> None:
        """Hold a call for the owner, unless a rule allows it or nobody can be asked."""
        if self._kill_at is not None or not self._takes_input:
            self._tell(call, Decision(False, reason="The turn is being stopped."))
        elif allow_rules.is_allowed(call, self._driver.rules_for_host(self._member)):
            self._tell(call, Decision(True))
        elif not self._launch.asks_owner or len(call.detail) > MOST_DETAIL_CHARACTERS:
            self._note_denial(call)
            reason = _TOO_LONG_TO_SHOW if self._launch.asks_owner else _NOBODY_TO_ASK
            self._tell(call, Decision(False, reason=reason))
        else:
            self._held[call.id] = call
            self._log.add("asked", tool=call.tool, detail=call.detail)

    def _tell(self, call: PermissionNeeded, decision: Decision) -> None:
        if not decision.allow:
            self._denied_calls.add(call.tool_call)
        self._driver.answer(call.id, decision)

    def _note_denial(self, call: PermissionNeeded) -> None:
        self.report.denied.append(allow_rules.in_brief(call.tool, call.detail))
        self.report.rules_to_allow += call.rules

    def _take_output(self, chunk: bytes) -> None:
        with self._lock:
            if self._may_go_on or not self._has_result:  # Chatter after its last result does not keep it alive.
                self._silent_since = self._stopwatch.read(paused=bool(self._held))
            if not self._driver.speaks_json:
                self._take_text(chunk)
                return
            self._unread += chunk
            if b"\n" in chunk:
                *lines, self._unread = self._unread.split(b"\n")
                for line in filter(bytearray.strip, lines):
                    self._take_line(line)
            if len(self._unread) > MOST_LINE_BYTES:
                self._unread.clear()
                self.stop(f"{self._member.runtime} wrote a line of over {MOST_LINE_BYTES >> 20} MB. {PARTLY_DONE}")

    def _take_text(self, chunk: bytes) -> None:
        """Log a plain program's output in whole lines, so that no line, character or secret is split."""
        lines, newline, rest = chunk.rpartition(b"\n")
        if newline:
            self._unread += (lines + newline)[:_MOST_TEXT_BYTES]
            self._flush_text()
        self._unread += rest
        del self._unread[_MOST_TEXT_BYTES:]

    def _flush_text(self) -> None:
        self.emit(Text(self._unread.decode(errors="replace")))
        self._unread.clear()

    def _take_line(self, line: bytearray) -> None:
        """Hand a line to the driver. One that is no JSON object is passed over, since CLIs print warnings too."""
        message = None
        with suppress(ValueError, RecursionError):
            message = json.loads(line)
        if not isinstance(message, dict):
            self._garbage = one_line(self.mask(line[:_MOST_TEXT_BYTES].decode(errors="replace")), 200)
            self._log.add("text", text=self._garbage)
            return
        self._garbage = ""
        try:
            self._driver.receive(message)
        except Exception as error:  # Any that got out would end the reader's thread, and leave the turn hanging.
            self.report.error = malformed(self._member.runtime, error)
            self.stop(self.report.error)

    def _supervise(self) -> None:
        while not self._process.join(0.1):
            with self._lock:
                self._keep_limits(self._stopwatch.read(paused=bool(self._held)))
        try:
            self._complete_report()
        finally:
            self._log.close(self.trouble or self.report.error)
            self.exit_status = self._process.exit_status
            self._ended.set()
            self._wake()

    def _keep_limits(self, seconds: float) -> None:
        """Stop the turn if it has passed a limit. `seconds` leaves out sleep, and waiting for the owner."""
        name, timeout, silence = self._member.runtime, self._member.timeout, seconds - self._silent_since
        waited = format_duration(timedelta(seconds=START_SECONDS))
        is_confused = self._garbage and self._process.input and not self._open_calls  # A tool may be long silent.
        if self._kill_at is not None:
            if seconds > self._kill_at:
                self._process.stop()
        elif self._patience is not None and silence > self._patience:
            self._process.stop()
        elif timeout and seconds > timeout.total_seconds():
            self.stop(f"stopped at its timeout of {format_duration(timeout)}. {PARTLY_DONE}")
        elif is_confused and (silence if self._has_started else seconds) > START_SECONDS:
            self.stop(f"{self._garbage_report()}, and made no sense for {waited}. {PARTLY_DONE}")
        elif not self._has_started and seconds > START_SECONDS:
            self.stop(f"{name} did not open a conversation within {waited}. {self._stderr()[-400:]}".strip())

    def _complete_report(self) -> None:
        with self._lock:
            self._takes_input = False
            self._held.clear()
            if self._unread and not self._driver.speaks_json:
                self._flush_text()
            elif self._unread.strip():
                self._take_line(self._unread)
        try:
            self._driver.end(self._stderr())  # Without the lock, since it may wait for a thread that emits.
        except Exception as error:
            self.report.finished, self.report.error = False, malformed(self._member.runtime, error)
        if error_storing := self._process.output_error:
            self.trouble, self.cause = f"its output could not be stored ({error_storing.strerror}). {PARTLY_DONE}", ""
        if self._garbage and not (self.report.finished or self.report.error):
            ending = describe_exit(self._process.exit_status or 0)
            self.report.error = f"{self._garbage_report()}, and ended ({ending}). {self._stderr()[-400:]}".strip()

    def _garbage_report(self) -> str:
        return f'{self._member.runtime} wrote something that is not its protocol ("{self._garbage}")'

    def _stderr(self) -> str:
        with suppress(OSError):
            return self.mask(tail(f"{self._files}/stderr"))
        return ""
