"""SciFact and LoCoMo, and how a ranking of either is scored."""

import json
import lzma
import math
import statistics
from pathlib import Path
from typing import Any

Row = dict[str, Any]
# LoCoMo's fifth category has no answer in the conversation.
UNANSWERABLE = 5


def rows(folder: Path, name: str) -> list[Row]:
    with lzma.open(folder / f"{name}.jsonl.xz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def claims(folder: Path, split: str) -> list[Row]:
    return [claim for claim in rows(folder, "scifact.queries") if claim["split"] == split]


def questions(folder: Path) -> list[Row]:
    return [question for question in rows(folder, "locomo-a.queries") if question["category"] != UNANSWERABLE]


def memory_of(turn: Row) -> str:
    return f"{turn['speaker']}: {turn['text']}" + (f" [photo: {turn['photo']}]" if turn.get("photo") else "")


def ndcg_at_10(queries: list[Row], rankings: list[list[str]]) -> float:
    """A document ranks where its best passage does."""

    def one(query: Row, ranking: list[str]) -> float:
        relevant = set(map(str, query["relevant"]))
        documents = list(dict.fromkeys(ranking))[:10]
        gain = sum(1 / math.log2(rank + 2) for rank, document in enumerate(documents) if document in relevant)
        return gain / sum(1 / math.log2(rank + 2) for rank in range(min(len(relevant), 10)))

    return statistics.mean(map(one, queries, rankings))


def recall_at_5(queries: list[Row], rankings: list[list[str]]) -> float:
    def one(query: Row, ranking: list[str]) -> float:
        return len(set(query["relevant"]) & set(ranking[:5])) / len(set(query["relevant"]))

    return statistics.mean(map(one, queries, rankings))
