"""Two habits of a CPU's runtime that slow a training step."""

import ctypes
import os
import platform
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import torch

#: From this width a model's arithmetic outweighs its page faults, and a kept heap would double its activations.
WIDE = 1536


def keep_freed_memory(keep: bool = True) -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again at the next step.

    Otherwise it hands back every one, as by itself it keeps those under 32 MB in a heap that fills with holes.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**30 if keep else 2**20)


@contextmanager
def threads_that_yield() -> Iterator[None]:
    """Have torch's threads sleep when they wait. Spinning, they hold the core that the awaited thread needs.

    GNU OpenMP reads its setting for that before we are imported. But it also stops spinning once it has more threads
    than there are CPUs, as GOMP_SPINCOUNT's documentation says, so this parks a few idle teams.
    """
    workers = torch.get_num_threads() - 1
    with ExitStack() as stack:
        for _ in range((os.cpu_count() or 1) // workers if workers and platform.system() == "Linux" else 0):
            stack.enter_context(ThreadPoolExecutor(1)).submit(torch.zeros, 2**17 * (workers + 1)).result()
        yield
