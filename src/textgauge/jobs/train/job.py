"""The training job: from labelled rows to a model in a folder."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from textgauge.analysis.training import TrainingResult
from textgauge.core.errors import SettingsError, choices
from textgauge.core.files import user_path
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import option
from textgauge.jobs.options import AnyPath, ReadingOptions, listed, optional_path, reading_of, takes_options, warn
from textgauge.jobs.train.settings import TrainingSettings
from textgauge.render.progress import Observer, ProgressDisplay
from textgauge.rows import Dataset, read_data

_TASKS = ("judge", "facts", "rating")


class _Quiet(Observer):
    """Shows no progress, and gives warnings as Python does."""

    def warn(self, message: str) -> None:
        warn([message])


class _Shown(_Quiet, ProgressDisplay):
    """Shows progress too."""


@takes_options
def train(
    data: Any,
    *,
    task: Literal["judge", "facts", "rating"],
    out: AnyPath,
    human: str | Sequence[str] | None = None,
    cluster: str | None = None,
    validation: Any = None,
    base: AnyPath | None = None,
    rubric: AnyPath | None = None,
    synthetic: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: Any = Runtime.device,
    threads: int | None = None,
    progress: bool = False,
    **options: Unpack[ReadingOptions],
) -> TrainingResult:
    """Train a metric on your own labels or ratings. The same call resumes training that was stopped.

    Args:
        data: Rows as `score` takes them, such as a path or a DataFrame, with labels or ratings.
        task: judge for right and wrong answers, facts for faithfulness to a source, rating for quality on any scale.
        out: The folder for the model.
        human: The column of labels or ratings, or one for each person. By default, rating, human or label.
        cluster: A column. Rows that share its value stay on one side of the split.
        validation: For facts, rows to stop and calibrate by, in place of a part of `data`.
        base: The model to start from, in place of the built-in one.
        rubric: A file of what the raters were told. The model records its hash.
        synthetic: How many examples to make for each question, faithful answer or rated row.
        epochs: The most passes over the rows.
        seed: Decides the split and the order of the rows.
        device: auto, cpu, cuda, cuda:N or mps.
        threads: The most cores to use. By default, all that the process may use.
        progress: Show progress and the time left on standard error.
    """
    if task not in _TASKS:
        raise SettingsError(f"There is no {option('task', task)}. {choices(str(task), _TASKS)}")
    if validation is not None and task != "facts":
        raise SettingsError(f"{option('validation')} is only for {option('task', 'facts')}. Leave it out.")

    def read(given: Any) -> Dataset:
        rows = read_data(given, unanswered=task == "judge", **reading_of(options))
        warn(rows.warnings)
        return rows

    settings = TrainingSettings(
        out=user_path(out),
        runtime=Runtime(device=str(device or Runtime.device), precision="fp32", threads=threads),
        base=str(base) if base else None,
        human=tuple(listed(human)),
        cluster=cluster,
        validation=None if validation is None else read(validation),
        rubric=optional_path(rubric),
        synthetic=synthetic,
        epochs=epochs,
        seed=seed,
        observer=_Shown() if progress else _Quiet(),
    )
    return TrainingResult(_run(task, read(data), settings), settings.out)


def _run(task: str, rows: Dataset, settings: TrainingSettings) -> Mapping[str, Any]:
    """The tasks are imported late, so that a bad file is refused before PyTorch loads."""
    from textgauge.jobs.train.facts.task import train_facts
    from textgauge.jobs.train.judge import train_judge
    from textgauge.jobs.train.rating import train_rating

    return {"judge": train_judge, "facts": train_facts, "rating": train_rating}[task](rows, settings)
