"""`tg.history`: stored runs in time order, and the run at which each score really moved.

Each run is tested against the one before it, which finds a step. It is also tested against the run at which the score
last moved, or the first, which finds a slow drift. A score's tests are corrected for their number (Bonferroni).
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

from textgauge.analysis.comparison import Difference, Side
from textgauge.analysis.history import History, RunEntry, ScoreAtRun, ScoreHistory
from textgauge.analysis.summary import too_few
from textgauge.core.errors import InputError, SettingsError, StorageError, choices
from textgauge.core.metric import Metric
from textgauge.core.result import Result
from textgauge.core.version import __version__
from textgauge.jobs.compare.common_metrics import check_signatures
from textgauge.jobs.compare.differences import metric_differences
from textgauge.jobs.compare.pairing import leave_unpaired, pair_by_id, sides_of
from textgauge.jobs.options import AnyPath, listed, optional_path, warn
from textgauge.jobs.outputs import check_outputs, keeping_result
from textgauge.jobs.stored_runs import manifest_of, open_runs, run_paths
from textgauge.render.results import require_page_path, write_page
from textgauge.stats.interval import ALPHA
from textgauge.storage.folder import MANIFEST
from textgauge.storage.monitor import is_store
from textgauge.storage.run import stored_manifest


def history(
    *runs: AnyPath | Sequence[AnyPath],
    metrics: str | Sequence[str] = (),
    report: AnyPath | None = None,
    overwrite: bool = False,
) -> History:
    """Put stored runs in time order, and find the run at which each score really moved. No model is loaded.

    Args:
        runs: The folders of runs, or a folder that holds them.
        metrics: The names of the metrics or scores to follow. By default, all.
        report: An HTML page to write, with a trend chart for each score.
        overwrite: Also replace a file that textgauge did not write, or that was changed since.

    Raises:
        TextgaugeError: With the cause and its remedy. The summary's warnings are issued as `TextgaugeWarning`.
    """
    paths, page = run_paths(runs), optional_path(report)
    if page:
        require_page_path(page)
        check_outputs({"report": page}, paths, overwrite)
    warnings: list[str] = []
    folders = {folder.resolve(): folder for path in paths for folder in _runs_in(path, warnings)}
    opened = open_runs(list(folders.values()))
    # By their start, since a run that is resumed later still shows the system as it was then.
    results = dict(sorted(opened.items(), key=lambda run: datetime.fromisoformat(manifest_of(run[1])["started"])))
    comparer = _RunComparer(results, warnings)
    scores = {name: _score_history(name, comparer) for name in _chosen_scores(results, listed(metrics))}
    found = History(
        {
            "runs": [_run_entry(name, result) for name, result in results.items()],
            "scores": scores,
            "confidence": 1 - ALPHA,
            "warnings": list(dict.fromkeys(warnings)),
            "version": __version__,
        }
    )
    warn(found.summary["warnings"])
    if page:
        with keeping_result(found):
            write_page(found, page, overwrite=overwrite)
    return found


def _runs_in(path: Path, warnings: list[str]) -> Iterator[Path]:
    """The path itself, unless it is a folder of runs. Of those, the unfinished are left out with a warning."""
    if not path.is_dir() or (path / MANIFEST).exists() or is_store(path):
        yield path
        return
    finished = 0
    for folder in sorted(manifest.parent for manifest in path.glob(f"*/{MANIFEST}")):
        try:
            if not stored_manifest(folder)["finished"]:
                raise StorageError("It is unfinished.")
        except StorageError as error:
            warnings.append(f"{folder} is left out. {error}")
            continue
        finished += 1
        yield folder
    if not finished:
        raise StorageError(f"{path} is not a run, and holds no finished run. Give the folders that score wrote.")


def _chosen_scores(results: Mapping[str, Result], wanted: Sequence[str]) -> list[str]:
    """The scores that `wanted` names, by their own names or their metrics', or else all that any run has."""
    known: dict[str, list[str]] = defaultdict(list)
    for result in results.values():
        for score, (metric, _, _) in result.definitions().items():
            known[metric.label].append(score)
            known[score].append(score)
    for name in wanted:
        if name not in known:
            raise SettingsError(f"No run has a score {name!r}. {choices(name, known)}")
    return list(dict.fromkeys(score for name in wanted or known for score in known[name]))


def _run_entry(name: str, run: Result) -> RunEntry:
    manifest = manifest_of(run)
    return {
        "name": name,
        "started": manifest["started"],
        "finished": manifest["finished"],
        "commit": manifest.get("commit"),
        "tags": dict(manifest["tags"]),
        "rows": len(run),
    }


class _RunComparer:
    """Tests one run against another. Each test is made once, for all the scores of a metric."""

    def __init__(self, results: Mapping[str, Result], warnings: list[str]) -> None:
        self.results, self._warnings = results, warnings
        self._cluster = next((result.cluster for result in results.values() if result.cluster), None)
        self._sides = {name: self._only_side(name, result) for name, result in results.items()}
        self._made: dict[tuple[str, str, str, int], list[Difference]] = {}

    def comparable(self, earlier: str, later: str, metric: Metric) -> bool:
        """Whether both runs were scored in the same way."""
        try:
            self._warnings += check_signatures({name: self.results[name] for name in (earlier, later)}, [metric])
        except SettingsError:
            self._warnings.append(
                f"{metric.label} has another signature in {later} than in {earlier}, "
                "so no change between them is tested."
            )
            return False
        return True

    def difference(self, earlier: str, later: str, score: str, tests: int) -> Difference:
        """How a score changed between two runs, corrected for that many tests."""
        metric, place, _ = self.results[later].definitions()[score]
        if (key := (earlier, later, metric.label, tests)) not in self._made:
            base, new = self._sides[earlier], self._sides[later]
            try:
                pairing = pair_by_id(base, new, (), self._cluster)
            except InputError:
                pairing = leave_unpaired(base, new, (), self._cluster)
                self._warnings.append(
                    f"{later} has other rows than {earlier}, which may explain a change between them."
                )
            self._warnings += pairing.warnings
            found = self._made[key] = metric_differences(pairing, metric, tests)
            self._warnings += too_few(min(found[0]["rows"]["base"], found[0]["rows"]["new"]), found[0]["clusters"])
        return self._made[key][place]

    def _only_side(self, name: str, result: Result) -> Side:
        side, *others = sides_of(name, result, (), self._cluster, alone=False)
        if others:
            raise InputError(
                f"{name} holds {len(others) + 1} systems, and a history follows one. Store each by itself."
            )
        return side


def _score_history(score: str, comparer: _RunComparer) -> ScoreHistory:
    runs = {name: result for name, result in comparer.results.items() if score in result}
    # The second run has one test, and each later one up to two.
    tests = max(2 * len(runs) - 3, 1)
    points: list[ScoreAtRun] = []
    earlier: list[str] = []  # The run before this one, and the run at which the score last moved.
    for name, result in runs.items():
        metric, _, about = result.definitions()[score]
        figures = result.summary["scores"][score]
        if earlier and not comparer.comparable(earlier[0], name, metric):
            earlier = []
        changes = {other: comparer.difference(other, name, score, tests) for other in earlier}
        # The change that is reported is a clear one if there is any, and otherwise that from the run before.
        since = next((other for other in earlier if changes[other]["change"]), earlier[0] if earlier else None)
        change = changes[since] if since else None
        points.append(
            {
                "run": name,
                "value": figures["value"],
                "low": figures["low"],
                "high": figures["high"],
                "signature": result.signatures[metric],
                "since": since,
                "delta": change["delta"] if change else None,
                "delta_low": change["low"] if change else None,
                "delta_high": change["high"] if change else None,
                "p": change["p"] if change else None,
                "change": change["change"] if change else None,
            }
        )
        if figures["value"] is not None:
            earlier = [name] if points[-1]["change"] or not earlier else [name, earlier[-1]]
    return {
        "higher_is_better": about.higher_is_better,
        "signature": points[-1]["signature"],
        "points": points,
        "moved_at": [point["run"] for point in points if point["change"]],
    }
