"""What `crew serve --http` holds and costs: jobs in flight, a job beside one of `--each`, and many jobs in a row."""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trial import CREW, TOOLS, ask, megabytes_of

CLIENTS = 16
IN_FLIGHT = 1000
TIMED_JOBS = 2000
ROUNDS = 5


@contextmanager
def project(model: str, delay_ms: int = 0, pauses: bool = False, tasks: int = 1) -> Iterator[Path]:
    ask(f"{model}/script", {"calls": 0, "delay_ms": delay_ms, "tool": "", "arguments": ""})
    task = {"description": "Reply.", "expected_output": "A line.", "human_input": pauses}
    crew = {
        "llm": {"model": "openai/scripted", "base_url": f"{model}/v1"},
        "agents": {"clerk": {"role": "Clerk", "goal": "Reply", "backstory": "Brief."}},
        "tasks": {f"reply{number}": task for number in range(tasks)},
    }
    with tempfile.TemporaryDirectory(dir=TOOLS) as folder:
        Path(folder, "crew.yaml").write_text(json.dumps(crew))
        yield Path(folder)


class Server:
    def __init__(self, folder: Path, concurrency: int) -> None:
        log = folder / "log"
        with log.open("w") as stderr:
            command = [CREW, "serve", "--http", "0", "--concurrency", str(concurrency)]
            self.process = subprocess.Popen(command, cwd=folder, stderr=stderr)
        while "/mcp" not in log.read_text() and self.process.poll() is None:
            time.sleep(0.01)
        self.port = int(log.read_text().split("/mcp")[0].rsplit(":")[-1])

    def megabytes(self, field: str) -> float:
        return megabytes_of(self.process.pid, field)

    def holdings(self) -> str:
        return f"{self.megabytes('VmRSS'):.1f} MB, {len(os.listdir(f'/proc/{self.process.pid}/fd'))} descriptors"

    async def run_jobs(self, count: int, status: str) -> None:
        """Each client keeps its connection, and waits for one job before it sends the next."""
        left = iter(range(count))

        async def client() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            for _ in left:
                run = await start(reader, writer, "?wait=60")
                if run.get("status") != status:
                    raise SystemExit(f"a job is not {status}: {run}")
            writer.close()

        await asyncio.gather(*(client() for _ in range(CLIENTS)))

    async def follow_job(self) -> tuple[float, float]:
        """When its stream was open, and when it had completed."""
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        run = await start(reader, writer, "")
        writer.write(f"GET /v1/runs/{run['run_id']}/events HTTP/1.1\r\nhost: localhost\r\n\r\n".encode())
        await reader.readuntil(b"task_started")
        began = time.perf_counter()
        await reader.readuntil(b'"status":"completed"')
        writer.close()
        return began, time.perf_counter()

    async def follow_jobs(self, count: int) -> None:
        beginnings, ends = zip(*await asyncio.gather(*(self.follow_job() for _ in range(count))))
        if max(beginnings) > min(ends):
            raise SystemExit("the jobs were not all in flight at once")


async def start(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, query: str) -> Any:
    writer.write(f"POST /v1/runs{query} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 0\r\n\r\n".encode())
    head = await reader.readuntil(b"\r\n\r\n")
    return json.loads(await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0])))


@contextmanager
def serving(folder: Path, concurrency: int = CLIENTS) -> Iterator[Server]:
    server = Server(folder, concurrency)
    try:
        yield server
    finally:
        server.process.terminate()
        server.process.wait()


def seconds_by_each(model: str, tasks: int) -> float:
    with project(model, tasks=tasks) as folder:
        (folder / "inputs.jsonl").write_text("{}\n" * TIMED_JOBS)
        command = [CREW, "run", "--json", "--quiet", "--each", "inputs.jsonl", "--concurrency", str(CLIENTS)]
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        return time.perf_counter() - began


def seconds_by_http(model: str, tasks: int) -> float:
    with project(model, tasks=tasks) as folder, serving(folder) as server:
        began = time.perf_counter()
        asyncio.run(server.run_jobs(TIMED_JOBS, "completed"))
        return time.perf_counter() - began


def measure(model: str) -> list[list[str]]:
    with project(model, delay_ms=10_000) as folder, serving(folder, IN_FLIGHT) as server:
        asyncio.run(server.follow_jobs(IN_FLIGHT))
        rows = [[f"{IN_FLIGHT:,} jobs in flight, each with a stream open", f"{server.megabytes('VmHWM'):.1f} MB"]]
    for tasks, job in [(3, "three tasks"), (1, "one task")]:
        times = zip(*((seconds_by_each(model, tasks), seconds_by_http(model, tasks)) for _ in range(ROUNDS)))
        each, http = (statistics.median(seconds) / TIMED_JOBS * 1000 for seconds in times)
        rows.append([f"A job of {job}", f"{http:.2f} ms, or {http / each:.2f} times the {each:.2f} ms of `--each`"])
    for status, count in [("paused", 10_000), ("completed", 20_000)]:
        with project(model, pauses=status == "paused") as folder, serving(folder) as server:
            for done, until in [(0, count // 10), (count // 10, count)]:
                asyncio.run(server.run_jobs(until - done, status))
                rows.append([f"After {until:,} jobs that have {status}", server.holdings()])
    return rows
