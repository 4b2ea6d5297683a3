"""One case in CrewAI. It prints the last answer as a JSON string."""

import json
import os
from importlib import import_module

from case import given

# By name, because CrewAI is installed apart from the tools that check this file.
crewai = import_module("crewai")
job = given()
server = import_module("mcp").StdioServerParameters(command=job.server[0], args=job.server[1:])
llm = crewai.LLM(model="openai/real", base_url=os.environ["OPENAI_BASE_URL"])

with import_module("crewai_tools").MCPServerAdapter(server) as tools:
    agent = crewai.Agent(role=job.role, goal=job.goal, backstory=job.backstory, llm=llm, tools=tools)
    typed = import_module("pydantic").create_model("Answer", **job.python_fields()) if job.fields else None
    tasks = [
        crewai.Task(description=description, expected_output=expected, agent=agent, output_pydantic=typed)
        for description, expected in job.tasks
    ]
    output = crewai.Crew(agents=[agent], tasks=tasks).kickoff()
print(json.dumps(output.pydantic.model_dump_json() if output.pydantic else output.raw))
