"""The MCP server, which offers the tools over stdio."""

import json
import threading
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from coop_substrate.cli.streams import OutputLost
from quartermaster.desk.brains.toolbox import Toolbox
from quartermaster.tools.principal import MCP_CLIENT
from quartermaster.tools.schemas import input_schema, output_schema


def describe(toolbox: Toolbox) -> list[types.Tool]:
    """List the toolbox's tools as MCP definitions, with compact schemas."""
    described = []
    for name, tool in toolbox.tools.items():
        # MCP takes a tool to change things unless told otherwise, and asks only then whether it is destructive.
        hints = (
            types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
            if tool.reads_only
            else types.ToolAnnotations(destructive_hint=tool.destructive, open_world_hint=False)
        )
        described.append(
            types.Tool(
                name=name,
                description=tool.description,
                input_schema=input_schema(tool, toolbox.principal),
                # A brain's own few tools have results too plain to be worth the tokens.
                output_schema=output_schema(tool) if tool.allows(MCP_CLIENT) else None,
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

    first: BaseException | None = None
    try:
        anyio.run(run)
    except* OSError as failed:  # A tool's own errors are results. The library writes to a copy of stdout.
        first = failed
    while isinstance(first, BaseExceptionGroup):
        first = first.exceptions[0]
    if first:  # Raised inside `except*`, it would come out in a group before Python 3.11.4.
        raise OutputLost(getattr(first, "errno", None))
