"""The fact check's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

from textgauge.core.metric import Metric, Needed, OpenSetting, Score
from textgauge.core.rows import Row
from textgauge.core.settings import setting

BASE_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
DEFAULT_FACTS = Path(__file__).with_name("default")


@dataclass(frozen=True, kw_only=True)
class Facts(Metric):
    """The probability that every claim follows from the source, or else the reference. It checks agreement, not truth.

    `facts.supported` is low when the candidate adds or contradicts something, and `facts.covered` when it leaves
    something out. `facts` is the first alone against a source, and both against a reference. `facts.answered` is 0
    for a reply that claims nothing, such as a refusal. The corpus value is the mean of the rows.
    """

    kind: ClassVar[str] = "facts"
    scorer_path: ClassVar[str] = "textgauge.metrics.facts.scorer:FactsScorer"
    revision: ClassVar[int] = 2
    former_defaults: ClassVar[Mapping[str, object]] = {"model": BASE_MODEL}
    cost: ClassVar[int] = 2
    fact_keys: ClassVar[tuple[str, ...]] = ("weights", "head", "config", "precision")

    model: str | None = setting(
        None, "A folder from `textgauge train`, or a checkpoint: for NLI, or of MiniCheck or LettuceDetect."
    )
    layout: Literal["nli", "minicheck", "lettucedetect"] | None = setting(
        None, "Which kind of checkpoint the model is, if its files and its name do not say."
    )
    entailment: int | None = setting(None, "Which of the model's labels is entailment, if their names do not say.")
    shortlist: int = setting(
        3, "How many of a row's references are checked, chosen by overlap. The best counts.", low=1
    )
    against: Literal["auto", "reference", "source"] = setting(
        "auto", "What the candidate is checked against. auto is the source if any row has one."
    )
    trust_remote_code: bool | None = setting(None, "Let the model run code from its own repository.")

    @property
    def needs(self) -> tuple[Needed, ...]:
        return () if self.against == "auto" else ("source",) if self.against == "source" else ("references",)

    @property
    def scores(self) -> tuple[Score, ...]:
        return (
            Score(pass_mark=0.5),
            Score(part="supported", pass_mark=0.5),
            Score(part="covered"),
            Score(part="answered", prerequisite=True),
        )

    def targets(self, row: Row) -> tuple[Literal["reference", "source"], tuple[str, ...]]:
        """What the row is checked against, and those texts."""
        if self.against == "source":
            return "source", (row.source or "",)
        return "reference", row.references

    def reads(self, row: Row) -> object:
        return row.candidate, self.targets(row), row.question or ""

    def open_setting(self, *, streaming: bool) -> OpenSetting | None:
        return OpenSetting("against", ("source", "reference")) if self.against == "auto" else None
