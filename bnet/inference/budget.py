"""The memory and the work that one question may take."""

import os
import re
import sys
from contextlib import suppress
from functools import cache

from bnet.engine import Budget
from bnet.errors import QueryError

DEFAULT_OPERATIONS = 5e11
_ASSUMED_MEMORY = 8 * 2**30  # where the system does not tell
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def make_budget(max_memory: float | str | None, max_operations: float | None) -> Budget:
    if max_memory is None and max_operations is None:
        return _default_budget()
    if max_operations is not None and not max_operations > 0:
        raise QueryError(f"the most operations must be above 0, not {max_operations}")
    return Budget(
        _usable_memory() / 2 if max_memory is None else memory_size(max_memory),
        max_operations or DEFAULT_OPERATIONS,
    )


@cache
def _default_budget() -> Budget:
    return make_budget(None, DEFAULT_OPERATIONS)


def memory_size(size: float | str) -> float:
    """Bytes, from a number or from a text such as `4G` or `512 MiB`."""
    match = re.fullmatch(r"(\d+\.?\d*(?:e\+?\d+)?) *([kmgt]?)(?:i?b)?", str(size).strip().lower())
    if not match or not float(match[1]):
        raise QueryError(f"`{size}` is not an amount of memory", help="write 500M or 4G")
    return float(match[1]) * 1024.0 ** " kmgt".index(match[2] or " ")


@cache
def _usable_memory() -> int:
    if sys.platform == "win32":
        return _ASSUMED_MEMORY
    import resource

    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError), open(path) as stream:
            limits.append(int(stream.read()))
    return min([limit for limit in limits if limit > 0], default=_ASSUMED_MEMORY)
