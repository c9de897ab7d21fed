"""Run the libraries that read formulas, units and dates in a child process, with limits on its time and memory.

No limit can be put on a thread, and a signal reaches only the main one. A process that passes its limit is ended by
the system, even in the middle of one long multiplication, and the next call starts another.
"""

import atexit
import faulthandler
import importlib
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from textgauge.core.errors import TextgaugeError

_CPU_SECONDS, _WALL_SECONDS = 2, 30
_BYTES = 1 << 30
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = "ready\n"


class OutOfTimeError(Exception):
    """A comparison has used up its time, so the rules must leave it to the model."""


class _Clock(threading.local):
    deadline = math.inf
    """In this thread's CPU time. What the child spends for the thread brings it forward."""


_CLOCK = _Clock()


@contextmanager
def time_limit() -> Iterator[None]:
    """Hold one comparison with all its parts. It ends early, and quietly, once it has used its CPU time."""
    _CLOCK.deadline = time.thread_time() + _CPU_SECONDS
    try:
        with suppress(OutOfTimeError):
            yield
    finally:
        _CLOCK.deadline = math.inf


def check_time() -> None:
    """Leave the `time_limit` that is in force, if its time is up."""
    if time.thread_time() > _CLOCK.deadline:
        raise OutOfTimeError


class _Child:
    """One child process for all the threads of this one. It stops when its input closes."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Start afresh, as a forked process must: the child and the lock are its parent's."""
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: str) -> Any:
        with self._lock:
            reply = ""
            try:
                reply = self._exchange(request)
            finally:
                # After an interruption too, or the next call would read this one's reply.
                if not reply:
                    self.stop()
        result, seconds = json.loads(reply) if reply else (None, math.inf)
        if _CLOCK.deadline < math.inf:
            _CLOCK.deadline -= seconds
        check_time()
        return result

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.kill()
            with suppress(OSError):
                process.communicate()

    def _exchange(self, request: str) -> str:
        if self._process is None or self._process.poll() is not None:
            self.stop()
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
                encoding="ascii",
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        print(request, file=self._process.stdin, flush=True)
        # A library that cannot be loaded must not pass for an answer that cannot be read.
        if (status := self._process.stdout.readline()) != _READY:
            raise TextgaugeError(
                f"The judge cannot start the process that compares answers ({status.strip() or 'it ended at once'}). "
                "Install textgauge again, or use judge:rules=false."
            )
        return self._process.stdout.readline()


_CHILD = _Child()
atexit.register(_CHILD.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_CHILD.forget)


@lru_cache(maxsize=4096)
def bounded(function: str, *arguments: object) -> Any:
    """The result of `module.function` in this package, or None if it fails or passes a limit. Values go as JSON."""
    return _CHILD.ask(json.dumps([function, arguments]))


def serve() -> None:
    """Be the child process."""
    replies, sys.stdout = sys.stdout, sys.stderr
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
    for line in sys.stdin:
        name, arguments = json.loads(line)
        module, function = name.split(".")
        try:
            work = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        except Exception as error:
            print(ascii(error), file=replies, flush=True)
            return
        print(_READY, end="", file=replies, flush=True)
        _start_timer()
        began = time.process_time()
        try:
            result = work(*arguments)
        except Exception:
            result = None
        _stop_timer()
        print(json.dumps([result, time.process_time() - began]), file=replies, flush=True)


def _start_timer() -> None:
    """End this process after a while: of CPU time where the system counts it, so that load changes no verdict."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(_WALL_SECONDS, exit=True)
    else:
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)


def _stop_timer() -> None:
    if sys.platform == "win32":
        faulthandler.cancel_dump_traceback_later()
    else:
        signal.setitimer(signal.ITIMER_PROF, 0)
