"""Replay the kernels of a small batch as a CUDA graph. Launching them one by one takes longer than running them."""

import threading
from collections.abc import Callable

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
        self._seen: set[torch.Size] = set()
        self._graphs: dict[torch.Size, _Graph | None] = {}

    def run(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
        """`function(inputs)`, where the function is always the same, and its kernels depend on the shape alone."""
        with self._lock:
            if inputs.shape in self._seen and inputs.shape not in self._graphs:
                self._graphs[inputs.shape] = _checked_graph(function, inputs)
            self._seen.add(inputs.shape)
            graph = self._graphs.get(inputs.shape)
            return graph(inputs) if graph else function(inputs)


class _Graph:
    def __init__(self, function: Callable[[Tensor], Tensor], inputs: Tensor) -> None:
        self._graph, self._inputs, self._free = torch.cuda.CUDAGraph(), inputs.clone(), torch.cuda.Event()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            # cuBLAS sets up a stream on its first use, which cannot be recorded.
            function(self._inputs)
            self._graph.capture_begin(capture_error_mode="thread_local")
            try:
                self._result = function(self._inputs)
            finally:
                self._graph.capture_end()
        self._free.record(stream)

    def __call__(self, inputs: Tensor) -> Tensor:
        # Callers may be on different streams, and they share the graph's tensors.
        self._free.wait()
        self._inputs.copy_(inputs)
        self._graph.replay()
        result = self._result.clone()
        self._free.record()
        return result


def _checked_graph(function: Callable[[Tensor], Tensor], inputs: Tensor) -> _Graph | None:
    try:
        graph = _Graph(function, inputs)
    except RuntimeError:
        return None
    return graph if torch.allclose(graph(inputs), function(inputs), atol=1e-5) else None
