"""Runs flow.yaml in CrewAI with its events off, and prints its result and the seconds that its kickoff took."""

import sys
import time
from importlib import import_module

# CrewAI follows a flow by recursion.
sys.setrecursionlimit(100_000)
# By name, because CrewAI is installed apart from the tools that check this file.
flow = import_module("crewai.flow.flow").Flow.from_declaration(path="flow.yaml", suppress_flow_events=True)
began = time.perf_counter()
print(flow.kickoff(), time.perf_counter() - began)
