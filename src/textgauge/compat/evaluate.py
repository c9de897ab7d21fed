"""The interface of Hugging Face's `evaluate`, for BERTScore and BLEURT: `from textgauge.compat import evaluate`."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, cast

from textgauge.compat.bleurt import BleurtScorer
from textgauge.core.errors import InputError, SettingsError
from textgauge.jobs.options import warn
from textgauge.rows.in_memory import as_column

__all__ = ["load"]


class _Module(ABC):
    """Gathers rows until `compute` scores them."""

    name: ClassVar[str]

    def __init__(self, config_name: str | None) -> None:
        self.config_name = config_name or "default"
        self._predictions: list[Any] = []
        self._references: list[Any] = []

    def __len__(self) -> int:
        return len(self._predictions)

    def add(self, *, prediction: Any = None, reference: Any = None, **plural: Any) -> None:
        """Keep one row. As in `evaluate`, the arguments may also be spelt `predictions` and `references`."""
        row = {"predictions": prediction, "references": reference, **plural}
        self.add_batch(**{name: None if value is None else [value] for name, value in row.items()})

    def add_batch(self, *, predictions: Any = None, references: Any = None) -> None:
        """Keep several rows."""
        if predictions is None or references is None:
            raise InputError(f"{self.name} needs both predictions and references. Pass them by those names.")
        predictions, references = as_column("predictions", predictions), as_column("references", references)
        if len(predictions) != len(references):
            raise InputError(
                f"There are {len(predictions)} predictions but {len(references)} references. Give one for each."
            )
        self._predictions += predictions
        self._references += references

    def compute(self, *, predictions: Any = None, references: Any = None, **settings: Any) -> dict[str, Any]:
        """Score the rows that were kept and then these, and start afresh. After an error, the kept rows remain."""
        kept = len(self)
        if predictions is not None or references is not None:
            self.add_batch(predictions=predictions, references=references)
        if not len(self):
            raise InputError("There is nothing to score. Pass predictions and references, or call add_batch first.")
        try:
            result = self._compute(self._predictions, self._references, settings)
            kept = 0
        finally:
            del self._predictions[kept:], self._references[kept:]
        return result

    @abstractmethod
    def _compute(self, predictions: list[Any], references: list[Any], settings: dict[str, Any]) -> dict[str, Any]: ...


class _BERTScore(_Module):
    name = "bert_score"

    def _compute(self, predictions: list[Any], references: list[Any], settings: dict[str, Any]) -> dict[str, Any]:
        from textgauge.compat import bert_score

        scored = bert_score.score(predictions, references, return_hash=True, **settings)
        (precision, recall, f1), hashcode = cast(tuple[Any, str], scored)
        return {"precision": precision.tolist(), "recall": recall.tolist(), "f1": f1.tolist(), "hashcode": hashcode}


class _BLEURT(_Module):
    name = "bleurt"

    def __init__(self, config_name: str | None) -> None:
        super().__init__("bleurt-base-128" if config_name in (None, "default") else config_name)
        self._scorer = BleurtScorer(self.config_name)

    def _compute(self, predictions: list[Any], references: list[Any], settings: dict[str, Any]) -> dict[str, Any]:
        return {"scores": self._scorer.score(candidates=predictions, references=references, **settings)}


_MODULES: dict[str, type[_BERTScore | _BLEURT]] = {"bertscore": _BERTScore, "bleurt": _BLEURT}
_WITHOUT_EFFECT = ("seed", "max_concurrent_cache_files", "timeout")


def load(
    path: str,
    config_name: str | None = None,
    module_type: str | None = None,
    process_id: int = 0,
    num_process: int = 1,
    cache_dir: str | None = None,
    experiment_id: str | None = None,
    keep_in_memory: bool = False,
    download_config: Any = None,
    download_mode: Any = None,
    revision: Any = None,
    **init_kwargs: Any,
) -> _Module:
    """`bertscore`, or `bleurt` with its checkpoint as `config_name`.

    No script is downloaded and rows are kept in memory, so the arguments about those have nothing to act on.
    """
    module = _MODULES.get(path.removeprefix("evaluate-metric/"))
    if module is None or module_type not in (None, "metric"):
        raise SettingsError(
            f"There is no stand-in for the {module_type or 'metric'} {path!r}, only for {' and '.join(_MODULES)}. "
            "Use tg.score for textgauge's other metrics, or load this one with evaluate itself."
        )
    if (process_id, num_process) != (0, 1):
        raise SettingsError("Rows cannot be added from several processes. Gather the texts in one, and score there.")
    if ignored := [key for key in init_kwargs if key not in _WITHOUT_EFFECT]:
        warn([f"load ignores {', '.join(ignored)}, as evaluate's does. Give settings to compute."])
    return module(config_name)
