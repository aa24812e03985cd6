"""The web desk in Chromium, against a real `qm up`."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, button, go, region, serve, sign_in
from support.tmux import allow_typing
from support.world import eventually

from coop_substrate.rooms.presence import show

pytestmark = pytest.mark.slow


def ask_owner(live, text, options=("yes", "no")):
    live.say("bee", "/ask " + json.dumps({"text": text, "options": options, "gate": "money", "about": "a-1"}))
    live.say("bee", f"[a-1] blocked: {text}")


def test_a_notices_link_leads_through_the_sign_in_to_its_question(page, live):
    live.add("bee")
    live.ask()
    ask_owner(live, "Pay $90?")
    page.goto(f"{serve(live)}/#/q-1")
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("not a token")
    page.get_by_label("Token").fill(live.json("web", "token")["token"])
    page.keyboard.press("Enter")
    expect(page.get_by_role("article", name="q-1")).to_be_focused()
    assert page.evaluate("document.cookie") == ""
    button(page, "no").click()
    expect(region(page, "Needs you")).to_have_count(0)
    eventually(lambda: live.texts()[-1].startswith("@bee [a-1] answer: no\n"))
    live.json("web", "token", "--rotate")
    expect(page.get_by_label("Token")).to_be_visible()


def test_by_keyboard_alone_delegate_see_the_reply_and_chat(page, live):
    live.add_program("bee", "tr a-z A-Z")
    sign_in(page, live)
    page.keyboard.press("d")
    expect(page.get_by_label("Request")).to_be_focused()
    page.keyboard.type("file the receipts")
    page.keyboard.press("Tab")
    page.keyboard.type("soon\n")
    expect(page.get_by_role("dialog")).to_contain_text('"soon" is not a duration')
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("30m\n")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(region(page, "Finished")).to_contain_text("FILE THE RECEIPTS")
    assert live.row()["expect_minutes"] == 30
    page.keyboard.type("j\n")
    expect(region(page, "Result")).to_contain_text("FILE THE RECEIPTS")
    region(page, "Timeline").get_by_role("link").last.press("Enter")
    expect(page.locator(".message.marked")).to_contain_text("done: FILE THE RECEIPTS")
    page.keyboard.press("2")
    expect(page.get_by_role("heading", name="Chat")).to_be_visible()
    page.keyboard.type("/ask bee to count the spoons\n")
    expect(page.get_by_role("log")).to_contain_text("COUNT THE SPOONS")
    assert page.evaluate("window.neverReloaded")


def test_a_restart_is_announced_and_nothing_said_or_typed_meanwhile_is_lost(page, live):
    live.add("bee")
    live.ask()
    port = sign_in(page, live).rpartition(":")[2]
    go(page, "#/rooms/bee")
    expect(page.locator(".message")).to_have_count(1)
    live.cli("down")
    expect(page.locator("#stale")).to_contain_text("Not connected")
    page.get_by_label("Post in bee").fill("are you there?")
    button(page, "Send").click()
    expect(page.locator("#toast")).to_contain_text("did not answer")
    for number in range(230):  # More than one read brings.
        live.say("bee", f"[a-1] progress: step {number}")
    live.up("--port", port)
    expect(page.locator("#stale")).to_be_hidden()
    button(page, "Send").click()
    expect(page.locator(".message.mine")).to_contain_text("are you there?")
    assert page.locator(".message .text").all_text_contents() == live.texts()
    assert page.evaluate("window.neverReloaded")


def test_a_draft_outlasts_live_changes_and_work_is_answered_amended_and_cancelled(page, live):
    live.add("bee")
    live.say("bee", f"[{live.ask()}] blocked: which folder?")
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, live)
    page.get_by_label("Answer a-1").fill("the 2025")
    live.ask("long" * 200, expect_minutes=0.001)
    expect(region(page, "Late").get_by_role("meter")).to_be_visible()
    assert page.evaluate("view.scrollWidth === view.clientWidth")
    page.keyboard.type(" one\n")
    eventually(lambda: "@bee [a-1] answer: the 2025 one" in live.texts())
    go(page, "#/a-1")
    button(page, "Follow up").click()
    page.get_by_label("Message").fill("March too")
    page.get_by_label("This changes the work").check()
    button(page, "Send").click()
    expect(region(page, "Timeline")).to_contain_text("amended")
    button(page, "Cancel work").click()
    button(page, "Cancel the work").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("cancelled")
    live.log().unlink()
    go(page, "#/")
    expect(page.get_by_role("note").first).to_contain_text("Incomplete: The room bee")


def test_words_typed_before_a_question_came_are_kept_and_not_sent_as_its_answer(page, live):
    live.add("bee")
    live.ask()
    sign_in(page, live)
    go(page, "#/a-1")
    button(page, "Follow up").click()
    page.get_by_label("Message").fill("yes, go on")
    live.say("bee", "[a-1] blocked: Delete the duplicates?")
    expect(page.get_by_label("Answer a-1")).to_be_attached()
    button(page, "Send").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("has moved on")
    expect(page.get_by_label("Message")).to_have_value("yes, go on")
    button(page, "Close").click()
    page.get_by_label("Answer a-1").fill("no")
    live.say("bee", "[a-1] blocked: And the originals?")
    expect(region(page, "Needs you")).to_contain_text("Delete the duplicates? And the originals?")
    button(page, "Answer").click()
    expect(page.get_by_text('You wrote: "no"')).to_be_visible()
    assert not any("] answer" in text for text in live.texts())
    button(page, "Answer").click()
    eventually(lambda: "@bee [a-1] answer: no" in live.texts())


@pytest.mark.lengthy
def test_a_gate_is_asked_a_question_back_and_stays_shut(page, live):
    live.add("bee")
    ask_owner(live, "Email them?")
    sign_in(page, live)
    button(page, "Ask back").click()
    page.get_by_label("Question").fill("which customers?")
    button(page, "Ask").click()
    expect(region(page, "Needs you")).to_contain_text("sam: which customers?")
    live.say("bee", "[q-1] Those who ordered in May.")
    expect(region(page, "Needs you")).to_contain_text("bee: Those who ordered in May.")
    assert live.inbox() == [("q-1", "question")]


@pytest.mark.lengthy
def test_a_room_scrolls_both_ways_and_notices_being_re_made(page, live):
    live.add("bee")
    live.log().write_text("".join(f"< bee> line {number}\n" for number in range(1, 401)))
    show(live.home.coop, "bee", "claiming:3")
    sign_in(page, live)
    go(page, "#/rooms/bee")
    expect(page.get_by_role("complementary", name="Agents")).to_contain_text("claiming, ")
    expect(page.locator("[data-line='400']")).to_be_in_viewport()
    page.locator(".scroller").evaluate("box => { box.scrollTop = 0 }")
    expect(page.locator(".message")).to_have_count(160)
    expect(page.locator("[data-line='321']")).to_be_in_viewport()
    go(page, "#/rooms/bee:100")
    expect(page.locator(".message.marked")).to_contain_text("unverified")
    expect(page.locator("[data-line='100']")).to_be_in_viewport()
    page.locator(".scroller").evaluate("box => { box.scrollTop = box.scrollHeight }")
    expect(page.locator("[data-line='140']")).to_be_attached()
    go(page, "#/rooms/bee:400@0123456789ab")
    expect(page.get_by_role("note")).to_contain_text("not the message that was linked to")
    live.remake()
    live.say("bee", "a new start")
    expect(page.locator(".message .text")).to_have_text(["a new start", re.compile("^/open ")])


def test_markup_in_a_message_a_name_or_a_pane_stays_text(page, live, tmux):
    live.add("bee", role=MARKUP, tmux="workshop")
    allow_typing(live, "bee")
    live.ask(MARKUP)
    ask_owner(live, MARKUP, [MARKUP, "no"])
    (live.log().parent / "participants.txt").write_text("bee\nsam\n<script>window.ran=1</script>\n")
    sign_in(page, live)

    def check(address, where, text=MARKUP):
        go(page, address)
        expect(page.locator(where).first).to_contain_text(text)
        assert page.locator("#view :is(script, img, b)").count() == 0
        assert page.evaluate("window.ran") is None

    check("#/", "button.option")
    check("#/a-1", ".timeline")
    check("#/chat", ".chat")
    check("#/rooms/bee", ".room-head", "<script>window.ran=1</script>")
    check("#/rooms/bee", ".messages")
    check("#/audit", "ol.rows")
    check("#/rooms/<b>bold", "#stale", "<b>bold")
    check("#/agents/bee", ".heading")
    page.get_by_label("Type into the pane").fill(MARKUP)
    page.keyboard.press("Enter")
    check("#/agents/bee", "pre")


def test_the_auditor_searches_replays_verifies_and_exports_and_is_offered_no_change(page, live):
    live.add("bee")
    live.ask()
    ask_owner(live, "Pay $90?")
    sign_in(page, live, "auditor")
    for address, shown in (
        ("#/", ".need"),
        ("#/a-1", ".timeline"),
        ("#/rooms/bee", ".message"),
        ("#/agents/bee", ".row"),
    ):
        go(page, address)
        expect(page.locator(shown).first).to_be_visible()
        expect(page.locator("#view :is(button:not(.proof), textarea, pre), #delegate:visible")).to_have_count(0)
    go(page, "#/audit")
    page.get_by_label("Words").fill("receipts")
    button(page, "Search").click()
    expect(page.locator(".event")).to_have_count(1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert "file the receipts" in download.value.path().read_text()
    page.get_by_role("link", name="As of a time").click()
    page.get_by_label("Time").fill("2999-01-01")
    button(page, "Show").click()
    expect(region(page, "Open then")).to_contain_text("file the receipts")
    page.get_by_role("link", name="Verify").click()
    button(page, "Verify").click()
    expect(page.get_by_role("heading", name="The journal verifies")).to_be_visible()
    page.keyboard.press("?")
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.context.cookies() == []


@pytest.mark.lengthy
def test_work_whose_check_fails_can_be_accepted_anyway(page, live):
    live.add_program("bee", "wc -w")
    live.configure_table("checks", tests="false")
    live.cli("delegate", "bee", "count these", "--check", "tests")
    sign_in(page, live)
    button(page, "Accept anyway").click()
    expect(region(page, "Finished")).to_contain_text("count these")
    assert live.row()["outcome"] == "done"


@pytest.mark.lengthy
def test_a_result_is_shown_with_its_details_files_and_priority(page, live, tmp_path):
    live.add("bee")
    live.ask(priority="high")
    (tmp_path / "<b>chart.png").write_text("drawn")
    live.coop("bee", "reply", "a-1", "done", "filed", "--file", "<b>chart.png")
    live.say("bee", "/details a-1 March was missing.")
    sign_in(page, live)
    region(page, "Finished").get_by_role("link").first.click()
    expect(region(page, "Result")).to_contain_text("March was missing.")
    expect(region(page, "Files").get_by_role("link")).to_have_text("<b>chart.png")
    expect(page.locator("dl.facts")).to_contain_text("Priorityhigh")


@pytest.mark.lengthy
def test_a_dialog_closed_before_its_answer_shows_a_refusal_and_keeps_no_draft_of_what_was_sent(page, live):
    live.add("bee")
    sign_in(page, live)
    held = []
    page.route("**/api/delegate", lambda route: held.append(route))
    for due, outcome in (("whenever", "is not a time"), ("tomorrow 9am", re.compile(r"asked bee\. Due .*09:00"))):
        button(page, "Delegate").click()
        page.get_by_label("Request").fill("file them")
        page.get_by_label("Due").fill(due)
        with page.expect_request("**/api/delegate"):
            button(page, "Send").click()
        page.keyboard.press("Escape")
        expect(page.locator("dialog")).to_have_count(0)
        held.pop().continue_()
        expect(page.locator("#toast")).to_contain_text(outcome)
    button(page, "Delegate").click()
    expect(page.get_by_label("Request")).to_have_value("")


@pytest.mark.lengthy
def test_quick_arrows_all_reach_a_pane_in_order_and_a_double_enter_counts_once(page, live, tmux):
    live.add("bee", tmux="workshop")
    allow_typing(live, "bee")
    sign_in(page, live)
    go(page, "#/agents/bee")
    button(page, "Down").dblclick()
    button(page, "Enter").dblclick()
    with page.expect_response(lambda response: "end" in (response.request.post_data or "")):
        page.get_by_label("Type into the pane").fill("end")
        page.keyboard.press("Enter")
    eventually(lambda: (live.path / "typed").read_text().endswith("end\n"))
    assert (live.path / "typed").read_text() == "\x1b[B\x1b[B\nend\n"


@pytest.mark.lengthy
def test_a_mistyped_address_is_not_called_settled(page, live):
    live.add("bee")
    live.ask()
    sign_in(page, live)
    go(page, "#/A-1")
    expect(region(page, "Timeline")).to_be_visible()
    go(page, "#/room")
    expect(page.get_by_role("note")).to_contain_text("nothing at that address")


@pytest.mark.lengthy
def test_a_removed_agents_waiting_request_is_reassigned_from_its_card(page, live):
    live.add("bee"), live.add("ant")
    live.ask(agent="ant"), live.cli("delegate", "bee", "then this", "--after", "a-1")
    live.cli("agent", "remove", "bee")
    sign_in(page, live)
    page.get_by_role("article", name="a-2").get_by_role("button", name="Reassign").click()
    page.get_by_role("dialog").get_by_label("Agent").select_option("ant")
    page.get_by_role("button", name="Pass it on").click()
    expect(page.locator("article.need")).to_have_count(0)
    assert [row["agent"] for row in live.qm.assignments()["waiting"]] == ["ant"]


def test_permission_requests_are_shown_as_text_and_answered_from_their_cards(page, live):
    command = f"echo '{MARKUP}\u202e'\necho again"
    live.add_live("cody", [{"ask": command}, {"ask": "echo two"}, {"ask": "echo three"}, "[a-1] done"], prompts="ask")
    sign_in(page, live)
    live.ask("ship it", "cody")
    call = region(page, "Needs you").locator("pre")
    expect(call).to_have_text(command.replace("\u202e", "<U+202E>"))
    button(page, "Allow once").click()
    expect(region(page, "Needs you")).to_contain_text("Bash(echo two)")
    button(page, "Always").click()
    expect(call).to_have_text("echo three")
    button(page, "Deny").click()
    page.get_by_label("Reason").fill("enough")
    button(page.get_by_role("dialog"), "Deny").click()
    live.until("a-1", "closed")
    assert live.heard("cody") == ["allowed", "allowed", "denied: The owner denied this. enough"]
    assert live.json("agent", "show", "cody")["allowed_tools"] == ["Bash(echo two)"]
    assert page.evaluate("window.ran") is None
