"""One case in Pydantic AI. It prints the last answer as a JSON string."""

import asyncio
import json
from importlib import import_module

from case import given

# By name, because Pydantic AI is installed apart from the tools that check this file.
pydantic_ai = import_module("pydantic_ai")
job = given()


async def main() -> None:
    model = import_module("pydantic_ai.models.openai").OpenAIChatModel("real")
    transport = import_module("fastmcp.client.transports").StdioTransport(job.server[0], job.server[1:])
    typed = import_module("pydantic").create_model("Answer", **job.python_fields()) if job.fields else str
    persona = f"You are a {job.role}. {job.backstory} Your goal: {job.goal}. Use your tools to do the task."
    async with import_module("pydantic_ai.mcp").MCPToolset(transport) as toolset:
        agent = pydantic_ai.Agent(model, instructions=persona, toolsets=[toolset], output_type=typed, retries=3)
        history: list[object] = []
        for description, expected in job.tasks:
            result = await agent.run(f"{description}\n\nExpected output: {expected}", message_history=history)
            history = result.all_messages()
    print(json.dumps(result.output.model_dump_json() if job.fields else result.output))


asyncio.run(main())
