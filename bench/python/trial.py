"""One piece of work, done once by one contender, checked and measured."""

import json
import os
import shlex
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from job import BACKSTORY, DESCRIPTION, EXPECTED_OUTPUT, GOAL, ROLE, Job

HERE = Path(__file__).resolve().parent
TARGET = HERE.parent.parent / "target"
TOOLS = TARGET / "bench"
CREW = os.environ.get("CREW", str(TARGET / "release/crew"))

CREWKIT, JOURNALLED, FLOOR, RIG = "crewkit", "crewkit, journal on", "Floor", "rig"
ON_RESPONSES = "crewkit, on Responses"
PYDANTIC_AI, CREWAI_ADAPTER, CREWAI_MCPS = "Pydantic AI", "CrewAI, adapter", "CrewAI, mcps"

PEERS: dict[str, list[str | Path]] = {
    FLOOR: [TOOLS / "release/floor"],
    RIG: [TOOLS / "release/rig"],
    PYDANTIC_AI: [TOOLS / "pydantic-ai/bin/python", HERE / "pydantic_ai_peer.py"],
    CREWAI_ADAPTER: [TOOLS / "crewai/bin/python", HERE / "crewai_peer.py", "adapter"],
    CREWAI_MCPS: [TOOLS / "crewai/bin/python", HERE / "crewai_peer.py", "mcps"],
}
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
}


@dataclass(frozen=True)
class Work:
    crews: int = 1
    tasks: int = 1
    calls: int = 0
    """In each task. With none there is no server."""
    delay_ms: int = 0
    tools: int = 1
    result_bytes: int = 200
    on_filesystem_server: bool = False


@dataclass(frozen=True)
class Reading:
    """Times are in seconds."""

    to_first_request: float
    step: float
    requests_took: float
    whole: float
    megabytes: float
    megabytes_sent: float
    server_starts: int


def ask(url: str, sent: dict[str, Any] | None = None) -> bytes:
    body, method = (json.dumps(sent).encode(), "PUT") if sent else (None, "GET")
    request = urllib.request.Request(url, body, {"content-type": "application/json"}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return bytes(response.read())


@contextmanager
def scripted_model() -> Iterator[str]:
    """Starts the model's server, and yields its URL."""
    with subprocess.Popen([TOOLS / "release/model"], stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(iter(server.stdout or [])).strip()
        finally:
            server.kill()


def script(work: Work, folder: Path) -> dict[str, Any]:
    path = str(folder / "$N.txt")
    # Not `read_text_file`: CrewAI's adapter sends null for its optional arguments, which the server refuses.
    tool, arguments = (
        ("multiple files", {"paths": [path]}) if work.on_filesystem_server else ("shelf 0,", {"path": path})
    )
    return {"calls": work.calls, "delay_ms": work.delay_ms, "tool": tool, "arguments": json.dumps(arguments)}


def prepare_server(work: Work, folder: Path) -> list[str]:
    if not work.on_filesystem_server:
        return [str(TOOLS / "release/tool"), str(work.tools), str(work.result_bytes)] if work.calls else []
    for number in range(work.calls):
        (folder / f"{number}.txt").write_text(f"contents of {number};")
    server = shlex.join([str(TOOLS / "node_modules/.bin/mcp-server-filesystem"), str(folder)])
    return ["sh", "-c", f"echo >> {shlex.quote(str(folder / 'starts'))}; exec {server}"]


def prepare_crewkit(job: Job, folder: Path, contender: str) -> list[str]:
    """Writes the project, and returns the arguments that run it."""
    mcps = [{"command": job.server[0], "args": job.server[1:]}] if job.server else []
    agent = {"goal": GOAL, "backstory": BACKSTORY, "max_iter": job.max_turns, "mcps": mcps}
    task = {"description": DESCRIPTION, "expected_output": EXPECTED_OUTPUT}
    crew = {
        "llm": {"model": "openai/scripted", "api": "responses" if contender == ON_RESPONSES else "completions"},
        "agents": {f"agent{number}": {"role": f"{ROLE} {number}", **agent} for number in range(job.tasks)},
        "tasks": {f"task{number}": {"agent": f"agent{number}", **task} for number in range(job.tasks)},
    }
    (folder / "crew.yaml").write_text(json.dumps(crew))
    (folder / "inputs.jsonl").write_text("{}\n" * job.crews)
    each = ["--each", "inputs.jsonl", "--concurrency", str(job.crews)] if job.crews > 1 else []
    return ["run", "--json", "--quiet", *each]


@contextmanager
def staged(work: Work, model: str) -> Iterator[tuple[Job, Path]]:
    """Scripts the model, and makes a folder to work in."""
    # Beside the build, because the temporary folder may be in memory, where a journal's sync is free.
    with tempfile.TemporaryDirectory(dir=TOOLS) as name:
        folder = Path(name)
        ask(f"{model}/script", script(work, folder))
        yield Job(f"{model}/v1", work.crews, work.tasks, work.calls + 2, prepare_server(work, folder)), folder


def environment(folder: Path, model: str) -> dict[str, str]:
    provider = {"OPENAI_BASE_URL": f"{model}/v1", "OPENAI_API_KEY": "none"}
    return {"PATH": os.environ["PATH"], "HOME": str(folder), **provider, **NO_TELEMETRY}


def with_peak_memory(command: Sequence[str | Path]) -> list[str | Path]:
    return ["/usr/bin/time", "--format=%M", "--output=kibibytes", *command]


def peak_megabytes(folder: Path) -> float:
    """Of the command that ran in `folder` through `with_peak_memory`."""
    return int((folder / "kibibytes").read_text()) * 1024 / 1e6


def megabytes_of(process_id: int, field: str) -> float:
    """Of a process that is running. `field` is one of those in its `status`, such as `VmRSS`."""
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


def measure(contender: str, work: Work, model: str) -> Reading:
    with staged(work, model) as (job, folder):
        if contender in PEERS:
            return timed(contender, [*PEERS[contender], json.dumps(asdict(job))], work, folder, model)
        journal = [] if contender == JOURNALLED else ["--no-journal"]
        return timed(contender, [CREW, *prepare_crewkit(job, folder, contender), *journal], work, folder, model)


def timed(contender: str, command: Sequence[str | Path], work: Work, folder: Path, model: str) -> Reading:
    began = time.time()
    ran = subprocess.run(
        with_peak_memory(command),
        cwd=folder,
        env=environment(folder, model),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    ended, tally = time.time(), json.loads(ask(f"{model}/tally"))

    check(contender, work, ran, tally)
    return Reading(
        to_first_request=tally["first_request"] - began,
        step=(tally["last_request"] - tally["first_request"]) / max(tally["requests"] - 1, 1),
        requests_took=tally["last_reply"] - tally["first_request"],
        whole=ended - began,
        megabytes=peak_megabytes(folder),
        megabytes_sent=tally["bytes"] / 1e6,
        server_starts=len((folder / "starts").read_text()) if work.on_filesystem_server else 0,
    )


def check(contender: str, work: Work, ran: subprocess.CompletedProcess[str], tally: dict[str, Any]) -> None:
    """Each crew must give the last answer, after exactly the scripted requests, each with its tool's result."""
    lines = ran.stdout.splitlines()
    if contender.startswith(CREWKIT) and ran.returncode == 0:
        lines = [json.loads(output)["raw"] for output in (lines if work.crews > 1 else [ran.stdout])]
    found = (ran.returncode, lines.count(f"answer {work.tasks};"), tally["requests"], tally["missing_results"])
    wanted = (0, work.crews, work.crews * work.tasks * (work.calls + 1), 0)
    if found != wanted:
        raise SystemExit(
            f"{contender} got {work} wrong: its exit code, answers, requests and missing results are {found}, "
            f"not {wanted}\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}"
        )
