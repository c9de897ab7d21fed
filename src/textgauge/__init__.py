"""Evaluate generated text. The names below, `compat` and `integrations` are the public interface; the rest is private."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textgauge.core.errors import (
    InputError,
    ModelError,
    SettingsError,
    StorageError,
    TextgaugeError,
    TextgaugeWarning,
)
from textgauge.core.version import __version__

if TYPE_CHECKING:
    from textgauge._api.calibrate import Calibration, calibrate
    from textgauge._api.compare import Comparison, assert_no_regression, compare
    from textgauge._api.explain import Explanation, explain
    from textgauge._api.gate import Decision, Gate
    from textgauge._api.rerank import Reranking, rerank
    from textgauge._api.score import load_run, score
    from textgauge.core.result import Result
    from textgauge.metrics.bertscore.metric import BERTScore
    from textgauge.metrics.bleurt.metric import BLEURT
    from textgauge.metrics.checks.json import JSON
    from textgauge.metrics.checks.regex import Regex
    from textgauge.metrics.checks.terms import Terms
    from textgauge.metrics.codebleu.metric import CodeBLEU
    from textgauge.metrics.column import Column
    from textgauge.metrics.comet.metric import COMET
    from textgauge.metrics.facts.metric import Facts
    from textgauge.metrics.function import Function
    from textgauge.metrics.judge.metric import Judge
    from textgauge.metrics.lexical.bleu import BLEU
    from textgauge.metrics.lexical.cer import CER
    from textgauge.metrics.lexical.chrf import ChrF
    from textgauge.metrics.lexical.cider import CIDEr
    from textgauge.metrics.lexical.contains import Contains
    from textgauge.metrics.lexical.exact import Exact
    from textgauge.metrics.lexical.meteor import METEOR
    from textgauge.metrics.lexical.rouge import ROUGE
    from textgauge.metrics.lexical.ter import TER
    from textgauge.metrics.lexical.token_f1 import TokenF1
    from textgauge.metrics.lexical.wer import WER
    from textgauge.metrics.llm.metric import LLM
    from textgauge.metrics.perplexity.metric import Perplexity
    from textgauge.metrics.quality.metric import Quality
    from textgauge.models.pool import unload_models

# Imported on first use, so that the command starts quickly and can limit threads before NumPy makes them.
_LAZY = {
    "BERTScore": "textgauge.metrics.bertscore.metric",
    "BLEU": "textgauge.metrics.lexical.bleu",
    "BLEURT": "textgauge.metrics.bleurt.metric",
    "CER": "textgauge.metrics.lexical.cer",
    "CIDEr": "textgauge.metrics.lexical.cider",
    "COMET": "textgauge.metrics.comet.metric",
    "Calibration": "textgauge._api.calibrate",
    "ChrF": "textgauge.metrics.lexical.chrf",
    "CodeBLEU": "textgauge.metrics.codebleu.metric",
    "Column": "textgauge.metrics.column",
    "Comparison": "textgauge._api.compare",
    "Contains": "textgauge.metrics.lexical.contains",
    "Decision": "textgauge._api.gate",
    "Exact": "textgauge.metrics.lexical.exact",
    "Explanation": "textgauge._api.explain",
    "Facts": "textgauge.metrics.facts.metric",
    "Function": "textgauge.metrics.function",
    "Gate": "textgauge._api.gate",
    "JSON": "textgauge.metrics.checks.json",
    "Judge": "textgauge.metrics.judge.metric",
    "LLM": "textgauge.metrics.llm.metric",
    "METEOR": "textgauge.metrics.lexical.meteor",
    "Perplexity": "textgauge.metrics.perplexity.metric",
    "Quality": "textgauge.metrics.quality.metric",
    "ROUGE": "textgauge.metrics.lexical.rouge",
    "Regex": "textgauge.metrics.checks.regex",
    "Reranking": "textgauge._api.rerank",
    "Result": "textgauge.core.result",
    "TER": "textgauge.metrics.lexical.ter",
    "Terms": "textgauge.metrics.checks.terms",
    "TokenF1": "textgauge.metrics.lexical.token_f1",
    "WER": "textgauge.metrics.lexical.wer",
    "assert_no_regression": "textgauge._api.compare",
    "calibrate": "textgauge._api.calibrate",
    "compare": "textgauge._api.compare",
    "explain": "textgauge._api.explain",
    "load_run": "textgauge._api.score",
    "rerank": "textgauge._api.rerank",
    "score": "textgauge._api.score",
    "unload_models": "textgauge.models.pool",
}

__all__ = [
    "BLEU",
    "BLEURT",
    "CER",
    "COMET",
    "JSON",
    "LLM",
    "METEOR",
    "ROUGE",
    "TER",
    "WER",
    "BERTScore",
    "CIDEr",
    "Calibration",
    "ChrF",
    "CodeBLEU",
    "Column",
    "Comparison",
    "Contains",
    "Decision",
    "Exact",
    "Explanation",
    "Facts",
    "Function",
    "Gate",
    "InputError",
    "Judge",
    "ModelError",
    "Perplexity",
    "Quality",
    "Regex",
    "Reranking",
    "Result",
    "SettingsError",
    "StorageError",
    "Terms",
    "TextgaugeError",
    "TextgaugeWarning",
    "TokenF1",
    "__version__",
    "assert_no_regression",
    "calibrate",
    "compare",
    "explain",
    "load_run",
    "rerank",
    "score",
    "unload_models",
]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'textgauge' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
