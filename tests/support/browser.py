"""Chromium, and short ways to act on the web desk in it."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from quartermaster.home.web_tokens import Tokens
from support.world import eventually, needs

PATIENCE_MS = 60_000
AXE = Path(__file__).parents[2] / ".tools/web/node_modules/axe-core/axe.min.js"
MARKUP = '<script>window.ran = 1</script><img src="x" onerror="window.ran = 1">'


@pytest.fixture(scope="package")
def chromium():
    """One browser for the web desk's tests. It can't outlast them: Playwright holds the thread's event loop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    needs(program, "chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(chromium):
    """Any script error or breach of the content policy fails the test."""
    with chromium.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE_MS)
        made, errors = context.new_page(), []
        made.on("pageerror", lambda error: errors.append(error))
        made.on(
            "console",
            lambda said: said.type == "error" and "Failed to load" not in said.text and errors.append(said.text),
        )
        yield made
        assert errors == []


def serve(live):
    live.up("--port", "0")
    return live.json("status")["web"]


def sign_in(page, live, role="owner"):
    url = serve(live)
    page.goto(Tokens(live.home).link(url, role))
    expect(page.get_by_role("heading", name="Today")).to_be_visible()
    assert "token" not in page.url
    page.evaluate("window.neverReloaded = true")
    return url


def show_view(page, address):
    """Go to an address, and wait until its view has been drawn."""
    page.evaluate(
        """address => new URL(address, location).href === location.href || new Promise((changed) => {
            addEventListener("hashchange", () => changed(), { once: true });
            location.hash = address;
        })""",
        address,
    )
    expect(page.locator("#view[aria-busy], #view div[aria-busy]")).to_have_count(0)


def hold(page, pattern):
    """Keep requests for this pattern from the server, and return the list of them. `continue_()` lets one go."""
    held = []
    page.route(pattern, lambda route: held.append(route))
    return held


def until(page, check):
    """Wait for something outside the page, while the browser's events are still taken in."""
    return eventually(lambda: page.evaluate("true") and check())


def go(page, address):
    page.evaluate("address => { location.hash = address }", address)


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def in_dialog(page, name):
    return button(page.get_by_role("dialog"), name)


def axe(page):
    """Return axe-core's serious and critical findings on the page as it stands, one line for each element."""
    needs(AXE.exists(), "axe-core (make lint-web)")
    if not page.evaluate("'axe' in window"):
        page.evaluate(f"() => {{ {AXE.read_text()} }}")
    violations = page.evaluate("async () => (await axe.run({ resultTypes: ['violations'] })).violations")
    return [
        f"{violation['id']} at {node['target']}: {node['failureSummary']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def visit(page, desk, live, address="#/", role="owner"):
    """Sign in at the `desk` that this process serves, and open an address. It records no room unless it is asked."""
    page.goto(Tokens(live.home).link(desk.url, role))
    expect(page.get_by_role("heading", name="Today")).to_be_visible()
    go(page, address)
