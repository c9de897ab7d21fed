"""The settings that hold for every metric of a run, and the cores and the folder that this process may use."""

import math
import os
from dataclasses import dataclass
from functools import cache
from numbers import Integral
from pathlib import Path, PurePosixPath
from typing import Literal, get_args

from textgauge.core.errors import SettingsError, choices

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


def available_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, within its container's CPU quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *map(math.ceil, _quotas(root))]))


@cache
def _quotas(root: Path) -> list[float]:
    """Every quota, in cores, on the path from this process's control group up to the top (cgroup v2 and v1)."""
    groups = {PurePosixPath("/")}
    for line in _read(root / "proc/self/cgroup").splitlines():
        group = PurePosixPath(line.split(":", 2)[-1])
        groups.update([group, *group.parents])
    quotas = []
    for group in groups:
        v2, v1 = (root / mount / str(group).lstrip("/") for mount in ("sys/fs/cgroup", "sys/fs/cgroup/cpu"))
        words = (_read(v2 / "cpu.max") or f"{_read(v1 / 'cpu.cfs_quota_us')} {_read(v1 / 'cpu.cfs_period_us')}").split()
        if len(words) == 2 and all(word.isdigit() for word in words):
            quotas.append(int(words[0]) / int(words[1]))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def home() -> Path:
    """Where prepared weights and models' hashes are kept. All of it can be made again."""
    if chosen := os.environ.get("TEXTGAUGE_HOME"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "textgauge"
