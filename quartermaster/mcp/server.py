"""The MCP server, which offers the tools over stdio."""

import json
import threading
from importlib.metadata import version
from typing import Any, get_type_hints

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from pydantic import TypeAdapter

from quartermaster.desk.toolbox import Toolbox
from quartermaster.tools import registry
from quartermaster.tools.schemas import compact

# Catching up on the rooms records what others did, and changes nothing that the caller could be asked about.
_READ_ONLY = ("fleet", "assignments", "doctor")
_DESTRUCTIVE = ("close_assignment",)


def describe(toolbox: Toolbox) -> list[types.Tool]:
    """List the toolbox's tools as MCP definitions, with compact schemas."""
    described = []
    for name, tool in toolbox.tools.items():
        result = TypeAdapter(get_type_hints(tool.run)["return"]).json_schema() if name in registry.TOOLS else None
        hints = types.ToolAnnotations(
            read_only_hint=name in _READ_ONLY, destructive_hint=name in _DESTRUCTIVE, open_world_hint=False
        )
        described.append(
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=compact(tool.arguments.model_json_schema(), inputs=True),
                output_schema=compact(result, inputs=False) if result else None,
                annotations=hints,
            )
        )
    return described


def serve(toolbox: Toolbox, instructions: str | None) -> None:
    """Serve the toolbox on stdio, one call at a time, until the client disconnects."""
    tools, one_at_a_time = describe(toolbox), threading.Lock()

    def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        with one_at_a_time:
            return toolbox.call(name, arguments)

    async def list_tools(context: Any, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        result = await anyio.to_thread.run_sync(call, params.name, params.arguments or {})
        text = types.TextContent(type="text", text=json.dumps(result, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=result, is_error=not result["ok"])

    async def run() -> None:
        server: Server[Any] = Server(
            "quartermaster",
            version=version("quartermaster"),
            instructions=instructions,
            on_list_tools=list_tools,
            on_call_tool=call_tool,
        )
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)
