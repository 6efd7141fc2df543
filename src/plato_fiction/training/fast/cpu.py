"""Two habits of a CPU's runtime that slow a training step."""

import ctypes
import os
import platform
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import torch

#: From this width a model's arithmetic outweighs its page faults, and a kept heap would double its activations.
WIDE = 1536
#: The share of one of our cores that others must take for it to count as crowded, and how long we watch to tell.
_CROWDING, _WATCHED_SECONDS = 0.3, 0.5


def keep_freed_memory(keep: bool = True) -> None:
    """Stop glibc from handing each large tensor back to the system, only to fault it in again at the next step.

    Otherwise it hands back every one, as by itself it keeps those under 32 MB in a heap that fills with holes.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_threshold, 2**30 if keep else 2**20)


class YieldingThreads:
    """Has torch's threads sleep when they wait, for as long as other processes want the same cores.

    Spinning, they would hold the core that the awaited thread needs. On an idle machine, sleeping slows a step by a
    third. GNU OpenMP reads its setting for that before we are imported. But it also stops spinning once it has more
    threads than there are CPUs, as GOMP_SPINCOUNT's documentation says, so this parks a few idle teams.
    """

    def __init__(self) -> None:
        self._parked: list[ThreadPoolExecutor] = []
        self._last: tuple[float, float] | None = None

    def adapt(self) -> None:
        """Go by what other processes have used since the last call."""
        workers = torch.get_num_threads() - 1
        if not workers or platform.system() != "Linux":
            return
        cpus = os.sched_getaffinity(0)
        now, used = time.monotonic(), _seconds_of_others(cpus)
        then, before = self._last = self._last or (now, used)
        if now - then < _WATCHED_SECONDS:
            return
        self._last, spare = (now, used), max(0, len(cpus) - workers - 1)
        if (used - before) / (now - then) < spare + _CROWDING:
            self._release()
        elif not self._parked:
            self._parked = [ThreadPoolExecutor(1) for _ in range(len(cpus) // workers)]
            for team in self._parked:
                team.submit(torch.zeros, 2**17 * (workers + 1)).result()

    def close(self) -> None:
        self._last = None
        self._release()

    def _release(self) -> None:
        while self._parked:
            self._parked.pop().shutdown()


def _seconds_of_others(cpus: set[int]) -> float:
    times = (each for cpu, each in enumerate(psutil.cpu_times(percpu=True)) if cpu in cpus)
    return sum(each.user + each.nice + each.system for each in times) - time.process_time()
