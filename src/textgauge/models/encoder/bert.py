"""BERT, RoBERTa, XLM-R, DistilBERT, DeBERTa-v3 and BLEURT's RemBERT, with no padding and without transformers."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.cuda.fused import FusedPasses, checked_passes
from textgauge.models.cuda.graphs import Graphs, graph_rows
from textgauge.models.device.transfer import to_device
from textgauge.models.encoder.attention import Rule, dot_product
from textgauge.models.encoder.base import Encoder, Linear, filler_rows
from textgauge.models.encoder.float_kernels import FloatKernel, Kernel, Parameters
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.passes import BF16_ATTENTION, PLAIN_PASSES, LayerNorm, Passes
from textgauge.models.encoder.relative_attention import Distances, RelativeAttention
from textgauge.models.loading.bert_config import DebertaConfig
from textgauge.models.loading.errors import unfit
from textgauge.models.loading.model import Model
from textgauge.models.loading.tokenizer import Ids, sample_texts, split_types
from textgauge.models.loading.weights import WORDS, Checkpoint, Shape

# A block's parts in a checkpoint: query, key, value, attention's output and norm, then up, down and norm.
_BERT_PARTS = (
    "encoder.layer.{}.",
    *(f"attention.{part}" for part in ("self.query", "self.key", "self.value", "output.dense", "output.LayerNorm")),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_PARTS = (
    "transformer.layer.{}.",
    *(f"attention.{part}_lin" for part in ("q", "k", "v", "out")),
    *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
_DEBERTA_PARTS = tuple(re.sub(r"(self\.\w+)", r"\1_proj", part) for part in _BERT_PARTS)
_PROJECTIONS = ("encoder.embedding_hidden_mapping_in", "encoder.embedding_projection")
_MOST_WORD_NUMBERS_HELD = 1 << 24


@dataclass(frozen=True)
class _Block:
    qkv: Linear
    rule: Rule
    out: Linear
    attention_norm: LayerNorm
    up: Linear
    down: Linear
    output_norm: LayerNorm


class Bert(Encoder):
    """The residual stream and the norms are always in fp32."""

    def __init__(self, model: Model, depth: int, device: torch.device) -> None:
        config = model.bert
        assert config, "only for a model that `bert_config` accepts"
        self.depth, self.device = depth, device
        self._checkpoint = checkpoint = Checkpoint(model.weights_path)
        self._heads, self._epsilon, self._padding_id = config.heads, config.epsilon, config.padding_id
        self._activation, self._model = config.activation, model
        self._graphs = Graphs()

        words, self.width = checkpoint.matrix(WORDS, least_rows=model.config["vocab_size"])
        # On a CPU a large vocabulary stays in its file, and its pages are let go after each batch.
        in_file = device.type == "cpu" and words * self.width > _MOST_WORD_NUMBERS_HELD
        self._words = partial(checkpoint.raw, WORDS) if in_file else cache(lambda: checkpoint.raw(WORDS).to(device))
        relative = isinstance(config, DebertaConfig)
        reach = model.config.get("max_position_embeddings", 512)
        self._positions = None if relative else self._table("embeddings.position_embeddings", reach)
        typed = not config.distilled and model.config.get("type_vocab_size", 0 if relative else 2)
        types = self._table("embeddings.token_type_embeddings", 1) if typed else torch.zeros(1, self.width).float()
        self.types: Tensor = types.to(device)
        self._embedding_norm = self._norm("embeddings.LayerNorm")
        self._widen: Callable[[Tensor], Tensor] = lambda x: x
        if self.width != model.config.get("hidden_size", self.width) or checkpoint.which(_PROJECTIONS):
            # RemBERT's embeddings are narrow. This is too small a product to gain from cheap arithmetic.
            name = checkpoint.which(_PROJECTIONS) or _PROJECTIONS[0]
            shape = model.config.get("hidden_size", self.width), self.width
            weight, bias = (checkpoint[key].to(device, copy=True) for key in checkpoint.layer(name, shape))
            self._widen, self.width = partial(functional.linear, weight=weight, bias=bias), len(weight)
        if self.width % config.heads:
            raise unfit(model.weights_path, f"a width of {self.width} does not divide among {config.heads} heads")

        self._blocks = []
        at, *parts = _DISTILBERT_PARTS if config.distilled else _DEBERTA_PARTS if relative else _BERT_PARTS
        for layer in range(depth):
            query, key, value, out, attention_norm, up, down, output_norm = (at.format(layer) + part for part in parts)
            width, inner = self.width, checkpoint.matrix(f"{up}.weight")[0]
            self._blocks.append(
                _Block(
                    qkv=self._product((width, width), query, key, value),
                    rule=self._relative(query, key, model) if relative else dot_product,
                    out=self._product((width, width), out),
                    attention_norm=self._norm(attention_norm),
                    up=self._product((inner, width), up),
                    down=self._product((width, inner), down),
                    output_norm=self._norm(output_norm),
                )
            )
        self.products = [product for b in self._blocks for product in (b.qkv, b.out, b.up, b.down)]
        # DeBERTa's queries and keys also serve the distances, which are worked out once.
        self.tunable = [product for b in self._blocks for product in (b.out, b.up, b.down)]

    def __call__(self, texts: Sequence[Ids], every_layer: bool = False) -> Tensor:
        if every_layer:
            return torch.stack(list(self.layer_by_layer(texts)), dim=1)
        packed = Packed.of(texts)
        return self._last_states(packed)[: len(packed.ids), None]

    def layer_by_layer(self, texts: Sequence[Ids]) -> Iterator[Tensor]:
        packed = Packed.of(texts)
        return (states[: len(packed.ids)] for states in self._states(self._passes(), packed, self._inputs(packed)))

    def read_out(self, texts: Sequence[Ids]) -> Tensor:
        packed = Packed.of(texts)
        firsts = to_device(np.pad(packed.starts, (0, filler_rows(len(packed)))), self.device)
        return self._last_states(packed, wanted=firsts)[: len(packed)]

    def _last_states(self, texts: Packed, wanted: Tensor | None = None) -> Tensor:
        """Of every row, or only of the `wanted` ones. A GPU replays a small batch as a graph."""
        passes = self._passes()
        rows = graph_rows(len(texts.ids)) if isinstance(passes, FusedPasses) else None
        if not rows:
            return _last(self._states(passes, texts, self._inputs(texts), wanted))
        states = self._graphs.run(lambda inputs: _last(self._states(passes, texts, inputs)), self._inputs(texts, rows))
        return states if wanted is None else states[wanted]

    def _states(self, passes: Passes, texts: Packed, inputs: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        """The embeddings, then each block's states. The last block works out only the `wanted` rows, if given."""
        attend = passes.attention(texts.lengths, inputs[3:])
        x = self._embed(passes, *inputs[:3])
        yield x
        for block in self._blocks:
            attended = attend(passes.linear(block.qkv, x).view(len(x), 3, self._heads, -1), block.rule).flatten(1)
            if wanted is not None and block is self._blocks[-1]:
                x, attended = x[wanted], attended[wanted]
            x = passes.add_norm(block.attention_norm, passes.linear(block.out, attended), x)
            projected = passes.linear(block.down, passes.linear(block.up, x), self._activation)
            x = passes.add_norm(block.output_norm, projected, x)
            yield x

    def _passes(self) -> Passes:
        if self.bf16_attention:
            return BF16_ATTENTION
        fusable = self.device.type == "cuda" and self.settled and self.depth and not torch.is_grad_enabled()
        return self._checked_passes if fusable else PLAIN_PASSES

    @cached_property
    def _checked_passes(self) -> Passes:
        tokenizer, samples = self._model.tokenizer, sorted(sample_texts(), key=len, reverse=True)
        texts = Packed.of([tokenizer.wrap(ids[: tokenizer.room]) for ids in tokenizer.encode(samples[::16])])
        inputs = self._inputs(texts)
        dtype = self._blocks[0].qkv(self.types.new_zeros(16, self.width)).dtype
        return checked_passes(lambda passes: _last(self._states(passes, texts, inputs))[: len(texts.ids)], dtype)

    def _inputs(self, texts: Packed, rows: int | None = None) -> Tensor:
        """[5, row]: each token's id, type and position, and the bounds of its text. A filler row is a text alone."""
        tokens = len(texts.ids)
        inputs = np.zeros((5, rows or tokens + filler_rows(tokens)), np.int64)
        inputs[3:] = np.arange(inputs.shape[1]) + np.arange(2)[:, None]
        ids, types = split_types(texts.ids)
        firsts = texts.for_each_token(texts.starts)
        stops = texts.for_each_token(texts.starts + texts.lengths)
        inputs[:, :tokens] = ids, types, self._positions_of(ids, firsts), firsts, stops
        return to_device(inputs, self.device)

    def _embed(self, passes: Passes, words: Tensor, kinds: Tensor, positions: Tensor) -> Tensor:
        # A tokenizer may give the second text of a pair a type that its model has no embedding for.
        added = functional.embedding(kinds.clamp_max(len(self.types) - 1), self.types)
        if self._positions is not None:
            added += self._positions.index_select(0, positions)
        return self._widen(passes.add_norm(self._embedding_norm, self._words().index_select(0, words), added))

    def _relative(self, query: str, key: str, model: Model) -> Rule:
        assert isinstance(model.bert, DebertaConfig)
        config, square = model.bert, (self.width, self.width)

        def distances() -> Distances:
            buckets = self._norm("encoder.LayerNorm")(self._table("encoder.rel_embeddings", 2 * config.buckets))
            queries, keys = (self._product(square, name)(buckets) for name in (query, key))
            return Distances(queries, keys, config, model.tokenizer.limit)

        return RelativeAttention(distances)

    def _positions_of(self, ids: Ids, firsts: Ids) -> Ids:
        """`firsts` has, for each token, the place of its text's first."""
        if self._padding_id is None:
            return np.arange(len(ids)) - firsts
        # RoBERTa counts from its padding id, and passes over that token even where a text spells it out.
        counted = ids != self._padding_id
        counts = np.cumsum(counted)
        return np.where(counted, counts - (counts - counted)[firsts], 0) + self._padding_id

    def _table(self, name: str, least_rows: int) -> Tensor:
        rows, _ = self._checkpoint.matrix(f"{name}.weight", least_rows)
        return self._checkpoint[self._checkpoint.require(f"{name}.weight", (rows, self.width))].to(self.device)

    def _norm(self, name: str) -> LayerNorm:
        checkpoint = self._checkpoint
        weight, bias = (checkpoint[key].to(self.device, copy=True) for key in checkpoint.layer(name, (self.width,)))
        return LayerNorm(weight, bias, self._epsilon)

    def _product(self, shape: Shape, *names: str) -> Linear:
        """One product for all the linear layers named, which read the same input."""
        checkpoint = self._checkpoint
        keys = [checkpoint.layer(name, shape) for name in names]

        def layers() -> list[tuple[Tensor, Tensor]]:
            return [(checkpoint[weight], checkpoint[bias]) for weight, bias in keys]

        def joined() -> Parameters:
            weights, biases = zip(*layers(), strict=True)
            return torch.cat(weights), torch.cat(biases)

        def side_by_side() -> Kernel:
            kernels = [FloatKernel(layer, torch.float32, self.device) for layer in layers()]
            return lambda x: torch.cat([kernel(x) for kernel in kernels], dim=1)

        product = Linear(joined if len(names) > 1 else lambda: layers()[0], self.device)
        if len(names) > 1 and self.device.type == "cpu":
            # In fp32 a CPU gains nothing from joined weights, and copying them would slow the start.
            product.use(side_by_side)
        return product


def _last(states: Iterator[Tensor]) -> Tensor:
    return deque(states, maxlen=1)[0]
