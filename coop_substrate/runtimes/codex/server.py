"""Hold a live turn with `codex app-server`, which speaks JSON-RPC."""

import json
from collections.abc import Sequence

from coop_substrate.protocol.permissions import SHELL
from coop_substrate.roster.members import Member
from coop_substrate.runtimes.allow_rules import exact_rule
from coop_substrate.runtimes.codex.output import CodexOutput, shell_command
from coop_substrate.runtimes.driver import Decision, Message
from coop_substrate.runtimes.runtime import Resume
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

_COUNTERS = {"input_tokens": "inputTokens", "cached_tokens": "cachedInputTokens", "output_tokens": "outputTokens"}
# A resumed thread may go by the settings that it began with, unless they are given again.
_KEPT_BY_A_THREAD = {"model": "model", "approval_policy": "approvalPolicy", "sandbox_mode": "sandbox"}
_NOT_TOOLS = ("userMessage", "agentMessage", "reasoning", "plan", "contextCompaction", "hookPrompt")
# Requests that would need somebody at a terminal, and the answers that turn them down.
_DECLINED: dict[str, Message] = {
    "item/tool/requestUserInput": {"answers": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


def _describe(item: Message) -> tuple[str, str]:
    """Return the tool of one of Codex's items, and its command, edit or arguments."""
    if item["type"] == "commandExecution":
        return SHELL, shell_command(item["command"])
    if item["type"] == "fileChange":
        return "Edit", "\n".join(
            " ".join(filter(None, [*map(str, filter(None, change["kind"].values())), change["path"]]))
            + "\n  "
            + change["diff"].rstrip("\n").replace("\n", "\n  ")
            for change in item["changes"]
        )
    given = item.get("arguments") or item.get("query") or item.get("path") or ""
    return str(item.get("tool") or item["type"]), given if isinstance(given, str) else json.dumps(given)


class CodexServer(CodexOutput):
    def __init__(self, conversation: Resume, own_home: str, prompt: str, folder: str, settings: Message) -> None:
        super().__init__(conversation, own_home)
        self._restated = {theirs: settings[name] for name, theirs in _KEPT_BY_A_THREAD.items() if name in settings}
        self._prompt = prompt
        self._folder = folder
        self._turn: str | None = None  # Its id, while it is under way.
        self._edits: dict[str, str] = {}  # By item. A request to approve one does not say what it is.
        self._requests: dict[str, Message] = {}  # By their ids as JSON.
        self._has_asked = False

    def rules_for_host(self, member: Member) -> Sequence[str]:
        return member.allowed_tools  # Not `coop`, which runs inside its sandbox. What is allowed here runs outside.

    def reports_sandbox_denials(self) -> bool:
        return not self._has_asked  # It asks after its sandbox has stopped it, and then the answer is what counts.

    def begin(self) -> None:
        self._call("initialize", clientInfo={"name": "quartermaster", "version": "1"})

    def _call(self, method: str, **params: object) -> None:
        self.link.send({"id": method, "method": method, "params": params})

    def receive(self, message: Message) -> None:
        if "method" not in message:
            self._take_response(message["id"], message)
        elif "id" in message:
            self._take_request(message)
        else:
            self._take_notification(message["method"], message.get("params") or {})

    def _take_response(self, method: str, response: Message) -> None:
        if method not in ("initialize", "thread/start", "thread/resume", "turn/start"):
            return  # A steer that is refused gets no receipt, and an interrupt that is refused is followed by a kill.
        if "error" in response:
            self.report.conversation_lost = method == "thread/resume"
            self.fail(str(response["error"]["message"]))
        elif method == "initialize":
            self.link.send({"method": "initialized"})
            if self._resume.id:
                self._call(
                    "thread/resume", threadId=self._resume.id, cwd=self._folder, excludeTurns=True, **self._restated
                )
            else:  # Given a `cwd`, it would mark the folder as trusted in the owner's own config.toml.
                self._call("thread/start")
        elif method == "turn/start":
            self._turn = response["result"]["turn"]["id"]
            self.link.emit(Started(str(self.report.conversation)))
        else:
            self.report.conversation = response["result"]["thread"]["id"]
            self._call("turn/start", threadId=self.report.conversation, input=[{"type": "text", "text": self._prompt}])

    def _take_notification(self, method: str, params: Message) -> None:
        item, is_ours = params.get("item") or {}, params.get("threadId") == self.report.conversation  # Or a subagent's.
        match method, item.get("type"):
            case "item/started", "userMessage" if item.get("clientId"):
                self.report.final_text = ""  # What it said before is no answer to this.
                self.link.emit(Delivered(item["clientId"].removeprefix("steer ")))
            case "item/completed", "agentMessage" if item["text"]:
                self.report.final_text = item["text"] if is_ours else self.report.final_text
                self.link.emit(Text(item["text"]))
            case "item/completed", "contextCompaction" if is_ours:
                self.link.emit(Compacted())
            case "item/started", kind if kind not in _NOT_TOOLS:
                tool, detail = _describe(item)
                self._edits |= {item["id"]: detail} if kind == "fileChange" else {}
                self.link.emit(ToolCall(item["id"], tool, detail))
            case "item/completed", kind if kind not in _NOT_TOOLS:
                ok = item.get("status", "completed") == "completed" and not item.get("exitCode")
                self.link.emit(ToolResult(item["id"], ok, item.get("aggregatedOutput") or ""))
            case "serverRequest/resolved", _:
                self.link.emit(PermissionWithdrawn(json.dumps(params["requestId"])))
            case "thread/tokenUsage/updated", _ if is_ours:
                usage = params["tokenUsage"]
                self.report.totals = {ours: int(usage["total"].get(theirs) or 0) for ours, theirs in _COUNTERS.items()}
                self._context_tokens = usage["last"]["inputTokens"]
                self._context_window = usage.get("modelContextWindow")
            case "turn/completed", _ if is_ours:
                self._turn, turn = None, params["turn"]
                self.report.finished = turn["status"] == "completed"
                if self.report.finished:
                    self.link.finish()
                else:  # Closing its stdin also ends a command that an interrupt has left running.
                    self.fail(str((turn.get("error") or {}).get("message") or f"its turn was {turn['status']}"))

    def _take_request(self, request: Message) -> None:
        method, params, id = request["method"], request.get("params") or {}, json.dumps(request["id"])
        notes = [params.get("reason")]
        rules: tuple[str, ...] = ()
        if method == "item/commandExecution/requestApproval" and params.get("command"):
            tool, detail = SHELL, shell_command(params["command"])
            if params.get("networkApprovalContext") or params.get("kind", "command") != "command":
                tool = "Access"  # More than running the command is asked, so no rule for the command allows it.
                notes.append(json.dumps(params.get("networkApprovalContext") or params["kind"]))
            else:
                rules = exact_rule(SHELL, detail)
            notes.insert(0, f"outside Codex's sandbox, in {params.get('cwd') or self._folder}")
        elif method == "item/fileChange/requestApproval":
            tool, detail = "Edit", self._edits[params["itemId"]]
        elif method.endswith("/requestApproval"):
            tool, detail = "Access", json.dumps(params.get("permissions") or params.get("networkApprovalContext"))
        elif method in _DECLINED:
            self.link.send({"id": request["id"], "result": _DECLINED[method]})
            return
        else:
            self.link.send({"id": request["id"], "error": {"code": -32601, "message": "Not handled"}})
            return
        self._requests[id], self._has_asked = request, True
        self.link.emit(
            PermissionNeeded(id, tool, detail, "; ".join(filter(None, notes)), rules, str(params.get("itemId")))
        )

    def answer(self, request: str, decision: Decision) -> None:
        asked = self._requests.pop(request)
        if decision.reason:  # An answer has no field for it. Sent first, it reaches the model with the refusal.
            self.steer("", decision.reason)
        result: Message = {"decision": "accept" if decision.allow else "decline"}
        if asked["method"] == "item/permissions/requestApproval":
            result = {"permissions": asked["params"]["permissions"] if decision.allow else {}}
        self.link.send({"id": asked["id"], "result": result})

    def steer(self, key: str, text: str) -> bool:
        if self._turn:
            self._call(
                "turn/steer",
                threadId=self.report.conversation,
                expectedTurnId=self._turn,
                clientUserMessageId=f"steer {key}",
                input=[{"type": "text", "text": text}],
            )
        return bool(self._turn)

    def interrupt(self) -> bool:
        if self._turn:
            self._call("turn/interrupt", threadId=self.report.conversation, turnId=self._turn)
        return bool(self._turn)
