"""Reviewing a change on the web desk: real git, and Chromium."""

import pytest
from playwright.sync_api import expect
from support.browser import MARKUP, axe, button, in_dialog, region, visit
from support.changes import Shop
from support.repositories import commit, files_at, git, write

from quartermaster.web import changes

pytestmark = pytest.mark.slow

CART = "def total(items):\n    return sum(items)\n"


@pytest.fixture
def shop(desk, live):
    return Shop(live)


def comment(page, line, text):
    button(page, f"Comment on line {line}").first.click()
    page.keyboard.type(text)


def test_comments_go_back_as_one_rework_and_its_commit_lands(page, desk, live, shop):
    shop.make({"cart.py": CART}, reviewer="rev")
    live.say("rev", "[a-2] approve: It is **tidy**."), live.qm.tick()
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, desk, live)
    region(page, "Needs you").get_by_role("link", name="Review the change").press("Enter")
    expect(region(page, "Findings")).to_contain_text("Check tests passed")
    expect(region(page, "Findings")).to_contain_text("a-2It is tidy.")
    button(page, "Comment on line 1").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.type("Round it.")
    comment(page, 1, "Name it `net`.")
    page.reload()
    expect(page.get_by_label("Your comment on cart.py, line 2")).to_have_value("Round it.")
    assert axe(page) == []
    assert page.evaluate("view.scrollWidth <= view.clientWidth")
    first = shop.change().commit[:10]
    button(page, "Send back").press("Enter")
    page.get_by_label("Anything to add").fill("Nearly there.")
    in_dialog(page, "Send").press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("working")
    assert shop.terms("a-3").request.startswith(
        f"Nearly there.\n\nOn `cart.py`, line 1 of {first}:\n\n    def total(items):\n\nName it `net`.\n\n"
        f"On `cart.py`, line 2 of {first}:\n\n        return sum(items)\n\nRound it."
    )
    expect(page.locator("#view textarea")).to_have_count(0)
    shop.done("a-3", {"cart.py": "def net(): ...\n"})
    live.say("rev", "[a-4] approve: fine"), live.qm.tick()
    button(page, "Show the new commit").press("Enter")
    expect(page.locator(".line.added .source")).to_have_text(["def net(): ..."])
    button(page, "Land").press("Enter")
    in_dialog(page, "Land it").press("Enter")
    expect(page.get_by_role("dialog")).to_have_count(0)
    live.qm.tick()
    expect(page.get_by_role("heading", level=1)).to_contain_text("landed")
    assert files_at(shop.repository)["cart.py"] == "def net(): ..."


@pytest.mark.parametrize(
    ("decision", "verb"),
    [
        ("Send back", "Send"),
        pytest.param("Land", "Land it", marks=pytest.mark.lengthy),
        pytest.param("Discard", "Discard it", marks=pytest.mark.lengthy),
    ],
)
def test_a_decision_on_one_commit_does_not_reach_the_next(page, desk, live, shop, decision, verb):
    shop.make({"cart.py": CART})
    visit(page, desk, live, "#/changes/a-1")
    comment(page, 2, "Round it.")
    button(page, decision).click()
    live.cli("redo", "a-1", "again")
    shop.done("a-2", {"cart.py": "unseen\n"})
    for _ in range(2):
        with page.expect_response("**/api/*"):
            in_dialog(page, verb).click()
        expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("a-1")
        expect(page.locator("dialog [aria-busy]")).to_have_count(0)
    assert (shop.state(), shop.change().work.id) == ("ready", "a-2")
    page.keyboard.press("Escape")
    button(page, "Show the new commit").wait_for()
    expect(page.locator(".lines")).not_to_contain_text("unseen")
    expect(button(page, "Land")).to_have_count(0)
    button(page, "Show the new commit").click()
    expect(region(page, "Unsent comments on an earlier commit").get_by_role("textbox")).to_have_value("Round it.")


@pytest.mark.parametrize(
    ("address", "decision", "verb"),
    [("#/", "Land a-1", "Land it"), pytest.param("#/a-1", "Redo", "Send", marks=pytest.mark.lengthy)],
)
def test_a_decision_away_from_the_diff_does_not_reach_the_next_commit(page, desk, live, shop, address, decision, verb):
    shop.make({"cart.py": CART})
    visit(page, desk, live, address)
    button(page, decision).click()
    if verb == "Send":
        page.get_by_label("What to do now").fill("Round it.")
    in_dialog(page, verb).wait_for()
    live.cli("redo", "a-1", "again")
    shop.done("a-2", {"cart.py": "unseen\n"})
    in_dialog(page, verb).click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("a-1")
    assert (shop.state(), shop.change().work.id) == ("ready", "a-2")


def test_nothing_in_a_diff_or_a_file_name_takes_effect_and_the_auditor_only_reads(page, desk, live, shop):
    name = "<img src=x onerror=window.ran=1>\u202egnp.md"
    shop.make({name: f"{MARKUP}\n[a](javascript:window.ran=1) ![b]({desk.url}/b.png)\nif a\u202e\r-b\x1b[8m\n"})
    visit(page, desk, live, "#/changes/a-1", "auditor")
    expect(page.locator(".diff .path")).to_have_text("<img src=x onerror=window.ran=1><U+202E>gnp.md")
    expect(page.locator(".line.added .source").first).to_have_text(MARKUP)
    expect(page.locator(".line.added .source").last).to_have_text("if a<U+202E><U+000D>-b<U+001B>[8m")
    expect(page.locator("#view").locator("script, img, a[href^=javascript], .lines a")).to_have_count(0)
    assert not set(page.locator("#view").text_content()) & set("\u202e\r\x1b")
    assert not page.evaluate("window.ran")
    expect(page.locator("#view").get_by_role("button")).to_have_count(0)


@pytest.mark.lengthy
def test_a_large_diff_is_fetched_as_it_is_read(page, desk, live, shop):
    shop.make({f"part{number}.txt": "a line\n" * 399 + f"end of {number}\n" for number in range(9)})
    fetched = []
    page.on("request", lambda request: "/file?" in request.url and fetched.append(request.url))
    visit(page, desk, live, "#/changes/a-1")
    expect(page.locator(".line.added").first).to_be_visible()
    assert fetched == []
    page.locator("summary", has_text="9 files").press("Enter")
    page.get_by_role("button", name="part8.txt").press("Enter")
    last = page.get_by_role("group", name="part8.txt")
    expect(last.locator(".line.added").first).to_be_in_viewport()
    last.locator(".line").nth(240).scroll_into_view_if_needed()
    expect(last.locator(".line.added")).to_have_count(400)
    assert page.url.endswith("?file=part8.txt")


@pytest.mark.lengthy
def test_the_queue_is_listed_in_order_and_unfinished_work_is_read_and_discarded(page, desk, live, shop):
    shop.make({"low": ""}, priority="low"), shop.make({"urgent": ""}, priority="urgent")
    write(shop.folder(live.ask("Add half")), {"half.txt": "so far\n"})
    live.qm.as_owner("land", id="a-1"), live.qm.as_owner("land", id="a-2")
    visit(page, desk, live, "#/changes")
    expect(region(page, "Landing queue of shop").locator(".request")).to_have_text(["1. Add urgent", "2. Add low"])
    assert axe(page) == []
    page.get_by_role("link", name="Add half").click()
    button(page, "Show the work so far").click()
    expect(page.locator(".line.added .source")).to_have_text(["so far"])
    button(page, "Discard").click()
    in_dialog(page, "Discard it").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("discarded")


def test_a_renamed_file_shows_only_what_changed_in_it(desk, live, shop):
    lines = "".join(f"line {number}\n" for number in range(20))
    commit(shop.repository, {"old.txt": lines})
    shop.make({"old.txt": None, "new.txt": lines + "more\n"})
    read = desk.owner.get(f"/page/changes/a-1/files?commit={shop.change().commit}")
    assert [file["name"] for file in read["files"]] == ["old.txt → new.txt"]
    assert [line["text"] for line in read["first"]["lines"] if line["kind"] in ("added", "removed")] == ["more"]


def test_a_files_name_is_no_pattern_and_the_patch_is_a_download(desk, live, shop):
    shop.make({"*": "star\n", "plain": "plain\n"})
    query = f"commit={shop.change().commit}"
    assert desk.owner.get(f"/page/changes/a-1/file?path=*&{query}")["lines"][-1]["text"] == "star"
    assert desk.owner.get(f"/page/changes/a-1/file?path=%00&{query}")["code"] == "bad_argument"
    patch = desk.owner.fetch("GET", f"/page/changes/a-1/patch?{query}")
    assert patch.headers["content-disposition"].startswith("attachment")
    assert patch.text.strip() == git(shop.repository, "diff", "main", shop.change().commit).strip()


def test_a_conflict_is_shown_with_the_attempt_that_met_it(desk, live, shop):
    shop.make({"cart.py": CART})
    commit(shop.repository, {"cart.py": "the owner's\n"})
    live.qm.as_owner("land", id="a-1"), live.qm.tick()
    assert desk.owner.get("/page/changes/a-1")["attempts"][0]["conflicts"] == ["cart.py"]


def test_no_commit_but_the_changes_own_can_be_read(desk, live, shop):
    shop.make({"cart.py": CART})
    git(shop.repository, "switch", "-qc", "private")
    private = commit(shop.repository, {"notes.txt": "the owner's"})
    routes = [f"{route}commit={private}" for route in ("files?", "file?path=notes.txt&", "patch?")]
    assert [desk.owner.get(f"/page/changes/a-1/{route}")["code"] for route in routes] == ["moved_on"] * 3


def test_a_failed_check_is_shown_with_its_output(desk, live, shop):
    shop.make({"bad": ""})
    (check,) = desk.owner.get("/page/changes/a-1")["attempts"][0]["checks"]
    assert (check["passed"], check["output"].split()[0]) == (False, "broken")


def test_the_finished_changes_are_the_newest_that_are_over(live, shop, monkeypatch):
    for id in [live.ask(f"Add {name}", project="shop") for name in "abcd"][:3]:
        live.qm.as_owner("discard", id=id)
    monkeypatch.setattr(changes, "MAX_FINISHED", 2)
    listing = changes.listing(live.overseer, changes.ListArguments(finished=True))
    assert [change["id"] for change in listing["finished"]] == ["a-3", "a-2"]
