"""Runs each flow's file that is named in CrewAI, and writes the methods that finished and the result to results.json."""

import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

# By name, because CrewAI is installed apart from the tools that check this file.
Flow = import_module("crewai.flow.flow").Flow


def run(path: str) -> dict[str, Any]:
    flow = Flow.from_declaration(path=path, suppress_flow_events=True)
    try:
        ending = {"result": flow.kickoff()}
    except RecursionError:
        ending = {"passed_max_method_calls": True}
    return {"methods": [[entry["method"], entry["output"]] for entry in flow._method_outputs], **ending}


Path("results.json").write_text(json.dumps([run(path) for path in sys.argv[1:]]))
