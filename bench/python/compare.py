"""Measures every contender on each piece of work, prints Markdown tables, and draws the chart."""

import argparse
import resource
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import embedded
import flows
import jobs
from chart import draw
from trial import (
    CREWAI_ADAPTER,
    CREWKIT,
    FLOOR,
    JOURNALLED,
    ON_RESPONSES,
    PEERS,
    RIG,
    TOOLS,
    Reading,
    Work,
    measure,
    scripted_model,
)

import temporal

EVERYONE = [CREWKIT, JOURNALLED, *PEERS]
IN_RUST = [CREWKIT, JOURNALLED, ON_RESPONSES, FLOOR, RIG]
Readings = dict[str, list[Reading]]


@dataclass(frozen=True)
class Column:
    title: str
    of: Callable[[Reading], float]
    is_charted: bool = False


@dataclass(frozen=True)
class Contest:
    work: Work
    contenders: list[str]
    rounds: int
    """For those in Rust. The others take so long that they stop after `SLOW_ROUNDS`."""
    columns: list[Column]


SLOW_ROUNDS = 3
MEMORY = Column("Peak memory, MB", lambda reading: reading.megabytes)
WHOLE = Column("Start to exit, s", lambda reading: reading.whole)
CONCURRENT = Work(crews=200, tasks=3, delay_ms=200)
CONTESTS = {
    "start": Contest(
        Work(calls=1),
        EVERYONE,
        31,
        [
            Column("Start to first request, ms", lambda reading: reading.to_first_request * 1e3, is_charted=True),
            replace(MEMORY, is_charted=True),
        ],
    ),
    "step": Contest(
        Work(calls=100), EVERYONE, 31, [Column("One step, ms", lambda reading: reading.step * 1e3, is_charted=True)]
    ),
    "responses": Contest(
        Work(calls=100), [CREWKIT, ON_RESPONSES], 31, [Column("One step, ms", lambda reading: reading.step * 1e3)]
    ),
    "filesystem": Contest(
        Work(tasks=3, calls=3, on_filesystem_server=True),
        EVERYONE,
        11,
        [WHOLE, Column("Server starts", lambda reading: reading.server_starts)],
    ),
    "concurrent": Contest(
        CONCURRENT,
        [contender for contender in EVERYONE if contender != CREWAI_ADAPTER],
        7,
        [Column("200 crews at once, s", lambda reading: reading.requests_took, is_charted=True), WHOLE, MEMORY],
    ),
    "crowd": Contest(
        replace(CONCURRENT, crews=10_000),
        [CREWKIT, FLOOR, RIG],
        3,
        [WHOLE, Column("Peak memory for each crew, KB", lambda reading: reading.megabytes / 10)],
    ),
}
USUAL = Work(tasks=3, calls=20, tools=30, result_bytes=4_000)
TENFOLD = {
    "Turns": replace(USUAL, calls=200),
    "Tasks": replace(USUAL, tasks=30),
    "Tools": replace(USUAL, tools=300),
    "Result size": replace(USUAL, result_bytes=40_000),
}


def hold(contest: Contest, model: str) -> Readings:
    """The contenders take turns, so that a slow spell of the machine falls on all. A first round warms the caches."""
    readings: Readings = {contender: [] for contender in contest.contenders}
    for contender in readings:
        measure(contender, Work(calls=1), model)
    for done in range(contest.rounds):
        for contender in readings:
            if contender in IN_RUST or done < SLOW_ROUNDS:
                readings[contender].append(measure(contender, contest.work, model))
    return readings


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values: list[float]) -> str:
    median, low, high = (rounded(statistic(values)) for statistic in (statistics.median, min, max))
    return median if low == high else f"{median} ({low}–{high})"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    print("\n".join([lines[0], "|---" * len(header) + "|", *lines[1:], ""]), flush=True)


def scaling(model: str) -> None:
    def medians(work: Work) -> list[float]:
        readings = hold(Contest(work, [CREWKIT, JOURNALLED], 5, []), model)
        sent = readings[CREWKIT][0].megabytes_sent
        figures = [[column.of(one) for one in runs] for runs in readings.values() for column in (WHOLE, MEMORY)]
        return [sent, *map(statistics.median, figures)]

    usual = medians(USUAL)
    rows = [["The usual work", *(f"{rounded(a)} {unit}" for a, unit in zip(usual, ["MB", "s", "MB", "s", "MB"]))]]
    for name, work in TENFOLD.items():
        rows.append([f"{name} × 10", *(f"× {more / base:.1f}" for more, base in zip(medians(work), usual))])
    print_table(["", "Bytes sent", "Time", "Memory", "Time, journal on", "Memory, journal on"], rows)


def flow_costs(contenders: list[str]) -> None:
    """The time of a flow of length 1 is taken off, which leaves what the other methods or items cost."""

    def median(contender: str, shape: str, length: int) -> float:
        rounds = 15 if contender in IN_RUST else SLOW_ROUNDS
        return statistics.median(flows.seconds(contender, shape, length) for _ in range(rounds))

    def cost(contender: str, shape: str, length: int) -> str:
        units = (length - 1) * (2 if shape == "loop" else 1)
        return rounded((median(contender, shape, length) - median(contender, shape, 1)) / units * 1e6)

    side_by_side = [("loop", 500), ("chain", 200), ("each", 1000)]
    longer = [(shape, length) for shape in ("loop", "each") for length in (10_000, 100_000)]
    for cases, entered in [(side_by_side, contenders), (longer, [CREWKIT, JOURNALLED])]:
        rows = [[f"{shape} of {length:,}", *(cost(one, shape, length) for one in entered)] for shape, length in cases]
        print_table(["Microseconds for a method or an item", *entered], rows)


def embedded_speeds(name: str, servers: list[str]) -> None:
    models: dict[str, dict[str, object]] = {CREWKIT: {"model": f"local/{name}"}}
    models |= {url: {"model": "openai/same", "base_url": url} for url in servers}
    rounds = [{one: embedded.measure(llm) for one, llm in models.items()} for _ in range(SLOW_ROUNDS)]
    rows = []
    for one in models:
        speeds = [speeds[one] for speeds in rounds]
        memory = spread([speed.gigabytes for speed in speeds]) if one == CREWKIT else ""
        reads, writes = [speed.reads for speed in speeds], [speed.writes for speed in speeds]
        rows.append([one, spread(reads), spread(writes), memory])
    print_table([name, "Reads, tokens a second", "Writes, tokens a second", "Peak memory, GB"], rows)


def temporal_costs(model: str) -> None:
    steps, runs = Work(calls=40), Work(crews=32, calls=1)

    def figures(contender: str, address: str) -> list[float]:
        step = temporal.measure(contender, steps, model, address).step
        events, size = temporal.history_of_latest(address)
        many = temporal.measure(contender, runs, model, address)
        return [step * 1e3, events / steps.calls, size / steps.calls / 1e3, runs.crews / many.whole, many.megabytes]

    contenders = [temporal.ON_TEMPORAL, temporal.BARE_WORKFLOW]
    rows = []
    for server, settings in temporal.SERVERS.items():
        with temporal.development_server(settings) as address:
            rounds = [{one: figures(one, address) for one in contenders} for _ in range(5)]
        for one in contenders:
            rows.append([server, one, *(spread(list(column)) for column in zip(*(each[one] for each in rounds)))])
    titles = ["One tool step, ms", "Its events", "Its history, KB", "Runs a second, 32 at once", "Peak memory, MB"]
    print_table(["Server", "", *titles], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parts = [*CONTESTS, "scaling", "flows", "service"]
    parser.add_argument("--only", nargs="+", choices=[*parts, "embedded", "temporal"], default=parts)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-1.7B-Instruct", help="for `--only embedded`")
    parser.add_argument("--beside", nargs="+", default=[], metavar="URL", help="servers that have the same model")
    parser.add_argument("--rust", action="store_true", help="leave out the peers in Python")
    parser.add_argument("--chart", type=Path, default=TOOLS / "benchmark.svg", help="where to write the chart")
    arguments = parser.parse_args()
    # Each of 10,000 crews holds a connection.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)

    panels: dict[str, dict[str, float]] = {}
    with scripted_model() as model:
        for name, contest in CONTESTS.items():
            if name not in arguments.only:
                continue
            print(f"{name}: {contest.work}", file=sys.stderr)
            entered = [one for one in contest.contenders if one in IN_RUST or not arguments.rust]
            readings = hold(replace(contest, contenders=entered), model)
            figures = [{one: list(map(column.of, readings[one])) for one in entered} for column in contest.columns]
            rows = [[one, *(spread(column[one]) for column in figures)] for one in entered]
            print_table(["", *(column.title for column in contest.columns)], rows)
            for column, values in zip(contest.columns, figures):
                if column.is_charted:
                    panels[column.title] = {one: statistics.median(values[one]) for one in entered}
        if "scaling" in arguments.only:
            scaling(model)
        if "flows" in arguments.only:
            flow_costs([CREWKIT, JOURNALLED, *([] if arguments.rust else [flows.CREWAI])])
        if "service" in arguments.only:
            print_table(["", "Takes"], jobs.measure(model))
        if "embedded" in arguments.only:
            embedded_speeds(arguments.model, arguments.beside)
        if "temporal" in arguments.only:
            temporal_costs(model)
    arguments.chart.write_text(draw(panels, rounded))


main()
