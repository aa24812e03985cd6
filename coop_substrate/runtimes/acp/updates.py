"""Turn an ACP agent's session updates into the events, the final text and the usage of a turn."""

import difflib
import json
import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from coop_substrate.protocol.permissions import SHELL
from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.runtimes.allow_rules import exact_rule
from coop_substrate.runtimes.driver import Message, Report, counter_growth
from coop_substrate.runtimes.turn_events import Compacted, PermissionNeeded, Text, ToolCall, ToolResult, TurnEvent

# The context also shrinks a little when an agent drops a model's thoughts, which loses no briefing.
COMPACTED_BELOW = 0.8


class _Call:
    """What is known so far of one tool call. Each update gives only some of its fields."""

    def __init__(self, id: str, title_is_command: bool) -> None:
        self.id = id
        self.is_announced = self.has_ended = False
        self._title_is_command = title_is_command
        self.fields: Message = {}
        self._input: Message = {}

    def update(self, fields: Message) -> None:
        known = {name: value for name, value in fields.items() if value is not None}
        if known.get("kind") == "other":  # The default, which must not hide a kind that was given earlier.
            del known["kind"]
        self.fields |= known
        if raw := known.get("rawInput"):
            self._input |= raw if isinstance(raw, dict) else {"input": raw}

    def command(self) -> str:
        """Return the exact shell command, or "" if there is none. Only Gemini CLI's title is known to be that."""
        if self.fields.get("kind") != "execute":
            return ""
        command = self._input.get("command") or (self.fields.get("title", "") if self._title_is_command else "")
        return shlex.join(command) if isinstance(command, list) else str(command)

    def tool(self) -> str:
        return SHELL if self.command() else str(self.fields.get("kind", "other")).title().replace("_", "")

    def _content(self, kind: str) -> list[Message]:
        return [item for item in self.fields.get("content", []) if item["type"] == kind]

    def text(self) -> str:
        return "\n".join(item["content"].get("text", "") for item in self._content("content"))

    def paths(self) -> list[str]:
        return list(dict.fromkeys(item["path"] for item in self._content("diff") or self.fields.get("locations", [])))

    def summary(self) -> str:
        is_about_files = self.fields.get("kind") in ("read", "edit", "delete", "move")
        return self.command() or (is_about_files and ", ".join(self.paths())) or str(self.fields.get("title", ""))

    def succeeded(self) -> bool:
        raw = self.fields.get("rawOutput")
        details = raw.get("metadata") if isinstance(raw, dict) else None  # Where OpenCode puts the exit status.
        return self.fields["status"] == "completed" and not (isinstance(details, dict) and details.get("exit"))

    def permission_needed(self, request: str) -> PermissionNeeded:
        if command := self.command():
            others = [f"{name}: {_as_text(value)}" for name, value in self._input.items() if name != "command"]
            return PermissionNeeded(
                request, SHELL, command, self.text() or "; ".join(others), exact_rule(SHELL, command), self.id
            )
        rules = [exact_rule(self.tool(), path) for path in self.paths() if self.tool() in ("Read", "Edit")]
        arguments = [_as_text(self._input)] if self._input else []
        detail = "\n".join([self.summary(), *(map(_diff, diffs) if (diffs := self._content("diff")) else arguments)])
        always = sum(rules, ()) if all(rules) else ()
        return PermissionNeeded(request, self.tool(), detail, self.text(), always, self.id)


class Transcript:
    """Takes a turn's updates in order, emits its events, and fills in the report's text and usage."""

    def __init__(self, emit: Callable[[TurnEvent], None], report: Report, totals: Mapping[str, float]) -> None:
        self.is_gemini = False
        self.is_empty = True  # The model has neither spoken nor called a tool.
        self._emit, self._report, self._totals_before = emit, report, totals
        self._calls: dict[str, _Call] = {}
        self._said: list[str] = []  # Since the last tool call, as already emitted.
        self._unsent = ""
        self._tokens: Counter[str] = Counter()
        self._tokens_so_far: Counter[str] = Counter()  # Of the running prompt, in case its response gives none.
        self._context_window: int | None = None
        report.totals = dict(totals)

    def take(self, update: Message) -> str:
        """Take one update. Return the id of the tool call that it ends, if it ends one."""
        match update["sessionUpdate"]:
            case "agent_message_chunk":
                self._take_chunk(update["content"].get("text", ""), update.get("_meta") or {})
            case "tool_call" | "tool_call_update":
                return self._take_call(update)
            case "usage_update":
                self._take_context(update)
            case "compaction_update" if update["status"] == "completed":
                self._note_compaction()
        return ""

    def permission_needed(self, request: str, tool_call: Message) -> PermissionNeeded:
        call = self._updated_call(tool_call, is_start=True)
        self._announce(call)
        return call.permission_needed(request)

    def end_prompt(self, usage: Message | None) -> None:
        """Take the usage in a prompt's response. What was said last, if anything, is now the final text."""
        self._tokens.update(_tokens(usage) if usage else self._tokens_so_far)
        self._tokens_so_far.clear()
        self._flush_text()
        self._report.final_text = "\n\n".join(self._said).strip() or self._report.final_text
        self._said = []

    def close(self) -> None:
        self.end_prompt(None)
        if not (self._tokens or self._context_window):
            return
        totals, cost_before = self._report.totals, self._totals_before.get("cost_usd", 0)
        cost = totals.get("cost_usd")
        self._report.usage = TurnUsage(
            **self._tokens,
            cost_usd=None if cost is None else counter_growth(cost, cost_before),
            context_tokens=int(totals["context_tokens"]) if self._context_window else None,
            context_window=self._context_window,
        )

    def _take_chunk(self, text: str, meta: Message) -> None:
        if usage := meta.get("usage"):  # Qwen Code reports each model call so.
            self._tokens_so_far.update(tokens := _tokens(usage))
            if not meta.get("parentToolCallId"):
                self._note_context(tokens["input_tokens"] + tokens["output_tokens"])
        if meta.get("reset"):  # Gemini CLI is starting its answer again.
            self._said, self._unsent = [], ""
        self.is_empty &= not text
        paragraphs, gap, self._unsent = (self._unsent + text).rpartition("\n\n")
        if gap:
            self._say(paragraphs)

    def _say(self, text: str) -> None:
        self._said.append(text)
        if text.strip():
            self._emit(Text(text))

    def _flush_text(self) -> None:
        if self._unsent:
            self._say(self._unsent)
        self._unsent = ""

    def _updated_call(self, fields: Message, *, is_start: bool) -> _Call:
        call = self._calls.get(id := str(fields["toolCallId"]))
        if not call or (call.has_ended and is_start):  # Some models use one id again and again.
            self._flush_text()
            self._said, self._report.final_text, self.is_empty = [], "", False
            call = self._calls[id] = _Call(id, title_is_command=self.is_gemini)
        call.update(fields)
        return call

    def _announce(self, call: _Call) -> None:
        if not call.is_announced:
            call.is_announced = True
            self._emit(ToolCall(call.id, call.tool(), call.summary()))

    def _take_call(self, update: Message) -> str:
        call = self._updated_call(update, is_start=update["sessionUpdate"] == "tool_call")
        status = call.fields.get("status", "pending")
        if status != "pending" or call.command():  # Until then, its arguments may still be streaming in.
            self._announce(call)
        if call.has_ended or status not in ("completed", "failed"):
            return ""
        self._emit(ToolResult(call.id, call.succeeded(), call.text() if "content" in update else ""))
        call.has_ended, call.fields = True, {}
        return call.id

    def _take_context(self, update: Message) -> None:
        self._note_context(used := int(update["used"]))
        self._context_window = int(update["size"])
        if (cost := update.get("cost")) and cost["currency"] == "USD":
            self._report.totals["cost_usd"] = float(cost["amount"])
        if self.is_gemini:  # It sends one for each model call, and no other count if it is cancelled or fails.
            self._tokens_so_far["input_tokens"] += used

    def _note_context(self, tokens: int) -> None:
        if 0 < tokens < self._report.totals.get("context_tokens", 0) * COMPACTED_BELOW:
            self._note_compaction()
        if tokens or "context_tokens" not in self._report.totals:
            self._report.totals["context_tokens"] = tokens

    def _note_compaction(self) -> None:
        self._report.compacted = True
        self._report.totals["context_tokens"] = 0
        self._emit(Compacted())


def _tokens(usage: Message) -> dict[str, int]:
    """Read token counts. The total shows whether the agent has counted cached tokens as part of the input."""
    names = ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens", "totalTokens")
    read, written, cached, newly_cached, total = (int(usage.get(name) or 0) for name in names)
    if total >= read + written + cached + newly_cached:
        read += cached + newly_cached
    return {"input_tokens": read, "cached_tokens": cached, "output_tokens": written}


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _diff(edit: Message) -> str:
    """Write an edit as a unified diff."""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text or "") for text in (edit.get("oldText"), edit["newText"]))
    lines = difflib.unified_diff(old, new, edit["path"], edit["path"])
    return "\n".join(line[:-1] if line.endswith("\n") else f"{line}\n\\ No newline at end of file" for line in lines)
