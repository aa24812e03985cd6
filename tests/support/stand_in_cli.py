"""Plays `claude -p` for the quick tests: each turn takes the next step from NICK.steps in its folder.

In a workspace its files are in the home, and its conversation is named after the workspace.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

nick = os.environ["COOP_NICK"]
in_workspace = "COOP_WORKSPACE" in os.environ
files = Path(os.environ["COOP_ROOT"]).parent if in_workspace else Path()
prompts, steps = files / f"{nick}.prompts", json.loads((files / f"{nick}.steps").read_text())
turn = len(prompts.read_text().splitlines()) if prompts.exists() else 0
with prompts.open("a") as file:
    print(json.dumps(sys.stdin.read()), file=file)
(files / f"{nick}.argv").write_text(" ".join(sys.argv))
step = steps[min(turn, len(steps) - 1)]
step = {"say": step} if isinstance(step, str) else step
conversation = f"in-{Path.cwd().name}" if in_workspace else "one"
print(json.dumps({"type": "system", "subtype": "init", "session_id": conversation}), flush=True)
if subprocess.run(step.get("run", "true"), shell=True, stdout=subprocess.DEVNULL).returncode:
    sys.exit("Segmentation fault")
if "resets_at" in step:
    print(
        json.dumps(
            {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": step["resets_at"]}}
        )
    )
result = {"type": "result", "is_error": "resets_at" in step, "result": step.get("say", "").replace("{turn}", str(turn))}
if "context" in step:
    print(json.dumps({"type": "assistant", "message": {"model": "m", "usage": {"input_tokens": step["context"]}}}))
    result["modelUsage"] = {"m": {"contextWindow": 100_000}}
print(json.dumps(result | {"usage": {"input_tokens": 100, "output_tokens": 10}, "total_cost_usd": turn + 1.0}))
