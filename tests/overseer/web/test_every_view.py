"""What must be true of every view of the web desk. The views are found by following its links, so a new one is too."""

import re

import pytest
from playwright.sync_api import expect
from support.browser import axe, show_view, visit
from support.full_home import fill

from quartermaster.home.web_tokens import Tokens
from quartermaster.web.listener import WebDesk

pytestmark = pytest.mark.slow

# Views that no link leads to, and work that would otherwise be taken for one kind of view.
TYPED_ADDRESSES = ["#/", "#/find?words=receipts", "#/audit/as-of?time=2999-01-01", "#/a-1", "#/a-3", "#/a-6"]
CONTROLS = """() => [...document.querySelectorAll("body *")].filter((element) =>
    (element.onclick || element.matches("a[href], button, input, select, textarea, summary"))
    && element.checkVisibility() && !element.disabled)"""


def kind_of(address):
    """Reduce an address to the view that it opens: `#/rooms/bee:7@f00` and `#/rooms/ant:2` are the same."""
    return re.sub(r"(?<=#/rooms/)[^:?]+|(?<=#/agents/)[^/?]+|@\w+|\d+|=[^&]*", "", address)


def every_view(page, first=TYPED_ADDRESSES):
    """Open one address of each kind that links lead to, and yield it once it is drawn."""
    waiting, seen = list(first), set(map(kind_of, first))
    for address in waiting:
        show_view(page, address)
        if "?step=" in address:  # It opens a step's request in a dialog, which would hold the focus.
            page.keyboard.press("Escape")
            expect(page.locator("dialog")).to_have_count(0)
        for link in page.locator("a[href^='#/']").evaluate_all("all => all.map((a) => a.getAttribute('href'))"):
            if kind_of(link) not in seen:
                seen.add(kind_of(link))
                waiting.append(link)
        yield address


def out_of_the_keyboards_reach(page):
    """Press Tab all the way round the page, and return the controls that it passed over or whose focus did not show."""
    page.evaluate(
        """() => {
            document.getElementById("skip").focus();
            window.reached = new Set([document.activeElement]);
            document.onkeyup = ({ target }) => getComputedStyle(target).outlineStyle !== "none" && reached.add(target);
        }"""
    )
    for _ in range(page.evaluate(f"({CONTROLS})().length + document.querySelectorAll('[tabindex=\"0\"]').length + 2")):
        page.keyboard.press("Tab")
    # The arrow keys move within a group of which only one member is a stop.
    missed = """(element) => !reached.has(element) && !element.matches("[type=radio], [tabindex='-1']")"""
    return page.evaluate(f"({CONTROLS})().filter({missed}).map((element) => element.outerHTML.slice(0, 200))")


def overflow(page):
    """Return whether the page scrolls sideways."""
    return page.evaluate("[view, document.documentElement].some((box) => box.scrollWidth > box.clientWidth)")


@pytest.mark.lengthy
def test_every_view_passes_axe_works_by_keyboard_and_fits_the_narrowest_phone(page, desk, live):
    fill(live)
    visit(page, desk, live)
    seen, faults = set(), []
    for address in every_view(page):
        found = [*axe(page), *out_of_the_keyboards_reach(page), page.locator("#stale").text_content()]
        page.set_viewport_size({"width": 320, "height": 640})
        found.append(overflow(page) and "scrolls sideways")
        page.set_viewport_size({"width": 1280, "height": 800})
        seen.add(address)
        faults += [f"{address}: {fault}" for fault in found if fault]
    assert {"#/chat", "#/team/mesh", "#/audit/verify", "#/changes", "#/changes/a-9"} < seen
    assert not faults, "\n".join(faults)


@pytest.mark.lengthy
def test_the_checks_find_a_control_that_has_no_name_and_one_that_only_a_pointer_can_press(page, desk, live):
    visit(page, desk, live, "#/audit/verify")
    page.locator("form").evaluate(
        """form => form.append(
            document.createElement("button"),
            Object.assign(document.createElement("p"), { onclick() {}, innerText: "x" })
        )"""
    )
    assert [fault.partition(" ")[0] for fault in axe(page)] == ["button-name"]
    assert out_of_the_keyboards_reach(page) == ["<p>x</p>"]


@pytest.mark.lengthy
@pytest.mark.parametrize(("scheme", "width"), [("dark", 1280), ("dark", 320), ("light", 390)])
def test_every_view_passes_axe_in_the_dark_and_on_a_phone(page, desk, live, scheme, width):
    fill(live)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, desk, live)
    assert {address: found for address in every_view(page) if (found := axe(page))} == {}


@pytest.mark.lengthy
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_sign_in_and_every_view_of_an_empty_home_pass_axe(page, live, scheme):
    page.emulate_media(color_scheme=scheme)
    with WebDesk(live.home, 0, on_failure=print) as served:
        page.goto(served.url)
        assert axe(page) == []
        page.goto(Tokens(live.home).link(served.url, "owner"))
        expect(page.get_by_role("heading", name="Today")).to_be_visible()
        assert {address: found for address in every_view(page, ["#/"]) if (found := axe(page))} == {}


@pytest.mark.lengthy
def test_nothing_that_the_auditor_can_press_on_any_view_tries_to_change_anything(page, desk, live):
    fill(live)
    visit(page, desk, live, role="auditor")
    before, answers, offered = live.footprint(), [], {}
    page.on("response", lambda response: answers.append(response))
    for address in every_view(page):
        page.locator("#view button").evaluate_all("all => all.forEach((button) => button.click())")
        offered[address] = page.locator("dialog, #view textarea:not([readonly]), #delegate:visible").count()
    assert [address for address, count in offered.items() if count] == []
    assert [answer.url for answer in answers if answer.status == 403] == []
    assert live.footprint() == before
