"""The actors that run on Ray: the workers and their queue of tasks, and what passes between them and the driver."""

import asyncio
import os
import pickle
import socket
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any

import pyarrow as pa
import ray

from textgauge.core.errors import TextgaugeError
from textgauge.core.metric import Details, Metric, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime
from textgauge.scoring.ray.connection import living_nodes

_SECONDS_BETWEEN_CHECKS = 2
# Tuples pickle several times faster than the dataclasses.
_ROW_FIELDS = tuple(one.name for one in fields(Row))
_flat_row = attrgetter(*_ROW_FIELDS)


@dataclass(frozen=True)
class WorkerSetup:
    """All that a worker needs to prepare the same scorers as the driver's."""

    metrics: Mapping[str, tuple[Metric, Any]]
    """For each label, the settled metric and its `corpus_state`."""
    runtime: Runtime
    details: bool
    folder: str
    """Where the driver's relative paths start."""


@dataclass(frozen=True)
class WorkerReply:
    """One metric's outcomes for some rows, with the signature of the worker's scorer."""

    number: int
    host: str
    outcomes: Sequence[tuple[tuple[float, ...] | None, tuple[str, ...], Details | None]] = ()
    signature: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    chunk_characters: int = 0
    error: str | None = None
    """The message of a failure that the user can mend."""
    fault: str | None = None
    """The traceback of any other failure."""


def pack_task(number: int, label: str, rows: Sequence[Row]) -> bytes:
    """Pack some rows for one metric to score, as the queue carries them."""
    return pickle.dumps((number, label, list(map(_flat_row, rows))))


class TaskQueue:
    """An actor on the driver's node. The driver puts tasks in, and each worker takes the next."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._nodes: set[str] = set()

    async def put(self, task: bytes) -> None:
        self._queue.put_nowait(task)

    async def take(self, node: str) -> bytes | None:
        """Wait for the next task of a worker on `node`, or return None once the node of any worker is gone."""
        self._nodes.add(node)
        return await self._queue.get()

    async def watch(self) -> None:
        """Tell the workers of a lost node. Ray would hold its work until the cluster had room again, maybe never."""
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_CHECKS)
            if self._nodes - living_nodes().keys():
                self._queue.put_nowait(None)


class Worker:
    """Loads the models once. For each ticket that Ray Data gives it, it does the queue's next task."""

    def __init__(self, setup: WorkerSetup, tasks: Any) -> None:
        self._tasks, self._details, self._host = tasks, setup.details, socket.gethostname()
        self._scorers: dict[str, Scorer] = {}
        self._failure: Exception | None = None
        if ray.get_runtime_context().was_current_actor_reconstructed:
            return
        for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
            os.environ[name] = str(setup.runtime.cores)
        with suppress(OSError):
            os.chdir(setup.folder)
        try:
            for label, (metric, corpus_state) in setup.metrics.items():
                self._scorers[label] = metric.prepare_again(corpus_state, setup.runtime)
        except Exception as error:
            # If it were raised here, Ray would report a crashed worker, inside its own tracebacks.
            self._failure = error

    def __call__(self, ticket: pa.Table) -> pa.Table:
        context = ray.get_runtime_context()
        # The task lost when a worker crashed is known only to the driver, which hears of the loss by this error.
        if context.was_current_actor_reconstructed:
            raise ChildProcessError(f"a worker on {self._host} was killed, or crashed")
        if (taken := ray.get(self._tasks.take.remote(context.get_node_id()))) is None:
            raise ChildProcessError("a node left the cluster")
        number, label, rows = pickle.loads(taken)
        try:
            reply = self._score(number, label, [Row(**dict(zip(_ROW_FIELDS, row, strict=True))) for row in rows])
        except TextgaugeError as error:
            reply = WorkerReply(number, self._host, error=str(error))
        except MemoryError:
            reply = WorkerReply(number, self._host, error="Out of memory. Use a smaller model, or fewer workers.")
        except Exception:
            reply = WorkerReply(number, self._host, fault=traceback.format_exc())
        return pa.table({"reply": pa.array([pickle.dumps(reply)], pa.large_binary())})

    def _score(self, number: int, label: str, rows: Sequence[Row]) -> WorkerReply:
        if self._failure:
            raise self._failure
        scorer = self._scorers[label]
        scored = scorer.start(rows)() if rows else []
        outcomes = [
            (outcome.statistics, outcome.notes, outcome.details() if self._details and outcome.details else None)
            for outcome in scored
        ]
        return WorkerReply(
            number, self._host, outcomes, scorer.signature, scorer.facts, scorer.warnings, scorer.chunk_characters
        )
