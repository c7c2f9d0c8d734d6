"""Spreads a kernel that only reads the model over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stream_app.model.memory import slices

_LEAST = 32  # lists; fewer are done before another thread wakes


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(count, "kernel")  # starts no thread until it has work

    def share(self, length: int, work: Callable[[slice, int], None]) -> None:
        """Call `work(part, thread)` for parts that make up range(length)."""
        threads = min(self.count, length // _LEAST)
        if threads <= 1:
            work(slice(None), 0)
            return
        first, *parts = slices(length, -(-length // threads))
        others = [self._pool.submit(work, part, thread) for thread, part in enumerate(parts, 1)]
        work(first, 0)
        for other in others:
            other.result()
