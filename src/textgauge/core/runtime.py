"""The settings that hold for every metric of a run."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal, get_args

from textgauge.core.errors import SettingsError, choices
from textgauge.core.machine import available_cores

Precision = Literal["fp32", "fast", "bf16", "fp16", "int8"]


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """Where and how models run, and the language of the texts."""

    device: str = "auto"
    precision: Precision = "fp32"
    threads: int | None = None
    lang: str | None = None
    """None, or auto, takes it from the texts."""
    batch_size: int | None = None
    """The most texts in a batch. Batches are limited by tokens in any case."""

    def __post_init__(self) -> None:
        if self.lang == "auto":
            object.__setattr__(self, "lang", None)
        if self.precision not in get_args(Precision):
            raise SettingsError(
                f"There is no precision {self.precision!r}. {choices(str(self.precision), get_args(Precision))}"
            )
        for name, count in (("threads", self.threads), ("batch_size", self.batch_size)):
            if count is not None and (not isinstance(count, Integral) or count < 1):
                raise SettingsError(f"{name} is {count!r}. Give a whole number from 1 up, or leave it out.")

    @property
    def cores(self) -> int:
        """How many cores to keep busy."""
        return min(self.threads or available_cores(), available_cores())
