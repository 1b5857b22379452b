"""The default number of threads follows the CPU affinity and the quotas of cgroups."""

import os

import pytest
from processes import in_a_fork

from boostjit._parallel import cores

HOST_CORES = 64


def v1(folder, quota):
    return {f"cpu/{folder}/cpu.cfs_quota_us": quota, f"cpu/{folder}/cpu.cfs_period_us": 100000}


# The process's line in /proc/self/cgroup, the files under /sys/fs/cgroup, and the right count.
LAYOUTS = {
    "v2 container": ("0::/", {"cpu.max": "250000 100000"}, 3),
    "v2 service": ("0::/slice/job", {"slice/job/cpu.max": "400000 100000"}, 4),
    "v2 parent": ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
    "v2 sibling": ("0::/a", {"a/cpu.max": "max 100000", "b/cpu.max": "100000 100000"}, HOST_CORES),
    "v2 fraction": ("0::/a:b", {"a:b/cpu.max": "1000 100000"}, 1),
    "v2 above the host": ("0::/", {"cpu.max": "9900000 100000"}, HOST_CORES),
    "v1 container": ("4:cpu,cpuacct:/docker/1f", v1(".", 150000), 2),
    "v1 parent": ("5:cpuset:/x\n4:cpu:/a/b\n0::/", v1("a", 500000) | v1("a/b", -1), 5),
    "v1 without a quota": ("5:cpuset:/x\n4:cpu:/", v1(".", -1) | v1("x", 100000), HOST_CORES),
    "unreadable": ("nonsense", {"cpu.max": ""}, HOST_CORES),
    "not Linux": (None, {}, HOST_CORES),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_quotas(layout, tmp_path, monkeypatch):
    memberships, files, expected = LAYOUTS[layout]
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    if memberships is not None:
        (tmp_path / "memberships").write_text(f"{memberships}\n")
    monkeypatch.setattr(cores, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cores, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(cores, "_cores_in_affinity", lambda: HOST_CORES)
    monkeypatch.setattr(cores, "_cgroup_quota", cores._cgroup_quota.__wrapped__)
    assert cores.available_cores() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="This system has no affinity.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_an_affinity_that_is_narrowed_later_counts():
    def count_on_one_core():
        cores.available_cores()
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        return cores.available_cores()

    assert in_a_fork(count_on_one_core) == 1
