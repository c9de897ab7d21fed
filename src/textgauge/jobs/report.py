"""`tg.report`: one HTML page of a run, a comparison, a calibration or a monitor's store."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from textgauge.analysis.calibration import Calibration
from textgauge.analysis.comparison import Comparison
from textgauge.analysis.gates import Limits, gates_for
from textgauge.core.errors import InputError, SettingsError
from textgauge.core.files import user_path
from textgauge.core.printable import printable
from textgauge.core.result import Result, require_rows
from textgauge.core.spelling import option
from textgauge.jobs.calibrate.job import calibrate_scores
from textgauge.jobs.calibrate.ratings import RowValues, read_ratings
from textgauge.jobs.compare.job import compare_inputs
from textgauge.jobs.monitor.history import load_history
from textgauge.jobs.options import AnyPath, listed, warn
from textgauge.jobs.outputs import check_outputs
from textgauge.jobs.score.evaluation import score_rows
from textgauge.jobs.stored_runs import open_runs, run_paths, slice_run, stored_slices
from textgauge.render.document import Page
from textgauge.render.results import require_page_path, write_page
from textgauge.storage.monitor import is_store

PAGE_OPTIONS = {
    "run": ("by", "cluster", "min", "max"),
    "comparison": ("by", "cluster", "max_drop", "max_flips", "unpaired", "baseline", "rank"),
    "calibration": ("by", "cluster", "human", "human_lower_is_better", "system"),
    "monitor": (),
    "summary": (),
}
"""The options that each kind of page takes."""
_PAGE_NAMES = {
    "run": "the page of one run",
    "comparison": "a comparison",
    "calibration": "a calibration",
    "monitor": "the page of a monitor's store",
    "summary": "a finished summary, whose figures cannot change",
}
_MOST_SUMMARY_BYTES = 100_000_000


@dataclass(frozen=True, repr=False)
class Report:
    """A page that was written, and what it concludes."""

    path: Path
    verdict: str
    """The word or two at the top of the page, such as `Pass` or `No clear change`."""
    headline: str
    warnings: Sequence[str]

    def __repr__(self) -> str:
        return printable(f"{self.verdict}: {self.headline}\nWrote {self.path}")


def report(
    *runs: Any,
    out: AnyPath = "report.html",
    by: str | Sequence[str] = (),
    cluster: str | None = None,
    min: Limits | None = None,
    max: Limits | None = None,
    max_drop: Limits | float | None = None,
    max_flips: Limits | None = None,
    unpaired: bool = False,
    baseline: str | None = None,
    rank: bool = False,
    human: str | Sequence[str] = (),
    human_lower_is_better: bool = False,
    system: str | None = None,
    overwrite: bool = False,
) -> Report:
    """Write one HTML page that needs no network. No model is loaded, unless runs of different revisions are compared.

    Args:
        runs: One run for its own page, or with `human` for a calibration. Several for a comparison. A run is a folder
            or a result of `tg.score`. Or one of these alone: a monitor's store, a `Comparison`, a `Calibration`, or
            a file of the JSON that `compare` or `calibrate` printed.
        out: The page to write.
        by: Columns to slice by. By default, those that the runs were sliced by.
        cluster: A column whose rows with one value are not independent.
        min, max: The gates of one run, as in `tg.score`.
        max_drop, max_flips, unpaired, baseline, rank: For a comparison, as in `tg.compare`.
        human, human_lower_is_better, system: For a calibration, as in `tg.calibrate`. They name columns.
        overwrite: Also replace a file that textgauge did not write, or that was changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. Warnings are issued as `TextgaugeWarning`.
    """
    slicing = {"by": by, "cluster": cluster, "min": min, "max": max}
    comparing = {
        "max_drop": max_drop,
        "max_flips": max_flips,
        "unpaired": unpaired,
        "baseline": baseline,
        "rank": rank,
    }
    calibrating = {"human": human, "human_lower_is_better": human_lower_is_better, "system": system}
    given = [name for name, value in (slicing | comparing | calibrating).items() if value]
    if max_drop == 0:
        given.append("max_drop")
    inputs, path = run_paths(runs, also=(Result, Comparison, Calibration)), user_path(out)
    kind = page_kind(inputs, given)
    _refuse_unusable(kind, given)
    require_page_path(path)
    check_outputs({"out": path}, inputs, overwrite)

    first = inputs[0]
    if kind == "summary" and isinstance(first, Path):
        page = _write_json_summary(first, path, overwrite)
    elif kind == "summary":
        page = write_page(first, path, name="the scores", overwrite=overwrite)
    elif kind == "monitor":
        page = write_page(load_history(first), path, name=first.resolve().name, overwrite=overwrite)
    else:
        opened = open_runs([require_rows(run) if isinstance(run, Result) else run for run in inputs])
        name, run = next(iter(opened.items()))
        if isinstance(first, Result):
            name = run.rows.name
        by = listed(by) or stored_slices(*opened.values())
        shown: Result | Comparison | Calibration
        if kind == "comparison":
            shown = compare_inputs(
                opened,
                partial(score_rows, options={}),
                max_drop=max_drop,
                max_flips=max_flips,
                by=by,
                cluster=cluster,
                unpaired=unpaired,
                baseline=baseline,
                rank=rank,
                top=0,
                as_stored=True,
            )
        elif kind == "calibration":
            ratings = read_ratings(
                run.rows,
                list(map(RowValues, listed(human))),
                higher_is_better=not human_lower_is_better,
                cluster=RowValues(cluster) if cluster else None,
                system=RowValues(system) if system else None,
                by=list(map(RowValues, by)),
            )
            shown = calibrate_scores(run, ratings)
        else:
            gates = [*gates_for("min", min or {}, run.signatures), *gates_for("max", max or {}, run.signatures)]
            shown = replace(run)  # The caller's own result must keep its summary.
            slice_run(shown, by, cluster, gates)
        page = write_page(shown, path, name=name, overwrite=overwrite)
    warn(page.warnings)
    return Report(path, page.verdict.word, page.verdict.headline, page.warnings)


def page_kind(inputs: Sequence[object], given: Collection[str]) -> str:
    """The kind of page, as a key of `PAGE_OPTIONS`, that these inputs and the names of the given options ask for."""
    first, *others = inputs
    if others:
        return "comparison"
    is_json = isinstance(first, Path) and first.is_file() and first.suffix.lower() == ".json"
    if is_json or isinstance(first, Comparison | Calibration):
        return "summary"
    if isinstance(first, Path) and is_store(first):
        return "monitor"
    if "human" in given:
        return "calibration"
    only_comparison = set(PAGE_OPTIONS["comparison"]) - set(PAGE_OPTIONS["run"])
    return "comparison" if only_comparison.intersection(given) else "run"


def _refuse_unusable(kind: str, given: Sequence[str]) -> None:
    names = _PAGE_NAMES | {"calibration": f"a calibration, with {option('human')}"}
    for name in given:
        if name not in PAGE_OPTIONS[kind]:
            fits = [names[other] for other, options in PAGE_OPTIONS.items() if name in options]
            raise SettingsError(
                f"{option(name)} is for {' or '.join(fits)}, and this is {names[kind]}. Leave it out, "
                "or give one run for its own page or a calibration, and several for a comparison."
            )


def _write_json_summary(source: Path, path: Path, overwrite: bool) -> Page:
    """Write the page of what `compare` or `calibrate` printed as JSON. It has figures, and no rows."""
    refusal = InputError(
        f"{source} is not what compare or calibrate prints as JSON. "
        f"If it holds rows, score them with {option('out', 'RUN')}, and give that folder."
    )
    if source.stat().st_size > _MOST_SUMMARY_BYTES:
        raise refusal
    try:
        # From bytes, so that the UTF-16 of PowerShell's `>` is read too.
        summary = json.loads(source.read_bytes())
        result = Calibration(summary) if "recommendation" in summary else Comparison(summary)
        return write_page(result, path, name=source.stem, overwrite=overwrite)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, StopIteration) as error:
        raise refusal from error
