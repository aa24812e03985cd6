"""The base model, field types, marks and validation that the actions' arguments share."""

from collections.abc import Collection, Mapping
from enum import Enum
from pathlib import Path
from typing import Annotated, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import nearest
from coop_substrate.formats.text import well_formed
from quartermaster.tools.principal import ANYWHERE, EVERYONE, ON_HOST, OWNER_ONLY, Role, Via


class Only(NamedTuple):
    """A mark that limits one argument to some of those who may call its action."""

    who: frozenset[Role] = EVERYONE
    via: frozenset[Via] = ANYWHERE


OWNERS = Only(who=OWNER_ONLY)
HOST_ONLY = Only(who=OWNER_ONLY, via=ON_HOST)


class InLine(Enum):
    """A mark for how a slash line gives an argument. Unmarked, a required one is a word, and any other NAME=VALUE."""

    WORD = "word"
    REST = "rest"


def _without_nul(path: Path) -> Path:
    if "\0" in str(path):
        raise ValueError("a path can't hold a NUL")
    return path


Text = Annotated[str, BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)]
Prose = Annotated[Text, InLine.REST]
FilePath = Annotated[Path, AfterValidator(_without_nul)]
Id = Annotated[Text, Field(description="Such as a-7.")]
Key = Annotated[Text | None, Field(min_length=1, max_length=500, description="Makes a retry safe.")]
IfVersion = Annotated[Text | None, Field(max_length=100, description="Refuse if its version differs.")]
Citation = Annotated[Text, Field(description="A citation, or ROOM:LINE.")]


class ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


A = TypeVar("A", bound=ToolArguments)


def limits_of(model: type[ToolArguments]) -> dict[str, Only]:
    """Return who may give each of a model's arguments."""
    return {
        name: next((mark for mark in field.metadata if isinstance(mark, Only)), Only())
        for name, field in model.model_fields.items()
    }


def validated(model: type[A], given: Mapping[str, object], hidden: Collection[str] = ()) -> A:
    """Validate an action's arguments, or raise Refusal. None stands for an argument left out.

    An argument in `hidden` is refused just as one that does not exist.
    """
    present = {name: value for name, value in given.items() if value is not None}
    unknown = next((name for name in present if name in hidden), None)
    try:
        if unknown is None:
            return model.model_validate(present)
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        unknown = str(problem["loc"][0])
        if problem["type"] != "extra_forbidden":
            why = problem["msg"].lower()
            # Pydantic words the limits of a `Text` as those of a list.
            if problem["type"] in ("too_short", "too_long") and isinstance(present.get(unknown), str):
                why = why.replace(" item", " character").replace(" after validation", "")
            raise Refusal("bad_argument", f"{unknown}: {why}. Nothing was done.") from None
    hint = nearest(unknown, [name for name in model.model_fields if name not in hidden])
    raise Refusal("bad_argument", f"{unknown}: extra inputs are not permitted. Nothing was done.{hint}")
