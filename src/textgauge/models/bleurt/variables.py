"""The variables that one of Google's checkpoints must hold, and their names in PyTorch."""

from collections.abc import Iterator, Mapping
from itertools import chain, count, pairwise, takewhile
from typing import Any

from textgauge.models.bleurt.bundle import Variable

_PROJECTION = "bert/encoder/embedding_hidden_mapping_in"
_PARTS = {"kernel": "weight", "gamma": "weight", "beta": "bias"}

_Expected = Iterator[tuple[str, tuple[int, ...]]]


def rename(variables: Mapping[str, Variable], config: Mapping[str, Any]) -> dict[Variable, str]:
    """The variables that make a score. ValueError unless they are those that `config` describes."""
    # Only the variables show whether training put hidden layers before the output.
    *inner, out = ["dense", *takewhile(lambda name: f"{name}/kernel" in variables, map("dense_{}".format, count(1)))]
    head = {name: f"classifier.inner.{i}" for i, name in enumerate(inner)} | {out: "classifier"}
    widths = [config["hidden_size"], *(variables[f"{name}/kernel"].shape[0] for name in list(head)[1:]), 1]
    # Lazily, since a configuration may give any number of layers.
    expected = chain(
        _body(config, f"{_PROJECTION}/kernel" in variables),
        *(_linear(name, *shape) for name, shape in zip(head, pairwise(widths), strict=True)),
    )

    if any(name.startswith(f"bert/encoder/layer_{config['num_hidden_layers']}/") for name in variables):
        raise ValueError(f"it has more than the {config['num_hidden_layers']} layers that its configuration gives")
    if (heads := config["num_attention_heads"]) < 1 or config["hidden_size"] % heads:
        raise ValueError(f"its width does not divide among the {heads} heads that its configuration gives")
    names = {}
    for name, shape in expected:
        if name not in variables:
            raise ValueError(f"it has no variable {name}")
        if variables[name].shape != shape:
            raise ValueError(f"{name} has the shape {variables[name].shape}, where its configuration gives {shape}")
        if not variables[name].plain:
            raise ValueError(f"{name} is partitioned, or not in float32")
        layer, part = (name, "weight") if name.endswith("_embeddings") else name.rsplit("/", 1)
        layer = head.get(layer) or layer.replace("/layer_", ".layer.").replace("/", ".")
        names[variables[name]] = f"{layer}.{_PARTS.get(part, part)}"
    return names


def _body(config: Mapping[str, Any], projects: bool) -> _Expected:
    width, inner = config["hidden_size"], config["intermediate_size"]
    narrow = config.get("embedding_size") or width
    tables = {"word": "vocab_size", "position": "max_position_embeddings", "token_type": "type_vocab_size"}
    for table, rows in tables.items():
        yield f"bert/embeddings/{table}_embeddings", (config[rows], narrow)
    yield from _norm("bert/embeddings", narrow)
    if projects or narrow != width:
        yield from _linear(_PROJECTION, narrow, width)
    for layer in map("bert/encoder/layer_{}".format, range(config["num_hidden_layers"])):
        for part in ("self/query", "self/key", "self/value", "output/dense"):
            yield from _linear(f"{layer}/attention/{part}", width, width)
        yield from _norm(f"{layer}/attention/output", width)
        yield from _linear(f"{layer}/intermediate/dense", width, inner)
        yield from _linear(f"{layer}/output/dense", inner, width)
        yield from _norm(f"{layer}/output", width)
    yield from _linear("bert/pooler/dense", width, width)


def _linear(name: str, inputs: int, outputs: int) -> _Expected:
    yield f"{name}/kernel", (inputs, outputs)
    yield f"{name}/bias", (outputs,)


def _norm(name: str, width: int) -> _Expected:
    yield f"{name}/LayerNorm/gamma", (width,)
    yield f"{name}/LayerNorm/beta", (width,)
