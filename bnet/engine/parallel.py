"""Runs independent pieces of array work on several cores. NumPy releases the interpreter lock."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar, copy_context
from functools import cached_property
from itertools import chain, islice
from typing import Any, TypeVar

from bnet import progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# More threads than this mostly wait for the interpreter lock or for memory.
_MOST_WORKERS = 4
_inside_worker = ContextVar("inside_worker", default=False)


class _SerialBlas:
    """While any pool runs, BLAS keeps to its caller's thread. Its own would fight for the cores."""

    def __init__(self) -> None:
        self._lock, self._pools = threading.Lock(), 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._pools:
                self._limit = self._libraries.limit(limits=1, user_api="blas")
            self._pools += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._pools -= 1
            if not self._pools:
                self._limit.restore_original_limits()


serial_blas = _SerialBlas()


def workers() -> int:
    """How many pieces `in_parallel` would run at a time."""
    if _inside_worker.get():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_WORKERS)


def in_parallel(
    function: Callable[[_Item], _Result], items: Iterable[_Item], most: int = _MOST_WORKERS
) -> Iterator[_Result]:
    """`map`, in order, with up to `most` items in hand at a time."""
    items, count = iter(items), min(most, workers())
    first = list(islice(items, count))
    if len(first) < 2:
        yield from map(function, chain(first, items))
        return
    from concurrent.futures import ThreadPoolExecutor

    def work(item: _Item) -> _Result:
        _inside_worker.set(True)
        progress.listener.set(None)
        return function(item)

    with serial_blas, ThreadPoolExecutor(count) as pool:
        running = deque([pool.submit(copy_context().run, work, item) for item in first])
        while running:
            result = running.popleft().result()
            running.extend([pool.submit(copy_context().run, work, i) for i in islice(items, 1)])
            yield result
