"""The rest of an owner's day in Chromium: delegating, schedules, pauses, the doctor, reports and a first agent."""

import os
import shlex
import sys

import pytest
from playwright.sync_api import expect
from support.browser import axe, button, region, show_view, sign_in, visit
from support.changes import Shop
from support.world import REPO

from coop_substrate.runner.brakes import FLEET, paused_nicks
from quartermaster.web import routine

pytestmark = pytest.mark.slow


def choose(page, **choices):
    for label, value in choices.items():
        page.get_by_role("combobox", name=label).select_option(value)


def test_every_option_of_delegate_reaches_the_request_and_its_priority_can_be_changed(page, desk, live):
    shop = Shop(live)
    live.add("ant"), live.cli("karma", "fund", "1000"), live.ask(agent="ant")
    visit(page, desk, live)
    button(page, "Delegate").click()
    page.get_by_text("More options").click()
    choose(page, Agent="ant", Reviewer="rev", Check="tests", Priority="high", Project="shop")
    typed = {"Request": "add a cart", "Chase after": "45m", "Due": "2999-01-01T09:00", "Value in karma": "30"}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    page.get_by_label("After", exact=True).fill("a-1")
    expect(page.get_by_role("dialog")).to_contain_text('[checks]\ntests = "make test"')
    assert axe(page) == []
    button(page, "Send").click()
    expect(region(page, "Not asked yet")).to_contain_text("after a-1")
    live.say("ant", "[a-1] done"), live.qm.tick()
    terms, row = shop.terms("a-2"), live.row("a-2")
    assert (terms.project, terms.reviewer, terms.check, terms.value) == ("shop", "rev", "tests", 30)
    assert (row["priority"], row["expect_minutes"], row["due_at"][:16]) == ("high", 45, "2999-01-01T09:00")
    show_view(page, "#/a-2")
    button(page, "Priority").click()
    choose(page, Priority="urgent")
    button(page, "Set it").click()
    expect(region(page, "Request")).to_contain_text("Priorityurgent")
    button(page, "Reassign").click()
    expect(page.get_by_role("option")).to_have_text(["Choose an agent", "bee", "ann", "rev"])


@pytest.mark.lengthy
def test_a_schedule_is_added_and_removed(page, desk, live):
    visit(page, desk, live, "#/schedules")
    button(page, "New schedule").click()
    page.get_by_label("Request").fill("check the receipts")
    page.get_by_label("Due").fill("2h")
    page.get_by_label("When").fill("on mondays")
    button(page, "Add it").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("on mondays")
    page.get_by_label("When").fill("0 9 * * 1")
    button(page, "Add it").click()
    expect(page.locator(".task")).to_contain_text("09:00")
    (schedule,) = live.json("schedule", "list")["schedules"]
    assert [schedule[key] for key in ("cron", "request", "due")] == ["0 9 * * 1", "check the receipts", "2h"]
    button(page, f"Remove {schedule['id']}").click()
    button(page, "Remove it").click()
    expect(page.get_by_text("No schedules")).to_be_visible()


@pytest.mark.lengthy
def test_one_agent_and_the_whole_fleet_are_paused_and_resumed(page, desk, live):
    live.add_program("wc", "wc -w")
    visit(page, desk, live, "#/agents/wc")
    button(page, "Pause").click()
    button(page.get_by_role("dialog"), "Pause").click()
    expect(page.locator(".heading .presence")).to_have_text("paused")
    assert set(paused_nicks(live.home.coop)) == {"wc"}
    button(page, "Resume").click()
    expect(button(page, "Pause")).to_be_visible()
    show_view(page, "#/team")
    button(page, "Pause all").click()
    button(page, "Pause").click()
    expect(button(page, "Resume all")).to_be_visible()
    assert set(paused_nicks(live.home.coop)) == {FLEET}
    show_view(page, "#/")
    button(page, "Resume all").click()
    expect(page.get_by_text("The whole fleet is paused")).to_have_count(0)
    assert not paused_nicks(live.home.coop)


@pytest.mark.lengthy
def test_the_doctors_findings_stand_beside_a_quiet_agent_and_one_is_fixed_from_there(page, desk, live):
    live.add("cody", runtime="command", command="no-such-program")
    live.ask(agent="cody", expect_minutes=0.0001)
    visit(page, desk, live)
    findings = region(page, "Why an agent may be quiet")
    expect(findings).to_contain_text("cody can't start")
    expect(findings).to_contain_text("agent set cody --command PROGRAM")
    live.cli("pause", "cody")
    findings.get_by_role("link", name="cody").first.click()
    button(region(page, "Why it may be quiet"), "Resume cody").click()
    expect(button(page, "Pause")).to_be_visible()
    assert not paused_nicks(live.home.coop)


@pytest.mark.lengthy
def test_earlier_sweep_reports_are_read_as_they_were(page, desk, live, monkeypatch):
    monkeypatch.setattr(routine, "PAGE_REPORTS", 1)
    live.say("bee", f"[{live.ask()}] blocked: which folder?"), live.sweep()
    live.say("bee", "[a-1] done: filed in blue")
    visit(page, desk, live, "#/reports")
    button(page, "Sweep now").click()
    expect(page.get_by_text("filed in blue")).to_be_visible()
    page.get_by_role("link", name="Older reports").click()
    expect(page.get_by_text("which folder?")).to_be_visible()
    expect(page.get_by_role("link", name="Older reports")).to_have_count(0)


def test_an_empty_home_leads_to_a_first_agent_and_a_first_result(page, live, tmp_path, monkeypatch):
    stand_in = shlex.join([sys.executable, "-S", str(REPO / "tests/support/live_cli.py"), "claude"])
    (program := tmp_path / "claude").write_text(f'#!/bin/sh\ncd {shlex.quote(str(live.path))}\nexec {stand_in} "$@"')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    live.set_steps("claude", ["[a-1] done: **Hello**, sam."])
    page.set_viewport_size({"width": 390, "height": 800})
    sign_in(page, live)
    button(page, "Add an agent").click()
    page.get_by_role("combobox", name="Program").select_option(label="Claude Code")
    button(page, "Add it").click()
    button(page, "Send a first request").click()
    page.get_by_label("Request").fill("Say hello")
    button(page, "Send").click()
    region(page, "Finished").get_by_role("link", name="Say hello").click()
    expect(region(page, "Result").locator("strong")).to_have_text("Hello")
    assert live.json("agent", "show", "claude")["prompts"] == "deny"
