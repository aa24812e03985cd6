"""Anthropic, OpenAI or a local OpenAI-compatible server as the brain, through pydantic-ai."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic_ai import Agent, RunUsage, Tool, UsageLimits
from pydantic_ai.models import Model

from coop_substrate.formats.errors import Refusal
from coop_substrate.formats.times import format_duration
from coop_substrate.protocol.slash_commands import TurnUsage
from quartermaster.desk.brains.briefing import Briefing
from quartermaster.desk.brains.toolbox import Toolbox
from quartermaster.desk.brains.usage import record_usage
from quartermaster.home import secret_refs
from quartermaster.home.config import BrainSettings
from quartermaster.overseer import Overseer
from quartermaster.tools.schemas import input_schema


def _model(brain: BrainSettings, key: str) -> Model:
    provider, _, name = brain.model.partition(":")
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel(name, provider=AnthropicProvider(api_key=key, base_url=brain.base_url or None))
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    kind = OpenAIChatModel if provider == "openai-chat" else OpenAIResponsesModel
    return kind(name, provider=OpenAIProvider(api_key=key, base_url=brain.base_url or None))


def _tool(toolbox: Toolbox, name: str) -> Tool[None]:
    # Not handed to a thread, so that no call can still be at work once the turn has timed out.
    async def call(**arguments: Any) -> dict[str, Any]:
        return toolbox.call(name, arguments)

    tool = toolbox.tools[name]
    return Tool.from_schema(call, name, tool.description, input_schema(tool, toolbox.principal), sequential=True)


def _in_an_event_loop() -> bool:
    """Return whether an asyncio loop is running here, as it may be in a program that calls `tick()`."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def think_with_api(overseer: Overseer, briefing: Briefing) -> str:
    """Run the model through its API, and return its final text. Raise Refusal on any failure."""
    brain = overseer.config.brain
    # A local server wants no key, but the client insists on one.
    key = secret_refs.reveal(overseer.home, brain.api_key) if brain.api_key else "none"
    toolbox, used = Toolbox.for_model(overseer, briefing.turn), RunUsage()  # The run adds to it, request by request.

    async def run() -> str:
        tools = [_tool(toolbox, name) for name in toolbox.tools]
        agent: Agent[None, str | None] = Agent(
            _model(brain, key), output_type=[str, None], instructions=briefing.charter, tools=tools
        )
        async with asyncio.timeout(brain.timeout.total_seconds()), agent:
            return (
                await agent.run(briefing.prompt, usage=used, usage_limits=UsageLimits(request_limit=brain.steps + 2))
            ).output or ""

    try:
        if not _in_an_event_loop():
            return asyncio.run(run())
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, run()).result()
    except TimeoutError:
        raise Refusal("brain_down", f"it took longer than {format_duration(brain.timeout)}.") from None
    except Exception as error:  # Each client has its own exception types, and all mean the same to the owner.
        raise Refusal(
            "brain_down", (str(error) or type(error).__name__).replace(key, "[key]") if brain.api_key else str(error)
        ) from None
    finally:
        record_usage(overseer, briefing, TurnUsage(used.input_tokens, used.cache_read_tokens, used.output_tokens))
