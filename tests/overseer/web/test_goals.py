"""Goals in Chromium: from a pasted checklist to the live graph."""

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, axe, button, region, show_view, visit
from support.changes import Shop
from support.goals import add_goal, chain, finish, requests_in, show_goal, toml_plan

pytestmark = pytest.mark.slow


def test_a_pasted_checklist_is_shown_and_starts_only_once_it_is_approved(page, desk, live):
    visit(page, desk, live, "#/goals")
    button(page, "New goal").click()
    page.get_by_label("Checklist or plan").fill("# Add search\n\n1. [ ] @nobody Write it")
    button(page, "Propose it").click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("nobody")
    page.get_by_label("Checklist or plan").fill(f"# Add search\n\n1. [ ] Write it\n2. [ ] Explain `{MARKUP}`")
    page.get_by_label("Budget").fill("5")
    button(page, "Propose it").click()
    expect(page.get_by_role("heading", name="Add search")).to_be_visible()
    expect(region(page, "Needs you")).to_contain_text("Start 2 steps, with a budget of $5.00?")
    page.get_by_role("link", name="Explain").click()
    expect(page.get_by_role("dialog")).to_contain_text(MARKUP)
    show_view(page, page.locator(".step .request").first.get_attribute("href"))  # As from a shared link.
    expect(page.get_by_role("dialog")).to_contain_text("Write it")
    button(page.get_by_role("dialog"), "Close").click()
    assert requests_in(live) == []
    button(page, "Approve the plan").click()
    expect(page.locator(".step .chip")).to_have_text(["working", "waiting"])
    assert requests_in(live) == ["a-1"]


@pytest.mark.lengthy
def test_a_plan_is_declined_from_today(page, desk, live):
    add_goal(live, chain(10))
    visit(page, desk, live)
    expect(page.locator(".plan li")).to_have_count(8)
    expect(page.get_by_role("link", name="See the graph, and the other 2")).to_be_visible()
    button(page, "Decline").click()
    expect(region(page, "Needs you")).to_have_count(0)
    assert (show_goal(live)["state"], requests_in(live)) == ("cancelled", [])


def test_the_graph_follows_each_step_and_the_critical_path_as_the_work_goes_on(page, desk, live):
    def critical():
        return page.locator(".step", has_text="critical").locator(".request")

    def edges(kind):
        return page.locator(f".lanes path{kind}").get_attribute("d").count("M")

    after = {"ship": ["tune", "docs"], "design": [], "index": ["design"], "tune": ["index"], "docs": ["design"]}
    add_goal(live, toml_plan(*({"name": name, "after": names} for name, names in after.items())))
    visit(page, desk, live)
    button(page, "Approve the plan").click()
    region(page, "Goals").get_by_role("link", name="Ship it").click()
    expect(critical()).to_have_text(["do design", "do index", "do tune", "do ship"])
    assert (edges(":not(.critical)"), edges(".critical")) == (5, 3)
    ids = {step["name"]: step["id"] for step in show_goal(live)["steps"]}
    finish(live, ids["design"]), finish(live, ids["index"]), finish(live, ids["docs"], "failed: no ink")
    expect(page.locator(".step .chip")).to_contain_text(["accepted", "accepted", "working", "failed", "waiting"])
    expect(page.locator(".lanes circle")).to_have_class(["good", "good", "live", "late", ""])
    expect(button(region(page, "Needs you"), f"Retry {ids['docs']}")).to_be_visible()
    assert "do design" not in critical().all_text_contents()
    assert axe(page) == []
    show_view(page, "#/g-1?show=left")
    expect(page.locator(".step .request")).to_have_text(["do tune", "do docs", "do ship"])
    show_view(page, "#/")
    expect(region(page, "Open").locator(".request")).to_have_text(["do tune"])  # Without the result that it was handed.


@pytest.mark.lengthy
def test_a_step_in_the_landing_queue_is_not_shown_as_stuck(page, desk, live):
    shop = Shop(live)
    add_goal(live, chain(1), yes=True)
    shop.done("a-1", {"cart.py": ""})
    live.qm.as_owner("land", id="a-1")
    visit(page, desk, live, "#/g-1")
    expect(page.locator(".step .chip.live")).to_have_text("to land")
