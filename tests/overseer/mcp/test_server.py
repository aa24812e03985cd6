import json

import anyio
import mcp
import pytest


@pytest.mark.slow
def test_a_long_north_star_is_served_with_its_hard_nos_first(live):
    live.home.northstar.write_text(live.home.charter() + "- **Hard no**: pushing to main, or touching production.\n")

    async def instructions():
        server = mcp.StdioServerParameters(command="qm", args=["mcp", "--home", str(live.path)], env=live.env())
        async with mcp.Client(server) as client:
            return client.instructions

    assert "touching production" in anyio.run(instructions)[:200]


@pytest.mark.slow
def test_the_official_client_drives_delegate_reply_and_close(live):
    live.add("bee")

    async def session():
        server = mcp.StdioServerParameters(command="qm", args=["mcp", "--home", str(live.path)], env=live.env())
        async with mcp.Client(server) as client:
            listing = await client.list_tools()
            tools = {tool.name: tool for tool in listing.tools}
            assert list(tools) == ["fleet", "delegate", "follow_up", "heard", "close_assignment", "assignments"]
            assert len(json.dumps(listing.model_dump(mode="json", by_alias=True, exclude_none=True))) < 8_000
            assert tools["assignments"].annotations.read_only_hint
            assert not tools["delegate"].annotations.read_only_hint
            assert "total_open" in tools["assignments"].output_schema["properties"]
            assert client.instructions == live.home.northstar.read_text()

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                assert result.is_error != result.structured_content["ok"]
                assert json.loads(result.content[0].text) == result.structured_content
                return result.structured_content

            assert (await call("fleet"))["agents"][0]["nick"] == "bee"
            assert (await call("delegate", agent="be", request="x"))["code"] == "unknown_agent"
            assert (
                'Did you mean "expect_minutes"'
                in (await call("delegate", agent="bee", request="x", expect_min=5))["reason"]
            )
            assert (await call("ask_owner", text="x"))["code"] == "unknown_tool"
            id = (await call("delegate", agent="bee", request="file the receipts", expect_minutes=5))["id"]
            assert (await call("follow_up", id=id, text="well?"))["verb"] == "chase"
            assert (await call("delegate", agent="bee", request="sum them", after=[id]))["state"] == "waiting"
            live.say("bee", "All filed. " + "x" * 9_000)
            (row,) = (await call("assignments"))["open"]
            assert row["last_word"].endswith("more characters]")
            assert (await call("heard", id=id, message=row["last_word_message"]))["repeated"]
            closed = await call("close_assignment", id=id, message=row["last_word_message"])
            assert closed["judged_by"] == "quartermaster/mcp"
            for _ in range(51):
                live.ask()
            assert (await call("assignments", include_closed=True))["bound"]["rows_omitted"] == 2

    anyio.run(session)
