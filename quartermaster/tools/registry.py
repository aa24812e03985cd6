"""The one list of tools. The CLI, MCP, the web desk and the Python API are interfaces over it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from quartermaster.overseer import Overseer
from quartermaster.tools import assignments, close_assignment, delegate, fleet, follow_up, heard
from quartermaster.tools.arguments import ToolArguments, validated


@dataclass(frozen=True)
class Tool:
    description: str
    arguments: type[ToolArguments]
    run: Callable[..., Any]


TOOLS = {
    module.__name__.rpartition(".")[2]: Tool(module.DESCRIPTION, module.Arguments, module.run)
    for module in (fleet, delegate, follow_up, heard, close_assignment, assignments)
}


def call(overseer: Overseer, name: str, given: Mapping[str, object]) -> Any:
    """Validate the arguments, run a tool and return its result.

    Raises Refusal or OSError, which each interface reports in its own way.
    """
    tool = TOOLS[name]
    return tool.run(overseer, validated(tool.arguments, given))
