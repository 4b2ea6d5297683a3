"""The work in Pydantic AI: one model and one open toolset, shared by all agents."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module
from typing import Any

from job import BACKSTORY, DESCRIPTION, EXPECTED_OUTPUT, GOAL, ROLE, given

# By name, because Pydantic AI is installed apart from the tools that check this file.
pydantic_ai = import_module("pydantic_ai")
job = given()


async def crew(agents: list[Any]) -> str:
    answers: list[str] = []
    for agent in agents:
        prompt = "\n\n".join([*answers, f"Your task: {DESCRIPTION}", f"Expected output: {EXPECTED_OUTPUT}"])
        result = await agent.run(prompt, usage_limits=pydantic_ai.UsageLimits(request_limit=job.max_turns))
        answers.append(result.output)
    return answers[-1]


async def main() -> None:
    model = import_module("pydantic_ai.models.openai").OpenAIChatModel("scripted")
    async with AsyncExitStack() as stack:
        toolsets = []
        if job.server:
            transport = import_module("fastmcp.client.transports").StdioTransport(job.server[0], job.server[1:])
            toolsets.append(await stack.enter_async_context(import_module("pydantic_ai.mcp").MCPToolset(transport)))
        persona = f"Your role: {ROLE}\nYour goal: {GOAL}\nYour background: {BACKSTORY}"
        agents = [pydantic_ai.Agent(model, instructions=persona, toolsets=toolsets) for _ in range(job.tasks)]
        print("\n".join(await asyncio.gather(*(crew(agents) for _ in range(job.crews)))))


asyncio.run(main())
