"""Every metric gives a row the same value, whichever way the row comes in."""

import asyncio
import json
import math
import random
import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from fake_llm import FakeLLM
from mcp import Client
from starlette.testclient import TestClient
from support import DATA, TINY, sentences
from transformers import AutoModelForCausalLM, GPT2Config

import textgauge as tg
from textgauge.analysis.policy import policy_of
from textgauge.core.runtime import Runtime
from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
from textgauge.integrations._mcp.server import Server
from textgauge.integrations._mcp.tools import Tools
from textgauge.metrics.registry import BUILT_IN, as_metrics
from textgauge.server.admission import Access, ServerLimits
from textgauge.server.app import make_app
from textgauge.server.service import ServedMetrics
from textgauge.server.state import State

WITHOUT_A_MODEL = [
    *"bleu chrf ter rouge meteor:synonyms=false wer cer exact token_f1 contains json regex:pattern=the".split(),
    *"cider:idf_corpus=texts.txt codebleu:lang=python terms:required=the column:name=stars LLM".split(),
]
WITH_A_MODEL = [
    f"bertscore:model={TINY},layer=2",
    f"bleurt:model={DATA / 'bleurt/bleurt-tiny'}",
    "comet:model=comet",
    "perplexity:model=gpt",
    *"judge facts quality rag".split(),
]


def some_rows(count):
    """Whole rows, then rows that lack a field, each of which a metric might make up for with another."""
    chance, texts = random.Random(count), iter(sentences(3 * count, count, words=(4, 7)))
    rows = [
        {"output": next(texts), "reference": next(texts), "source": next(texts), "stars": chance.randint(1, 5)}
        for _ in range(count)
    ]
    rows[0] |= {"output": '{"total": 999}', "reference": '{"total": 5}'}
    rows[1] |= {"output": f"<think>It may be so.</think>{rows[1]['reference']}", "question": "What was said?"}
    for row, change in zip(
        rows[2:], [{"reference": None}, {"source": None}, {"source": []}, {"output": ""}], strict=False
    ):
        row |= change
    # A stream then has not seen every field when its first row comes.
    return [{"id": f"r{place}", **row} for place, row in enumerate([*rows[2:], *rows[:2]])]


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


def through_the_server(specs, policy, rows):
    state = State(ServedMetrics(as_metrics(specs), policy_of(policy)), Access(), ServerLimits())
    client = TestClient(make_app(state), base_url="http://127.0.0.1")
    with state.ready(Runtime()):
        return [client.post(f"/v1/{route}", json={"rows": rows}).json()["rows"] for route in ("score", "gate")]


def through_mcp(specs, rows):
    async def score():
        async with Client(Server(Tools(AllowedMetrics(as_metrics(specs)), AllowedFiles(Path(), True)))) as client:
            return await client.call_tool("score", {"data": "rows.jsonl", "top": len(rows)})

    return [{"id": row["id"], **row["scores"]} for row in asyncio.run(score()).structured_content["worst"]]


def test_no_metric_is_left_out():
    tested = {spec.partition(":")[0].lower() for spec in WITHOUT_A_MODEL + WITH_A_MODEL}
    # Only Python can give a function.
    assert tested == BUILT_IN.keys() - {"function"}


@pytest.mark.parametrize(
    "specs",
    [WITHOUT_A_MODEL[:9], WITHOUT_A_MODEL[9:], *([spec] for spec in WITH_A_MODEL)],
    ids=lambda specs: specs[0].partition(":")[0],
)
def test_a_row_has_the_same_scores_through_every_interface(specs, command, in_process, request):
    rows = some_rows({"judge": 3, "quality": 3, "facts": 5, "rag": 3}.get(specs[0], 10))
    if specs == ["rag"]:
        rows[0] |= {"question": "What is it?", "output": f"{rows[0]['source']} [1]"}
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    Path("texts.txt").write_text("\n".join(sentences(20)))
    if specs == ["comet:model=comet"]:
        shutil.copy(DATA / "comet/tokenizer.json", shutil.copytree(DATA / "comet/sparsemax", "comet") + "/encoder")
    if specs == ["perplexity:model=gpt"]:
        sizes = GPT2Config(vocab_size=30522, n_embd=8, n_layer=1, n_head=2, bos_token_id=101, eos_token_id=102)
        request.getfixturevalue("saved")(AutoModelForCausalLM.from_config(sizes), "gpt")

    def run(*words):
        done = command(*words)
        assert done.status == 0, done.err
        return done.out

    with FakeLLM() as llm:
        specs = [llm.spec() if spec == "LLM" else spec for spec in specs]
        flags = [word for spec in specs for word in ("-m", spec)]
        expected = lines(run("score", "rows.jsonl", *flags, "--format", "jsonl", "--out", "run"))
        names = tg.load_run("run").names
        # A line that could reject makes the policy score every row.
        policy = {"metrics": specs, "reject": [f"{m.score_names[0]} < -1e9" for m in as_metrics(specs)]}
        Path("policy.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in policy.items()))
        run("filter", "rows.jsonl", "--policy", "policy.toml", "--out", "kept.jsonl", "--rejected", "rest.jsonl")
        run("monitor", "rows.jsonl", "--baseline", "run", "--store", "store", *flags)
        ids, candidates, references, questions, sources, stars = (
            [row.get(key) for row in rows] for key in ("id", "output", "reference", "question", "source", "stars")
        )
        texts = {"ids": ids, "questions": questions, "sources": sources, "columns": {"stars": stars}}
        with tg.Gate(policy) as gate:
            decisions = [decision.record() for decision in gate.decide(rows)]
        found = {
            "Python": list(tg.score(candidates, references, specs, **texts).records()),
            "Gate": decisions,
            "filter": lines(Path("rest.jsonl").read_text()),
            "monitor": pq.read_table("store/rows").to_pylist(),
            **dict(zip(("/v1/score", "/v1/gate"), through_the_server(specs, policy, rows), strict=True)),
            "MCP": through_mcp(specs, rows),
            "Ray": lines(run("score", "rows.jsonl", *flags, "--format", "jsonl", *in_process)),
        }

    def table(records):
        return {(row["id"], name): math.nan if row[name] is None else row[name] for row in records for name in names}

    assert all(any(row[name] is not None for row in expected) for name in names)
    for interface, records in found.items():
        # MCP rounds to five digits.
        assert table(records) == pytest.approx(table(expected), rel=1e-4, abs=1e-6, nan_ok=True), interface
