"""Drives `legwork mcp` with the official client. The binary is the only argument."""

import asyncio
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()

        async def call(tool, fails=False, **arguments):
            result = (await session.call_tool(tool, arguments)).model_dump(by_alias=True)
            assert bool(result["isError"]) == fails, result
            return result["content"][0]["text"]

        names = {tool.name for tool in (await session.list_tools()).tools}
        assert names == {"recall_memories", "store_finding", "start_task", "get_result"}, names

        await call("store_finding", content="The depot is in Bern.", tags=["sites"])
        assert "Bern" in await call("recall_memories", query="Where is the depot?")

        run_id = (await call("start_task", title="Prices", body="What changed?")).split()[-1]
        assert await call("get_result", run_id=run_id, wait_seconds=50) == "Cells got cheaper."
        assert "not found" in await call("get_result", fails=True, run_id="r_1")


asyncio.run(main())
