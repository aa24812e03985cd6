"""Turn other people's Markdown into a tree that `markdown.js` draws. It has no HTML and no image."""

import re
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from typing_extensions import TypedDict

from quartermaster.views.activity import without_colours
from quartermaster.web.highlight import Markup, Tree, highlight

MAX_FORMATTED_CHARACTERS = 100_000
_MAX_BRACKETS = 4_000  # An unmatched one costs the parser as much as fifty letters.
_MAX_DEPTH = 40  # Deeper, at 100, the parser drops text without saying so.
_PREVIEW_CHARACTERS = 300
_HOLDS_BLOCKS = ("blockquote", "ul", "li", "table", "thead", "tbody", "tr")
_BARE_LINK = re.compile(r"""(https?://[^\s<>"`\\]*[^\s<>"`\\.,;:!?')\]])""")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


_PARSER = _Parser("js-default", {"html": False, "linkify": False}).disable("image")


class Document(TypedDict):
    """A text, or the start of a long one, both as it was written and formatted."""

    text: str
    tree: Tree
    characters: int  # Of the whole text.
    is_whole: bool


def document(text: str, most: int | None = None) -> Document:
    """Format `text`, or its lines within the first `most` characters."""
    is_whole = most is None or len(text) <= most
    start = text if is_whole else text[:most].rpartition("\n")[0] or text[:most]
    return {"text": start, "tree": tree(start), "characters": len(text), "is_whole": is_whole}


def preview(text: str) -> str:
    """Return the start of `text` on one line for a row, without its markup, and with a dot between its blocks."""
    start = text[:_PREVIEW_CHARACTERS]
    blocks = (" ".join(_words(block).split()) for block in tree(start))
    return (" · ".join(filter(None, blocks)) or readable(start)) + "…" * (start != text)


def headline(request: str) -> str:
    """Return a preview of a request's first paragraph. What the overseer adds to a request comes after that."""
    return preview(request.strip().partition("\n\n")[0])


def _words(part: Markup | str) -> str:
    if isinstance(part, str):
        return part
    if part["tag"] == "ol":
        return " ".join(
            f"{number}. {_words(item)}" for number, item in enumerate(part["children"], part.get("start", 1))
        )
    return (" " if part["tag"] in _HOLDS_BLOCKS else "").join(map(_words, part["children"]))


def readable(text: str) -> str:
    """Drop colour codes, break the line at a carriage return, and spell out other controls and direction overrides."""
    return without_colours(re.sub(r"\r+\n?", "\n", text))


def tree(text: str) -> Tree:
    """Format all of `text`. Whatever is too long or too tangled to format is kept as it was written."""
    text = readable(text)
    if len(text) <= MAX_FORMATTED_CHARACTERS:
        return _formatted(text)
    cut = text.rfind("\n", 0, MAX_FORMATTED_CHARACTERS) + 1
    return [*_formatted(text[:cut]), _as_written(text[cut:])]


@lru_cache(maxsize=512)  # A page asks again at every change.
def _formatted(text: str) -> Tree:
    if text.count("[") > _MAX_BRACKETS:
        return [_as_written(text)]
    tokens = _PARSER.parse(text)
    if any(part.level > _MAX_DEPTH for token in tokens for part in (token, *(token.children or ()))):
        return [_as_written(text)]
    return _children(SyntaxTreeNode(tokens), in_link=False)


def _as_written(text: str) -> Markup:
    return {"tag": "p", "style": "as-written", "children": [text]}


def _children(parent: SyntaxTreeNode, *, in_link: bool) -> Tree:
    return [part for node in parent.children for part in _convert(node, in_link=in_link)]


def _convert(node: SyntaxTreeNode, *, in_link: bool) -> Tree:
    match node.type:
        case "text":
            text = readable(node.content)  # Again, since `&#x202E;` has only now become a character.
            return [text] if in_link else _with_links(text)
        case "softbreak" | "hardbreak":
            return ["\n"]
        case "code_inline":
            return [{"tag": "code", "children": [node.content]}]
        case "fence" | "code_block":
            return [{"tag": "pre", "children": highlight(node.content, node.info.strip().partition(" ")[0])}]
    children = _children(node, in_link=in_link or node.type == "link")
    if node.type == "inline" or node.hidden:
        return children
    element: Markup = {"tag": node.tag, "children": children}
    if "href" in node.attrs:
        element["href"] = str(node.attrs["href"])
    if "start" in node.attrs:
        element["start"] = int(node.attrs["start"])
    if "style" in node.attrs:
        element["style"] = str(node.attrs["style"]).replace("text-align:", "align-")
    return [element]


def _with_links(text: str) -> Tree:
    return [
        {"tag": "a", "href": _PARSER.normalizeLink(part), "children": [part]} if index % 2 else part
        for index, part in enumerate(_BARE_LINK.split(text))
        if part
    ]
