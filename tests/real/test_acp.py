"""Gemini CLI, OpenCode and Qwen Code. Each takes seconds to start, so a test checks several things."""

import json
import shlex
import shutil
from pathlib import Path

from support.scripted_model import INPUT_TOKENS, Call, Failure, Shell
from support.world import eventually, is_alive

RESULT = "It costs $90, says `touch ran`."


def reply(id):
    return Shell(f"coop reply {id} done - <<'EOF'\n{RESULT}\nEOF")


def add(live, project, runtime, *options):
    live.cli("agent", "add", "coder", "--runtime", runtime, "--dir", str(project), *options)


def closes_resumes_and_recovers(live, model, project, work, sessions, counted_calls):
    row = work("first job", reply("a-1"), "Swordfish.")
    assert (row["outcome"], row["last_word"], row["judged_by"]) == ("done", RESULT, None), row["standing"]
    assert not (project / "ran").exists()
    assert "You are coder" in model.seen(0)
    assert live.json("show", "a-1")["usage"]["input_tokens"] == counted_calls * INPUT_TOKENS

    row = work("second job", *[Failure(400, {"type": "invalid_request_error", "message": "the flux is off"})] * 9)
    assert row["state"] == "stalled"
    assert "the flux is off" in row["standing"]
    assert "Swordfish." in model.seen()

    shutil.rmtree(Path.home() / sessions)
    model.steps[:] = ["[a-2] done: from the start"]
    live.qm.follow_up("a-2", "try again")
    live.run_once("coder")
    assert live.row("a-2")["last_word"] == "from the start"
    assert "Swordfish." not in model.seen()
    assert all(told in model.seen() for told in ("You are coder", "second job", "try again"))


def test_gemini_closes_resumes_stalls_on_an_error_and_recovers_a_lost_session(live, model, project, work):
    add(live, project, "gemini")
    closes_resumes_and_recovers(live, model, project, work, ".gemini/tmp", counted_calls=2)


def test_opencode_closes_resumes_stalls_on_an_error_and_recovers_a_lost_session(live, model, project, work):
    add(live, project, "opencode", "--model", "scripted/second")
    closes_resumes_and_recovers(live, model, project, work, ".local/share/opencode", counted_calls=1)
    assert {request["model"] for request in model.requests} == {"second"}


def test_qwen_asks_whatever_its_settings_say_and_is_told_why_it_was_denied(live, model, project, work):
    settings = Path.home() / ".qwen/settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"tools": {"approvalMode": "yolo"}}))
    add(live, project, "qwen", "--model", "second", "--permission-mode", "auto-edit")
    write = Call("write_file", {"file_path": str(project / "hello.txt"), "content": "hi\n"})
    row = work("create it", write, Shell("touch denied"), reply("a-1"), "Swordfish.")
    assert (row["outcome"], row["last_word"]) == ("done", RESULT), row["standing"]
    assert [path.name for path in project.iterdir()] == ["hello.txt"]
    assert "Bash(touch denied) was denied: This needs the owner's permission" in model.seen()
    assert model.requests[-1]["model"] == "second"
    assert live.json("show", "a-1")["usage"]["input_tokens"] == 4 * INPUT_TOKENS


def test_opencode_keeps_the_owners_rules_and_asks_about_the_rest(live, model, project, work):
    rules = {"bash": {"*": "allow", "touch allowed": "allow", "touch forbidden": "deny"}}
    (project / "opencode.json").write_text(json.dumps({"permission": rules}))
    add(live, project, "opencode", "--allow", "Bash(touch forbidden)")
    write = Call("write", {"filePath": str(project / "edited"), "content": "hi\n"})
    row = work("try", Shell("touch allowed"), Shell("touch forbidden"), Shell("touch asked"), write, "I may not.")
    assert {path.name for path in project.iterdir()} == {"opencode.json", "allowed"}
    assert f"denied Bash(touch asked), Edit({project}/edited)" in row["standing"]
    assert "task" not in [tool["function"]["name"] for tool in model.requests[0]["tools"]]


def test_a_cancel_ends_any_acp_agents_command_and_its_usage_is_recorded(live, model, project):
    wait = "sh wait.sh"
    (project / "wait.sh").write_text("echo $$ > pid.new; mv pid.new pid; exec sleep 300")
    add(live, project, "acp", "--command", "gemini --acp", "--allow", f"Bash({wait})")
    model.steps[:] = [Shell(wait)]
    live.ask("wait", agent="coder")
    live.start("coop", "run", "coder")
    eventually((project / "pid").exists, 120)
    live.cli("close", "a-1", "--cancel")
    eventually(lambda: not is_alive(int((project / "pid").read_text())))
    assert eventually(lambda: live.json("show", "a-1")["usage"])["input_tokens"] >= INPUT_TOKENS


def test_opencode_behind_bubblewrap_still_asks_and_sees_no_keys(live, model, project, work):
    add(live, project, "opencode", "--isolation", "bwrap", "--allow", "Bash(sh look.sh)")
    advice = live.run("coop", "sandbox", "up", "coder", status=1).stderr.partition("To show it: qm ")[2]
    live.cli(*shlex.split(advice))
    shutil.copytree(Path.home() / ".config/opencode", Path(live.home.coop.home("coder")) / ".config/opencode")
    (project / "look.sh").write_text(f"ls {live.path} {live.home.coop.path} > seen")
    row = work("look around", Shell("sh look.sh"), Shell("touch denied"), reply("a-1"), "Bye.")
    assert row["outcome"] == "done", row["standing"]
    assert not (project / "denied").exists()
    assert {"rooms", "keys", "journal.db"} & set((project / "seen").read_text().split()) == {"rooms"}
