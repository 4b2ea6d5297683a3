"""Gives each contender the cases, on one real model, and prints how many each solved and at what cost in tokens."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from case import Case, Job, parsed
from meter import Meter

HERE = Path(__file__).resolve().parent
TARGET = HERE.parent.parent / "target"
PEERS = {
    "crewai": [TARGET / "bench/crewai/bin/python", HERE / "crewai_answers.py"],
    "pydantic-ai": [TARGET / "bench/pydantic-ai/bin/python", HERE / "pydantic_ai_answers.py"],
}
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


def crew_of(job: Job, server_name: str) -> dict[str, object]:
    server = {"name": server_name, "command": job.server[0], "args": job.server[1:]}
    properties = {name: {"type": kind} for name, kind in job.fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    typed = {"output_json": schema} if job.fields else {}
    tasks = {
        f"task{number}": {"description": description, "expected_output": expected, **typed}
        for number, (description, expected) in enumerate(job.tasks, start=1)
    }
    agent = {"role": job.role, "goal": job.goal, "backstory": job.backstory, "mcps": [server]}
    return {"llm": "openai/real", "agents": {"agent": agent}, "tasks": tasks}


def answer_of(contender: str, job: Job, server_name: str, folder: Path, meter: Meter) -> str:
    """It is empty if the run failed."""
    if contender in PEERS:
        command: list[str | Path] = [*PEERS[contender], json.dumps(asdict(job))]
    else:
        (folder / "crew.yaml").write_text(json.dumps(crew_of(job, server_name)))
        command = [os.environ.get("CREW", TARGET / "debug/crew"), "run", "--json", "--no-journal"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_BASE_URL": meter.base_url, **NO_TELEMETRY}
    if contender in PEERS:
        environment["OPENAI_API_KEY"] = "none"
    ran = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if ran.returncode != 0:
        print(f"  failed: {ran.stderr.strip()[-300:]!r}", file=sys.stderr)
        return ""
    return str(parsed(ran.stdout.splitlines()[-1]) if contender in PEERS else json.loads(ran.stdout)["raw"])


def attempt(contender: str, suite: dict[str, Any], name: str, meter: Meter) -> bool:
    case = Case(**suite["cases"][name])
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "changes")
        log.touch()
        server = [sys.executable, str(HERE / "server.py"), suite["server"], str(log)]
        job = Job(suite["role"], suite["goal"], suite["backstory"], case.tasks, case.fields(), server)
        answer = answer_of(contender, job, suite["server"], Path(folder), meter)
        changes = log.read_text().splitlines()
    is_solved = case.is_solved(answer, changes, meter.tally.has_called)
    mark = "solved" if is_solved else "MISSED"
    print(f"{contender} {name}: {mark}, {meter.tally.requests} requests, {changes} {answer[:300]!r}", file=sys.stderr)
    return is_solved


def score(contender: str, arguments: argparse.Namespace) -> str:
    suite = tomllib.loads((HERE / f"{arguments.cases}.toml").read_text())
    meters = {name: Meter(arguments.base_url, arguments.cache) for name in suite["cases"] if arguments.only in name}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        solved = sum(pool.map(partial(attempt, contender, suite), meters, meters.values()))
    tokens = sum(meter.tally.tokens for meter in meters.values())
    return f"| {contender} | {solved} of {len(meters)} | {tokens:,} | {tokens / max(solved, 1):,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/answers", description=__doc__)
    parser.add_argument("base_url", help="of an OpenAI-compatible server whose model is called `real`")
    parser.add_argument("--cases", choices=["tuning", "reported"], default="reported")
    parser.add_argument("--contenders", nargs="+", choices=["crewkit", *PEERS], default=["crewkit", *PEERS])
    parser.add_argument("--only", default="", help="part of the names of the cases to run")
    parser.add_argument("--cache", type=Path, help="a folder that keeps each exchange, so that none is made twice")
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at once, if the server has that many slots")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = [score(contender, arguments) for contender in arguments.contenders]
    print("| | Solved | Tokens | Tokens for each case solved |", "|---|---|---|---|", *rows, sep="\n")


main()
