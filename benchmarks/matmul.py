"""The machine's best fp32 matrix product rate, measured with PyTorch alone."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import torch

_SECONDS = 1.0


def best_gflops(width: int, cores: int) -> float:
    """The best of MKL and prepacked oneDNN, of two batch sizes, and of shared or separate products for the cores."""
    rates = []
    for rows, packed, streams in product((512, 2048), {False, torch.backends.mkldnn.is_available()}, {1, cores}):
        x, weight = torch.randn(rows, width), torch.randn(4 * width, width)
        call = partial(torch.nn.functional.linear, x, weight)
        if packed:
            weight = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
            call = partial(torch.ops.mkldnn._linear_pointwise, x, weight, None, "none", [], "")
        with ThreadPoolExecutor(streams) as pool:
            calls = sum(pool.map(partial(_calls_a_second, call), [cores // streams] * streams))
        rates.append(calls * 2 * rows * 4 * width**2 / 1e9)
    return max(rates)


def _calls_a_second(call: Callable[[], object], threads: int) -> float:
    torch.get_num_threads()
    torch.set_num_threads(threads)
    call()
    began, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - began) < _SECONDS:
        call()
        calls += 1
    return calls / elapsed
