"""The tree in which formatted text is sent to the page, and highlighted code as such a tree.

The page builds elements from the tree, so it never parses HTML.
"""

from functools import cache
from itertools import groupby
from typing import NotRequired

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, String
from typing_extensions import TypedDict

# Some lexers take quadratic time on one long line.
MAX_LINE_CHARACTERS = 1_000
MAX_CODE_CHARACTERS = 30_000

# Each lexer, with the other names and the file extensions that stand for it.
_LANGUAGES = {
    "bash": "sh shell zsh",
    "c": "h",
    "console": "",
    "cpp": "c++ cc hpp",
    "csharp": "cs",
    "css": "",
    "diff": "patch",
    "docker": "dockerfile",
    "go": "golang",
    "html": "",
    "ini": "cfg",
    "java": "",
    "javascript": "js mjs cjs jsx",
    "json": "jsonl",
    "kotlin": "kt",
    "make": "makefile",
    "python": "py pyi python3",
    "ruby": "rb",
    "rust": "rs",
    "sql": "",
    "swift": "",
    "toml": "",
    "typescript": "ts tsx",
    "xml": "svg",
    "yaml": "yml",
}
_LEXER_NAMES = {alias: name for name, aliases in _LANGUAGES.items() for alias in (name, *aliases.split())}
_STYLES = (
    (Comment, "comment"),
    (Keyword, "keyword"),
    (String, "string"),
    (Number, "number"),
    (Name.Function, "name"),
    (Name.Class, "name"),
    (Name.Tag, "name"),
    (Generic.Inserted, "added"),
    (Generic.Deleted, "removed"),
    (Generic.Subheading, "comment"),
    (Generic.Prompt, "comment"),
)


class Markup(TypedDict):
    tag: str
    children: list["Markup | str"]
    style: NotRequired[str]  # A class of markdown.css.
    href: NotRequired[str]
    start: NotRequired[int]  # The first number of an ordered list.


Tree = list[Markup | str]


@cache
def _lexer(name: str) -> Lexer:
    return get_lexer_by_name(name, stripnl=False, ensurenl=False)


def highlight(code: str, language: str) -> Tree:
    """Split `code` into styled spans. It stays one string if it is very long, or its language is unknown."""
    name = _LEXER_NAMES.get(language.lower())
    if not name or len(code) > MAX_CODE_CHARACTERS or max(map(len, code.split("\n"))) > MAX_LINE_CHARACTERS:
        return [code]
    styled = [
        (next((style for family, style in _STYLES if kind in family), ""), text)
        for kind, text in _lexer(name).get_tokens(code)
    ]
    if "".join(text for _, text in styled) != code:  # A lexer may drop a last line that it finds unfinished.
        return [code]
    runs = ((style, "".join(text for _, text in run)) for style, run in groupby(styled, lambda pair: pair[0]))
    return [{"tag": "span", "style": style, "children": [text]} if style else text for style, text in runs]
