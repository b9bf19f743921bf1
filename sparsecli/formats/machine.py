"""The cores and memory that this process may use, control groups included."""

import functools
import math
import os
import resource
from collections.abc import Iterator
from pathlib import Path

from sparsecli.core.errors import InputError

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


@functools.cache
def usable_cores() -> int:
    """The cores that CPU affinity and any CPU quota leave."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for folder in _control_groups("cpu"):
        quota = _numbers(folder / "cpu.max", folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
    return cores


@functools.cache
def usable_memory() -> int:
    """Bytes of physical memory, or the lowest limit that is set on this process."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for folder in _control_groups("memory"):
        limits += _numbers(folder / "memory.max", folder / "memory.limit_in_bytes")
    if (address_space := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        limits.append(address_space)
    return min(limits)


def require_memory(needed_bytes: float, what: str) -> None:
    """Refuse `what` before it is allocated, if it cannot fit."""
    if needed_bytes > (usable := usable_memory()):
        raise InputError(
            f"{what} needs {needed_bytes / 1e9:,.1f} GB of memory, and there is {usable / 1e9:,.1f} GB."
        )


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's group and its ancestors, in cgroup version 1 or 2. Any of them can set a limit."""
    if not CGROUP_MEMBERSHIP.exists():
        return
    for line in CGROUP_MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / level for level in (group, *group.parents))


def _numbers(*files: Path) -> list[int]:
    """The numbers in those files that exist. 'max' and -1, which mean no limit, are left out."""
    words = [word for file in files if file.exists() for word in file.read_text().split()]
    return [int(word) for word in words if word.isdigit()]
