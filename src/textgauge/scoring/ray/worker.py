"""What runs in each of Ray's actors, and what passes between it and the driver."""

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

# Tuples pickle several times faster than the dataclasses.
_ROW_FIELDS = tuple(one.name for one in fields(Row))
_flat_row = attrgetter(*_ROW_FIELDS)


@dataclass(frozen=True)
class WorkerSetup:
    """All that a worker needs to prepare the same scorers as the driver's."""

    metrics: Mapping[str, tuple[Metric, Any]]
    """By label: the settled metric, and what it learnt from the corpus."""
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
    """What the user can mend."""
    fault: str | None = None
    """The traceback of anything else."""


def pack_task(number: int, label: str, rows: Sequence[Row]) -> bytes:
    """Some rows for one metric to score, as the queue carries them."""
    return pickle.dumps((number, label, list(map(_flat_row, rows))))


class Worker:
    """Loads the models once. For each ticket that Ray Data gives it, it does the queue's next task."""

    def __init__(self, setup: WorkerSetup, tasks: Any) -> None:
        self._tasks, self._details = tasks, setup.details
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
            # Raised here, it would pass for a death, and reach the user inside Ray's tracebacks.
            self._failure = error

    def __call__(self, ticket: pa.Table) -> pa.Table:
        context = ray.get_runtime_context()
        # The task that went with a worker is known only to the driver, which hears of the loss by this error.
        if context.was_current_actor_reconstructed:
            raise ChildProcessError(f"a worker on {socket.gethostname()} was killed, or crashed")
        if (taken := ray.get(self._tasks.take.remote(context.get_node_id()))) is None:
            raise ChildProcessError("a node left the cluster")
        number, label, rows = pickle.loads(taken)
        try:
            reply = self._score(number, label, [Row(**dict(zip(_ROW_FIELDS, row, strict=True))) for row in rows])
        except TextgaugeError as error:
            reply = WorkerReply(number, socket.gethostname(), error=str(error))
        except MemoryError:
            reply = WorkerReply(
                number, socket.gethostname(), error="Out of memory. Use a smaller model, or fewer workers."
            )
        except Exception:
            reply = WorkerReply(number, socket.gethostname(), fault=traceback.format_exc())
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
        how = scorer.signature, scorer.facts, scorer.warnings, scorer.chunk_characters
        return WorkerReply(number, socket.gethostname(), outcomes, *how)
