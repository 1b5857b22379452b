"""Counting the processor cores that this process may use."""

import functools
import math
import os
import sys
from pathlib import Path


def available_cores() -> int:
    """Return the number of usable cores, given the CPU affinity and any container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _container_quota())


@functools.cache
def _container_quota() -> int:
    """Return the cgroup's CPU quota in cores, rounded up, or `sys.maxsize` if there is none.

    A Linux container sees all of its host's cores, but may be allowed the time of fewer.
    """
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return math.ceil(int(quota) / int(period))
    except (OSError, ValueError):  # there is no such file, or the quota is "max"
        return sys.maxsize
