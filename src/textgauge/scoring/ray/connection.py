"""Start a Ray on this machine, or join a cluster, and leave it again."""

import logging
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager, redirect_stdout, suppress
from ipaddress import ip_address
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from urllib.parse import urlsplit

import ray

from textgauge.core.errors import SettingsError, TextgaugeError
from textgauge.core.spelling import option

_TRIED_VERSION = "2.61"
# Private parts of Ray, which another version may lack.
_CONSTANTS, _NODE = "ray._private.ray_constants", "ray._private.node:Node"
_SECONDS_TO_ANSWER = 10
_LOG_LEVEL = "RAY_BACKEND_LOG_LEVEL"
# Only the chunks under way are in it. Ray would set aside nearly a third of the machine's memory.
_OBJECT_STORE_BYTES = 1 << 30


class ClusterError(TextgaugeError):
    """Ray cannot be started or joined, or its workers cannot score."""


@contextmanager
def connected(address: str | None, cores: int) -> Iterator[None]:
    """Join the cluster at `address` as a driver, or else start one with that many cores and stop it afterwards."""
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
        except ClusterError:
            raise
        except Exception as error:
            cause = str(error).strip().rstrip(".") or type(error).__name__
            if address is None:
                raise ClusterError(
                    f"Cannot start Ray: {cause}. Mend that, or leave out {option('engine', 'ray')}."
                ) from error
            raise ClusterError(
                f"Cannot join Ray at {address}: {cause}. Run this on one of the cluster's nodes, with its "
                "versions of Python and Ray."
            ) from error
        if address is None and os.name == "posix":
            stack.enter_context(_guarded())
        yield


def living_nodes() -> dict[str, dict[str, float]]:
    """Return each node's resources by its id."""
    return {node["NodeID"]: node["Resources"] for node in _nodes() if node["Alive"]}


@contextmanager
def loopback_only() -> Iterator[None]:
    """Nodes that are started within listen on loopback alone, and ask nothing of any other host."""
    with ExitStack() as stack:
        # Otherwise Ray takes the address that leads to a public one. This process read the variable at import.
        stack.enter_context(_variable("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0"))
        try:
            stack.enter_context(_replaced(resolve_name(_CONSTANTS), "ENABLE_RAY_CLUSTER", False))
            # Even with the dashboard and usage reports off, that process asks the clouds' metadata addresses.
            stack.enter_context(_replaced(resolve_name(_NODE), "start_api_server", lambda *_, **__: None))
        except (ImportError, AttributeError):
            raise _not_confined() from None
        yield


def _init(address: str | None, cores: int) -> None:
    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
    # Workers import from the folder that Ray starts in, and under `uv run` get a copy of it. The user's is for data.
    with chdir(sys.prefix), _muted(), ExitStack() as stack:
        with suppress(ImportError, AttributeError):
            stack.enter_context(_replaced(resolve_name(_CONSTANTS), "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        if address is not None:
            ray.init(address, **quiet)
            return
        stack.enter_context(loopback_only())
        # On finding a TPU, Ray would ask a metadata address about it.
        local: dict[str, Any] = {"num_cpus": cores, "resources": {"TPU": 0}, "object_store_memory": _OBJECT_STORE_BYTES}
        ray.init("local", include_dashboard=False, **local, **quiet)
    if not all(ip_address(node["NodeManagerAddress"]).is_loopback for node in _nodes()):
        raise _not_confined()


def _nodes() -> list[dict[str, Any]]:
    return list(ray.nodes())  # type: ignore[no-untyped-call]


def _not_confined() -> ClusterError:
    return ClusterError(
        f"textgauge cannot keep Ray {ray.__version__} to this machine, as it can Ray {_TRIED_VERSION}. Start Ray "
        f"with `ray start --head` and add {option('address', 'auto')}, or run: "
        f"pip install 'ray[data]=={_TRIED_VERSION}.*'"
    )


@contextmanager
def _guarded() -> Iterator[None]:
    """Run `process_guard`, so that Ray's processes end if this one is killed."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("process_guard.py")), str(os.getpid())]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


@contextmanager
def _muted() -> Iterator[None]:
    """Discard standard error, which Ray's core writes straight to until it has a log file."""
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
    """Refuse an address where nothing answers. Ray itself would go on trying for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "/" in address or not host or not port:
        raise SettingsError(
            f"{option('address', address)} is not HOST:PORT. On one of the cluster's nodes, give the head's address, "
            "such as head:6379, or auto."
        )
    try:
        socket.create_connection((host, port), _SECONDS_TO_ANSWER).close()
    except OSError as error:
        raise ClusterError(
            f"No Ray answers at {address} ({error.strerror or error}). Check the address that `ray start --head` "
            f"printed, or leave out {option('address')} to start a Ray here."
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
