"""A plan goes to the target branch from the web desk alone: a real `qm up`, git and Chromium, and scripted models."""

import pytest
from playwright.sync_api import expect
from support.browser import button, in_dialog, region, sign_in
from support.changes import Shop
from support.goals import add_goal, toml_plan
from support.repositories import files_at

pytestmark = pytest.mark.slow

DELAY_MS = 500
WRITE = "echo 'total = sum(prices)' > cart.py"
REWRITE = "echo 'total = round(sum(prices))' > cart.py"


def delay_every_request(page):
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    unlimited = {"offline": False, "downloadThroughput": -1, "uploadThroughput": -1}
    session.send("Network.emulateNetworkConditions", {"latency": DELAY_MS, **unlimited})


def restart(page, live, url):
    live.cli("down")
    expect(page.locator("#stale")).to_contain_text("Not connected")
    live.up("--port", url.rpartition(":")[2])
    expect(page.locator("#stale")).to_be_hidden()


@pytest.mark.parametrize(
    ("width", "trouble"),
    [
        (390, "delay"),
        (1280, "restart"),
        *(
            pytest.param(*case, marks=pytest.mark.lengthy)
            for case in [(390, "none"), (390, "restart"), (1280, "none"), (1280, "delay"), (390, "delay and restart")]
        ),
    ],
)
def test_a_plan_is_approved_its_command_allowed_and_its_change_sent_back_landed_and_reported(
    page, live, width, trouble
):
    turns = [{"ask": WRITE}, "[a-1] done: It adds up."], [{"run": REWRITE}, "[a-2] done: It rounds."]
    live.add_live("bee", *turns, prompts="ask")
    shop = Shop(live)
    add_goal(live, toml_plan({"name": "cart", "request": "Add up the cart"}))
    page.set_viewport_size({"width": width, "height": 800})
    if "delay" in trouble:
        delay_every_request(page)
    url = sign_in(page, live)

    button(page, "Approve the plan").click()
    expect(page.locator(".need .call")).to_have_text(WRITE)
    button(page, "Allow once").click()

    region(page, "Needs you").get_by_role("link", name="Review the change").click()
    expect(page.locator(".line.added .source")).to_have_text(["total = sum(prices)"])
    expect(region(page, "Findings")).to_contain_text("Check tests passed")
    button(page, "Comment on line 1").click()
    page.keyboard.type("Round it.")
    if "restart" in trouble:
        restart(page, live, url)
    button(page, "Send back").click()
    in_dialog(page, "Send").click()

    button(page, "Show the new commit").click()
    expect(page.locator(".line.added .source")).to_have_text(["total = round(sum(prices))"])
    assert "Round it." in live.prompts("bee")[1]
    assert shop.files() == []
    button(page, "Land").click()
    in_dialog(page, "Land it").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("landed")
    assert files_at(shop.repository)["cart.py"] == "total = round(sum(prices))"

    page.get_by_role("navigation", name="Views").get_by_role("link", name="Today").click()
    digest = region(page, "Digest")
    expect(digest).to_contain_text("1 goal done")
    digest.get_by_text("Read the digest").click()
    expect(digest.get_by_role("link", name="Add up the cart")).to_be_visible()
    expect(page.locator("#view")).to_contain_text("Nothing needs you")
    assert page.evaluate("window.neverReloaded")
    if "delay" in trouble:  # It only ever makes a request slower, so a busy machine can't fail this.
        posts = "performance.getEntriesByType('resource').filter(({ name }) => name.includes('/api/'))"
        assert min(page.evaluate(f"{posts}.map(({{ duration }}) => duration)")) > DELAY_MS / 2
