"""Asks a served refund desk for a refund with the official Python MCP client, and approves it in the form.

Usage: elicited_client.py URL MODE
"""

import asyncio
import sys

from mcp import Client
from mcp.types import ElicitRequestParams, ElicitResult, TextContent


async def approve(context: object, params: ElicitRequestParams) -> ElicitResult:
    print("asked:", params.message)
    return ElicitResult(action="accept", content={"approve": True})


async def main(url: str, mode: str) -> None:
    async with Client(url, mode=mode, elicitation_callback=approve) as client:
        result = await client.call_tool("desk", {"message": "refund A-7"})
    print(*(block.text for block in result.content if isinstance(block, TextContent)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
