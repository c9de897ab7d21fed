"""Cut texts into batches, and keep the device busy with them."""

import threading
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ClassVar, TypeVar

import torch

from textgauge.core.errors import ModelError
from textgauge.core.runtime import Runtime
from textgauge.models.encoder import ROW_STEP

S = TypeVar("S")
T = TypeVar("T")

CPU_BATCH_TOKENS = 512
GPU_BATCH_TOKENS = 32_768
_LEAST_BATCH_TOKENS = 192


def plan_batches(lengths: Sequence[int], budget: int, streams: int, most_texts: int | None = None) -> list[list[int]]:
    """The indices of each batch, longest first. Short texts fill the gap that long ones leave.

    The last batches are smaller, so that the streams finish together.
    """
    waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
    left = sum(lengths)
    least = min(_LEAST_BATCH_TOKENS, -(-left // streams))
    batches = []
    while waiting:
        share = max(least, left // streams if streams == 1 else left // (2 * streams))
        batch = [waiting.pop()]
        room = min(budget, share + -share % ROW_STEP) - lengths[batch[0]]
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
        self.budget = CPU_BATCH_TOKENS if device.type == "cpu" else GPU_BATCH_TOKENS
        self._threads = _OneThread()
        self._executor = ThreadPoolExecutor(self.streams, "textgauge", initializer=_OneThread.adopt)

    def submit(self, lengths: Sequence[int], work: Callable[[list[int]], None]) -> Callable[[], None]:
        """Have `work` called on batches of indices into `lengths`, and return the call that waits for them all."""
        futures: list[Future[None]] = [
            self._executor.submit(self._run, batch, lengths, work)
            for batch in plan_batches(lengths, self.budget, self.streams, self._most_texts)
        ]

        def wait() -> None:
            for future in futures:
                future.result()

        return wait

    def map(self, work: Callable[[S], T], items: Iterable[S]) -> list[T]:
        """Share out other work among the streams, and wait for it."""
        return list(self._executor.map(torch.inference_mode()(work), items))

    def close(self) -> None:
        self._executor.shutdown(cancel_futures=True)
        self._threads.release()

    def _run(self, batch: list[int], lengths: Sequence[int], work: Callable[[list[int]], None]) -> None:
        tokens = sum(lengths[i] for i in batch)
        if tokens <= self.budget or len(batch) == 1:
            try:
                with torch.inference_mode():
                    return work(batch)
            except RuntimeError as error:
                # MPS reports it as a plain RuntimeError.
                if "out of memory" not in str(error).lower():
                    raise
                if len(batch) == 1:
                    raise ModelError(
                        f"{self._device} ran out of memory on one text of {tokens} tokens. "
                        "Use --precision fast, a smaller model, or --device cpu."
                    ) from None
            # Past the handler, whose traceback held the failed attempt's tensors.
            self.budget = min(self.budget, tokens // 2)
        for half in (batch[: len(batch) // 2], batch[len(batch) // 2 :]):
            self._run(half, lengths, work)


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
