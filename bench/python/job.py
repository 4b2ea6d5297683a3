"""The work that a peer is given, as JSON in its last argument. See src/lib.rs."""

import json
import sys
from dataclasses import dataclass

ROLE, GOAL, BACKSTORY = "Reader", "Read the files", "Careful and brief."
DESCRIPTION, EXPECTED_OUTPUT = "Read them.", "One line."


@dataclass(frozen=True)
class Job:
    base_url: str
    crews: int
    tasks: int
    max_turns: int
    server: list[str]


def given() -> Job:
    return Job(**json.loads(sys.argv[-1]))
