"""A pool of Ray Data's actors, sized to the cluster, that does the driver's tasks.

Ray Data reads only what its own tasks can reach, and the rows are on the driver's disk. So the dataset holds one
ticket for each task, and the tasks follow through a queue, no faster than the driver takes their replies.
"""

import gc
import math
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import pyarrow as pa
import ray
import ray.data
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from textgauge.core.errors import SettingsError
from textgauge.core.rows import Row
from textgauge.core.spelling import option
from textgauge.scoring.ray.connection import ClusterError
from textgauge.scoring.ray.worker import TaskQueue, Worker, WorkerReply, WorkerSetup, pack_task

_MOST_LOSSES_OF_A_TASK = 3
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


def plan_workers(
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


class ActorPool:
    """When a worker is lost, the pool starts again on the nodes that are left, with the tasks that have no reply."""

    def __init__(
        self, setup: WorkerSetup, resources: WorkerResources, most_tasks: int, warn: Callable[[str], None]
    ) -> None:
        self._setup, self._resources, self._most_tasks, self._warn = setup, resources, most_tasks, warn
        self._numbers = count()
        self._open: dict[int, bytes] = {}
        self._done: dict[int, WorkerReply] = {}
        self._tasks: Any = None
        self._replies: Generator[WorkerReply] | None = None

    def start(self, label: str, rows: Sequence[Row]) -> Callable[[], WorkerReply]:
        """Hand out rows for one metric, and return the call that waits for the reply."""
        number = next(self._numbers)
        self._open[number] = pack_task(number, label, rows)
        if self._tasks is not None:
            self._tasks.put.remote(self._open[number])
        return partial(self._wait, number)

    def close(self) -> None:
        if self._replies:
            self._replies.close()
        self._replies = None

    def _wait(self, number: int) -> WorkerReply:
        losses = 0
        while number not in self._done:
            self._replies = self._replies or self._run()
            try:
                reply = next(self._replies)
            except StopIteration:
                self._replies = None
            except RayError as error:
                self._replies, losses = None, losses + 1
                if losses == _MOST_LOSSES_OF_A_TASK:
                    cause = str(error).strip().splitlines()[-1]
                    raise ClusterError(
                        f"Ray's workers were lost {losses} times in a row ({cause}). Check that each node has "
                        f"textgauge, and memory for its workers' models; fewer {option('workers')} need less. With "
                        f"{option('out')}, a second try resumes the run."
                    ) from error
                self._warn("A worker was lost. The workers start again, and score the rows that were under way.")
            except Exception as error:
                # Such as its limit on the time without a reply, or an argument that another version does not take.
                cause = f"{type(error).__name__}: {error}".splitlines()[0].rstrip(".")
                raise ClusterError(
                    f"Ray Data {ray.__version__} stopped ({cause}). Check with `ray status` that the cluster has free "
                    f"CPUs or GPUs. With {option('out')}, a second try resumes the run, with or without Ray."
                ) from error
            else:
                del self._open[reply.number]
                self._done[reply.number] = _checked(reply)
        return self._done.pop(number)

    def _run(self) -> Generator[WorkerReply]:
        # Earlier workers keep their CPUs for as long as garbage refers to them.
        gc.collect()
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        tasks: Any = ray.remote(TaskQueue).options(num_cpus=0, scheduling_strategy=here).remote()
        self._tasks = tasks
        try:
            tasks.watch.remote()
            for waiting in self._open.values():
                tasks.put.remote(waiting)
            tickets = ray.data.from_blocks([pa.table({"ticket": [0]})] * self._most_tasks)
            tickets.context.enable_progress_bars = False
            replies = tickets.map_batches(
                Worker,
                fn_constructor_args=(self._setup, tasks),
                compute=ray.data.ActorPoolStrategy(size=self._resources.workers),
                batch_size=1,
                batch_format="pyarrow",
                num_cpus=self._resources.cores,
                num_gpus=self._resources.gpus,
            )
            for batch in replies.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
                yield from map(pickle.loads, batch["reply"].to_pylist())
        finally:
            self._tasks = None
            ray.kill(tasks)


def _checked(reply: WorkerReply) -> WorkerReply:
    if reply.fault:
        raise RuntimeError(f"The worker on {reply.host} failed:\n{reply.fault}")
    if reply.error:
        raise ClusterError(f"The worker on {reply.host} cannot score. {reply.error}")
    return reply
