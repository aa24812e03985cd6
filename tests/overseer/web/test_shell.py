"""What every view of the web desk shares, and its rooms, chat, search and journal, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, axe, button, go, hold, region, show_view, sign_in, until, visit

pytestmark = pytest.mark.slow


def test_a_draft_outlasts_navigation_and_a_reload_with_its_caret(page, desk, live):
    visit(page, desk, live, "#/rooms/bee")
    box = page.get_by_label("Post in bee")
    box.fill("the folder")
    show_view(page, "#/chat")
    expect(page.get_by_label("Say something")).to_have_value("")
    page.go_back()
    box.press("Home")
    for _ in "the ":
        page.keyboard.press("ArrowRight")
    page.reload()
    expect(box).to_be_focused()
    page.keyboard.type("2025 ")
    expect(box).to_have_value("the 2025 folder")


def test_keys_meant_for_a_box_that_has_gone_are_not_shortcuts(page, desk, live):
    visit(page, desk, live, "#/rooms/bee")
    page.get_by_label("Post in bee").fill("the ")
    page.get_by_label("Post in bee").evaluate("box => box.remove()")
    page.keyboard.type("2")
    assert "chat" not in page.url
    page.keyboard.press("Escape")
    page.keyboard.type("2")
    expect(page.get_by_role("heading", name="Chat")).to_be_visible()


def test_on_a_slow_link_each_enter_is_a_message_and_they_keep_their_order(page, desk, live):
    visit(page, desk, live, "#/rooms/bee")
    held = hold(page, "**/api/room_say")
    page.get_by_label("Post in bee").focus()
    page.keyboard.type("one\ntwo\nthr")
    expect(page.locator(".unsent")).to_have_text(["Sending: one", "Sending: two"])
    for _ in range(2):
        until(page, lambda: held).pop().continue_()
    expect(page.locator(".message .text")).to_have_text(["one", "two"])
    expect(page.get_by_label("Post in bee")).to_have_value("thr")


@pytest.mark.lengthy
def test_unsent_lines_come_back_and_the_refusal_covers_nothing_and_goes_at_the_next_try(page, desk, live):
    page.set_viewport_size({"width": 390, "height": 700})
    visit(page, desk, live, "#/rooms/bee")
    held, box = hold(page, "**/api/room_say"), page.get_by_label("Post in bee")
    box.focus()
    page.keyboard.type("one\ntwo\nthree")
    until(page, lambda: held).pop().abort()
    expect(box).to_have_value("one\ntwo\nthree")
    expect(page.locator("#toast")).to_contain_text("did not answer")
    assert box.bounding_box()["y"] + box.bounding_box()["height"] <= page.locator("#toast").bounding_box()["y"]
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_be_empty()
    until(page, lambda: held)
    page.reload()
    expect(box).to_have_value("one\ntwo\nthree")


@pytest.mark.lengthy
def test_a_dialog_neither_stays_nor_opens_late_over_another_page(page, desk, live):
    live.add("ant"), live.ask(), live.ask()
    visit(page, desk, live, "#/a-1")
    button(page, "Follow up").click()
    assert axe(page) == []
    show_view(page, "#/a-2")
    expect(page.locator("dialog")).to_have_count(0)
    held = hold(page, "**/page/addressees*")
    button(page, "Delegate").click()
    until(page, lambda: held)
    page.go_back()
    expect(page.locator("#delegate[aria-busy]")).to_have_count(0)
    expect(page.locator("dialog, #toast > *")).to_have_count(0)


@pytest.mark.lengthy
def test_a_rooms_position_is_in_its_address_and_new_lines_are_announced(page, desk, live):
    live.log().write_text("".join(f"< bee> line {number}\n" for number in range(1, 301)))
    visit(page, desk, live, "#/rooms/bee")
    page.locator("[data-line='250']").evaluate("line => line.scrollIntoView()")
    expect(page).to_have_url(re.compile(r"#/rooms/bee\?at=250$"))
    show_view(page, "#/team")
    page.go_back()
    expect(page.locator("[data-line='250']")).to_be_in_viewport()
    live.say("bee", "news"), live.say("bee", "more news")
    desk.change_feed.note_room_changes({"bee"})
    button(page, "2 new lines").click()
    expect(page.get_by_text("more news")).to_be_in_viewport()
    expect(page).to_have_url(re.compile("#/rooms/bee$"))


@pytest.mark.lengthy
def test_back_restores_the_journals_search_its_scroll_and_the_as_of_time(page, desk, live):
    for number in range(25):
        live.ask(f"file receipt {number}")
    visit(page, desk, live, "#/audit")
    page.get_by_label("Words").fill("receipt")
    page.get_by_label("Kind").select_option("opened")
    expect(page.locator(".event")).to_have_count(25)
    page.get_by_role("link", name="a-1", exact=True).click()
    expect(region(page, "Timeline")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("link", name="a-1", exact=True)).to_be_in_viewport()
    expect(page.get_by_label("Words")).to_have_value("receipt")
    expect(page.get_by_label("Kind")).to_have_value("opened")
    page.get_by_role("link", name="As of a time").click()
    page.get_by_label("Time").fill("2999-01-01")
    button(page, "Show").click()
    expect(region(page, "Open then")).to_be_visible()
    page.reload()
    expect(region(page, "Open then").locator(".count")).to_have_text("25")


@pytest.mark.lengthy
def test_a_filter_changed_during_a_search_shows_its_own_results(page, desk, live):
    live.ask("count spoons"), live.ask("count forks")
    visit(page, desk, live, "#/audit")
    held = hold(page, "**/page/journal?words=spoons*")
    page.get_by_label("Words").press_sequentially("spoons\n")
    until(page, lambda: held)
    page.get_by_label("Words").fill("forks")
    page.keyboard.press("Enter")
    expect(page.locator(".event .text")).to_have_text(["count forks"])
    with page.expect_request_finished(lambda request: "spoons" in request.url):
        held.pop().continue_()
    expect(page.locator(".event .text")).to_have_text(["count forks"])


def test_one_search_leads_to_work_a_line_and_a_letter_and_its_address_can_be_shared(page, desk, live):
    live.add("ant")
    live.say("bee", f"[{live.ask('sort these. ' * 200 + 'Mind the zebra ' + MARKUP)}] done")
    live.say("ant", "I saw two zebras")
    live.coop("ant", "mail", "send", "bee", "Stripes", "The zebra is out. " + "Really. " * 100 + "The end.")
    visit(page, desk, live)
    page.keyboard.press("f")
    expect(page.get_by_label("Words")).to_be_focused()
    page.keyboard.type("zebra\n")
    expect(page.locator("mark")).to_have_text(["zebra", "zebras", "zebra"])
    expect(region(page, "Work")).to_contain_text(MARKUP)
    page.locator("summary").click()
    expect(page.get_by_text("The end.")).to_be_visible()
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    page.go_back()
    page.reload()
    region(page, "Rooms").get_by_role("link").click()
    expect(page.locator(".message.marked")).to_contain_text("I saw two zebras")


@pytest.mark.lengthy
def test_chat_is_formatted_and_a_questions_options_are_buttons_until_it_is_answered(page, live):
    live.add("bee")
    live.say("bee", "/ask " + json.dumps({"text": "Pay **$90**?", "options": ["pay", "2"], "gate": "money"}))
    sign_in(page, live)
    go(page, "#/chat")
    expect(page.get_by_role("log").locator(".text strong")).to_have_text("$90")
    button(page.get_by_role("group", name="Answer q-1"), "pay").click()
    until(page, lambda: any("answer: pay" in text for text in live.texts()))
    expect(page.get_by_role("group", name="Answer q-1")).to_have_count(0)


def test_colour_codes_carriage_returns_and_direction_overrides_are_made_readable_everywhere(page, desk, live):
    live.say("bee", f"[{live.ask()}] progress: \x1b[31mred\x1b[0m 10%\r99% \u202egnp.exe\x07")
    live.qm.fleet()
    visit(page, desk, live)
    for address in ("#/rooms/bee", "#/audit", "#/a-1"):
        show_view(page, address)
        assert "red 10%\n99% \\u202egnp.exe\\x07" in page.locator("#view").text_content()


@pytest.mark.lengthy
def test_a_long_event_is_read_whole(page, desk, live):
    live.ask("word " * 200 + "the end")
    visit(page, desk, live, "#/audit")
    button(page, "Show 507 more characters").click()
    expect(page.locator(".event").first).to_contain_text("the end")


@pytest.mark.lengthy
def test_on_the_narrowest_phone_nothing_covers_the_sign_out(page, desk, live):
    page.set_viewport_size({"width": 320, "height": 568})
    visit(page, desk, live)
    menu = page.get_by_title("Keys and signing out")
    assert menu.bounding_box()["x"] + menu.bounding_box()["width"] <= button(page, "Delegate").bounding_box()["x"]
    menu.click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()


def test_a_timezone_that_the_browser_does_not_know_still_shows_the_page(page, desk, live):
    def with_another_zone(route):  # Debian has this name, and a host may have zones that are newer than the browser.
        route.fulfill(json=route.fetch().json() | {"zone": "localtime"})

    page.route("**/page/session", with_another_zone)
    visit(page, desk, live, f"#/{live.ask()}")
    expect(page.locator(".facts time")).to_be_visible()
    page.unroute_all(behavior="ignoreErrors")
