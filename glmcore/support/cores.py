"""How many cores this process can keep busy."""

import math
import os
from contextlib import suppress
from pathlib import Path


def usable_cores(groups: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that this process may use, within a container's quota. A container sees all of its host's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroups, versions 2 and 1
        with suppress(OSError, ValueError):  # no such file, or a quota of "max"
            quota, period = map(int, " ".join((groups / name).read_text("ascii") for name in files).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores
