"""The lines that the page is sent for patches made by real git."""

import pytest
from support.repositories import commit, git, make_repository

from quartermaster.web import diffs


@pytest.fixture
def page_of(tmp_path):
    """Return a page of the diff of one file, given as it was and as it is."""

    def make(before, after, name="a.py", start=0):
        repository = tmp_path / "repository"
        if not repository.exists():
            make_repository(repository, {name: before} if before is not None else {})
            commit(repository, {name: after})
        git(repository, "diff", "--output=../patch", "HEAD^", "HEAD")
        with open(tmp_path / "patch", "rb") as patch:
            return diffs.page_of(patch, name, start)

    return make


def rows(page):
    return [(line["kind"], line["old"], line["new"], line["text"]) for line in page["lines"]]


def test_lines_are_numbered_on_both_sides_even_those_that_look_like_headers(page_of):
    assert rows(page_of("one\n-- a/x\nthree\n", "one\n++ b/x\ndiff --git a b\nthree")) == [
        ("note", None, None, "@@ -1,3 +1,4 @@"),
        ("same", 1, 1, "one"),
        ("removed", 2, None, "-- a/x"),
        ("removed", 3, None, "three"),
        ("added", None, 2, "++ b/x"),
        ("added", None, 3, "diff --git a b"),
        ("added", None, 4, "three"),
        ("note", None, None, "No newline at end of file"),
    ]


def test_a_string_is_highlighted_across_its_lines(page_of):
    last = page_of(None, 'x = """one\nif two"""\n')["lines"][-1]
    assert last["tree"] == [{"tag": "span", "style": "string", "children": ['if two"""']}]


def test_hidden_characters_are_spelled_out_and_start_no_line(page_of):
    page = page_of(None, "a\r-b\x0c\u2028\t\u202e\u200b\x1b[8m\n")
    assert rows(page)[2:] == [("added", None, 1, "a<U+000D>-b<U+000C><U+2028>\t<U+202E><U+200B><U+001B>[8m")]
    assert page["has_hidden_characters"]


def test_a_changed_line_ending_is_marked_without_a_warning(page_of):
    page = page_of("one\n", "one\r\n")
    assert [(line["text"], line["ends_in_cr"]) for line in page["lines"][1:]] == [("one", False), ("one", True)]
    assert not page["has_hidden_characters"]


def test_a_changed_mode_is_named(page_of):
    assert [text for *_, text in rows(page_of("x\n", "#!x\n"))[:2]] == ["Was: file", "Now: executable file"]


def test_a_binary_file_says_so(page_of):
    assert rows(page_of("\0one", "\0two")) == [("note", None, None, "A binary file, which is not shown")]


def test_pages_hold_every_line_once(page_of):
    written, read, start = [f"line {number}" for number in range(600)], [], 0
    while start is not None:
        page = page_of(None, "\n".join(written) + "\n", start=start)
        read += [line["text"] for line in page["lines"] if line["kind"] == "added"]
        start = page["next"]
    assert read == written


def test_a_very_long_line_says_how_much_is_left_out(page_of):
    assert page_of(None, "x" * 6_000 + "\n")["lines"][-1]["text"].endswith("x… [1,000 more characters]")
