"""How every `qm` command reads its words: no value is dropped, and text may open with a dash."""

import re
from copy import copy
from itertools import islice
from typing import Any

from typer import TyperException
from typer.core import TyperCommand, TyperGroup, TyperOption

from coop_substrate.cli.parsing import DASH_HINT, given_twice

_OPTION = re.compile(r"(?as)--?[A-Za-z][\w-]*(?:=.*)?")
# The placeholders of the arguments that are free text.
_FREE_TEXT = {"TEXT", "[TEXT]", "REQUEST", "WORDS", "PURPOSE", "UNIT"}


def _refuse_dropped_values(command: TyperCommand | TyperGroup, context: Any, words: list[str]) -> None:
    """Fail if an option that takes one value is given two different ones. The parser would keep only the last."""
    single = [
        copy(option)
        for option in command.params
        if isinstance(option, TyperOption) and not (option.multiple or option.count)
    ]
    for option in single:
        option.multiple = True
    gatherer, names = copy(command), {option.name for option in single}
    gatherer.params = [*single, *(parameter for parameter in command.params if parameter.name not in names)]
    gathered = gatherer.make_parser(context).parse_args(list(words))[0]
    for option in single:
        if len(values := list(dict.fromkeys(gathered.get(option.name or "", ())))) > 1:
            context.fail(given_twice(option.opts[0], *values[:2]))


def _with_text_set_apart(command: TyperCommand, words: list[str]) -> list[str]:
    """Move the arguments behind `--` if one opens with a dash and can't be an option, as "- fix the tests" does."""
    options = [option for option in command.params if isinstance(option, TyperOption)]
    take_a_value = {name for option in options if not option.is_flag for name in option.opts}
    named: list[str] = []
    arguments: list[str] = []
    for word in (rest := iter(words)):
        if word == "--":
            arguments += rest
        elif _OPTION.fullmatch(word) and (" " not in word or word.partition("=")[0] in take_a_value):
            named += [word, *islice(rest, int(word in take_a_value))]
        else:
            arguments.append(word)
    lacks_a_value = bool(named) and named[-1] in take_a_value and words[-1] == named[-1]
    has_dash = any(argument.startswith("-") and argument != "-" for argument in arguments)
    return [*named, "--", *arguments] if has_dash and not lacks_a_value else words


class StrictCommand(TyperCommand):
    """A command that refuses two values for one option, and takes text that opens with a dash."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:  # The shell is completing a half-typed line.
            return super().parse_args(ctx, args)
        takes_text = any(
            parameter.metavar in _FREE_TEXT for parameter in self.params if not isinstance(parameter, TyperOption)
        )
        args = _with_text_set_apart(self, args) if takes_text else args
        try:
            _refuse_dropped_values(self, ctx, args)
        except TyperException as error:
            if takes_text and hasattr(error, "possibilities"):  # Typer does not export its error for an unknown option.
                ctx.fail(f"{error.format_message()}\n{DASH_HINT}")
            raise
        return super().parse_args(ctx, args)


class StrictGroup(TyperGroup):
    """A group of commands that refuses two values for one of its own options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_dropped_values(self, ctx, args)
        return super().parse_args(ctx, args)
