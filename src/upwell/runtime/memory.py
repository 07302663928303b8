"""How much memory this process may use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath


@cache
def memory_limit() -> float:
    """In bytes: the machine's memory or its container's limit. Infinite where neither is known."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return min([os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *cgroup_limits()])


def cgroup_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits of this process's control group, and of the groups that contain it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if os.access(membership, os.R_OK) else ():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1, or 2
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            # A container may see only its own group, as the root. "max" means no limit.
            with suppress(OSError, ValueError):
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())
