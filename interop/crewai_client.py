"""Has CrewAI use a served refund desk: as a hosted crew, over A2A 0.3, and from an agent that delegates.

Usage: crewai_client.py URL TOKEN
"""

import sys
from importlib import import_module

# By name, because CrewAI is installed apart from the tools that check this file.
crewai, tools = import_module("crewai"), import_module("crewai_tools")
a2a, delegation, updates = (import_module(f"crewai.a2a{name}") for name in ("", ".utils.delegation", ".updates"))

url, token = sys.argv[1:]
hosted = tools.InvokeCrewAIAutomationTool(url, token, "Desk", "Settles complaints.")
print("hosted:", hosted._run(message="Hello"))
print("hosted:", hosted._run(message="fail"))

card, auth = f"{url}/.well-known/agent-card.json", import_module("crewai.a2a.auth").BearerTokenAuth(token=token)
for way in (updates.StreamingConfig(), updates.PollingConfig(interval=0.2)):
    asked = delegation.execute_a2a_delegation(card, auth, 30, "refund A-7", updates=way)
    last = asked["history"][-1]
    done = delegation.execute_a2a_delegation(
        card, auth, 30, "approve", updates=way, context_id=last.context_id, task_id=last.task_id
    )
    print(f"{type(way).__name__}:", asked["status"].value, done["status"].value, done.get("result"))

remote = a2a.A2AClientConfig(endpoint=card, auth=auth, trust_remote_completion_status=True)
agent = crewai.Agent(
    role="Shopper", goal="G", backstory="B", llm=crewai.LLM(model="mock", provider="openai"), a2a=remote
)
task = crewai.Task(description="Ask the desk.", expected_output="A line.", agent=agent)
print("delegated:", crewai.Crew(agents=[agent], tasks=[task]).kickoff().raw)
