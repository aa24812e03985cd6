"""The base model, field types and validation that the tools' arguments share."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.names import nearest
from coop_substrate.formats.text import well_formed

Text = Annotated[str, BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)]
Id = Annotated[Text, Field(description="An assignment id, such as a-7.")]
Key = Annotated[
    Text | None, Field(min_length=1, max_length=500, description="Makes a retry safe: one key, one message.")
]
Citation = Annotated[Text, Field(description="A citation, or ROOM:LINE.")]


class ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)


A = TypeVar("A", bound=ToolArguments)


def validated(model: type[A], given: Mapping[str, object]) -> A:
    """Validate a tool's arguments, or raise Refusal. None stands for an argument left out."""
    try:
        return model.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name = str(problem["loc"][0])
        hint = nearest(name, model.model_fields) if problem["type"] == "extra_forbidden" else ""
        raise Refusal("bad_argument", f"{name}: {problem['msg'].lower()}. Nothing was done.{hint}") from None
