"""Plays a CLI that holds live turns, in the protocol that its first argument names.

Each turn takes the next list of actions from NICK.steps in its folder. An action is a final text, or one of:
{"run": COMMAND} runs it unasked; {"ask": COMMAND} asks first; {"hear": True} waits for a message and takes it in;
{"compact": True}; {"print": LINE}; {"sleep": SECONDS}; {"exit": STATUS}; {"fail": MESSAGE}; {"die_asking": COMMAND}.
Those before a {"start": True} come before the conversation is open. Its prompts go to NICK.prompts, and the messages
and answers that it takes in to NICK.heard. In a workspace these files are in the home.
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

NICK = os.environ.get("COOP_NICK")
FILES = Path(os.environ["COOP_ROOT"]).parent if "COOP_WORKSPACE" in os.environ else Path()
prompts, answers, messages = queue.SimpleQueue(), queue.SimpleQueue(), queue.SimpleQueue()
printing = threading.Lock()


def send(**message):
    with printing:
        print(json.dumps(message), flush=True)


def note(name, entry):
    with open(FILES / f"{NICK}.{name}", "a") as file:
        print(json.dumps(entry), file=file)


class Claude:
    version = "2.1.358 (Claude Code)"
    has_prompt = False
    rules = ()

    def receive(self, message):
        if message["type"] == "user":
            (messages if self.has_prompt else prompts).put((message["uuid"], message["message"]["content"]))
            self.has_prompt = True
        elif message["type"] == "control_response":
            response = message["response"]["response"]
            updates = response.get("updatedPermissions", [])
            self.rules += tuple(rule["ruleContent"] for update in updates for rule in update["rules"])
            answers.put((response["behavior"] == "allow", response.get("message", "")))
        else:
            self.end("interrupted", failed=True)

    def start(self):
        send(type="system", subtype="init", session_id="one")

    def call(self, id, command):
        block = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        send(type="assistant", message={"content": [block]})

    def ask(self, id, command):
        if command in self.rules:
            return answers.put((True, ""))
        if "--permission-prompt-tool" not in sys.argv:
            self.denials = [{"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}}]
            return answers.put((False, "denied"))
        rules = {"type": "addRules", "behavior": "allow", "rules": [{"toolName": "Bash", "ruleContent": command}]}
        request = {"subtype": "can_use_tool", "tool_name": "Bash", "input": {"command": command}, "tool_use_id": id}
        return send(type="control_request", request_id=id, request=request | {"permission_suggestions": [rules]})

    def result(self, id, ok, output):
        block = {"type": "tool_result", "tool_use_id": id, "is_error": not ok, "content": output}
        send(type="user", message={"content": [block]})

    def take_in(self, id):
        send(type="command_lifecycle", command_uuid=id, state="started")

    def compact(self):
        send(type="system", subtype="compact_boundary")

    denials = ()

    def end(self, text, failed=False):
        send(type="assistant", message={"content": [] if failed else [{"type": "text", "text": text}]})
        usage = {"input_tokens": 100, "output_tokens": 10}
        send(type="result", is_error=failed, result=text, usage=usage, permission_denials=self.denials)
        while not messages.empty():
            send(type="command_lifecycle", command_uuid=messages.get()[0], state="cancelled")


class Codex:
    version = "codex-cli 0.177.3"

    def receive(self, message):
        method, params = message.get("method"), message.get("params", {})
        if not method:
            answers.put((message["result"]["decision"] == "accept", ""))
        elif method == "turn/start":
            self.request = message["id"]
            prompts.put((None, params["input"][0]["text"]))
        elif method == "turn/steer" and params["clientUserMessageId"] == "steer ":
            note("heard", params["input"][0]["text"])
        elif method == "turn/steer":
            messages.put((params["clientUserMessageId"], params["input"][0]["text"]))
        elif method == "turn/interrupt":
            self.end("interrupted", failed=True)
        elif "id" in message:
            send(id=message["id"], result={"thread": {"id": "one"}})

    def notify(self, method, **params):
        send(method=method, params={"threadId": "one", **params})

    def start(self):
        send(id=self.request, result={"turn": {"id": "turn"}})

    def call(self, id, command):
        self.notify("item/started", item={"type": "commandExecution", "id": id, "command": command})

    def ask(self, id, command):
        send(id=int(id), method="item/commandExecution/requestApproval", params={"itemId": id, "command": command})

    def result(self, id, ok, output):
        item = {"type": "commandExecution", "id": id, "exitCode": int(not ok), "aggregatedOutput": output}
        self.notify("item/completed", item=item)

    def take_in(self, id):
        self.notify("item/started", item={"type": "userMessage", "clientId": id})

    def compact(self):
        self.notify("item/completed", item={"type": "contextCompaction"})

    def end(self, text, failed=False):
        total = {"inputTokens": 100 * (TURN + 1), "outputTokens": 10 * (TURN + 1)}
        self.notify("thread/tokenUsage/updated", tokenUsage={"total": total, "last": {"inputTokens": 100}})
        if not failed:
            self.notify("item/completed", item={"type": "agentMessage", "text": text})
        self.notify("turn/completed", turn={"status": "failed" if failed else "completed", "error": {"message": text}})


class Acp:
    version = "1.0.0"
    prompt = None

    def receive(self, message):
        method, params = message.get("method"), message.get("params", {})
        if not method:
            answers.put((message["result"]["outcome"].get("optionId") == "yes", ""))
        elif method == "initialize":
            capabilities = {"agentCapabilities": {"loadSession": True}, "_meta": {"steering": {"supported": True}}}
            send(id=message["id"], result={"protocolVersion": 1, **capabilities})
        elif method in ("session/new", "session/load"):
            self.opening = message["id"]
            self.opened = threading.Event()
            prompts.put((None, None))  # Its prompt comes only once it has started.
        elif method == "session/prompt" and self.prompt is None:
            self.prompt = message["id"]
            note("prompts", params["prompt"][0]["text"])
            self.opened.set()
        elif method == "session/prompt":  # The reasons for denials.
            note("heard", params["prompt"][0]["text"])
            send(id=message["id"], result={"stopReason": "end_turn"})
        elif method == "_session/steering":
            messages.put((message["id"], params["prompt"][0]["text"]))
        elif method == "session/cancel":
            self.stop("cancelled")

    def update(self, kind, /, **fields):
        send(method="session/update", params={"sessionId": "one", "update": {"sessionUpdate": kind, **fields}})

    def start(self):
        send(id=self.opening, result={"sessionId": "one"})
        self.opened.wait()

    def call(self, id, command):
        self.update("tool_call", toolCallId=id, kind="execute", rawInput={"command": command})

    def ask(self, id, command):
        kinds = {"ever": "allow_always", "no": "reject_once", "yes": "allow_once"}
        options = [{"optionId": name, "name": name, "kind": kind} for name, kind in kinds.items()]
        call = {"toolCallId": id, "kind": "execute", "rawInput": {"command": command}}
        send(
            id=id,
            method="session/request_permission",
            params={"sessionId": "one", "toolCall": call, "options": options},
        )

    def result(self, id, ok, output):
        content = [{"type": "content", "content": {"type": "text", "text": output}}]
        self.update("tool_call_update", toolCallId=id, status="completed" if ok else "failed", content=content)

    def take_in(self, id):
        send(id=id, result={"outcome": "injected"})

    def compact(self):
        for used in (900, 100):
            self.update("usage_update", used=used, size=1_000)

    def stop(self, reason):
        usage = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110}
        send(id=self.prompt, result={"stopReason": reason, "usage": usage})

    def end(self, text, failed=False):
        if failed:
            return send(id=self.prompt, error={"code": -32603, "message": "Internal error", "data": {"details": text}})
        self.update("agent_message_chunk", content={"type": "text", "text": text})
        return self.stop("end_turn")


def run(cli, id, command, *, asking):
    cli.call(id, command)
    allowed = True
    if asking:
        cli.ask(id, command)
        allowed, reason = answers.get()
        note("heard", "allowed" if allowed else f"denied: {reason}")
    ran = allowed and subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    cli.result(id, bool(ran) and not ran.returncode, ran.stdout if ran else "")


def act(cli, id, action):
    match action:
        case str():
            cli.end(action)
        case {"start": _}:
            cli.start()
        case {"run": command} | {"ask": command}:
            run(cli, id, command, asking="ask" in action)
        case {"die_asking": command}:
            cli.ask(id, command)
            while not Path("go").exists():
                time.sleep(0.02)
            print("Segmentation fault", file=sys.stderr, flush=True)
            os._exit(139)
        case {"hear": _}:
            message, text = messages.get()
            note("heard", text)
            cli.take_in(message)
        case {"compact": _}:
            cli.compact()
        case {"print": line}:
            print(line, flush=True)
        case {"sleep": seconds}:
            time.sleep(seconds)
        case {"exit": status}:
            os._exit(status)
        case {"fail": message}:
            cli.end(message, failed=True)


def take_turn(cli):
    prompt = prompts.get()[1]
    note("turns", TURN)
    if prompt:
        note("prompts", prompt)
    turns = json.loads((FILES / f"{NICK}.steps").read_text())
    actions = turns[min(TURN, len(turns) - 1)]
    for number, action in enumerate(actions if {"start": True} in actions else [{"start": True}, *actions], -1):
        act(cli, str(number), action)


CLI = {"claude": Claude, "codex": Codex, "acp": Acp}[sys.argv[1]]()
if "--version" in sys.argv:
    print(os.environ.get("STAND_IN_VERSION") or CLI.version)
    sys.exit()
(FILES / f"{NICK}.argv").write_text(" ".join(sys.argv))
TURN = len(path.read_text().splitlines()) if (path := FILES / f"{NICK}.turns").exists() else 0
threading.Thread(target=take_turn, args=(CLI,), daemon=True).start()
for received in sys.stdin:
    CLI.receive(json.loads(received))
os._exit(0)
