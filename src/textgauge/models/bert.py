"""BERT, RoBERTa, XLM-R, DistilBERT, DeBERTa-v3 and BLEURT's RemBERT, with no padding and without transformers."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from textgauge.models.attention import PLAIN, Attend, Rule, plan_attention
from textgauge.models.bert_config import DebertaConfig
from textgauge.models.checkpoint import WORDS, Checkpoint
from textgauge.models.damage import unfit
from textgauge.models.encoder import Encoder, Product, filler_rows, first_rows
from textgauge.models.kernels import FloatKernel, Kernel, Parameters
from textgauge.models.model import Model
from textgauge.models.relative import RelativeAttention
from textgauge.models.tokenizer import Ids, split_types
from textgauge.models.weights import Shape

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": lambda x: torch.ops.aten.gelu_(x),
    "gelu_tanh": lambda x: torch.ops.aten.gelu_(x, approximate="tanh"),
    "relu": torch.relu_,
}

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


@dataclass(frozen=True)
class _Block:
    qkv: Product
    rule: Rule
    out: Product
    attention_norm: Callable[[Tensor], Tensor]
    up: Product
    down: Product
    output_norm: Callable[[Tensor], Tensor]


class Bert(Encoder):
    """The residual stream and the norms are always in fp32."""

    def __init__(self, model: Model, depth: int, device: torch.device) -> None:
        config = model.bert
        assert config, "only for a model that `bert_config` accepts"
        self.depth, self.device = depth, device
        self._checkpoint = checkpoint = Checkpoint(model.weights_path)
        self._heads, self._epsilon, self._padding_id = config.heads, config.epsilon, config.padding_id
        self._activate = _ACTIVATIONS[config.activation]

        # On a CPU the vocabulary stays in its file, mapped anew for each batch, so that it never fills memory.
        self._words = (
            partial(checkpoint.raw, WORDS) if device.type == "cpu" else cache(lambda: checkpoint.raw(WORDS).to(device))
        )
        self.width = checkpoint.matrix(WORDS, least_rows=model.config["vocab_size"])[1]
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
                    rule=self._relative(query, key, model) if relative else PLAIN,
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
        return torch.stack(list(deque(self.layer_by_layer(texts), maxlen=None if every_layer else 1)), dim=1)

    def layer_by_layer(self, texts: Sequence[Ids]) -> Iterator[Tensor]:
        lengths = [len(ids) for ids in texts]
        attend, tokens = plan_attention(lengths, self.device), sum(lengths)
        x = self._embed(texts)
        yield x[:tokens]
        for block in self._blocks:
            x = self._after_attention(block, x, self._attended(block, x, attend))
            yield x[:tokens]

    def read_out(self, texts: Sequence[Ids]) -> Tensor:
        attend = plan_attention([len(ids) for ids in texts], self.device)
        x = self._embed(texts)
        for block in self._blocks:
            attended = self._attended(block, x, attend)
            if block is self._blocks[-1]:
                # No other token is read again, so three quarters of the last block can be left undone.
                rows = first_rows(texts) + [0] * filler_rows(len(texts))
                x, attended = x[rows], attended[rows]
            x = self._after_attention(block, x, attended)
        return x[: len(texts)]

    def _attended(self, block: _Block, x: Tensor, attend: Attend) -> Tensor:
        return attend(block.qkv(x).view(len(x), 3, self._heads, -1), block.rule).flatten(1)

    def _after_attention(self, block: _Block, x: Tensor, attended: Tensor) -> Tensor:
        x = block.attention_norm(block.out(attended).float().add_(x))
        return block.output_norm(block.down(self._activate(block.up(x))).float().add_(x))

    def _embed(self, texts: Sequence[Ids]) -> Tensor:
        filler = np.zeros(filler_rows(sum(map(len, texts))), dtype=np.int64)
        ids, types = zip(*map(split_types, texts), strict=True)
        words, kinds, positions = (
            torch.from_numpy(np.concatenate([*parts, filler])).to(self.device)
            for parts in (ids, types, map(self._positions_of, ids))
        )
        # A tokenizer may give the second text of a pair a type that its model has no embedding for.
        added = self.types[kinds.clamp_max(len(self.types) - 1)]
        if self._positions is not None:
            added = added + self._positions[positions]
        return self._widen(self._embedding_norm(self._words()[words].float() + added))

    def _relative(self, query: str, key: str, model: Model) -> Rule:
        assert isinstance(model.bert, DebertaConfig)
        config, square = model.bert, (self.width, self.width)

        @cache
        def rule() -> RelativeAttention:
            buckets = self._norm("encoder.LayerNorm")(self._table("encoder.rel_embeddings", 2 * config.buckets))
            queries, keys = (self._product(square, name)(buckets) for name in (query, key))
            return RelativeAttention(queries, keys, config, model.tokenizer.limit)

        # Made when first called, so that each stream makes its share.
        return lambda *arguments, **options: rule()(*arguments, **options)

    def _positions_of(self, ids: Ids) -> Ids:
        if self._padding_id is None:
            return np.arange(len(ids))
        # RoBERTa counts from its padding id, and passes over that token even where a text spells it out.
        counted = ids != self._padding_id
        return np.asarray(np.cumsum(counted) * counted + self._padding_id)

    def _table(self, name: str, least_rows: int) -> Tensor:
        rows, _ = self._checkpoint.matrix(f"{name}.weight", least_rows)
        return self._checkpoint[self._checkpoint.require(f"{name}.weight", (rows, self.width))].to(self.device)

    def _norm(self, name: str) -> Callable[[Tensor], Tensor]:
        checkpoint = self._checkpoint
        weight, bias = (checkpoint[key].to(self.device, copy=True) for key in checkpoint.layer(name, (self.width,)))
        return partial(
            functional.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=self._epsilon
        )

    def _product(self, shape: Shape, *names: str) -> Product:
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

        product = Product(joined if len(names) > 1 else lambda: layers()[0], self.device)
        if len(names) > 1 and self.device.type == "cpu":
            # In fp32 a CPU gains nothing from joined weights, and copying them would slow the start.
            product.use(side_by_side)
        return product
