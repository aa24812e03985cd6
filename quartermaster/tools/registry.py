"""The one list of tools. The CLI and the Python API are faces over it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import ValidationError

from coop_substrate.errors import Refusal
from coop_substrate.names import nearest
from quartermaster.overseer import Overseer
from quartermaster.tools import assignments, close_assignment, delegate, fleet, follow_up, heard
from quartermaster.tools.arguments import ToolArguments

A = TypeVar("A", bound=ToolArguments)


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type[ToolArguments]
    run: Callable[..., Any]


TOOLS = {
    module.__name__.rpartition(".")[2]: Tool(module.DESCRIPTION, module.Arguments, module.run)
    for module in (fleet, delegate, follow_up, heard, close_assignment, assignments)
}


def validated(model: type[A], given: Mapping[str, object]) -> A:
    """None stands for an argument left out."""
    try:
        return model.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        problem = error.errors(include_input=False)[0]
        name = str(problem["loc"][0])
        hint = nearest(name, model.model_fields) if problem["type"] == "extra_forbidden" else ""
        raise Refusal("bad_argument", f"{name}: {problem['msg'].lower()}. Nothing was done.{hint}") from None


def call(overseer: Overseer, name: str, given: Mapping[str, object]) -> Any:
    """The tool's result. Raises Refusal or OSError; each face turns those into its own kind of no."""
    tool = TOOLS[name]
    return tool.run(overseer, validated(tool.arguments, given))
