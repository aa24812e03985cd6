"""The Team view and team work, in Chromium."""

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, button, go, region, sign_in, visit
from support.mesh_world import MeshWorld
from support.world import eventually

pytestmark = pytest.mark.slow


def test_each_part_of_team_shows_what_the_agents_did(page, live):
    for nick in ("cat", "ant", "bee"):
        live.add(nick)
    for _ in range(3):
        live.say("bee", f"[{live.ask()}] done")
    live.run("coop", "task", "open", MARKUP, "--priority", "urgent", nick="bee")
    live.coop("bee", "task", "block", "1", "the scanner")
    live.cli("karma", "fund", "10000")
    for nick, amount in (("ant", "200"), ("bee", "900"), ("cat", "100")):
        live.cli("karma", "ship", f"{nick}-unit", amount, "--by", nick)
        live.run("coop", "karma", "page", "on", nick=nick)
    mesh = MeshWorld(live.path / "coop/conversations", live.home.coop).create("pair", "ant", "bee")
    mesh.do("ant", "send", "bee", "hello")
    sign_in(page, live)
    go(page, "#/team")
    expect(page.get_by_role("article", name="bee").locator("rect")).to_have_count(3)
    page.get_by_role("link", name="Queues").click()
    expect(region(page, "Urgent")).to_contain_text(MARKUP)
    expect(region(page, "Blocked")).to_contain_text(MARKUP)
    page.get_by_role("link", name="Mesh").click()
    expect(page.locator(".graph .edge.live")).to_contain_text("ant and bee: bee's turn")
    page.get_by_role("link", name="Patrons").click()
    expect(page.locator("article h2")).to_have_text(["ant", "bee", "cat"])  # In neither order of their balances.
    page.get_by_role("link", name="Lineage").click()
    expect(page.get_by_text("Nobody has retired")).to_be_visible()
    live.run("coop", "retire", "carry on", nick="cat")
    expect(page.locator(".generations a")).to_have_text(["cat", "cat-II"])


@pytest.mark.lengthy
def test_team_work_is_delegated_and_reassigned_and_a_stranded_request_is_sent_on(page, live):
    live.cli("room", "add", "workshop")
    for nick in ("ant", "bee"):
        live.add(nick)
        live.cli("room", "invite", "workshop", nick)
    sign_in(page, live)
    button(page, "Delegate").click()
    page.get_by_role("combobox").select_option("workshop")
    page.get_by_label("Request").fill("review it")
    button(page, "Send").click()
    expect(region(page, "Open")).to_contain_text("team workshop")
    page.get_by_role("link", name="review it").click()
    button(page, "Reassign").click()
    page.get_by_role("combobox").select_option("bee")
    button(page, "Pass it on").click()
    expect(page.locator(".facts").get_by_role("link", name="bee", exact=True)).to_be_visible()
    live.cli("delegate", "ant", "announce it", "--after", "a-1")
    go(page, "#/")
    region(page, "Not asked yet").get_by_role("link", name="announce it").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("waiting")
    live.say("bee", "[a-1] failed: it does not build")
    button(page, "Go ahead").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("posted")
    assert live.texts("ant")[-1].startswith("@ant [a-2] request: announce it")


@pytest.mark.parametrize(
    ("presses", "kind", "count"),
    [
        (["Retry a-1", "Send"], "opened", 2),
        (["Skip a-1"], "opened", 3),
        (["Drop all that waits", "Drop them"], "dropped", 2),
    ],
)
@pytest.mark.lengthy
def test_stuck_work_is_decided_from_its_card(page, live, presses, kind, count):
    live.add("bee"), live.ask(), live.ask(after="a-1"), live.ask(after="a-1")
    live.say("bee", "[a-1] failed")
    sign_in(page, live)
    for label in presses:
        button(page, label).click()
    eventually(lambda: live.sql("SELECT count(*) FROM events WHERE kind = ?", kind) == [(count,)])


@pytest.mark.lengthy
def test_a_held_request_is_on_its_agents_page_and_is_shown_cancelled_once_it_is(page, live):
    live.add("bee")
    live.cli("delegate", "bee", "announce it", "--after", live.ask())
    sign_in(page, live)
    go(page, "#/agents/bee")
    expect(page.get_by_role("heading", name="bee", exact=True)).to_be_visible()
    region(page, "Not asked yet").get_by_role("link", name="announce it").click()
    expect(page.locator(".heading button:not(.proof)")).to_have_text(["Reassign", "Priority", "Cancel work"])
    button(page, "Cancel work").click()
    button(page, "Cancel the work").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("cancelled")
    expect(region(page, "Timeline")).to_contain_text("before it was asked")
    expect(page.locator(".heading button:not(.proof), #stale:visible")).to_have_count(0)


@pytest.mark.lengthy
def test_a_priority_that_an_agent_made_up_is_shown_as_text(page, desk, live):
    live.coop("bee", "task", "open", "Sort the post", "--priority", "high")
    (file,) = (live.path / "coop").rglob("*sort-the-post*")
    file.write_text(file.read_text().replace("high", "constructor"))
    visit(page, desk, live, "#/team/queues")
    expect(region(page, "Open")).to_contain_text("constructor")
