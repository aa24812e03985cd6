"""What the tools' arguments have in common."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from coop_substrate.text import well_formed

Text = Annotated[str, BeforeValidator(lambda value: well_formed(value) if isinstance(value, str) else value)]
Id = Annotated[Text, Field(description="An assignment id, such as a-7.")]
Key = Annotated[
    Text | None, Field(min_length=1, max_length=500, description="Makes a retry safe: one key, one message.")
]
Citation = Annotated[Text, Field(description="A citation, or ROOM:LINE.")]


class ToolArguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)
