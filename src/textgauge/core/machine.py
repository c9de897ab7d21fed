"""What this process may use: cores, and a folder for what it prepares."""

import math
import os
from functools import cache
from pathlib import Path, PurePosixPath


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
