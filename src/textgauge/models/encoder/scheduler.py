"""Cut texts into batches, and keep the device busy with them."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor

from textgauge.core.runtime import Runtime
from textgauge.models.device.hardware import working_on
from textgauge.models.device.torch_settings import use_one_thread
from textgauge.models.device.transfer import to_host
from textgauge.models.encoder.base import filler_rows
from textgauge.models.loading.errors import is_out_of_memory

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_GPU_BATCH_TOKENS = 65_536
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
    sizes, left = sorted(lengths), sum(lengths)
    least = min(_LEAST_BATCH_TOKENS, -(-left // streams))
    batches = []
    while waiting:
        share = max(least, left // streams)
        batch, tokens, room = [waiting.pop()], sizes.pop(), min(budget, share + filler_rows(share))
        while len(batch) != most_texts and (fitting := bisect_right(sizes, room - tokens)):
            batch.append(waiting.pop(fitting - 1))
            tokens += sizes.pop(fitting - 1)
        left -= tokens
        batches.append(batch)
    return batches


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from giving each block's tensors back to the system, which can slow an encoder by a third.

    It keeps free memory up to twice the largest allocation that it has freed, where that is under 32 MiB.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


class Scheduler:
    """Runs batches in the background, until it is closed.

    On a CPU each core is a stream with a batch of its own. Threads that share one product wait for the slowest
    of them, and collapse when anything else takes a core. A GPU has its own queue, which the caller's thread fills:
    another thread would wait for Python's lock before each kernel.
    """

    def __init__(self, device: torch.device, runtime: Runtime) -> None:
        self._device, self._most_texts = device, runtime.batch_size
        self._budget = _GPU_BATCH_TOKENS
        on_cpu = device.type == "cpu"
        self.streams = runtime.cores if on_cpu else 1
        self._executor = ThreadPoolExecutor(self.streams, "textgauge", initializer=use_one_thread) if on_cpu else None
        if on_cpu:
            _keep_freed_memory()

    def submit(self, jobs: Sequence[Job]) -> Callable[[], None]:
        """Queue the jobs' batches, and return the call after which their results may be used."""
        batches: list[tuple[Job, list[int]]] = []
        by_size = sorted(jobs, key=lambda job: sum(job.lengths))
        for job in by_size:
            budget = job.cpu_batch_tokens if self._executor else self._budget
            # Every batch reads all the weights, so only the job that ends the queue is cut finer.
            streams = self.streams if job is by_size[-1] else 1
            batches += [(job, batch) for batch in plan_batches(job.lengths, budget, streams, self._most_texts)]
        if not self._executor:
            self.map(lambda one: self._run(*one), batches)
            return lambda: None
        futures = [self._executor.submit(self._working(self._run), *one) for one in batches]

        def wait() -> None:
            for future in futures:
                future.result()

        return wait

    def then(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Follow submitted batches with a step that waits for them. The call returned gives its result, on the CPU.

        A GPU queues the step now, so that the result does not wait behind the next chunk's batches.
        """
        return self._working(step) if self._executor else to_host(self._working(step)())

    def map(self, work: Callable[[S], T], items: Iterable[S], *, gradients: bool = False) -> list[T]:
        """Share out other work among the streams, and wait for it."""
        work = self._working(work, gradients)
        return list(self._executor.map(work, items) if self._executor else map(work, items))

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def _working(self, work: Callable[P, T], gradients: bool = False) -> Callable[P, T]:
        def run(*arguments: P.args, **options: P.kwargs) -> T:
            with working_on(self._device), torch.inference_mode(not gradients):
                return work(*arguments, **options)

        return run

    def _run(self, job: Job, batch: list[int]) -> None:
        tokens = sum(map(job.lengths.__getitem__, batch))
        if tokens <= self._budget or len(batch) == 1:
            try:
                return job.work(batch)
            except RuntimeError as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
            # Past the handler, whose traceback held the failed attempt's tensors.
            self._budget = min(self._budget, tokens // 2)
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            self._run(job, half)
