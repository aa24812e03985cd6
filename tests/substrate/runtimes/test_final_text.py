"""Reading a model's final message."""

import pytest

from coop_substrate.runtimes.final_text import adds_to, split_status_lines


@pytest.mark.parametrize(
    "line",
    [
        *("## [a-1] done: ok", "- [a-1] done: ok", "* [a-1] done: ok", "1. [a-1] done: ok", "- [x] [a-1] done: ok"),
        *("✅ [a-1] done: ok", "✔️ [a-1] done: ok", "[a-1] ✅ done: ok", "### 🎉 **[A-1] Done:** ok"),
        *("[a-1] **done:** ok", "[a-1] **done**: ok", "**[a-1]** done: ok", "`[a-1]` `done`: ok", "[a-1]: done: ok"),
        *("__[a-1] done: ok__", "*[a-1] done: ok*", "* **[a-1] done: ok**", "***[a-1] done: ok***"),
        *("`[a-1] done: ok`", "[a-1] done \u2014 ok", "@quartermaster [a-1] done: ok", "[a-1] done: ok\r"),
    ],
)
def test_a_status_line_is_read_through_its_decoration(line):
    prose, statuses = split_status_lines(f"The work.\n\n{line}")
    assert (prose, statuses["a-1"].verb, statuses["a-1"].body) == ("The work.", "done", "ok")


@pytest.mark.parametrize("line", ["[a-1] done.", "**[a-1] Done!**", "[a-1] done ✅"])
def test_a_bare_status_may_end_as_a_sentence_does(line):
    assert split_status_lines(line)[1]["a-1"].body == ""


@pytest.mark.parametrize("body", ["see `total()`", "**all** 14 of *them*", "__init__.py and _x_", "- a dash"])
def test_the_markdown_of_a_summary_is_kept(body):
    assert split_status_lines(f"## [a-1] **done:** {body}")[1]["a-1"].body == body


@pytest.mark.parametrize(
    "line",
    ["> ✅ [a-1] done", '"[a-1] done: ok"', "~~[a-1] done: ok~~", "- [ ] [a-1] done", "[a-1] done?", "[a-1] done soon"],
)
def test_a_line_that_only_mentions_a_status_is_prose(line):
    assert split_status_lines(line) == (line, {})


@pytest.mark.parametrize(
    "text", ["Noted.\n\n(no reply)", "Noted. (No reply)", "Noted.\n*(no reply)*.\n", "(no reply)\n\nNoted."]
)
def test_the_no_reply_marker_is_removed_from_beside_text(text):
    assert split_status_lines(text)[0] == "Noted."


def test_the_no_reply_marker_does_not_hide_the_status_line_before_it():
    assert list(split_status_lines("[a-1] done\n\n(no reply)")[1]) == ["a-1"]


def test_the_no_reply_marker_stays_inside_a_sentence():
    assert split_status_lines(text := "I wrote (no reply) and left.")[0] == text


@pytest.mark.parametrize(
    ("result", "final", "adds"),
    [
        ("14 filed", "All set.", False),
        ("14 filed", "✅ Done! I\u2019ve marked a-1 as complete.", False),
        ("14 filed", "I have filed 14.", False),
        ("long " * 100, "Posted the whole report, as asked above.", False),
        ("", "There are 14.", True),
        ("14 filed", "Not all.", True),
        ("long " * 100, "longer " * 100, True),
    ],
)
def test_only_a_final_text_that_tells_more_adds_to_a_result(result, final, adds):
    assert adds_to(result, final) == adds
