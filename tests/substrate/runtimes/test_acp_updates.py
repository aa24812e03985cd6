"""Session updates, in the shapes that the real agents send, and what a turn makes of them."""

import pytest

from coop_substrate.protocol.slash_commands import TurnUsage
from coop_substrate.runtimes.acp.updates import Transcript
from coop_substrate.runtimes.allow_rules import coop_rules, is_allowed
from coop_substrate.runtimes.driver import Report
from coop_substrate.runtimes.turn_events import Compacted, Text, ToolCall, ToolResult

REPLY = "coop reply a-1 done - <<'EOF'\nIt costs $90, says `date`.\nEOF"


def chunk(text, **meta):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}, "_meta": meta}


def call(update="tool_call", **fields):
    return {"sessionUpdate": update, "toolCallId": "c", **fields}


def fill(used, **more):
    return {"sessionUpdate": "usage_update", "used": used, "size": 1_000, **more}


def read(*updates, usage=None, totals=None, is_gemini=False):
    events, report = [], Report()
    transcript = Transcript(events.append, report, totals or {})
    transcript.is_gemini = is_gemini
    for update in updates:
        transcript.take(update)
    transcript.end_prompt(usage)
    transcript.close()
    return events, report


def asked(*earlier, is_gemini=False, **fields):
    transcript = Transcript(lambda event: None, Report(), {})
    transcript.is_gemini = is_gemini
    for update in earlier:
        transcript.take(update)
    return transcript.permission_needed("1", {"toolCallId": "c", **fields})


def test_chunks_are_joined_into_paragraphs():
    events, _ = read(chunk("One"), chunk(" two.\n"), chunk("\nThr"), chunk("ee."))
    assert events == [Text("One two."), Text("Three.")]


def test_the_final_text_is_what_follows_the_last_tool_call():
    _, report = read(chunk("A warning.\n\nLooking."), call(), chunk("Found.\n\n\n"), chunk("[a-1] done"))
    assert report.final_text == "Found.\n\n\n[a-1] done"


def test_an_answer_that_is_started_again_is_kept_once():
    assert read(chunk("It is"), chunk("It is 4.", reset=True))[1].final_text == "It is 4."


def test_a_call_is_announced_once_its_arguments_are_known():
    running = call("tool_call_update", status="in_progress", rawInput={"command": "make"})
    output = [{"type": "content", "content": {"type": "text", "text": "Stop."}}]
    ended = call("tool_call_update", status="completed", content=output, rawOutput={"metadata": {"exit": 2}})
    events, _ = read(call(kind="execute", title="bash", status="pending"), running, running, ended, ended)
    assert events == [ToolCall("c", "Bash", "make"), ToolResult("c", False, "Stop.")]


def test_a_reused_id_is_a_new_call():
    events, _ = read(*(call(kind="search", title=title, status="completed") for title in ("one", "two")))
    assert events[::2] == [ToolCall("c", "Search", "one"), ToolCall("c", "Search", "two")]


@pytest.mark.parametrize(
    "fields",
    [
        {"title": REPLY, "is_gemini": True},
        {"title": f"{REPLY} (Close it)", "rawInput": {"command": REPLY, "description": "Close it"}},
    ],
    ids=["gemini", "qwen"],
)
def test_coop_reply_with_a_here_document_needs_no_asking(fields):
    assert is_allowed(asked(kind="execute", **fields), coop_rules())


def test_the_title_of_an_unknown_agent_is_not_taken_for_its_command():
    request = asked(kind="execute", title="coop reply a-1 done")
    assert (request.tool, request.detail, request.rules) == ("Execute", "coop reply a-1 done", ())


def test_an_argument_called_command_makes_no_shell_call_of_another_tool():
    request = asked(kind="other", title="deploy", rawInput={"command": "coop reply a-1 done"})
    assert (request.tool, request.detail) == ("Other", 'deploy\n{"command": "coop reply a-1 done"}')


def test_a_command_is_shown_with_its_folder_and_has_its_exact_rule():
    request = asked(call(kind="execute", rawInput={"cwd": "/p"}), kind="other", rawInput={"command": ["ls", "a b"]})
    assert (request.detail, request.note, request.rules) == ("ls 'a b'", "cwd: /p", ("Bash(ls 'a b')",))


def test_an_edit_is_shown_as_its_path_and_diff():
    edit = {"type": "diff", "path": "/p/a", "oldText": "one\ntwo\n", "newText": "one\n2\n"}
    request = asked(kind="edit", title="a: two => 2", content=[edit])
    assert request.detail == "/p/a\n--- /p/a\n+++ /p/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2"


def test_the_rule_for_one_file_does_not_allow_an_edit_of_two():
    edits = [{"type": "diff", "path": path, "newText": "x"} for path in ("/p/a", "/p/(b)")]
    assert not is_allowed(asked(kind="edit", content=edits), ["Edit(/p/a)"])


@pytest.mark.parametrize("reported_input", [100, 40], ids=["included", "apart"])
def test_cached_tokens_count_once_as_input(reported_input):
    usage = {"inputTokens": reported_input, "outputTokens": 5, "cachedReadTokens": 60, "totalTokens": 105}
    assert read(usage=usage)[1].usage == TurnUsage(100, 60, 5)


def test_usage_on_chunks_is_summed():
    counted = chunk("", usage={"inputTokens": 100, "outputTokens": 5, "totalTokens": 105})
    assert read(counted, counted)[1].usage == TurnUsage(200, 0, 10)


def test_a_gemini_turn_that_gives_no_count_is_counted_from_its_context():
    assert read(fill(100), fill(150), is_gemini=True)[1].usage == TurnUsage(250, 0, 0, None, 150, 1_000)


@pytest.mark.parametrize(("currency", "cost"), [("USD", 0.5), ("credits", None)])
def test_the_cost_is_what_the_sessions_total_in_dollars_has_grown_by(currency, cost):
    totals = {"cost_usd": 2.0} if cost else {}
    assert read(fill(1, cost={"amount": 2.5, "currency": currency}), totals=totals)[1].usage.cost_usd == cost


@pytest.mark.parametrize(("used", "events"), [(300, [Compacted()]), (850, []), (950, [])])
def test_a_context_much_smaller_than_last_turns_has_been_compacted(used, events):
    emitted, report = read(fill(used), totals={"context_tokens": 900})
    assert (emitted, report.compacted) == (events, bool(events))
