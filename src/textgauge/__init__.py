"""Evaluate generated text. The names below, `compat` and `integrations` are public; the rest is private."""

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
from textgauge.metrics.built_in import BUILT_IN as _BUILT_IN

if TYPE_CHECKING:
    from textgauge.core.metric import Outcome as Outcome
    from textgauge.core.metric import Score as Score
    from textgauge.core.result import Result as Result
    from textgauge.core.rows import Row as Row
    from textgauge.core.settings import setting as setting
    from textgauge.jobs.calibrate.api import Calibration as Calibration
    from textgauge.jobs.calibrate.api import calibrate as calibrate
    from textgauge.jobs.compare.api import Comparison as Comparison
    from textgauge.jobs.compare.api import assert_no_regression as assert_no_regression
    from textgauge.jobs.compare.api import compare as compare
    from textgauge.jobs.explain.api import Explanation as Explanation
    from textgauge.jobs.explain.api import explain as explain
    from textgauge.jobs.filter.gate import Decision as Decision
    from textgauge.jobs.filter.gate import Gate as Gate
    from textgauge.jobs.rerank.api import Reranking as Reranking
    from textgauge.jobs.rerank.api import rerank as rerank
    from textgauge.jobs.score.api import load_run as load_run
    from textgauge.jobs.score.api import score as score
    from textgauge.metrics.bertscore.metric import BERTScore as BERTScore
    from textgauge.metrics.bleurt.metric import BLEURT as BLEURT
    from textgauge.metrics.checks.json import JSON as JSON
    from textgauge.metrics.checks.regex import Regex as Regex
    from textgauge.metrics.checks.terms import Terms as Terms
    from textgauge.metrics.codebleu.metric import CodeBLEU as CodeBLEU
    from textgauge.metrics.column import Column as Column
    from textgauge.metrics.comet.metric import COMET as COMET
    from textgauge.metrics.facts.metric import Facts as Facts
    from textgauge.metrics.function import Function as Function
    from textgauge.metrics.judge.metric import Judge as Judge
    from textgauge.metrics.lexical.bleu import BLEU as BLEU
    from textgauge.metrics.lexical.cer import CER as CER
    from textgauge.metrics.lexical.chrf import ChrF as ChrF
    from textgauge.metrics.lexical.cider import CIDEr as CIDEr
    from textgauge.metrics.lexical.contains import Contains as Contains
    from textgauge.metrics.lexical.exact import Exact as Exact
    from textgauge.metrics.lexical.meteor import METEOR as METEOR
    from textgauge.metrics.lexical.rouge import ROUGE as ROUGE
    from textgauge.metrics.lexical.ter import TER as TER
    from textgauge.metrics.lexical.token_f1 import TokenF1 as TokenF1
    from textgauge.metrics.lexical.wer import WER as WER
    from textgauge.metrics.llm.metric import LLM as LLM
    from textgauge.metrics.perplexity.metric import Perplexity as Perplexity
    from textgauge.metrics.quality.metric import Quality as Quality
    from textgauge.metrics.row_metric import RowMetric as RowMetric
    from textgauge.models.loading.pool import unload_models as unload_models

# Imported on first use, so that the command starts quickly and can limit threads before NumPy makes them.
_LAZY = {
    "Calibration": "textgauge.jobs.calibrate.api",
    "Comparison": "textgauge.jobs.compare.api",
    "Decision": "textgauge.jobs.filter.gate",
    "Explanation": "textgauge.jobs.explain.api",
    "Gate": "textgauge.jobs.filter.gate",
    "Outcome": "textgauge.core.metric",
    "Reranking": "textgauge.jobs.rerank.api",
    "Result": "textgauge.core.result",
    "Row": "textgauge.core.rows",
    "RowMetric": "textgauge.metrics.row_metric",
    "Score": "textgauge.core.metric",
    "assert_no_regression": "textgauge.jobs.compare.api",
    "calibrate": "textgauge.jobs.calibrate.api",
    "compare": "textgauge.jobs.compare.api",
    "explain": "textgauge.jobs.explain.api",
    "load_run": "textgauge.jobs.score.api",
    "rerank": "textgauge.jobs.rerank.api",
    "score": "textgauge.jobs.score.api",
    "setting": "textgauge.core.settings",
    "unload_models": "textgauge.models.loading.pool",
    **{name: module for module, name in (place.split(":") for place in _BUILT_IN.values())},
}

__all__ = ["InputError", "ModelError", "SettingsError", "StorageError", "TextgaugeError", "TextgaugeWarning"]
__all__ += ["__version__", *_LAZY]


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'textgauge' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
