"""One case, as a peer is given it and as it is marked."""

import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    """What a peer is told. It gets this as JSON in its last argument."""

    role: str
    goal: str
    backstory: str
    tasks: list[list[str]]
    """Each one's description and expected output."""
    fields: dict[str, str]
    """The JSON type of each field of the last answer, if that is typed."""
    server: list[str]

    def python_fields(self) -> dict[str, Any]:
        return {name: (int if kind == "integer" else str, ...) for name, kind in self.fields.items()}


def job_of(crew: dict[str, Any], inputs: dict[str, str], log: Path) -> Job:
    """What crew.yaml makes of a case's inputs."""
    agent = crew["agents"]["agent"]
    tasks = [[inputs["task"], inputs["expected"]]]
    if "then" in inputs:
        tasks.append([inputs["then"], inputs["then_expected"]])
    properties = crew["tasks"][inputs["form"]]["output_json"]["properties"] if "form" in inputs else {}
    fields = {name: schema["type"] for name, schema in properties.items()}
    server = [sys.executable, str(Path(__file__).resolve().parent / "server.py"), agent["mcps"][0]["name"], str(log)]
    return Job(agent["role"], agent["goal"], agent["backstory"], tasks, fields, server)


def passes(check: dict[str, Any], answer: str, calls: list[dict[str, Any]]) -> bool:
    """As `crew eval` marks it, for the kinds of check that these cases have."""
    match check:
        case {"matches": pattern}:
            return re.search(pattern, answer) is not None
        case {"equals": expected}:
            return bool(parsed(answer) == expected)
        case {"tool_called": "*"}:
            return bool(calls)
        case {"tool_called": [*wanted]}:
            return all(was_called(one, calls) for one in wanted)
    raise ValueError(f"a peer cannot be held to {check}")


def was_called(wanted: dict[str, Any], calls: list[dict[str, Any]]) -> bool:
    arguments = wanted.get("arguments", {}).items()
    count = sum(
        call["name"] == wanted["tool"]
        and all(str(call["arguments"].get(key)) == str(value) for key, value in arguments)
        for call in calls
    )
    return bool(count == wanted["times"]) if "times" in wanted else count > 0


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def given() -> Job:
    return Job(**json.loads(sys.argv[-1]))
