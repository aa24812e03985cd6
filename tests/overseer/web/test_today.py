"""Today in Chromium: its cards, its filter and the morning."""

import json
import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, axe, button, region, show_view, until, visit
from support.permissions import played_runner

pytestmark = pytest.mark.slow


def card(page, id):
    return page.get_by_role("article", name=id, exact=True)


def test_a_half_typed_answer_outlasts_a_new_question_the_filter_its_link_and_a_reload(page, desk, live):
    live.say("bee", f"[{live.ask()}] blocked: which folder?")
    for number in range(10):
        live.ask(f"count spoon {number}")
    visit(page, desk, live)
    box = page.get_by_label("Answer a-1")
    box.fill("the ")
    live.say("bee", "/ask " + json.dumps({"text": "Pay $90?", "options": ["yes", "no"]})), live.inbox()
    expect(card(page, "q-1")).to_be_visible()
    page.keyboard.type("2d")  # Each is also a shortcut.
    expect(box).to_have_value("the 2d")
    page.get_by_label("Filter").fill("spoon")
    expect(box).to_have_count(0)
    page.get_by_label("Filter").fill("")
    expect(box).to_have_value("the 2d")
    card(page, "a-1").get_by_role("link", name="file the receipts").click()
    expect(region(page, "Timeline")).to_be_visible()
    expect(box).to_have_value("the 2d")
    page.reload()
    box.press("Enter")
    until(page, lambda: "@bee [a-1] answer: the 2d" in live.texts())


@pytest.mark.lengthy
def test_a_reopened_dialog_has_every_field_as_it_was_left(page, desk, live):
    live.add("ant"), live.ask()
    visit(page, desk, live, "#/a-1")
    button(page, "Follow up").click()
    page.get_by_label("This changes the work").check()
    page.keyboard.press("Escape")
    button(page, "Delegate").click()
    agent = page.get_by_role("combobox", name="Agent")
    agent.select_option("bee")
    page.get_by_label("Due").fill("5pm")
    page.reload()
    button(page, "Delegate").click()
    expect(agent).to_have_value("bee")
    expect(page.get_by_label("Due")).to_have_value("5pm")
    page.keyboard.press("Escape")
    button(page, "Follow up").click()
    expect(page.get_by_label("This changes the work")).to_be_checked()


def test_the_filter_finds_old_work_amendments_and_the_ends_of_requests_and_back_returns_to_it(page, desk, live):
    live.say("bee", f"[{live.ask('paint the zebra')}] done")
    live.ask("sort these. " * 100 + "Mind the zebra.")
    live.qm.follow_up(live.ask("feed the cat"), "and the zebra", amend=True)
    for number in range(7):
        live.say("bee", f"[{live.ask(f'count spoon {number}')}] done")
        live.ask(f"groom zebra {number}")
    page.set_viewport_size({"width": 390, "height": 500})
    visit(page, desk, live)
    expect(region(page, "Finished")).not_to_contain_text("paint the zebra")
    page.get_by_label("Filter").press_sequentially("zebra")
    expect(region(page, "Finished").locator(".id")).to_have_text(["a-1"])
    expect(region(page, "Open").locator(".id")).to_have_text([f"a-{n}" for n in (2, *range(3, 18, 2))])
    page.get_by_role("link", name="paint the zebra").click()
    expect(region(page, "Timeline")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Filter")).to_have_value("zebra")
    expect(page.get_by_role("link", name="paint the zebra")).to_be_in_viewport()


@pytest.mark.lengthy
def test_a_card_that_was_dismissed_or_snoozed_can_be_brought_back(page, desk, live):
    live.say("bee", f"[{live.ask()}] blocked: which folder?")
    visit(page, desk, live)
    button(page, "Dismiss").click()
    expect(region(page, "Needs you")).to_have_count(0)
    button(page, "Undo").click()
    button(region(page, "Needs you"), "Snooze 1 h").click()
    page.get_by_text("1 item set aside").click()
    assert live.inbox() == []
    button(page, "Bring back").click()
    expect(region(page, "Needs you")).to_contain_text("which folder?")


@pytest.mark.lengthy
def test_an_agents_question_stays_in_sight_above_the_overseers_own(page, desk, live):
    live.add("ant")
    for year in range(2020, 2027):
        live.tell(f"prepare the tax return for {year}")  # It asks who should.
    live.say("bee", f"[{live.ask()}] blocked: which folder?")
    assert len(live.inbox()) == 8
    visit(page, desk, live)
    expect(page.get_by_role("article").first).to_contain_text("which folder?")
    button(page, "Show all 8").click()
    expect(page.get_by_role("article")).to_have_count(8)


@pytest.mark.lengthy
def test_prose_is_accepted_from_its_row_and_the_agent_that_spoke_is_shown_as_seen(page, desk, live):
    live.say("bee", f"[{live.ask('file the **receipts**')}] I have **finished**")
    visit(page, desk, live)
    button(page, "Accept").click()
    expect(page.get_by_role("dialog")).to_contain_text("I have **finished**")
    button(page, "Accept as done").click()
    expect(region(page, "Finished")).to_contain_text(re.compile('file the receipts.*: "I have finished"'))
    show_view(page, "#/agents")
    expect(card(page, "bee")).to_contain_text(re.compile("spoke .* ago"))


def test_nothing_in_a_permission_request_takes_effect_and_none_of_it_is_hidden(page, desk, live):
    text = f"echo '{MARKUP}' [a](javascript:alert(1)) \u202egnp.exe\r\x1b[8mrm -rf ~\x1b[0m\u200b"
    shown = text.translate({code: f"<U+{code:04X}>" for code in (0x202E, 0xD, 0x1B, 0x200B)})
    with played_runner(live) as cody:
        cody.ask(text, rules=(f"Bash({text})",))
        visit(page, desk, live)
        for address in ("#/", "#/a-1"):
            show_view(page, address)
            assert card(page, "p-1").locator("pre").text_content() == shown
            assert button(page, "Always").count() == 0  # Its rule is not plain to read.
            assert not set(page.locator("body").text_content()) & set("\u202e\r\x1b")
            assert page.locator("#view").locator("script, img, a[href^=javascript]").count() == 0
        assert axe(page) == []
    assert page.evaluate("window.ran") is None


def test_the_morning_has_what_ended_since_the_last_visit_and_the_spend_by_day_and_agent(page, desk, live):
    live.add("ant")
    now = live.now()
    for days_ago, nick, dollars, word in ((3, "bee", 4, "done"), (0, "bee", 1.5, "done"), (0, "ant", 0.5, "failed")):
        live.time = now - timedelta(days=days_ago)
        id = live.ask(f"spend {dollars}", nick)
        live.say(nick, f"/usage {id} cost_usd={dollars}"), live.say(nick, f"[{id}] {word}: it is gone"), live.row()
    live.time = now + timedelta(seconds=2)
    visit(page, desk, live)
    digest = region(page, "Digest")
    expect(digest.locator(".figures span")).to_have_text(["1 finished", "1 failed", "$2.00 spent"])
    expect(digest.locator(".legend span")).to_have_text(["bee $5.50", "ant $0.50"])
    heights = digest.locator("rect").evaluate_all("all => all.map((bar) => bar.height.baseVal.value)")
    assert heights == [100, 37.5, 12.5]
    page.get_by_text("Read the digest").click()
    expect(digest.locator(".request")).to_have_text(["spend 0.5", "spend 1.5"])
    page.get_by_label("Period").select_option("7d")
    expect(digest.locator(".request")).to_have_text(["spend 0.5", "spend 1.5", "spend 4"])
    page.reload()
    expect(digest.get_by_text("Cost: bee $5.50, ant $0.50.")).to_be_visible()
    assert axe(page) == []


@pytest.mark.lengthy
def test_a_visit_after_an_absence_begins_where_the_last_one_ended(page, desk, live):
    live.time = live.now() - timedelta(minutes=5)
    live.say("bee", f"[{live.ask('the old one')}] done"), live.row()
    live.time = None
    visit(page, desk, live, "#/?digest=1")
    expect(region(page, "Digest").locator(".request")).to_have_text(["the old one"])
    show_view(page, "#/schedules")
    live.say("bee", f"[{live.ask('the new one')}] done")
    page.clock.set_system_time(live.now() + timedelta(hours=1))
    show_view(page, "#/?digest=1")
    expect(region(page, "Digest").locator(".request")).to_have_text(["the new one"])
