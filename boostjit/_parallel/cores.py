"""Counting the processor cores that this process may use.

A Linux container or service sees all of its host's cores, but its control group (cgroup), or any
group above that, may allow it the time of fewer. The quotas are read here because the libraries
miss some: Python and psutil read none, joblib only the root group's, and Dask no parent group's.
"""

import functools
import math
import os
import sys
from pathlib import Path, PurePosixPath

_MEMBERSHIPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")

# The files that hold a group's quota and then its period, in microseconds.
_V1_FILES = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
_V2_FILES = ("cpu.max",)

_NO_QUOTA = sys.maxsize


def available_cores() -> int:
    """Return the number of usable cores, given the CPU affinity and any cgroup's quota."""
    return min(_cores_in_affinity() or 1, _cgroup_quota())


def _cores_in_affinity() -> int | None:
    if sys.version_info >= (3, 13):
        return os.process_cpu_count()  # this also follows PYTHON_CPU_COUNT
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@functools.cache
def _cgroup_quota() -> int:
    """Return the smallest quota of this process's cgroup and those above it, in whole cores."""
    try:
        memberships = os.fsdecode(_MEMBERSHIPS.read_bytes()).splitlines()
    except OSError:
        return _NO_QUOTA

    quotas = [_NO_QUOTA]
    for membership in memberships:  # such as "0::/system.slice/job" or "4:cpu,cpuacct:/docker/1f"
        controllers, _, path = membership.partition(":")[2].partition(":")
        if not controllers:
            quotas += _quotas_along(_CGROUP_ROOT, path, _V2_FILES)
        elif "cpu" in controllers.split(","):
            quotas += _quotas_along(_CGROUP_ROOT / "cpu", path, _V1_FILES)
    return min(quotas)


def _quotas_along(mount: Path, path: str, file_names: tuple[str, ...]) -> list[int]:
    """Return the quota of each group from `path` up to the root of its hierarchy.

    A container may have its own group mounted as the root, and then only that folder exists.
    """
    group = PurePosixPath(path.lstrip("/"))
    return [_read_quota(mount / folder, file_names) for folder in (group, *group.parents)]


def _read_quota(folder: Path, file_names: tuple[str, ...]) -> int:
    """Return one group's quota in cores, rounded up."""
    try:
        text = " ".join((folder / name).read_text() for name in file_names)
        quota, period = map(int, text.split())
    except (OSError, ValueError):  # there is no such file, or the quota is "max"
        return _NO_QUOTA
    return math.ceil(quota / period) if quota > 0 else _NO_QUOTA
