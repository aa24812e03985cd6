"""Speak Claude Code's stream-json: read what it prints and, in a live turn, answer, steer and interrupt it."""

import json
import re
import uuid
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from coop_substrate.protocol.permissions import SHELL
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.roster.members import Member
from coop_substrate.runtimes import allow_rules
from coop_substrate.runtimes.driver import Decision, Driver, Message, counter_growth
from coop_substrate.runtimes.limits import limit_reset
from coop_substrate.runtimes.turn_events import (
    Compacted,
    Delivered,
    PermissionNeeded,
    PermissionWithdrawn,
    Started,
    Text,
    ToolCall,
    ToolResult,
)
from coop_substrate.system import clock

BACKGROUND_SECONDS = 600.0  # How long a turn stays open for background tasks that say nothing.
_NOT_A_PERMISSION = "Nobody is at a terminal. Ask with `coop ask`, or reply `blocked` with your question."


def _prompt_tokens(usage: Mapping[str, Any]) -> int:
    return sum(
        int(usage.get(name) or 0) for name in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    )


def _subject(given: Mapping[str, Any]) -> str:
    """Return what a tool call is about: its command or its path, or else all its arguments."""
    return str(given.get("command") or given.get("file_path") or json.dumps(given, ensure_ascii=False))


def _blocks(content: Any) -> list[Message]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


class ClaudeOutput(Driver):
    """The reader of Claude Code's output, which is all that a one-shot turn needs."""

    def __init__(self, totals: Mapping[str, float]) -> None:
        super().__init__()
        self._cost_before = totals.get("cost_usd", 0)
        self._texts: list[str] = []  # Since its last tool call or result.
        self._answers: list[str] = []  # One for each result. A late message or a background task leads to another.
        self._counted: list[Message] = []  # The usage in each result.
        self._uncounted: dict[object, Message] = {}  # That of each request since, in case no result comes.
        self._context_tokens: int | None = None
        self._model: str | None = None
        self._by_model: Message = {}
        self._has_background_tasks = False
        self._asked_about: set[str] = set()

    def receive(self, message: Message) -> None:
        match message.get("type"), message.get("subtype"):
            case "system", "init":
                self.link.emit(Started(message["session_id"]))
            case "system", "compact_boundary":
                self.link.emit(Compacted())
            case "system", "background_tasks_changed":
                self._has_background_tasks = bool(message.get("tasks"))
            case "rate_limit_event", _:
                limit = message.get("rate_limit_info") or {}
                reached = limit.get("status") == "rejected" and limit.get("resetsAt")
                self.report.limit_resets_at = datetime.fromtimestamp(limit["resetsAt"], UTC) if reached else None
            case "assistant", _:
                self._read_assistant(message["message"], is_subagent=bool(message.get("parent_tool_use_id")))
            case "user", _:
                for block in _blocks(message["message"].get("content")):
                    if block.get("type") == "tool_result":
                        output = "\n".join(part.get("text", "") for part in _blocks(block.get("content")))
                        self.link.emit(ToolResult(str(block.get("tool_use_id")), not block.get("is_error"), output))
            case "result", _:
                self._read_result(message)
                self._after_result()

    def _read_assistant(self, said: Message, *, is_subagent: bool) -> None:
        self._uncounted[said.get("id")] = usage = said.get("usage") or {}
        # The result's figures are sums. Only the last request shows how full the context is.
        if not is_subagent and _prompt_tokens(usage):
            self._context_tokens, self._model = _prompt_tokens(usage), said.get("model")
        for block in _blocks(said.get("content")):
            if block.get("type") == "text":
                self._texts += [] if is_subagent else [block["text"]]
                self.link.emit(Text(block["text"]))
            elif block.get("type") == "tool_use":
                self._texts = self._texts if is_subagent else []
                self.link.emit(ToolCall(str(block.get("id")), block["name"], _subject(block.get("input") or {})))

    def _read_result(self, result: Message) -> None:
        report, said = self.report, str(result.get("result") or "").strip()
        report.finished = not result.get("is_error")  # On an API error `subtype` still says "success".
        if report.finished:
            # `result` is only the last block of text, and is sometimes empty.
            whole = "\n\n".join(self._texts).strip()
            self._answers.append(whole if whole.endswith(said) else said)
            report.final_text, report.error = "\n\n".join(filter(None, self._answers)), ""
        else:
            report.error = said or "; ".join(map(str, result.get("errors") or [])) or str(result.get("subtype"))
            report.limit_resets_at = report.limit_resets_at or limit_reset(report.error, clock.now())
            report.rejected = result.get("api_error_status") == 400 or bool(re.match(r"API Error: 400", said))
            report.conversation_lost |= (
                result.get("terminal_reason") == "prompt_too_long" or "No conversation found" in report.error
            )
        for denial in result.get("permission_denials") or []:
            if denial.get("tool_use_id") not in self._asked_about:
                given, tool = denial.get("tool_input") or {}, str(denial.get("tool_name"))
                subject = str(given.get("command") or given.get("file_path") or "")
                report.denied.append(allow_rules.in_brief(tool, subject))
                report.rules_to_allow += allow_rules.rules_for_denial(tool, subject)
        if _prompt_tokens(usage := result.get("usage") or {}):
            self._counted.append(usage)
            self._uncounted, self._by_model = {}, result.get("modelUsage") or {}
        if (self._counted or self._uncounted) and result.get("total_cost_usd"):
            report.totals = {"cost_usd": float(result["total_cost_usd"])}
        self._texts = []

    def _after_result(self) -> None:
        if self._has_background_tasks and self.report.finished:
            self.link.finish(BACKGROUND_SECONDS, may_go_on=True)
        else:
            self.link.finish()

    def end(self, stderr: str) -> None:
        report, usages = self.report, [*self._counted, *self._uncounted.values()]
        report.conversation_lost |= "No conversation found" in stderr
        if report.finished and self._texts:  # They came after the result.
            report.final_text = report.final_text or "\n\n".join(self._texts)
        if input_tokens := sum(map(_prompt_tokens, usages)):
            windows = [figures.get("contextWindow") or 0 for figures in self._by_model.values()]
            window = self._by_model.get(self._model or "", {}).get("contextWindow") or max(windows, default=0)
            report.usage = TurnUsage(
                input_tokens=input_tokens,
                cached_tokens=sum(int(usage.get("cache_read_input_tokens") or 0) for usage in usages),
                output_tokens=sum(int(usage.get("output_tokens") or 0) for usage in usages),
                cost_usd=counter_growth(report.totals["cost_usd"], self._cost_before) if report.totals else None,
                context_tokens=self._context_tokens,
                context_window=window or None,
            )


class ClaudeControl(ClaudeOutput):
    """A live turn, in which Claude Code reads JSON lines too."""

    def __init__(self, totals: Mapping[str, float], prompt: str) -> None:
        super().__init__(totals)
        self._prompt = prompt
        self._queued: dict[str, str] = {}  # The key of each message that it has yet to take in, by its UUID.
        self._suggested: dict[str, list[Message]] = {}  # By request.
        self._was_interrupted = False

    def rules_for_host(self, member: Member) -> Sequence[str]:
        return ()  # It applies them itself. What it asks about in spite of them is for the owner.

    def begin(self) -> None:
        self._say(self._prompt)

    def receive(self, message: Message) -> None:
        match message.get("type"):
            case "control_request":
                self._take_request(message["request_id"], message["request"])
            case "control_cancel_request":
                self.link.emit(PermissionWithdrawn(message["request_id"]))
            case "command_lifecycle" if message["state"] != "queued" and message["command_uuid"] in self._queued:
                key = self._queued.pop(message["command_uuid"])
                if message["state"] == "started":
                    self._answers = [f"{answer}\n\n(That was before the latest message.)" for answer in self._answers]
                    self.link.emit(Delivered(key))
                elif self._answers:
                    self._after_result()
            case _:
                super().receive(message)

    def _take_request(self, id: str, request: Message) -> None:
        if request["subtype"] != "can_use_tool":
            self.link.send(
                {"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": "Not handled"}}
            )
            return
        tool, given = request["tool_name"], request["input"]
        self._asked_about.add(request.get("tool_use_id") or id)
        if request.get("requires_user_interaction"):
            self.answer(id, Decision(False, reason=_NOT_A_PERMISSION))
            return
        self._suggested[id] = [
            rule
            for suggestion in request.get("permission_suggestions") or []
            if (suggestion.get("type"), suggestion.get("behavior")) == ("addRules", "allow")
            for rule in suggestion["rules"]
        ]
        rules = [
            f"{rule['toolName']}({rule['ruleContent']})" if rule.get("ruleContent") else rule["toolName"]
            for rule in self._suggested[id]
        ]
        if tool == SHELL:
            detail = given["command"]
            others = [f"{name}={json.dumps(given[name])}" for name in given if name not in ("command", "description")]
        else:
            detail, others = "\n".join(f"{name}: {_as_text(value)}" for name, value in given.items()), []
        note = "; ".join(filter(None, [*others, request.get("decision_reason")]))
        self.link.emit(PermissionNeeded(id, tool, detail, note, tuple(rules), str(request.get("tool_use_id"))))

    def answer(self, request: str, decision: Decision) -> None:
        response: Message = (
            {"behavior": "allow"} if decision.allow else {"behavior": "deny", "message": decision.reason}
        )
        if (rules := self._suggested.pop(request, None)) and decision.always:
            # The destination that it suggests would write them into the project's own settings.
            update = {"type": "addRules", "rules": rules, "behavior": "allow", "destination": "session"}
            response["updatedPermissions"] = [update]
        self.link.send(
            {
                "type": "control_response",
                "response": {"subtype": "success", "request_id": request, "response": response},
            }
        )

    def steer(self, key: str, text: str) -> bool:
        self._queued[self._say(text)] = key
        return True

    def interrupt(self) -> bool:
        self._was_interrupted = True
        # Without `cancel_queued`, a message that it has not read would start another turn.
        request = {"subtype": "interrupt", "cancel_queued": True}
        self.link.send({"type": "control_request", "request_id": "interrupt", "request": request})
        return True

    def _say(self, text: str) -> str:
        id = str(uuid.uuid4())
        self.link.send({"type": "user", "uuid": id, "message": {"role": "user", "content": text}})
        return id

    def _after_result(self) -> None:
        if self._was_interrupted:
            self.link.finish()
        elif self._queued and not self._has_background_tasks:  # It came too late, and gets a result of its own.
            self.link.finish(may_go_on=True)
        else:
            super()._after_result()


def _as_text(value: object) -> str:
    """Format an argument so that no line of it can be taken for another argument."""
    return value.replace("\n", "\n  ") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
