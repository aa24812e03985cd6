"""Plays `claude -p` for the quick tests: each turn takes the next step from NICK.steps in its folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

nick = os.environ["COOP_NICK"]
prompts, steps = Path(f"{nick}.prompts"), json.loads(Path(f"{nick}.steps").read_text())
turn = len(prompts.read_text().splitlines()) if prompts.exists() else 0
with prompts.open("a") as file:
    print(json.dumps(sys.stdin.read()), file=file)
Path(f"{nick}.argv").write_text(" ".join(sys.argv))
step = steps[min(turn, len(steps) - 1)]
step = {"say": step} if isinstance(step, str) else step
print(json.dumps({"type": "system", "subtype": "init", "session_id": "one"}), flush=True)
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
