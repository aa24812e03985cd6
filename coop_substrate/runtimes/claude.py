"""Run Claude Code headless: build its arguments and parse its output."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.roster.members import Member
from coop_substrate.roster.paths import Root
from coop_substrate.runtimes.allow_rules import coop_rules
from coop_substrate.runtimes.headless_cli import Report, counter_growth
from coop_substrate.runtimes.program import identity


def _prompt_tokens(usage: dict[str, Any]) -> int:
    return sum(
        int(usage.get(name) or 0) for name in ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    )


class Claude:
    name = "claude"
    how_to_allow = "To allow it: qm agent set {nick} --allow RULE"

    def arguments(self, root: Root, member: Member, conversation: str | None) -> list[str]:
        # Given as settings, these outrank a project's own, which may be those of an attached agent.
        settings = {"env": identity(root, member.nick), "permissions": {"allow": coop_rules()}}
        return [
            *("-p", "--output-format", "stream-json", "--verbose"),
            *("--permission-mode", member.permission_mode or "acceptEdits"),
            *(("--allowedTools", *member.allowed_tools) if member.allowed_tools else ()),
            *("--settings", json.dumps(settings)),
            *(("--model", member.model) if member.model else ()),
            *(("--resume", conversation) if conversation else ()),
            *member.args,
        ]

    def read(
        self, events: Iterator[dict[str, Any]], stderr: str, totals: dict[str, float], started: datetime
    ) -> Report:
        report = Report(conversation_lost="No conversation found" in stderr)
        context_tokens, model = None, None
        for event in events:
            kind = event.get("type")
            if kind == "system" and event.get("subtype") == "init":
                report.conversation = event["session_id"]
            elif kind == "rate_limit_event":
                limit = event.get("rate_limit_info") or {}
                reached = limit.get("status") == "rejected" and limit.get("resetsAt")
                report.limit_resets_at = datetime.fromtimestamp(limit["resetsAt"], UTC) if reached else None
            elif kind == "assistant" and not event.get("parent_tool_use_id"):
                # The result's figures are sums. Only the last request shows how full the context is.
                if tokens := _prompt_tokens(event["message"].get("usage") or {}):
                    context_tokens, model = tokens, event["message"].get("model")
            elif kind == "result":
                self._read_result(event, report, totals, context_tokens, model)
        return report

    def _read_result(
        self,
        result: dict[str, Any],
        report: Report,
        totals: dict[str, float],
        context_tokens: int | None,
        model: str | None,
    ) -> None:
        # On an API error `subtype` still says "success".
        report.finished = not result.get("is_error")
        report.final_text = str(result.get("result") or "")
        if not report.finished:
            report.error = (
                report.final_text or "; ".join(map(str, result.get("errors") or [])) or str(result.get("subtype"))
            )
            report.conversation_lost |= (
                result.get("terminal_reason") == "prompt_too_long" or "No conversation found" in report.error
            )
        for denial in result.get("permission_denials") or []:
            given = denial.get("tool_input") or {}
            # A command's later words may hold a secret, and this goes in a room.
            words = [word for word in str(given.get("command") or "").split()[:4] if "=" not in word]
            detail = " ".join(words[:1] + [word for word in words[1:2] if re.fullmatch("[a-z][a-z-]{1,15}", word)])
            detail = detail or str(given.get("file_path") or "")
            report.denied.append(f"{denial.get('tool_name')}({detail})" if detail else str(denial.get("tool_name")))
        usage, by_model = result.get("usage") or {}, result.get("modelUsage") or {}
        if _prompt_tokens(usage):
            total_cost = result.get("total_cost_usd")
            report.totals = {} if total_cost is None else {"cost_usd": float(total_cost)}
            windows = [model_usage.get("contextWindow") or 0 for model_usage in by_model.values()]
            report.usage = TurnUsage(
                input_tokens=_prompt_tokens(usage),
                cached_tokens=int(usage.get("cache_read_input_tokens") or 0),
                output_tokens=int(usage.get("output_tokens") or 0),
                cost_usd=None if total_cost is None else counter_growth(total_cost, totals.get("cost_usd", 0)),
                context_tokens=context_tokens,
                context_window=by_model.get(model, {}).get("contextWindow") or max(windows, default=0) or None,
            )
