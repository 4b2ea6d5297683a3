"""How well and how fast `crew` finds passages and memories. It uses the command line alone."""

import argparse
import json
import os
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

from retrieval_data import Row, claims, memory_of, ndcg_at_10, questions, recall_at_5, rows
from trial import CREW, HERE, NO_TELEMETRY, TOOLS

MINI_LM = "local/sentence-transformers/all-MiniLM-L6-v2"
AGENT = {"role": "Reader", "goal": "Read", "backstory": "Careful.", "max_iter": 1000}
# Enough passages to hold ten different abstracts.
PASSAGES = 40
TIMED_RUNS = 31
TIMED_ABSTRACTS = 300


def crew(project: Path, *arguments: str) -> Any:
    ran = subprocess.run([CREW, *arguments, "--json"], cwd=project, capture_output=True, check=False)
    if ran.returncode:
        raise SystemExit(ran.stderr.decode())
    return json.loads(ran.stdout)


def declare(project: Path, **settings: object) -> None:
    project.mkdir(exist_ok=True)
    (project / "crew.yaml").write_text(json.dumps(settings))


def write_abstracts(project: Path, abstracts: list[Row], copies: int = 1) -> None:
    (project / "knowledge").mkdir(parents=True, exist_ok=True)
    for copy in range(copies):
        for abstract in abstracts:
            file = project / "knowledge" / f"{abstract['id']}{'_' * copy}.md"
            file.write_text(f"# {abstract['title']}\n\n{abstract['text']}\n", encoding="utf-8")


def in_parallel(search: Callable[[Row], list[str]], queries: list[Row]) -> list[list[str]]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(search, queries))


def scifact(data: Path, project: Path, split: str, embedder: str | None) -> float:
    write_abstracts(project, rows(data, "scifact.docs"))
    declare(project, knowledge_sources=["."], embedder=embedder)
    began = time.perf_counter()
    crew(project, "knowledge", "index")
    print(f"  indexed in {time.perf_counter() - began:.1f} s", flush=True)

    def search(claim: Row) -> list[str]:
        found = crew(project, "knowledge", "search", claim["text"], "-k", str(PASSAGES))["results"]
        return [Path(passage["source"]).stem for passage in found]

    queries = claims(data, split)
    return ndcg_at_10(queries, in_parallel(search, queries))


def locomo(data: Path, project: Path, embedder: str | None) -> float:
    turns = rows(data, "locomo-a.turns")
    declare(project, memory=True, embedder=embedder)
    lines = [json.dumps({"text": memory_of(it), "time": it["time"], "scope": it["conversation"]}) for it in turns]
    (project / "turns.jsonl").write_text("\n".join(lines))
    records = crew(project, "memory", "add", "--each", "turns.jsonl")["results"]
    turn_of = {record["id"]: turn["id"] for record, turn in zip(records, turns)}
    crew(project, "memory", "search", "so that every record has its vector")

    def search(question: Row) -> list[str]:
        found = crew(project, "memory", "search", question["text"], "--scope", question["conversation"])["results"]
        return [turn_of[record["id"]] for record in found]

    queries = questions(data)
    return recall_at_5(queries, in_parallel(search, queries))


def scripted_model(queries: list[str]) -> HTTPServer:
    """It searches for each query in turn, and then answers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
            done = sum(message["role"] == "tool" for message in messages)
            arguments = [json.dumps({"query": query}) for query in queries[done : done + 1]]
            calls = [{"id": f"c{done}", "function": {"name": "search_knowledge", "arguments": it}} for it in arguments]
            message = {"role": "assistant", "content": "" if calls else "Done", "tool_calls": calls}
            reply = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
            self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: application/json\r\n\r\n" + reply)

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def run_seconds(project: Path, question: str, searches: list[str], **settings: object) -> list[float]:
    server = scripted_model(searches)
    llm = {"model": "openai/scripted", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    task = {"description": question, "expected_output": "A line."}
    declare(project, llm=llm, agents={"reader": AGENT}, tasks={"read": task}, **settings)
    times = []
    for _ in range(1 if searches else TIMED_RUNS):
        began = time.perf_counter()
        crew(project, "run", "--quiet", "--no-journal", "--events", "events.jsonl")
        times.append(time.perf_counter() - began)
    server.shutdown()
    return times


def speed(data: Path, folder: Path) -> None:
    for copies in (10, 1):
        project = folder / f"times{copies}"
        write_abstracts(project, rows(data, "scifact.docs"), copies)
        declare(project, knowledge_sources=["."])
        command = ["/usr/bin/time", "--format=%e %M", CREW, "knowledge", "index"]
        seconds, kilobytes = subprocess.run(command, cwd=project, capture_output=True, check=True).stderr.split()[-2:]
        print(f"Indexing {copies} times the corpus: {float(seconds)} s, {int(kilobytes) / 1024:.0f} MB", flush=True)
    texts = [claim["text"] for claim in claims(data, "test")]
    bare = statistics.median(run_seconds(project, texts[0], []))
    knowing = statistics.median(run_seconds(project, texts[0], [], knowledge_sources=["."]))
    print(f"A run: {bare * 1000:.1f} ms, and {knowing * 1000:.1f} ms on an unchanged index")
    run_seconds(project, texts[0], texts, knowledge_sources=["."])
    events = map(json.loads, (project / "events.jsonl").read_text().splitlines())
    times = [event["elapsed"] * 1000 for event in events if event["type"] == "tool_finished"]
    print(f"A search in process: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms of {len(times)}")


def peer(*arguments: object) -> None:
    command: list[str | Path] = [TOOLS / "crewai/bin/python", HERE / "retrieval_peer.py", *map(str, arguments)]
    subprocess.run(command, env={**os.environ, **NO_TELEMETRY}, check=True)


def embedder(data: Path, project: Path) -> None:
    write_abstracts(project, rows(data, "scifact.docs")[:TIMED_ABSTRACTS])
    declare(project, knowledge_sources=["."], embedder=MINI_LM)
    crew(project, "knowledge", "search", "so that the model has been downloaded")
    index = project / ".crew/knowledge.db"
    with sqlite3.connect(index) as database:
        database.execute("DELETE FROM vectors")
    began = time.perf_counter()
    count = crew(project, "knowledge", "index")["embedded"]
    print(f"crewkit: {count / (time.perf_counter() - began):.1f} passages a second, loading included", flush=True)
    peer("onnx", index)


def main() -> None:
    parts = ["keywords", "speed", "embedder", "minilm", "crewai"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with scifact.docs.jsonl.xz and the rest")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--split", choices=["train", "test"], default="test", help="tune on train alone")
    arguments = parser.parse_args()
    data = arguments.data.resolve()
    for part in arguments.only:
        with tempfile.TemporaryDirectory(dir=TOOLS) as name:
            folder = Path(name)
            if part == "speed":
                speed(data, folder)
            elif part == "embedder":
                embedder(data, folder)
            elif part == "crewai":
                peer("crewai", data, folder, arguments.split)
            else:
                model = MINI_LM if part == "minilm" else None
                score = scifact(data, folder / "scifact", arguments.split, model)
                print(f"{part}: SciFact {arguments.split}, nDCG@10 {score:.3f}", flush=True)
                if arguments.split == "test":
                    print(f"{part}: LoCoMo, recall@5 {locomo(data, folder / 'locomo', model):.3f}", flush=True)


if __name__ == "__main__":
    main()
