"""Reading, watching and steering on an assignment's page, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, axe, button, go, region, sign_in, visit
from support.mesh_world import MeshWorld
from support.world import eventually

pytestmark = pytest.mark.slow

REPORT = """## Findings

| Month | Total |
|---|--:|
| May | 1,200 |

See [the ledger](https://books.example/may) and a-1.

```python
def total(rows):
    return sum(rows)  # net
```
"""


def test_a_long_result_is_formatted_and_can_be_read_copied_and_saved_whole(page, desk, live):
    result = REPORT + "A line of the appendix.\n" * 6_000 + "The very end."
    live.say("bee", f"[{live.ask()}] done: {result}")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    visit(page, desk, live, "#/a-1")
    shown = region(page, "Result")
    expect(shown.get_by_role("cell", name="1,200")).to_have_css("text-align", "right")
    expect(shown.get_by_role("link", name="the ledger")).to_have_attribute("href", "https://books.example/may")
    expect(shown.locator(".keyword")).to_have_text(["def", "return"])
    assert axe(page) == []
    shown.get_by_role("button", name="Copy").press("Enter")
    expect(page.locator("#toast")).to_contain_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == result
    with page.expect_download() as saved:
        shown.get_by_role("link", name="Download").press("Enter")
    assert Path(saved.value.path()).read_text() == result
    shown.get_by_role("button", name="Show all").press("Enter")
    expect(shown).to_contain_text("The very end.")
    shown.get_by_role("button", name="Raw").press("Enter")
    assert shown.locator("pre").text_content() == result


def test_nothing_in_a_request_a_result_or_a_file_takes_effect(page, desk, live, tmp_path):
    text = f"{MARKUP}\n\n[a](javascript:window.ran=1) ![b]({desk.url}/b.png)"
    text += " \u202egnp.exe &#x202E;\n\n1%\r\x1b[32m2%\x1b[0m"
    name = "<img src=x onerror=window.ran=1>.html"
    (tmp_path / name).write_text(MARKUP)
    live.say("bee", f"[{live.ask(text)}] progress: {text}")
    live.coop("bee", "reply", "a-1", "done", text, "--file", name)
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    visit(page, desk, live, "#/a-1")
    for part in ("Request", "Result", "Timeline"):
        expect(region(page, part)).to_contain_text(MARKUP)
        expect(region(page, part)).to_contain_text("\\u202egnp.exe")
        assert "1%\n2%" in region(page, part).text_content()
    assert not set(page.locator("#view").text_content()) & set("\u202e\r\x1b")
    expect(page.locator("#view").locator("script, img, a[href^=javascript]")).to_have_count(0)
    with page.expect_download() as saved:
        page.get_by_role("link", name=name).click()
    assert Path(saved.value.path()).read_text() == MARKUP
    next(live.path.glob("coop/rooms/bee/files/*")).unlink()
    page.get_by_role("link", name=name).click()
    expect(page.locator("#toast")).to_contain_text("is missing from the room")
    assert not page.evaluate("window.ran")
    assert [url for url in requested if url.endswith((".png", "/x"))] == []


@pytest.mark.lengthy
def test_the_page_follows_an_amendment_a_reassignment_an_acceptance_and_a_redo(page, desk, live):
    live.add("ann")
    live.ask(expect_minutes=1 / 60)
    eventually(lambda: live.qm.tick()["chased"], pause=0.2)
    live.qm.follow_up("a-1", "how is it going?")
    live.qm.follow_up("a-1", "only **May's**", amend=True)
    page.set_viewport_size({"width": 320, "height": 700})
    visit(page, desk, live, "#/a-1")
    expect(region(page, "Request")).to_contain_text("only May's")
    expect(region(page, "Timeline").locator(".late")).to_contain_text(["chased automatically"])
    expect(region(page, "Timeline").locator(".said", has_text="followed up")).to_contain_text("how is it going?")
    expect(region(page, "Request")).to_contain_text("chased twice")
    live.cli("reassign", "a-1", "ann")
    expect(region(page, "Request")).to_contain_text("passed to it")
    expect(region(page, "Request")).not_to_contain_text("chased")
    live.say("ann", "[a-1] I have finished"), live.row()
    button(page, "Accept as done").click()
    expect(region(page, "Result")).to_contain_text("I have finished")
    button(page, "Redo").click()
    page.get_by_role("dialog").get_by_role("textbox").first.fill("and June's")
    page.keyboard.press("Control+Enter")
    region(page, "Related work").get_by_role("link", name="a-2").click()
    expect(region(page, "Related work")).to_contain_text("Redoesa-1")
    expect(region(page, "Request")).to_contain_text("normal 1 s")
    assert page.evaluate("view.scrollWidth <= view.clientWidth")


def test_the_auditor_reads_the_page_and_is_offered_no_change(page, desk, live):
    live.say("bee", f"[{live.ask()}] I have finished")
    visit(page, desk, live, "#/a-1", "auditor")
    expect(region(page, "Latest word")).to_contain_text("I have finished")
    assert set(page.locator("#view button").all_text_contents()) == {"Raw", "Copy", "Download proof"}


def test_a_running_turn_is_watched_steered_stopped_and_resumed(page, live):
    first = [{"run": r"printf '\033[31m1 failed\033[0m'; false"}, {"hear": True}, {"run": "echo tabs"}, {"hear": True}]
    live.add_live("ann", first, ["[a-1] done: with tabs"])
    sign_in(page, live)
    go(page, f"#/{live.ask(agent='ann')}")
    running = region(page, "Running now")
    expect(running.locator(".output")).to_have_text(["1 failed"])
    expect(running.locator(".chip")).to_have_text(["failed"])
    page.get_by_label("Steer a-1").fill("use tabs")
    page.keyboard.press("Enter")
    expect(running.locator(".output")).to_have_text(["1 failed", "tabs"])
    assert "use tabs" in str(live.heard("ann"))
    expect(region(page, "Request")).to_contain_text("use tabs")
    assert axe(page) == []
    page.get_by_label("Steer a-1").fill("half a thought")
    button(page, "Stop").press("Enter")
    expect(region(page, "Request")).to_contain_text("held")
    expect(region(page, "Latest turn").get_by_label("Steer a-1")).to_have_value("half a thought")
    button(page, "Resume ann").press("Enter")
    expect(region(page, "Result")).to_contain_text("with tabs")


@pytest.mark.lengthy
def test_a_mesh_conversation_is_reached_from_the_graph_and_read(page, desk, live):
    live.add("ant")
    mesh = MeshWorld(live.path / "coop/conversations", live.home.coop).create("pair", "ant", "bee")
    mesh.do("ant", "send", "bee", f"Is it **ready**? {MARKUP}")
    visit(page, desk, live, "#/team/mesh")
    page.get_by_role("link", name="ant and bee").press("Enter")
    expect(page.locator(".markdown")).to_have_text(f"Is it ready? {MARKUP}")
    assert axe(page) == []
