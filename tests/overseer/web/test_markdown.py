"""The tree that Markdown is sent to the page as."""

import pytest

from quartermaster.web.markdown import MAX_FORMATTED_CHARACTERS, preview, tree


def elements(nodes):
    for node in nodes:
        if not isinstance(node, str):
            yield node
            yield from elements(node["children"])


def text_of(nodes):
    return "".join(node if isinstance(node, str) else text_of(node["children"]) for node in nodes)


def links(text):
    return [node["href"] for node in elements(tree(text)) if node["tag"] == "a"]


def test_a_table_keeps_its_alignment_as_a_class():
    cells = [node for node in elements(tree("| a | b |\n|---|--:|\n| 1 | 2 |")) if node["tag"] == "td"]
    assert cells == [{"tag": "td", "children": ["1"]}, {"tag": "td", "children": ["2"], "style": "align-right"}]


def test_code_in_a_known_language_is_highlighted():
    assert {"tag": "span", "style": "keyword", "children": ["return"]} in elements(tree("```py\nreturn 1\n```"))


@pytest.mark.parametrize("language", ["python", "console", "diff", "json", "unheard-of"])
def test_highlighting_keeps_every_character(language):
    code = "\n\n$ x = '<b>'\n\t+ \"unfinished"
    assert text_of(tree(f"```{language}\n{code}")) == code


def test_a_list_keeps_its_first_number():
    assert tree("7. seven")[0]["start"] == 7


def test_web_and_mail_links_are_kept_and_a_bare_address_becomes_one():
    found = links("[a](https://a.example/x) <mailto:b@b.example> (see http://c.example/y?z=1).")
    assert found == ["https://a.example/x", "mailto:b@b.example", "http://c.example/y?z=1"]


@pytest.mark.parametrize(
    "address", ["javascript:alert(1)", "JaVa&#83;cript:x", "data:text/html,x", "//a.example", "/api/x", "vscode:x"]
)
def test_no_other_address_becomes_a_link(address):
    assert links(f"[a]({address}) <{address}> [b]\n\n[b]: {address}") == []


def test_html_and_images_make_no_element_of_their_own():
    found = elements(tree("<script>x</script>\n\n<img src=x> ![a](https://a.example/a.png)"))
    assert {node["tag"] for node in found} == {"p", "a"}


@pytest.mark.parametrize("text", ["\u202e", "&#x202E;", "`\u202e`", "```\n\u202e", "<https://a.example/%E2%80%AE>"])
def test_a_direction_override_is_spelled_out(text):
    assert "\\u202e" in text_of(tree(text))


def test_colour_codes_are_dropped_and_a_carriage_return_breaks_the_line():
    assert text_of(tree("10%\r\x1b[32m100%\x1b[0m\r\ndone")) == "10%\n100%\ndone"


@pytest.mark.parametrize(
    "start",
    ["[" * 50_000, ">" * 200, "- " * 200, "*a " * 600 + "b* " * 600, "x" * MAX_FORMATTED_CHARACTERS, "[a-1]: done\n"],
    ids=["brackets", "quotes", "lists", "emphasis", "length", "a tag"],
)
def test_no_text_is_lost_however_tangled_or_long(start):
    assert text_of(tree(f"{start}the end")).endswith("the end")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Add up **March**\n\nThe result of a-9:\nfine", "Add up March · The result of a-9: fine"),
        ("## Totals\n| Shop | Sum |\n|---|--:|\n| Bakery | 4 |\n\n- `a`\n- b", "Totals · Shop Sum Bakery 4 · a b"),
        ("rm *.tmp *.bak <b> \u202e", "rm *.tmp *.bak <b> \\u202e"),
        ("42. That is all", "42. That is all"),
        ("---", "---"),
        ("x" * 301, "x" * 300 + "…"),
    ],
)
def test_a_preview_is_one_line_without_markup(text, shown):
    assert preview(text) == shown
