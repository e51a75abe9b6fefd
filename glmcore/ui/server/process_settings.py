"""Settings of the server's process that suit many short computations on large arrays."""

import ctypes
import gc
import platform
from functools import cache

import pyarrow as pa
from threadpoolctl import threadpool_limits

from glmcore.support.cores import usable_cores

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
OBJECTS_BETWEEN_COLLECTIONS = 10_000


@cache
def tune_process(local: bool) -> None:
    """Set the numbers of threads, the collector and the allocator: once, and best before any thread has started."""
    # Idle BLAS threads spin, on cores that the checks, the browser and other visitors need.
    threadpool_limits(max(usable_cores() // 2, 1), "blas")
    pa.set_cpu_count(usable_cores())
    # A full collection would walk every object of every library, several times a second under a class.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    if platform.libc_ver()[0] == "glibc":
        # One heap for every thread and for Arrow, or each rerun would fetch its arrays' pages from the kernel afresh.
        pa.set_memory_pool(pa.system_memory_pool())
        settings = {M_ARENA_MAX: 1} | ({M_MMAP_THRESHOLD: 1 << 25, M_TRIM_THRESHOLD: 1 << 30} if local else {})
        for setting, value in settings.items():
            ctypes.CDLL(None).mallopt(setting, value)
