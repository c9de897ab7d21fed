"""Cut texts into batches, and keep the device busy with them."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import ClassVar, TypeVar

import torch

from textgauge.core.runtime import Runtime
from textgauge.models.damage import is_out_of_memory
from textgauge.models.encoder import filler_rows
from textgauge.models.hardware import working_on

S = TypeVar("S")
T = TypeVar("T")

_GPU_BATCH_TOKENS = 32_768
_LEAST_BATCH_TOKENS = 192


@dataclass(frozen=True)
class Job:
    """Texts for one encoder."""

    lengths: Sequence[int]
    work: Callable[[list[int]], None]
    """Encodes a batch, given as indices into `lengths`."""
    cpu_batch_tokens: int


def plan_batches(lengths: Sequence[int], budget: int, streams: int, most_texts: int | None = None) -> list[list[int]]:
    """The indices of each batch, longest first. Short texts fill the gap that long ones leave.

    With several streams the last batches are smaller, so that the streams finish together.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    left = sum(lengths)
    least = min(_LEAST_BATCH_TOKENS, -(-left // streams))
    batches = []
    while waiting:
        share = max(least, left // streams)
        batch = [waiting.pop()]
        room = min(budget, share + filler_rows(share)) - lengths[batch[0]]
        while len(batch) != most_texts and (fitting := bisect_right(waiting, room, key=lengths.__getitem__)):
            batch.append(waiting.pop(fitting - 1))
            room -= lengths[batch[-1]]
        left -= sum(lengths[i] for i in batch)
        batches.append(batch)
    return batches


class Scheduler:
    """Runs batches in the background, until it is closed.

    On a CPU each core is a stream with a batch of its own. Threads that share one product wait for the slowest
    of them, and collapse when anything else takes a core. A GPU is one stream.
    """

    def __init__(self, device: torch.device, runtime: Runtime) -> None:
        self._device, self._most_texts = device, runtime.batch_size
        self.streams = runtime.cores if device.type == "cpu" else 1
        self._budget = _GPU_BATCH_TOKENS
        self._threads = _OneThread()
        self._executor = ThreadPoolExecutor(self.streams, "textgauge", initializer=_OneThread.adopt)

    def submit(self, jobs: Sequence[Job]) -> Callable[[], None]:
        """Queue the jobs' batches, and return the call that waits for them all."""
        futures: list[Future[None]] = []
        by_size = sorted(jobs, key=lambda job: sum(job.lengths))
        for job in by_size:
            budget = job.cpu_batch_tokens if self._device.type == "cpu" else self._budget
            # Every batch reads all the weights, so only the job that ends the queue is cut finer.
            batches = plan_batches(job.lengths, budget, self.streams if job is by_size[-1] else 1, self._most_texts)
            futures += [self._executor.submit(self._run, job, batch) for batch in batches]

        @working_on(self._device)
        def wait() -> None:
            for future in futures:
                future.result()

        return wait

    def map(self, work: Callable[[S], T], items: Iterable[S], *, gradients: bool = False) -> list[T]:
        """Share out other work among the streams, and wait for it."""
        with working_on(self._device):
            return list(self._executor.map(work if gradients else torch.inference_mode()(work), items))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._threads.release()

    def _run(self, job: Job, batch: list[int]) -> None:
        tokens = sum(job.lengths[i] for i in batch)
        if tokens <= self._budget or len(batch) == 1:
            try:
                with torch.inference_mode():
                    return job.work(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
            # Past the handler, whose traceback held the failed attempt's tensors.
            self._budget = min(self._budget, tokens // 2)
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            self._run(job, half)


class _OneThread:
    """Holds PyTorch to one thread for each caller, and puts the user's setting back on release."""

    _lock = threading.Lock()
    _holders: ClassVar[int] = 0
    _users_setting: ClassVar[int] = 1

    def __init__(self) -> None:
        with self._lock:
            # While another run is going, a new thread would read that run's setting.
            if not _OneThread._holders:
                _OneThread._users_setting = torch.get_num_threads()
            _OneThread._holders += 1
            self.adopt()

    @staticmethod
    def adopt() -> None:
        # A thread's first query applies the process's default to it, which would undo a setting made before.
        torch.get_num_threads()
        torch.set_num_threads(1)

    def release(self) -> None:
        with self._lock:
            _OneThread._holders -= 1
            torch.set_num_threads(self._users_setting)
