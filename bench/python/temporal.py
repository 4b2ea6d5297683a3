"""A run on Temporal, beside a bare workflow of the same activities."""

import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from trial import TARGET, TOOLS, Reading, Work, environment, megabytes_of, prepare_crewkit, staged, timed

ON_TEMPORAL, BARE_WORKFLOW = "crewkit, on Temporal", "A bare workflow"
TEMPORAL = TARGET / "temporal/bin/temporal"
CREW = TOOLS / "crew-on-temporal"
FAST_POLLING = "history.transferProcessorMaxPollRPS=10000"
SERVERS = {
    "As it comes": [],
    "Polling fast": [FAST_POLLING],
    "And with eager activities": [FAST_POLLING, "system.enableActivityEagerExecution=true"],
}


@contextmanager
def running(command: Sequence[str | Path], folder: Path, variables: dict[str, str]) -> Iterator[int]:
    """Yields the process's id."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, cwd=folder, env=variables, stdout=quiet, stderr=quiet) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def ask_server(address: str, *arguments: str) -> Any:
    """Tries for half a minute, since the server takes a moment to start."""
    for _ in range(150):
        ran = subprocess.run(
            [TEMPORAL, *arguments, "--address", address, "-o", "json"], capture_output=True, check=False
        )
        if ran.returncode == 0:
            return json.loads(ran.stdout)
        time.sleep(0.2)
    raise SystemExit(f"Temporal does not answer: {ran.stderr.decode()}")


@contextmanager
def development_server(settings: list[str]) -> Iterator[str]:
    """On SQLite, in a file. `settings` are dynamic configuration, as `KEY=VALUE`. Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["--headless", "--ip", "127.0.0.1", "--port", str(port), "--db-filename", "temporal.db"]
    flags += [f"--dynamic-config-value={setting}" for setting in settings]
    with (
        tempfile.TemporaryDirectory(dir=TOOLS) as folder,
        running([TEMPORAL, "server", "start-dev", *flags], Path(folder), {"HOME": folder}),
    ):
        ask_server(f"127.0.0.1:{port}", "workflow", "list")
        yield f"127.0.0.1:{port}"


def measure(contender: str, work: Work, model: str, address: str) -> Reading:
    """The memory is the worker's."""
    with staged(work, model) as (job, folder):
        if contender == BARE_WORKFLOW:
            command: list[str | Path] = [TOOLS / "release/bare_workflow", json.dumps(asdict(job)), address]
            return timed(contender, command, work, folder, model)
        arguments = prepare_crewkit(job, folder, contender)
        cluster = ["--temporal", address, "--task-queue", folder.name]
        with running([CREW, "worker", *cluster], folder, environment(folder, model)) as worker:
            reading = timed(contender, [CREW, *arguments, *cluster], work, folder, model)
            return replace(reading, megabytes=megabytes_of(worker, "VmHWM"))


def history_of_latest(address: str) -> tuple[int, int]:
    """The events and the bytes in the history of the workflow that ended last."""
    workflow = ask_server(address, "workflow", "list", "--limit", "1")[0]["execution"]["workflowId"]
    described = ask_server(address, "workflow", "describe", "--workflow-id", workflow)["workflowExecutionInfo"]
    return int(described["historyLength"]), int(described["historySizeBytes"])
