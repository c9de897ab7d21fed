"""How many workers to ask a cluster for, and what each one gets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textgauge.core.errors import SettingsError
from textgauge.core.spelling import option

_USUAL_CORES = 4
"""Each worker holds its own copy of the models, and has one thread of Python to feed its cores."""


@dataclass(frozen=True)
class WorkerResources:
    """How many workers there are, and the cores and GPUs of each."""

    workers: int
    cores: int
    gpus: int
    room: int
    """How many such workers the cluster can hold now."""


def plan_layout(
    nodes: Sequence[Mapping[str, float]], device: str, workers: int | None, cores: int | None
) -> WorkerResources:
    """Fill in what the user left open from the nodes' resources."""
    gpus = int(device == "cuda" or (device == "auto" and any(node.get("GPU") for node in nodes)))
    sizes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    sizes = [(cpus, cards) for cpus, cards in sizes if cpus and cards >= gpus]

    def room(each: int) -> int:
        return sum(min(cpus // each, cards) if gpus else cpus // each for cpus, cards in sizes)

    if not cores and gpus:
        cores = max(1, min([_USUAL_CORES, *(cpus // cards for cpus, cards in sizes)]))
    elif not cores and workers:
        most = max((cpus for cpus, _ in sizes), default=1)
        cores = next((each for each in range(most, 1, -1) if room(each) >= workers), 1)
    cores = cores or math.gcd(_USUAL_CORES, *(cpus for cpus, _ in sizes))
    if not workers and not room(cores):
        wanted = "a GPU and " if gpus else ""
        remedy = f"Use {option('device', 'cpu')}" if gpus else f"Lower {option('threads')}"
        raise SettingsError(
            f"No node of Ray has {wanted}{cores} CPUs for a worker. {remedy}, or give {option('workers')} to wait for "
            "a cluster that adds nodes on demand."
        )
    return WorkerResources(workers or room(cores), cores, gpus, room(cores))
