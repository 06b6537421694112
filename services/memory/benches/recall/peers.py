# /// script
# dependencies = ["mem0ai==2.2.1", "huggingface-hub", "numpy", "onnxruntime", "psycopg[binary]", "tokenizers>=1"]
# ///
"""The latency of Legwork's peers at the same job: `peers.py mem0` or `peers.py pgvector URL`."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import psycopg
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

DIMENSIONS = 384
ROUNDS = 3


def latency(call: Callable[[Any], object], queries: Sequence[Any]) -> str:
    times = []
    for query in [*queries] * ROUNDS:
        started = time.perf_counter()
        call(query)
        times.append((time.perf_counter() - started) * 1e3)
    return f"median {np.median(times):.2f} ms, p99 {np.percentile(times, 99):.2f} ms"


class MiniLm:
    """all-MiniLM-L6-v2 on ONNX Runtime, as a mem0 embedder. It has half the layers of Legwork's model."""

    def __init__(self) -> None:
        name = "Xenova/all-MiniLM-L6-v2"
        tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
        tokenizer.padding = None
        self.tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(hf_hub_download(name, "onnx/model.onnx"), options)

    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        ids = np.array([list(self.tokenizer.encode(text).ids)], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self.session.run(None, inputs)[0][0].mean(axis=0)
        return [*(mean / np.linalg.norm(mean)).tolist()]


def measure_mem0() -> None:
    """With no language model (`infer=False`) and none of its extras, which is mem0 at its fastest."""
    lines = (Path(os.environ["LEGWORK_TEST_DATA"]) / "locomo/stores.jsonl").read_text("utf-8").splitlines()
    store = min(map(json.loads, lines), key=lambda store: abs(len(store["memories"]) - 600))
    with tempfile.TemporaryDirectory() as folder:
        # mem0 reads these when it is imported.
        os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
        from mem0 import Memory

        never_called = {"provider": "openai", "config": {"api_key": "unused"}}
        vectors = {"provider": "qdrant", "config": {"path": f"{folder}/qdrant", "embedding_model_dims": DIMENSIONS}}
        memory = Memory.from_config({"llm": never_called, "embedder": never_called, "vector_store": vectors})
        memory.embedding_model = MiniLm()
        for turn in store["memories"]:
            memory.add(turn["content"], user_id="bench", infer=False)

        def search(query: dict[str, str]) -> object:
            return memory.search(query["query"], filters={"user_id": "bench"}, top_k=10)

        print(f"mem0, {len(store['memories'])} memories: {latency(search, store['queries'])}")


def measure_pgvector(url: str, count: int = 100_000) -> None:
    """An exact scan of random vectors, with no time spent on embedding the query."""
    random = np.random.default_rng(0)

    def vector() -> str:
        return json.dumps(random.standard_normal(DIMENSIONS).round(4).tolist())

    with psycopg.connect(url, autocommit=True) as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        db.execute(f"CREATE TABLE IF NOT EXISTS recall_bench (id bigint, embedding vector({DIMENSIONS}))")
        if db.execute("SELECT count(*) FROM recall_bench").fetchone() == (0,):
            with db.cursor().copy("COPY recall_bench FROM STDIN") as copy:
                for number in range(count):
                    copy.write_row((number, vector()))
            db.execute("VACUUM ANALYZE recall_bench")

        def search(query: str) -> object:
            nearest = "SELECT id FROM recall_bench ORDER BY embedding <=> %s::vector LIMIT 10"
            return db.execute(nearest, [query]).fetchall()

        print(f"pgvector, {count} vectors: {latency(search, [vector() for _ in range(40)])}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    peers = parser.add_subparsers(dest="peer", required=True)
    peers.add_parser("mem0")
    peers.add_parser("pgvector").add_argument("url", help="a scratch database on a server that has pgvector")
    arguments = parser.parse_args()
    if arguments.peer == "mem0":
        measure_mem0()
    else:
        measure_pgvector(arguments.url)
