"""How fast the embedded model reads and writes, beside a server that has the same model."""

import json
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from trial import CREW, peak_megabytes, with_peak_memory

NOTES = "".join(f"On day {day} the keeper lit the lamp and counted the ships. " for day in range(1, 31))
TOKENS_TO_WRITE = 64


@dataclass(frozen=True)
class Speed:
    """Tokens a second, and the peak memory of the `crew` process."""

    reads: float
    writes: float
    gigabytes: float


def project(llm: dict[str, object]) -> dict[str, object]:
    """The first task loads the model. The second starts with the time, so that no cache helps with it."""
    return {
        "llm": {**llm, "temperature": 0, "max_tokens": TOKENS_TO_WRITE},
        "agents": {"teller": {"role": "Storyteller", "goal": "Do as you are asked", "backstory": "Willing."}},
        "tasks": {
            "load": {"description": "Say hello.", "expected_output": "One word."},
            "tell": {"description": f"{time.time()} {NOTES}", "expected_output": "A long story.", "context": []},
        },
    }


def measure(llm: dict[str, object]) -> Speed:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "crew.yaml").write_text(json.dumps(project(llm)))
        command = with_peak_memory([CREW, "run", "--quiet", "--no-journal", "--events", "/dev/stdout"])
        first_seen: dict[str, float] = {}
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as crew:
            for event in (json.loads(line) for line in crew.stdout or [] if line.startswith('{"type"')):
                if event.get("task") == "tell":
                    first_seen.setdefault(event["type"], time.time())
                if event["type"] == "model_replied":
                    usage = event["usage"]
        if crew.returncode != 0:
            raise SystemExit(f"the run on {llm} failed")
        read = usage["prompt_tokens"] - usage["cached_prompt_tokens"]
        return Speed(
            reads=read / (first_seen["text"] - first_seen["task_started"]),
            writes=(usage["completion_tokens"] - 1) / (first_seen["model_replied"] - first_seen["text"]),
            gigabytes=peak_megabytes(folder) / 1e3,
        )
