"""Start a Ray on this machine, or join a cluster, and leave it again."""

import logging
import os
import re
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil  # type: ignore[import-untyped]
import ray

from textgauge.core.errors import SettingsError, TextgaugeError

_SECONDS_TO_ANSWER = 10
_AGENT = re.compile(r"^ray::\w+Agent|/agent(/main)?\.py ")
"""By its title, or by its script until it has set one."""
_LOG_LEVEL = "RAY_BACKEND_LOG_LEVEL"
# Only the chunks under way are in it. Ray would set aside nearly a third of the machine's memory.
_OBJECT_STORE_BYTES = 1 << 30


class ClusterError(TextgaugeError):
    """Ray cannot be started or joined, or its workers cannot score."""


@contextmanager
def connected(address: str | None, cores: int) -> Iterator[None]:
    """Be a driver: of the cluster at `address`, or else of a new one with that many cores, which ends with us."""
    if address not in (None, "auto"):
        _require_listening(str(address))
    with ExitStack() as stack:
        # Ray tells of a lost worker on standard output, which is for results. Its log files have the same.
        stack.enter_context(redirect_stdout(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))))
        for name in ("ray", "ray.data"):
            for handler in logging.getLogger(name).handlers:
                if isinstance(handler, logging.StreamHandler):
                    stack.enter_context(_replaced(handler, "level", logging.CRITICAL + 1))
        stack.enter_context(_variable("RAY_USAGE_STATS_ENABLED", "0"))
        if _LOG_LEVEL not in os.environ:
            # Ray's core reports an error for each pool that Ray Data makes. Child processes do not get this value.
            os.putenv(_LOG_LEVEL, "fatal")
            stack.callback(os.unsetenv, _LOG_LEVEL)
        if address is None:
            # Without one, Ray would leave a token in the user's home, and say so.
            stack.enter_context(_variable("RAY_AUTH_TOKEN", secrets.token_hex(32)))
        stack.callback(ray.shutdown)
        try:
            _init(address, cores)
        except Exception as error:
            cause = str(error).strip().rstrip(".") or type(error).__name__
            if address is None:
                raise ClusterError(f"Cannot start Ray: {cause}. Mend that, or leave out --engine ray.") from error
            raise ClusterError(
                f"Cannot join Ray at {address}: {cause}. Run this on one of the cluster's nodes, with its "
                "versions of Python and Ray."
            ) from error
        if address is None and os.name == "posix":
            stack.enter_context(_agents_tied())
        yield


def living_nodes() -> dict[str, dict[str, float]]:
    """Each node's resources, by its id."""
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}  # type: ignore[no-untyped-call]


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that are started within listen on loopback alone, and ask nothing of any other host."""
    from ray._private import node, ray_constants

    with ExitStack() as stack:
        # Otherwise Ray takes the address that leads to a public one. This process read the variable at import.
        stack.enter_context(_variable("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"))
        stack.enter_context(_replaced(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Even with the dashboard and usage reports off, that process asks the clouds' metadata addresses where it is.
        stack.enter_context(_replaced(node.Node, "start_api_server", lambda *_, **__: None))
        yield


def _init(address: str | None, cores: int) -> None:
    from ray._private import ray_constants

    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    # Workers import from the folder that Ray starts in, and under `uv run` get a copy of it. The user's is for data.
    with chdir(sys.prefix), _replaced(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False), _muted():
        if address is not None:
            ray.init(address, **quiet)
            return
        with loopback_only():
            # On finding a TPU, Ray would ask a metadata address about it.
            local: dict[str, Any] = {
                "num_cpus": cores,
                "resources": {"TPU": 0},
                "object_store_memory": _OBJECT_STORE_BYTES,
            }
            ray.init("local", include_dashboard=False, **local, **quiet)


@contextmanager
def _agents_tied() -> Iterator[None]:
    """If we are killed, so is the node. Its agents would then spend a minute trying to report that."""
    agents = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            # The node is our own child, and its command names them too.
            if child.ppid() != os.getpid() and _AGENT.search(" ".join(child.cmdline())):
                agents.append(str(child.pid))
    command = ["sh", "-c", 'read line; kill -9 "$@" 2>/dev/null', "sh", *agents]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


@contextmanager
def _muted() -> Iterator[None]:
    """Ray's core writes straight to standard error until it has a log file."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def _require_listening(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "/" in address or not host or not port:
        raise SettingsError(
            f"--address {address} is not HOST:PORT. On one of the cluster's nodes, give the head's address, such as "
            "head:6379, or auto."
        )
    try:
        socket.create_connection((host, port), _SECONDS_TO_ANSWER).close()
    except OSError as error:
        raise ClusterError(
            f"No Ray answers at {address} ({error.strerror or error}). Check the address that `ray start --head` "
            "printed, or leave out --address to start a Ray here."
        ) from None


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
