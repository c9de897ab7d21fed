"""Which device to use, and what arithmetic it has in hardware."""

import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch

from textgauge.core.errors import ModelError, SettingsError
from textgauge.core.spelling import option
from textgauge.models.device.torch_settings import one_thread, our_kernels
from textgauge.models.loading.errors import is_out_of_memory


@dataclass(frozen=True)
class Cpu:
    """What the kernels that we call can use of this CPU."""

    avx2: bool
    avx512: bool
    vnni: bool
    """Sums of 8-bit products that cannot saturate."""
    bf16: bool
    fp16: bool


@cache
def cpu() -> Cpu:
    x86 = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    level = torch.backends.cpu.get_cpu_capability() if x86 else ""
    # Both libraries can be held below what the CPU has; the lower of the two decides.
    cap = (os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA") or "DEFAULT").upper()
    avx2 = level in ("AVX2", "AVX512") and cap not in ("SSE41", "AVX")
    avx512 = avx2 and level == "AVX512" and not cap.startswith("AVX2")
    vnni = (avx512 and _has("avx512_vnni") and cap != "AVX512_CORE") or (
        avx2 and _has("avx_vnni") and cap not in ("AVX2", "AVX512_CORE")
    )
    bf16 = avx512 and _has("avx512_bf16") and cap not in ("AVX512_CORE", "AVX512_CORE_VNNI")
    return Cpu(avx2=avx2, avx512=avx512, vnni=vnni, bf16=bf16, fp16=bf16 and _has("amx_fp16"))


def _has(feature: str) -> bool:
    if hasattr(torch.cpu, "get_capabilities"):
        return bool(torch.cpu.get_capabilities().get(feature))
    older = {"avx512_vnni": "_is_vnni_supported"}.get(feature, f"_is_{feature}_supported")
    return bool(getattr(torch.cpu, older, bool)())


@contextmanager
def working_on(device: torch.device) -> Iterator[None]:
    """Work as textgauge needs to, whatever autocast, TF32 and threads the calling program has set for itself."""
    try:
        own = torch.cuda.device(device) if device.type == "cuda" else one_thread()
        with torch.autocast(device.type, enabled=False), our_kernels(), own:
            yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        other = f"a lower {option('threads')}" if device.type == "cpu" else option("device", "cpu")
        remedy = f"Use {option('precision', 'fast')}, a smaller model, or {other}."
        raise ModelError(f"{device} ran out of memory. {remedy}") from None


def choose_device(name: str) -> torch.device:
    """`auto` is CUDA where there is one, else the CPU. Any other name must exist on this machine."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    kind, _, index = name.lower().partition(":")
    if kind not in present or not (index or "0").isdecimal():
        raise SettingsError(f"There is no device {name!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    if int(index or 0) >= present[kind]:
        raise SettingsError(
            f"PyTorch {torch.__version__} finds no device {name} on this machine. Use {option('device', 'cpu')}, or "
            "install a build of PyTorch for your GPU."
        )
    if kind == "cuda" and not index:
        # The current device is a setting of each thread, and a scorer may be called from any.
        return torch.device(kind, torch.cuda.current_device())
    return torch.device("cpu" if kind == "cpu" else name.lower())
