"""The judge's settings."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Floats, Metric, Score
from textgauge.core.rows import Row
from textgauge.core.settings import setting

DEFAULT_JUDGE = Path(__file__).with_name("default")


@dataclass(frozen=True, kw_only=True)
class Judge(Metric):
    """The probability that the candidate's final answer agrees with the reference, given any question.

    Numbers, units, dates, formulas, lists and options are compared exactly, which gives 0 or 1. A model decides the
    rest. There is no partial credit. With several references, a row gets its best. The corpus value is the share of
    rows judged correct.
    """

    kind: ClassVar[str] = "judge"
    scorer_path: ClassVar[str] = "textgauge.metrics.judge.scorer:JudgeScorer"
    revision: ClassVar[int] = 2
    gives_reasons: ClassVar[bool] = True
    cost: ClassVar[int] = 1
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "head", "config", "facts", "precision")

    model: str | None = setting(None, "A folder from `textgauge train`, or a BERT-as-a-Judge checkpoint.")
    threshold: float = setting(0.5, "A row counts as correct in the corpus value from this probability up.")
    tolerance: float | None = setting(
        None, "The relative difference to allow between numbers. By default, 1% for measurements alone.", low=0
    )
    rules: bool | None = setting(
        None, "Compare answers exactly where a rule can. By default, as the model was trained."
    )
    shortlist: int = setting(2, "How many of a row's references the model reads, chosen by overlap.", low=1)
    question: bool = setting(True, "Show the model the question. Turn it off for a checkpoint trained without.")
    trust_remote_code: bool | None = setting(None, "Let the model run code from its own repository.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.threshold < 1:
            raise SettingsError(f"judge cannot take threshold={self.threshold:g}. Give a number between 0 and 1.")

    @property
    def scores(self) -> tuple[Score, ...]:
        return (Score(pass_mark=self.threshold),)

    @property
    def width(self) -> int:
        """The verdict, then the probability."""
        return 2

    def reads(self, row: Row) -> object:
        return row.candidate, row.references, row.question if self.question else None

    def aggregate(self, sums: Floats, rows: Floats) -> Floats:
        return sums[..., :1] / rows

    def row_values(self, statistics: Floats) -> Floats:
        return statistics[:, 1:]
