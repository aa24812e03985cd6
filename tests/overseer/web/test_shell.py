"""What every view of the web desk shares, in Chromium: drafts, the address, dialogs and toasts."""

import pytest
from playwright.sync_api import expect
from support.browser import axe, button, go, sign_in

pytestmark = pytest.mark.slow


def test_a_draft_outlasts_navigation_and_a_reload_with_its_caret(page, live):
    live.add("bee")
    sign_in(page, live)
    go(page, "#/rooms/bee")
    box = page.get_by_label("Post in bee")
    box.fill("the folder")
    go(page, "#/chat")
    expect(page.get_by_label("Say something")).to_have_value("")
    page.go_back()
    box.focus()
    page.keyboard.press("Home")
    for _ in "the ":
        page.keyboard.press("ArrowRight")
    page.reload()
    expect(box).to_be_focused()
    page.keyboard.type("2025 ")
    expect(box).to_have_value("the 2025 folder")
    page.keyboard.press("Enter")
    expect(box).to_have_value("")
    page.reload()
    expect(box).to_have_value("")
    button(page, "Delegate").click()
    expect(page.get_by_role("dialog")).to_be_visible()
    assert axe(page) == []
    page.go_forward()
    expect(page.get_by_role("dialog")).to_have_count(0)
