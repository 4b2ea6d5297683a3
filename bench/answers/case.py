"""One case, as a contender is given it and as it is marked."""

import json
import re
import sys
from dataclasses import dataclass, field
from typing import Any

JSON_TYPES = {str: "string", int: "integer"}


@dataclass(frozen=True)
class Job:
    """What a contender is told. A peer gets it as JSON in its last argument."""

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


@dataclass(frozen=True)
class Case:
    tasks: list[list[str]]
    says: list[str] = field(default_factory=list)
    json: dict[str, Any] | None = None
    changes: list[str] = field(default_factory=list)
    needs_a_call: bool = False
    """For a case whose right answer could be guessed."""

    def fields(self) -> dict[str, str]:
        return {name: JSON_TYPES[type(value)] for name, value in (self.json or {}).items()}

    def is_solved(self, answer: str, changes: list[str], has_called: bool) -> bool:
        if changes != self.changes or (self.needs_a_call and not has_called) or not answer.strip():
            return False
        if self.json is not None:
            return bool(parsed(answer) == self.json)
        return all(re.search(pattern, answer, re.IGNORECASE) for pattern in self.says)


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None


def given() -> Job:
    return Job(**json.loads(sys.argv[-1]))
