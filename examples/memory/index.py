"""Keep unsupported notes out of a vector store. It needs: pip install qdrant-client"""

import json
from pathlib import Path

import torch
from qdrant_client import QdrantClient, models
from transformers import AutoModel, AutoTokenizer

import textgauge as tg

HERE = Path(__file__).parent
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer, encoder = AutoTokenizer.from_pretrained(EMBEDDER), AutoModel.from_pretrained(EMBEDDER)


def embed(text: str) -> list[float]:
    with torch.inference_mode():
        return encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).tolist()


store = QdrantClient(":memory:")
store.create_collection("notes", models.VectorParams(size=encoder.config.hidden_size, distance=models.Distance.COSINE))

with tg.Gate(HERE / "policy.toml") as gate, (HERE / "notes.jsonl").open(encoding="utf-8") as lines:
    for decision in gate.decide(map(json.loads, lines)):
        note = decision.row
        if decision.accepted:
            store.upsert("notes", [models.PointStruct(id=note["ticket"], vector=embed(note["output"]), payload=note)])
        else:
            print(f"{decision.id}: {decision.decision} by {decision.stage}")

(best,) = store.query_points("notes", embed("When will the parcel arrive?"), limit=1).points
print(f"{store.count('notes').count} notes are indexed. The nearest to the question: {best.payload['output']}")
