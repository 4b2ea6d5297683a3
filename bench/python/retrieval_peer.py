"""MiniLM in ONNX Runtime: alone, and as the embedder of CrewAI's own knowledge and memory."""

import os
import sqlite3
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from huggingface_hub import hf_hub_download
from retrieval_data import claims, memory_of, ndcg_at_10, questions, recall_at_5, rows
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
WINDOW = 256


class MiniLM:
    def __init__(self) -> None:
        self.session = onnxruntime.InferenceSession(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        self.tokenizer.enable_truncation(WINDOW)
        self.tokenizer.enable_padding()

    def __call__(self, texts: list[str]) -> Any:
        encodings = self.tokenizer.encode_batch(texts)
        ids = numpy.array([it.ids for it in encodings])
        mask = numpy.array([it.attention_mask for it in encodings])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": numpy.zeros_like(ids)}
        sums = (self.session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return sums / numpy.linalg.norm(sums, axis=1, keepdims=True)

    def length(self, text: str) -> int:
        return len(self.tokenizer.encode(text).ids)


def beside_onnx(index: str) -> None:
    """Times the passages of our index, and compares their vectors. Like lengths are batched, to spare padding."""
    model = MiniLM()
    query = "SELECT DISTINCT heading || char(10) || text, vector FROM passages JOIN vectors USING (digest)"
    ours = dict(sqlite3.connect(index).execute(query))
    texts = sorted(ours, key=model.length)
    for size in (1, 8):
        began = time.perf_counter()
        theirs = [vector for start in range(0, len(texts), size) for vector in model(texts[start : start + size])]
        print(f"ONNX Runtime, {size} at a time: {len(texts) / (time.perf_counter() - began):.1f} passages a second")
    cosines = []
    for text, vector in zip(texts, theirs):
        stored = numpy.frombuffer(ours[text], dtype=numpy.int8).astype(float)
        # Past the window they cut a text, and we read all of it.
        if model.length(text) < WINDOW:
            cosines.append(stored @ vector / numpy.linalg.norm(stored))
    print(f"The lowest cosine between the two, of {len(cosines)} passages within the window: {min(cosines):.5f}")


def crewai_knowledge(data: Path, split: str, model: MiniLM) -> float:
    from chromadb.api.types import EmbeddingFunction
    from crewai.knowledge.knowledge import Knowledge
    from crewai.knowledge.source.string_knowledge_source import StringKnowledgeSource
    from crewai.rag.embeddings.providers.custom.embedding_callable import CustomEmbeddingFunction

    class Embedder(CustomEmbeddingFunction, EmbeddingFunction):  # type: ignore[misc]
        def __init__(self) -> None:
            pass

        def __call__(self, input: list[str]) -> Any:
            return [model([text])[0] for text in input]

    abstracts = rows(data, "scifact.docs")
    sources = [StringKnowledgeSource(content=f"{it['title']}\n\n{it['text']}") for it in abstracts]
    embedder = {"provider": "custom", "config": {"embedding_callable": Embedder}}
    knowledge = Knowledge(collection_name="scifact", sources=sources, embedder=embedder)
    began = time.perf_counter()
    knowledge.add_sources()
    print(f"  indexed in {time.perf_counter() - began:.1f} s", flush=True)
    # CrewAI keeps no source with a chunk.
    owners = {chunk: str(abstract["id"]) for abstract, source in zip(abstracts, sources) for chunk in source.chunks}
    queries = claims(data, split)
    found = [knowledge.query([claim["text"]], results_limit=20, score_threshold=0) for claim in queries]
    return ndcg_at_10(queries, [[owners[hit["content"]] for hit in hits] for hits in found])


def crewai_memory(data: Path, folder: Path, model: MiniLM, **weights: float) -> float:
    """The records go straight into its store, with their dates, since saving would ask a model about each."""
    from crewai.memory.types import MemoryRecord
    from crewai.memory.unified_memory import Memory

    memory = Memory(storage=str(folder), embedder=lambda texts: model(texts).tolist(), **weights)
    turns = rows(data, "locomo-a.turns")
    # Each conversation is asked about just after it has ended.
    ends = {turn["conversation"]: datetime.fromisoformat(turn["time"]) for turn in turns}
    now = datetime.now(UTC).replace(tzinfo=None)
    records = [
        MemoryRecord(
            content=memory_of(turn),
            scope=f"/{turn['conversation']}",
            metadata={"id": turn["id"]},
            created_at=now - (ends[turn["conversation"]] - datetime.fromisoformat(turn["time"])),
            embedding=model([memory_of(turn)])[0].tolist(),
        )
        for turn in turns
    ]
    memory._storage.save(records)
    queries = questions(data)
    found = [memory.recall(it["text"], scope=f"/{it['conversation']}", limit=5, depth="shallow") for it in queries]
    return recall_at_5(queries, [[match.record.metadata["id"] for match in matches] for matches in found])


def crewai(data: Path, folder: Path, split: str) -> None:
    os.environ["CREWAI_STORAGE_DIR"] = str(folder)
    model = MiniLM()
    print(f"CrewAI: LoCoMo, recall@5 {crewai_memory(data, folder / 'default', model):.3f}", flush=True)
    tuned = crewai_memory(data, folder / "tuned", model, recency_weight=0)
    print(f"CrewAI with recency_weight 0: LoCoMo, recall@5 {tuned:.3f}", flush=True)
    print(f"CrewAI: SciFact {split}, nDCG@10 {crewai_knowledge(data, split, model):.3f}")


if __name__ == "__main__":
    if sys.argv[1] == "onnx":
        beside_onnx(sys.argv[2])
    else:
        crewai(Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
