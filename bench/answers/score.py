"""Gives each peer the cases of tools/, on one real model, and prints how many each solved and at what cost in tokens."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from case import Job, job_of, parsed, passes
from meter import Meter

# By name, because it is installed with CrewAI, apart from the tools that check this file.
yaml = import_module("yaml")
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


def answer_of(peer: str, job: Job, folder: Path, meter: Meter) -> str:
    """It is empty if the run failed."""
    command: list[str | Path] = [*PEERS[peer], json.dumps(asdict(job))]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), **NO_TELEMETRY}
    environment |= {"OPENAI_BASE_URL": meter.base_url, "OPENAI_API_KEY": "none"}
    ran = subprocess.run(
        command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if ran.returncode != 0:
        print(f"  failed: {ran.stderr.strip()[-300:]!r}", file=sys.stderr)
        return ""
    return str(parsed(ran.stdout.splitlines()[-1]))


def attempt(peer: str, crew: dict[str, Any], cases: dict[str, Any], name: str, meter: Meter) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls")
        log.touch()
        answer = answer_of(peer, job_of(crew, cases[name]["inputs"], log), Path(folder), meter)
        calls = [json.loads(line) for line in log.read_text().splitlines()]
    is_solved = bool(answer.strip()) and all(passes(check, answer, calls) for check in cases[name]["expect"])
    mark = "solved" if is_solved else "MISSED"
    print(f"{peer} {name}: {mark}, {meter.tally.requests} requests, {answer[:300]!r}", file=sys.stderr)
    return is_solved


def score(peer: str, arguments: argparse.Namespace) -> str:
    project = HERE / "tools" / arguments.cases
    crew, suite = (yaml.safe_load((project / name).read_text()) for name in ["crew.yaml", "evals.yaml"])
    meters = {name: Meter(arguments.base_url, arguments.cache) for name in suite["cases"] if arguments.only in name}
    with ThreadPoolExecutor(arguments.jobs) as pool:
        solved = sum(pool.map(partial(attempt, peer, crew, suite["cases"]), meters, meters.values()))
    tokens = sum(meter.tally.tokens for meter in meters.values())
    return f"| {peer} | {solved} of {len(meters)} | {tokens:,} | {tokens / max(solved, 1):,.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/answers --peers", description=__doc__)
    parser.add_argument("base_url", help="of an OpenAI-compatible server whose model is called `real`")
    parser.add_argument("--cases", choices=["tuning", "reported"], default="reported")
    parser.add_argument("--peer", dest="peers", action="append", choices=PEERS, help="default: both")
    parser.add_argument("--only", default="", help="part of the names of the cases to run")
    parser.add_argument("--cache", type=Path, help="a folder that keeps each exchange, so that none is made twice")
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at once, if the server has that many slots")
    arguments = parser.parse_args()
    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    rows = [score(peer, arguments) for peer in arguments.peers or PEERS]
    print("| | Solved | Tokens | Tokens for each case solved |", "|---|---|---|---|", *rows, sep="\n")


main()
