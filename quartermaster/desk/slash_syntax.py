"""The syntax of slash lines, such as `/redo a-3 March too`, derived from each action's arguments. No I/O.

Required arguments are words, in order, and the others are NAME=VALUE. An action's free text comes last and is taken as
it stands, so it needs no quotes.
"""

import re
from typing import Any, NamedTuple, get_args, get_origin

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import OVERSEER
from quartermaster.tools import registry
from quartermaster.tools.action import Action
from quartermaster.tools.arguments import InLine
from quartermaster.tools.principal import Principal

_OPENING = re.compile(rf"(?ai)\s*(?:@{OVERSEER}[,:]?\s*)?/([a-z][a-z_-]{{0,40}})(?:\s+|\Z)")
_QUOTED = r""""[^"]*"|'[^']*'|\u201c[^\u201d]*\u201d"""  # A phone turns quotes into curly ones.
_WORD = re.compile(rf"(?:([a-z][a-z_-]*)=)?({_QUOTED}|\S*)(?:\s+|\Z)")
_LAST_OPTION = re.compile(rf"\s([a-z][a-z_-]*)=(?:{_QUOTED}|\S*)\Z")
_OPEN_QUOTES = ('"', "'", "\u201c")


class SlashLine(NamedTuple):
    """A line that starts with a slash and a name, which need not be an action's."""

    name: str
    rest: str


def split(text: str) -> SlashLine | None:
    """Split a message into its slash name and the rest. `/agent add` and `/agent-add` both give `agent_add`."""
    if not (opening := _OPENING.match(text)):
        return None
    name, rest = opening[1].lower().replace("-", "_"), text[opening.end() :].rstrip()
    while name not in registry.NAMES and (words := rest.split(maxsplit=1)):
        longer = f"{name}_{words[0].lower().replace('-', '_')}"
        if not names_under(longer):
            break
        name, rest = longer, "".join(words[1:])
    return SlashLine(name, rest)


def names_under(prefix: str) -> list[str]:
    """Return the action of this name, or those of the group that it names, such as `agent`."""
    return [name for name in registry.NAMES if name == prefix or name.startswith(f"{prefix}_")]


class _Shape(NamedTuple):
    """How one action's arguments are written."""

    words: list[str]
    text: str | None
    options: list[str]


def _shape(action: Action[Any, Any]) -> _Shape:
    fields = action.arguments.model_fields
    text = next((name for name, field in fields.items() if InLine.REST in field.metadata), None)
    words = [
        name
        for name, field in fields.items()
        if name != text and (field.is_required() or InLine.WORD in field.metadata)
    ]
    return _Shape(words, text, [name for name in fields if name not in (*words, text)])


def usage(action: Action[Any, Any], principal: Principal, *, with_options: bool = True) -> str:
    """Return the form of an action's line, with the arguments that this caller may give."""
    shape, fields, hidden = _shape(action), action.arguments.model_fields, registry.hidden_from(principal, action)

    def placeholder(name: str) -> str:
        return name.upper() if fields[name].is_required() else f"[{name.upper()}]"

    options = [f"[{name}=]" for name in shape.options if with_options and name not in hidden and name != "key"]
    text = [placeholder(shape.text)] if shape.text else []
    return " ".join([f"/{action.name}", *map(placeholder, shape.words), *options, *text])


def parse(action: Action[Any, Any], rest: str) -> dict[str, Any]:
    """Return the arguments that the rest of a line gives, as texts and lists of texts. Raises Refusal."""
    shape, fields = _shape(action), action.arguments.model_fields
    given: dict[str, Any] = {}
    position = 0
    while position < len(rest):
        word = _WORD.match(rest, position)
        assert word  # Its last choice matches any run of characters up to a space.
        name, unfilled = (word[1] or "").replace("-", "_"), [name for name in shape.words if name not in given]
        if name not in fields and not unfilled and shape.text and shape.text not in given:
            given[shape.text] = _free_text(rest[position:], shape.options)
            break
        if name not in fields and not name:
            if not unfilled:
                raise _mistake(f'"{word[2][:40]}" is one word too many. Put quotes round a value with spaces.')
            name = unfilled[0]
        value = _unquoted(word[2])
        if value == word[2] and value.startswith(_OPEN_QUOTES):
            raise _mistake(f"The quote at {value[:40]} is not closed.")
        if name in fields and _is_list(fields[name].annotation):
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise _mistake(f'{name} is given twice, as "{given[name][:40]}" and "{value[:40]}", and takes one value.')
        position = word.end()
    return given


def _free_text(text: str, options: list[str]) -> str:
    """Return an action's free text, or refuse one that holds what was surely meant as an option."""
    if (unquoted := _unquoted(text)) != text:
        return unquoted
    if (last := _LAST_OPTION.search(text[-1_000:])) and last[1].replace("-", "_") in options:
        raise _mistake(f"Put {last[1]}= before the text or, if it is part of the text, put all of that in quotes.")
    if (first := re.match(r"--([a-z-]+)", text)) and first[1].replace("-", "_") in options:
        raise _mistake(f"Write {first[1]}=VALUE, and not {first[0]}.")
    return text


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(_QUOTED, text) else text


def _is_list(annotation: Any) -> bool:
    return any(get_origin(kind) is list for kind in (annotation, *get_args(annotation)))


def _mistake(what: str) -> Refusal:
    return Refusal("bad_argument", f"{what} Nothing was done.")
