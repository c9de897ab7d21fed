"""The model for each language, and the layers and baselines that BERTScore's authors published."""

import csv
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats
from textgauge.core.rows import STREAMING, Corpus, Row
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.metrics.bertscore.metric import DEFAULT_LANG, BERTScore
from textgauge.metrics.text.language import MIXED, language_code
from textgauge.models.loading.model import Model
from textgauge.models.loading.pool import get_model
from textgauge.rows import read_lines

_MULTILINGUAL = "bert-base-multilingual-cased"
_MODELS = {
    "en": "roberta-large",
    "zh": "bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
    "en-sci": "allenai/scibert_scivocab_uncased",
}


def language(tag: str) -> str:
    """A language tag as the tables have it: `zh-CN` is `zh`."""
    tag = tag.strip().lower().replace("_", "-")
    code = language_code(tag)
    if not (code.isalpha() and len(code) in (2, 3)):
        raise SettingsError(f"lang={tag} is not a language code. Give one such as en, de or zh.")
    return tag if tag in _MODELS else code


def default_model(lang: str) -> str:
    return _MODELS.get(lang, _MULTILINGUAL)


def with_language(metric: BERTScore, corpus: Corpus, runtime: Runtime) -> BERTScore:
    """The metric with its model filled in, and `lang` too if that chose a baseline or a non-English model."""
    stated = metric.lang or runtime.lang
    lang = language(stated) if stated else None
    if not metric.model:
        lang = lang or metric.language_of(corpus)
        metric = replace(metric, model=default_model(lang), lang=lang)
    if not metric.rescale or metric.baseline:
        return replace(metric, lang=lang if metric.lang and lang != DEFAULT_LANG else None)
    published = baseline_languages(get_model(str(metric.model), bool(metric.trust_remote_code)))
    if not lang and len(published) < 2:
        lang = published[0] if published else DEFAULT_LANG
    if not lang and corpus is not STREAMING:
        lang = metric.language_of(corpus)
    if lang in (None, MIXED):
        cause = "the texts are in several" if lang else "the texts are yet to come"
        raise SettingsError(
            f"{metric.label} rescales by the baseline of one language, and {cause}. "
            f"Name it, as in {option('lang', 'de')}, or leave out rescale. "
            f"{metric.model} has baselines for: {', '.join(published)}."
        )
    return replace(metric, lang=lang)


def for_row(metric: BERTScore, row: Row) -> BERTScore | None:
    """The metric with the defaults for this row's language, or None if those are the English ones."""
    lang = metric.language_of([row])
    if lang == DEFAULT_LANG:
        return None
    return replace(metric, lang=lang, model=None, layer=None if metric.model else metric.layer, pinned=())


def published_name(model: Model) -> str | None:
    """The name under which the tables know this model."""
    known = [row["model"] for row in _table("layers.tsv")]
    if model.name in known:
        return model.name
    return next((name for name in known if model.is_copy_of(name)), None)


def tuned_layer(model: Model) -> int:
    """The layer that agreed best with people on WMT16."""
    name = published_name(model)
    if name is None:
        raise SettingsError(
            f"No layer has been tuned for {model.name}. Add layer=N, from 0 to {model.layers}; about three "
            f"quarters of the way up is usual: bertscore:model={model.name},layer={round(model.layers * 0.75)}"
        )
    return next(int(row["layer"]) for row in _table("layers.tsv") if row["model"] == name)


def baseline_languages(model: Model) -> list[str]:
    name = published_name(model)
    return sorted({row["lang"] for row in _table("baselines.tsv") if row["model"] == name})


def published_baseline(model: Model, lang: str, layers: Sequence[int]) -> Floats:
    """The mean precision, recall and F1 of unrelated sentences, for each of `layers`."""
    key = (published_name(model), lang)
    rows = {int(row["layer"]): row for row in _table("baselines.tsv") if (row["model"], row["lang"]) == key}
    if not rows:
        others = baseline_languages(model)
        raise SettingsError(
            f"No baseline is published for {model.name} in the language {lang}"
            + (f" (only in {', '.join(others)})" if others else "")
            + ". Leave out rescale, or give baseline=FILE: the header LAYER,P,R,F, then for each layer the mean "
            "scores of unrelated pairs of texts."
        )
    return np.array([[float(rows[layer][part]) for part in ("precision", "recall", "f1")] for layer in layers])


def read_baseline(path: Path, layers: Sequence[int]) -> Floats:
    """The same as `published_baseline`, from the user's file."""
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if line.strip(" ,;\t")]
    found = {}
    for number, line in lines[1:]:
        try:
            # Where cells end at semicolons, the decimal mark is usually a comma.
            cells = line.replace(",", ".").split(";") if ";" in line else line.replace("\t", ",").split(",")
            layer, precision, recall, f1 = (float(cell.strip(' "')) for cell in cells)
            if not all(math.isfinite(value) and value < 1 for value in (precision, recall, f1)):
                raise ValueError(line)
        except ValueError:
            raise SettingsError(
                f"{path}, line {number}: cannot read {line[:60]!r} as a baseline. After the header LAYER,P,R,F, "
                "give a layer and three numbers below 1 on each line."
            ) from None
        found[layer] = [precision, recall, f1]
    for layer in layers:
        if layer not in found:
            raise SettingsError(f"{path} has no line for layer {layer}. Add one, below the header LAYER,P,R,F.")
    return np.array([found[layer] for layer in layers])


@cache
def _table(name: str) -> list[dict[str, str]]:
    lines = files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()
    return list(csv.DictReader(lines, delimiter="\t"))
