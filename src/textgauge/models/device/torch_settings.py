"""PyTorch's settings that our work depends on, changed only while that work runs and then put back."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import torch

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


def use_one_thread() -> int:
    """Limit PyTorch to one thread in the calling thread alone, and return the number that it had."""
    with _lock:
        before = torch.get_num_threads()
        if before != 1:
            torch.set_num_threads(1)
            # That also set the number that new threads start with, which only another thread can put back.
            other = threading.Thread(target=torch.set_num_threads, args=(before,))
            other.start()
            other.join()
    return before


@contextmanager
def one_thread() -> Iterator[None]:
    """`use_one_thread` for a thread that belongs to the caller."""
    before = use_one_thread()
    try:
        yield
    finally:
        if before != 1:
            torch.set_num_threads(before)


@contextmanager
def our_kernels() -> Iterator[None]:
    """Keep fp32 products in fp32, where a training loop has allowed TF32 or bf16 for the whole process.

    Also leave out cuDNN's attention, which is compiled anew for each length of text.
    """
    global _users
    with _lock:
        if not _users:
            _raise_precision(_restore)
            _restore.callback(torch.backends.cuda.enable_cudnn_sdp, torch.backends.cuda.cudnn_sdp_enabled())
            torch.backends.cuda.enable_cudnn_sdp(False)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


def _raise_precision(restore: ExitStack) -> None:
    # PyTorch 2.9 added a setting for each backend. Once a program uses those, the overall one cannot be read.
    overall, inherited = None, getattr(torch.backends, "fp32_precision", None)
    with suppress(RuntimeError):
        overall = torch.get_float32_matmul_precision()
    if overall == "highest":
        return
    if inherited:
        for name in ("cuda", "mkldnn"):
            backend = getattr(torch.backends, name).matmul
            own = backend.fp32_precision
            restore.callback(setattr, backend, "fp32_precision", "none" if own == inherited else own)
    if overall:
        restore.callback(torch.set_float32_matmul_precision, overall)
    torch.set_float32_matmul_precision("highest")
