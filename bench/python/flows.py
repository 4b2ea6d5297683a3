"""What a flow's method costs here and in CrewAI, on the same files, and how that grows with a flow's length."""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from trial import CREW, CREWKIT, HERE, JOURNALLED, NO_TELEMETRY, TOOLS

CREWAI = "CrewAI"


def expression(cel: str) -> dict[str, str]:
    return {"call": "expression", "expr": cel}


def chain(length: int) -> dict[str, Any]:
    later = {f"m{n}": {"listen": f"m{n - 1}", "do": expression(f"outputs.m{n - 1} + 1")} for n in range(2, length + 1)}
    return {"m1": {"start": True, "do": expression("1")}, **later}


def loop(length: int) -> dict[str, Any]:
    """Each lap is two methods."""
    route = expression(f"outputs.lap < {length} ? 'again' : 'stop'")
    return {
        "lap": {"start": True, "listen": "again", "do": expression("has(outputs.lap) ? outputs.lap + 1 : 1")},
        "decide": {"listen": "lap", "router": True, "do": route},
        "last": {"listen": "stop", "do": expression("outputs.lap")},
    }


def each(_length: int) -> dict[str, Any]:
    steps = [{"name": "next", "action": expression("item + 1")}]
    return {
        "all": {"start": True, "do": {"call": "each", "in": "state.items", "do": steps}},
        "last": {"listen": "all", "do": expression("outputs.all[size(outputs.all) - 1]")},
    }


SHAPES = {"chain": chain, "loop": loop, "each": each}


def seconds(contender: str, shape: str, length: int) -> float:
    """Ours is the whole process. CrewAI's is its kickoff alone, after its imports and after it has loaded the file."""
    state = {"type": "dict", "default": {"items": list(range(length)) if shape == "each" else []}}
    flow = {"name": shape, "state": state, "config": {"max_method_calls": length}, "methods": SHAPES[shape](length)}
    ours: list[str | Path] = [CREW, "run", "--quiet"]
    commands: dict[str, list[str | Path]] = {
        CREWKIT: [*ours, "--no-journal"],
        JOURNALLED: ours,
        CREWAI: [TOOLS / "crewai/bin/python", HERE / "crewai_flow_peer.py"],
    }
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
        Path(folder, "flow.yaml").write_text(json.dumps(flow))
        environment = {"PATH": os.environ["PATH"], "HOME": folder, **NO_TELEMETRY}
        began = time.perf_counter()
        ran = subprocess.run(commands[contender], cwd=folder, env=environment, capture_output=True, check=False)
        whole = time.perf_counter() - began
    result, *own_time = ran.stdout.decode().split() or [""]
    if (ran.returncode, result) != (0, str(length)):
        raise SystemExit(
            f"{contender} got a {shape} of {length} wrong\n{ran.stdout.decode()}{ran.stderr.decode()[-2000:]}"
        )
    return float(own_time[0]) if own_time else whole
