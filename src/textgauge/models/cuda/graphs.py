"""Replay the kernels of a small batch as a CUDA graph. Launching them one by one takes longer than running them."""

import threading
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

_LEAST_ROWS, _MOST_ROWS = 64, 1024


def graph_rows(tokens: int) -> int | None:
    """The rows of the graph that would take that many tokens, if they are few enough to gain from one."""
    return max(_LEAST_ROWS, 1 << (tokens - 1).bit_length()) if tokens <= _MOST_ROWS else None


class Graphs:
    """A graph for each kind of call. The second call records it, since a lone call would not repay that."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._seen: set[Hashable] = set()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor, Tensor, torch.cuda.Event]] = {}

    def run(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        """`function(inputs)`, where the function is always the same, and its kernels depend on the shape alone."""
        with self._lock:
            if inputs.shape not in self._seen:
                self._seen.add(inputs.shape)
                return function(inputs)
            if inputs.shape not in self._graphs:
                self._graphs[inputs.shape] = (*_record(function, inputs.clone()), torch.cuda.Event())
            graph, given, result, free = self._graphs[inputs.shape]
            # Callers may be on different streams, and share the graph's tensors.
            free.wait()
            given.copy_(inputs)
            graph.replay()
            result = result.clone()
            free.record()
            return result


def _record(function: Callable[[Tensor], Tensor], inputs: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        # cuBLAS sets up a stream on its first use, which cannot be recorded.
        function(inputs)
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            result = function(inputs)
        finally:
            graph.capture_end()
    torch.cuda.current_stream().wait_stream(stream)
    return graph, inputs, result
