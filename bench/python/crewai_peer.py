"""The work in CrewAI, with one LLM for all agents: `crewai_peer.py mcps|adapter JOB`."""

import asyncio
import sys
from contextlib import ExitStack
from importlib import import_module
from typing import Any

from job import BACKSTORY, DESCRIPTION, EXPECTED_OUTPUT, GOAL, ROLE, given

# By name, because CrewAI is installed apart from the tools that check this file.
crewai = import_module("crewai")
job = given()
llm = crewai.LLM(model="openai/scripted", base_url=job.base_url)


def equipment(stack: ExitStack) -> dict[str, Any]:
    if not job.server:
        return {}
    server = {"command": job.server[0], "args": job.server[1:]}
    if sys.argv[1] == "mcps":
        return {"mcps": [import_module("crewai.mcp").MCPServerStdio(**server, cache_tools_list=True)]}
    adapter = import_module("crewai_tools").MCPServerAdapter(import_module("mcp").StdioServerParameters(**server))
    return {"tools": stack.enter_context(adapter)}


def crew(tools: dict[str, Any]) -> Any:
    persona = {"goal": GOAL, "backstory": BACKSTORY, "llm": llm, "max_iter": job.max_turns}
    agents = [crewai.Agent(role=f"{ROLE} {number}", **persona, **tools) for number in range(job.tasks)]
    tasks = [crewai.Task(description=DESCRIPTION, expected_output=EXPECTED_OUTPUT, agent=agent) for agent in agents]
    return crewai.Crew(agents=agents, tasks=tasks, cache=False)


async def all_at_once(crews: list[Any]) -> list[Any]:
    return await asyncio.gather(*(one.akickoff() for one in crews))


with ExitStack() as stack:
    tools = equipment(stack)
    crews = [crew(tools) for _ in range(job.crews)]
    for output in [crews[0].kickoff()] if job.crews == 1 else asyncio.run(all_at_once(crews)):
        print(output.raw)
