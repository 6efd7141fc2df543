"""What this machine is good at. Importing this loads torch."""

import ctypes
import gc
import os
import platform
import shutil
from importlib.util import find_spec
from pathlib import Path

import psutil
import torch

from .internals import cpu_has_bf16

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def memory_of(device: torch.device) -> int:
    """The bytes that a device has in all, or that this process is limited to."""
    if device.type == "cuda":
        share = torch.cuda.get_per_process_memory_fraction(device.index)
        return int(share * torch.cuda.get_device_properties(device).total_memory)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.is_file() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def release_memory() -> None:
    """Hand back to the system what models that are no longer in use have held."""
    gc.collect()  # Models and trainers refer to themselves.
    torch.cuda.empty_cache()
    trim_heap()


def trim_heap() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def has_fast_bf16(device: torch.device | str) -> bool:
    """Whether the device multiplies bfloat16 natively. Emulated, it is several times slower than float32."""
    kind = torch.device(device).type
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and cpu_has_bf16()


def can_compile(device: torch.device | str) -> bool:
    """Whether the tools that `torch.compile` needs for the device are installed."""
    kind = torch.device(device).type
    if kind == "cuda":
        compiler = shutil.which(os.environ.get("CC", "gcc"))
        return bool(compiler and find_spec("triton")) and torch.cuda.get_device_capability() >= (7, 0)
    return kind == "cpu" and shutil.which(os.environ.get("CXX", "g++")) is not None
