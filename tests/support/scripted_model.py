"""A model server on loopback that speaks the Anthropic, OpenAI and Gemini wire formats and follows a script."""

import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1_000, 10
_ids = itertools.count(1)


@dataclass
class Shell:
    """A step that runs a command with the CLI's own shell tool."""

    command: str


@dataclass
class Call:
    tool: str
    arguments: dict
    namespace: str | None = None


@dataclass
class Failure:
    status: int
    error: dict
    headers: dict = field(default_factory=dict)


class ScriptedModel:
    """Each request takes the next of `steps`: a text, a Shell, a Call, a Failure, or a function of the request."""

    def __init__(self):
        self.steps = []
        self.requests = []
        model = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                model.answer(self, json.loads(self.rfile.read(int(self.headers["content-length"]))))

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.server.shutdown()
        self.server.server_close()

    def seen(self, index=-1):
        return json.dumps(self.requests[index], ensure_ascii=False)

    def answer(self, handler, request):
        if _is_housekeeping(handler.path, request):
            step = '{"title": "Test"}'
        else:
            self.requests.append(request)
            step = self.steps.pop(0) if self.steps else "The script has run out."
            step = step(request) if callable(step) else step
        if isinstance(step, Failure):
            return _send(
                handler,
                step.status,
                "application/json",
                json.dumps({"type": "error", "error": step.error}),
                step.headers,
            )
        if ":streamGenerateContent" in handler.path:
            return _send_data(handler, json.dumps(_gemini(step)))
        if ":generateContent" in handler.path:
            return _send(handler, 200, "application/json", json.dumps(_gemini(step)))
        if request.get("stream") and "/chat/completions" in handler.path:
            return _send_data(handler, *map(json.dumps, _chat_chunks(request, step)), "[DONE]")
        if not request.get("stream"):
            return _send(handler, 200, "application/json", json.dumps(_whole(handler.path, request, step)))
        events = _anthropic(request, step) if "/messages" in handler.path else _responses(step)
        frames = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return _send(handler, 200, "text/event-stream", frames)


def _is_housekeeping(path, request):
    """The terminal interfaces ask for a title on the side. The ACP agents' side requests offer no tools."""
    if "enerateContent" in path or ("/chat/completions" in path and request.get("stream")):
        return not request.get("tools")
    shape = json.dumps([request.get("text"), request.get("output_config")])
    return '"title"' in shape or request.get("max_tokens") == 1


def _send(handler, status, content_type, body, headers=None):
    handler.send_response(status)
    for name, value in {"content-type": content_type, "content-length": len(body.encode()), **(headers or {})}.items():
        handler.send_header(name, str(value))
    handler.end_headers()
    handler.wfile.write(body.encode())


def _send_data(handler, *frames):
    _send(handler, 200, "text/event-stream", "".join(f"data: {frame}\n\n" for frame in frames))


def _gemini(step):
    if isinstance(step, Shell):
        step = Call("run_shell_command", {"command": step.command, "description": "A step"})
    part = {"functionCall": {"name": step.tool, "args": step.arguments}} if isinstance(step, Call) else {"text": step}
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


def _chat_chunks(request, step):
    """Stream an answer as Chat Completions does, for OpenCode and Qwen Code."""
    if isinstance(step, Shell):
        is_opencode = any(tool["function"]["name"] == "bash" for tool in request["tools"])
        step = Call("bash" if is_opencode else "run_shell_command", {"command": step.command, "description": "A step"})
    whole = _whole("/chat/completions", request, step) | {"object": "chat.completion.chunk"}
    (choice,) = whole["choices"]
    for call in choice["message"].get("tool_calls", []):
        call["index"] = 0
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        whole | {"choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]},
        whole | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}], "usage": usage},
    ]


def _whole(path, request, step):
    """For a client that does not stream."""
    calls, id = isinstance(step, Call), f"id_{next(_ids)}"
    shared = {"id": id, "model": request["model"]}
    if "/messages" in path:
        block = (
            {"type": "tool_use", "id": id, "name": step.tool, "input": step.arguments}
            if calls
            else {"type": "text", "text": step}
        )
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        return shared | {
            "type": "message",
            "role": "assistant",
            "content": [block],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": usage,
        }
    if "/responses" in path:
        _, done, completed = _responses(step)
        return (
            shared
            | completed["response"]
            | {"object": "response", "created_at": 1, "status": "completed", "output": [done["item"]]}
        )
    call = (
        {"id": id, "type": "function", "function": {"name": step.tool, "arguments": json.dumps(step.arguments)}}
        if calls
        else None
    )
    message = (
        {"role": "assistant", "content": None, "tool_calls": [call]}
        if calls
        else {"role": "assistant", "content": step}
    )
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return shared | {"object": "chat.completion", "created": 1, "choices": [choice]}


def _anthropic(request, step):
    if isinstance(step, Shell):
        step = Call("Bash", {"command": step.command})
    if isinstance(step, Call):
        name = f"{step.namespace}__{step.tool}" if step.namespace else step.tool
        block = {"type": "tool_use", "id": f"toolu_{next(_ids)}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    message = {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": [],
    }
    stop = {"stop_reason": "tool_use" if isinstance(step, Call) else "end_turn"}
    return [
        {
            "type": "message_start",
            "message": message | {"stop_reason": None, "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0}},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]


def _responses(step):
    if isinstance(step, Shell):
        step = Call("exec_command", {"cmd": step.command})
    if isinstance(step, Call):
        item = {
            "type": "function_call",
            "call_id": f"call_{next(_ids)}",
            "name": step.tool,
            "arguments": json.dumps(step.arguments),
        }
        item |= {"namespace": step.namespace} if step.namespace else {}
    else:
        item = {
            "type": "message",
            "role": "assistant",
            "id": f"msg_{next(_ids)}",
            "content": [{"type": "output_text", "text": step, "annotations": []}],
        }
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    response = {"id": f"resp_{next(_ids)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]
