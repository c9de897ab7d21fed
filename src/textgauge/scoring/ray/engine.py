"""The engine that scores on Ray: the driver holds a proxy for each scorer on the workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from textgauge.core.errors import SettingsError
from textgauge.core.metric import Metric, Outcome, Scorer
from textgauge.core.rows import Row
from textgauge.core.runtime import Runtime, available_cores
from textgauge.core.spelling import option
from textgauge.rows import Dataset
from textgauge.scoring.engine import COST_OF_AN_LLM, Engine, most_chunks
from textgauge.scoring.ray.connection import ClusterError, connected, living_nodes
from textgauge.scoring.ray.pool import ActorPool, WorkerResources, plan_workers
from textgauge.scoring.ray.worker import WorkerReply, WorkerSetup
from textgauge.scoring.scorer_set import ScorerSet
from textgauge.storage.cache import ResultCache

_CHUNKS_AHEAD_A_WORKER = 3


@dataclass(frozen=True)
class RayEngine(Engine):
    """Scores on the cluster at `address`, or on a Ray of its own. `Runtime.threads` is the cores of each worker."""

    address: str | None = None
    workers: int | None = None

    @contextmanager
    def scorer_set(
        self,
        metrics: Sequence[Metric],
        runtime: Runtime,
        data: Dataset,
        cache: ResultCache | None,
        warn: Callable[[str], None],
        *,
        details: bool,
    ) -> Iterator[ScorerSet]:
        if runtime.device not in ("auto", "cpu", "cuda"):
            raise SettingsError(
                f"Ray cannot give its workers {option('device', runtime.device)}. Choose from: auto, cpu, cuda."
            )
        prepared = {metric: _prepared_on_driver(metric, data, runtime) for metric in metrics}
        # An LLM stays on the driver, so that there is one budget and its key goes nowhere.
        own = {metric: scorer for metric, scorer in prepared.items() if metric.cost < COST_OF_AN_LLM}
        chunks = most_chunks(data, min(scorer.chunk_characters for scorer in prepared.values()))
        with connected(self.address, max(available_cores(), (self.workers or 1) * (runtime.threads or 1))):
            resources = self._resources(runtime, warn, models=any(metric.cost for metric in own))
            setup = WorkerSetup(
                {scorer.metric.label: (scorer.metric, scorer.corpus_state) for scorer in own.values()},
                replace(runtime, device=runtime.device if resources.gpus else "cpu", threads=resources.cores),
                details,
                str(Path.cwd()),
            )
            # Each metric has a task for each chunk, and one that asks for its signature.
            with closing(ActorPool(setup, resources, len(own) * (chunks + 1), warn)) as pool:
                remote = {metric: _RemoteScorer(scorer, pool) for metric, scorer in own.items()}
                with ScorerSet(metrics, runtime, data, cache, remote) as scorer_set:
                    scorer_set.ahead = _CHUNKS_AHEAD_A_WORKER * resources.workers
                    yield scorer_set

    def _resources(self, runtime: Runtime, warn: Callable[[str], None], *, models: bool) -> WorkerResources:
        nodes = list(living_nodes().values())
        resources = plan_workers(nodes, runtime.device if models else "cpu", self.workers, runtime.threads)
        if resources.room < resources.workers:
            shortage = f"Ray has room for {resources.room} of the {resources.workers} workers"
            if self.address is None:
                raise SettingsError(
                    f"{shortage}, at one GPU each. Lower {option('workers')}, or use {option('device', 'cpu')}."
                )
            warn(f"{shortage}. The others start if it grows.")
        return resources


class _RemoteScorer(Scorer):
    """A proxy for one metric on the workers. The first reply sets its precision, and all must have its signature."""

    def __init__(self, own: Scorer, pool: ActorPool) -> None:
        self._pool = pool
        first = pool.start(own.metric.label, ())()
        arithmetic = {key: value for key, value in first.facts.items() if key == "precision"}
        super().__init__(own.metric, own.facts | arithmetic, list(dict.fromkeys([*own.warnings, *first.warnings])))
        self.chunk_characters = first.chunk_characters
        self._outcomes(lambda: first)

    def start(self, rows: Sequence[Row]) -> Callable[[], list[Outcome]]:
        return partial(self._outcomes, self._pool.start(self.metric.label, rows))

    def _outcomes(self, wait: Callable[[], WorkerReply]) -> list[Outcome]:
        reply = wait()
        if reply.signature != self.signature:
            raise ClusterError(
                f"The worker on {reply.host} would score {self.metric.label} unlike the rest of the run.\n"
                f"  run    {self.signature}\n  worker {reply.signature}\n"
                "Give every node the same textgauge, models and files. If the precision differs, use "
                f"{option('precision', 'fp32')}."
            )
        return [
            Outcome(statistics, notes, None if details is None else partial(dict, details))
            for statistics, notes, details in reply.outcomes
        ]


def _prepared_on_driver(metric: Metric, data: Dataset, runtime: Runtime) -> Scorer:
    """Return a closed scorer, for its settings, its signature and what it took from the whole input."""
    with closing(metric.prepare(data, replace(runtime, device="cpu", precision="fp32"))) as scorer:
        return scorer
