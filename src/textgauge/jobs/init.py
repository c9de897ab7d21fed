"""`tg.init`: write a `textgauge.toml` and a CI workflow for the metrics that suit a data file."""

import json
import math
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any, Unpack

from textgauge.analysis.clusters import count_clusters, find_clusters
from textgauge.analysis.metric_choice import Choice, choose_metrics
from textgauge.analysis.primary_score import leading_score
from textgauge.core.errors import InputError, StorageError
from textgauge.core.files import replacing, user_path
from textgauge.core.metric import Metric
from textgauge.core.outputs import writing
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, ReadingOptions, reading_of, takes_options, warn
from textgauge.metrics.registry import parse_metric
from textgauge.rows import read_data
from textgauge.stats.interval import ALPHA, unseen_reach

_CONFIG, _WORKFLOW = Path("textgauge.toml"), Path(".github/workflows/textgauge.yml")
_PASS_OR_FAIL = ("exact", "contains", "json")
_FLIPS_OF_A_MODEL = 0.02
"""The share of rows that may flip where a model gives the verdict, since it errs on a few that were only reworded."""
_USUAL_DROP, _USELESS_DROP = 0.05, 0.5
"""The usual limit on a drop, and one too wide to be worth a gate, as shares of a score's greatest value."""
_WORKFLOW_TEXT = Template("""\
name: textgauge
on: pull_request
permissions:
  contents: read
jobs:
  textgauge:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Change this to where you keep textgauge: a wheel, a folder or git+URL.
      - run: $install
      # Keeps models, and the scores of rows that did not change.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            .textgauge-cache
          key: textgauge-$${{ github.sha }}
          restore-keys: textgauge-
      # The baseline is the file as the target branch has it, or else as this pull request adds it.
      - run: $baseline
      # If your answers are generated in CI, add the step that rewrites the file here.
      # This step fails unless every gate of textgauge.toml passes.
      - run: $compare
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: textgauge
          path: |
            textgauge.xml
            textgauge.html
""")


@takes_options
def init(
    data: AnyPath, *, lang: str | None = None, overwrite: bool = False, **options: Unpack[ReadingOptions]
) -> dict[str, Any]:
    """Set up the current folder to gate a data file in CI, with the metrics that `"auto"` chooses for it.

    It writes `textgauge.toml`, and a GitHub workflow that compares each pull request's version of the file with its
    target branch's. No model is loaded.

    Args:
        data: A data file in the current folder or below it.
        lang: The texts' language. By default, it is taken from the texts.
        overwrite: Replace those two files if they exist.

    Returns:
        `metrics`, with the reason for each; the gates, as `max_flips` and `max_drop`; and the `files` written.
    """
    path = Path(os.path.relpath(user_path(data)))
    for file in (_CONFIG, _WORKFLOW):
        if os.path.lexists(file) and not overwrite:
            raise StorageError(f"{file} exists, so nothing was written. Replace it with {option('overwrite', True)}.")
    rows = read_data(path, **reading_of(options))
    if not path.is_file() or path.parts[0] == os.pardir or "${{" in str(path) or not str(path).isprintable():
        raise InputError(f"CI cannot check out {data}. Give one file that is in the current folder or below it.")
    warn(rows.warnings)
    chosen = choose_metrics(rows, lang)
    metrics = [parse_metric(choice.spec) for choice in chosen]
    gates = _gates(metrics, count_clusters(find_clusters(rows)))
    settings = {"lang": lang, "keep_reasoning": options.get("keep_reasoning")}
    tables = {"columns": options.get("fields") or {}, **gates}
    contents = {
        _CONFIG: "\n".join(_config_lines(chosen, settings, tables)),
        _WORKFLOW: _workflow(path, metrics, options),
    }
    for file, text in contents.items():
        with writing(file), replacing(file) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return {"metrics": dict(chosen), **gates, "files": list(map(str, contents))}


def _gates(metrics: Sequence[Metric], items: int) -> dict[str, dict[str, float]]:
    """Limits on the rows that go from pass to fail. A score with no verdict gets one on its mean."""
    # Half as much again as the interval of so many unchanged items, which must pass.
    share = max(_USUAL_DROP, math.ceil(150 * unseen_reach(0, items, 0, 1, ALPHA)[1]) / 100)
    gates: dict[str, dict[str, float]] = {"max_flips": {}, "max_drop": {}}
    # A row's cause already weighs what the other metrics check. Gating them too would only add false alarms.
    for metric in [metric for metric in metrics if metric.causes] or metrics:
        scores, name = dict(zip(metric.score_names, metric.scores, strict=True)), leading_score(metric)
        allowed = int(_FLIPS_OF_A_MODEL * items) if metric.cost else 0
        if scores[name].pass_mark is not None or metric.kind in _PASS_OR_FAIL:
            gates["max_flips"][name] = allowed
        elif (high := scores[name].high) is not None and share < _USELESS_DROP:
            gates["max_drop"][name] = round(share * high, 2)
        elif high is not None:
            warn([f"{name} has no gate, since its mean over so few rows ({items}) says too little. Add rows."])
    return gates


def _config_lines(
    chosen: Sequence[Choice], settings: Mapping[str, object], tables: Mapping[str, Mapping[str, object]]
) -> Iterator[str]:
    """The lines of `textgauge.toml`, whose strings, numbers and booleans are written as JSON's are."""
    yield "metrics = ["
    yield from (f"    {_value(spec)},  # {reason}" for spec, reason in chosen)
    yield "]"
    yield from (f"{key} = {_value(value)}" for key, value in settings.items() if value)
    for name, table in tables.items():
        if table:
            yield f"\n[{name}]"
            yield from (f"{_value(key)} = {_value(value)}" for key, value in table.items())
    yield ""


def _workflow(path: Path, metrics: Sequence[Metric], options: ReadingOptions) -> str:
    name = f"./{path.as_posix()}"
    base = f'"$RUNNER_TEMP"/{shlex.quote("baseline" + "".join(path.suffixes))}'
    reading = [f"--{key}={options.get(key)}" for key in ("encoding", "sheet") if options.get(key)]
    outputs = ["--cache", ".textgauge-cache", "--junit", "textgauge.xml", "--report", "textgauge.html"]
    extra = "[code]" if any(metric.kind == "codebleu" for metric in metrics) else ""
    steps = {
        "install": f'pip install "$(echo vendor/textgauge-*.whl){extra}"',
        "baseline": " || ".join(f"git show {shlex.quote(f'{at}:{name}')} > {base}" for at in ("HEAD~1", "HEAD")),
        "compare": f"textgauge compare {base} {shlex.join([name, *reading, *outputs])}",
    }
    return _WORKFLOW_TEXT.substitute({key: f">-\n          {step}" for key, step in steps.items()})


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
