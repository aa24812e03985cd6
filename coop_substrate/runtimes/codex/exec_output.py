"""Read the output of `codex exec --json`, for a one-shot turn."""

from coop_substrate.protocol.permissions import SHELL
from coop_substrate.runtimes.codex.output import COUNTERS, CodexOutput, shell_command
from coop_substrate.runtimes.driver import Message
from coop_substrate.runtimes.turn_events import Started, Text, ToolCall, ToolResult


class CodexExec(CodexOutput):
    def receive(self, message: Message) -> None:
        item = message.get("item") or {}
        match message.get("type"), item.get("type"):
            case "thread.started", _:
                self.link.emit(Started(message["thread_id"]))
            case "item.started", "command_execution":
                self.link.emit(ToolCall(str(item.get("id")), SHELL, shell_command(item["command"])))
            case "item.completed", "command_execution":
                output = item.get("aggregated_output") or ""
                self.link.emit(ToolResult(str(item.get("id")), item.get("exit_code") == 0, output))
            case "item.completed", "agent_message" if item.get("text"):
                self.report.final_text = str(item["text"])
                self.link.emit(Text(self.report.final_text))
            case "turn.failed", _:  # Plain `error` events may be mere warnings.
                self.fail(str(message["error"]["message"]))
            case "turn.completed", _:
                self.report.finished = True
                self.report.totals = {ours: int(message["usage"].get(theirs) or 0) for ours, theirs in COUNTERS.items()}
                self.link.finish()
