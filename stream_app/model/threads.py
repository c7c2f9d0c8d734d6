"""The threads of an engine: the caller's own, and the others that it shares kernels' work with."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from stream_app.model.state.memory import slices

_LEAST = 32  # lists; fewer are done before another thread wakes
_PARTS_PER_THREAD = 16  # a much watched video takes far longer than a rare one, so equal shares would not do


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(1, count - 1), "kernel")  # starts no thread until it has work

    def share(self, length: int, work: Callable[[slice, int], None], least: int = _LEAST) -> None:
        """Call `work(part, thread)` for parts that make up range(length), each `least` long or the last."""
        threads = min(self.count, length // least)
        if threads <= 1:
            work(slice(0, length), 0)
            return
        parts = iter(list(slices(length, max(least, length // (threads * _PARTS_PER_THREAD)))))

        def take_parts(thread: int) -> None:
            for part in parts:
                work(part, thread)

        others = [self._pool.submit(take_parts, thread) for thread in range(1, threads)]
        take_parts(0)
        for other in others:
            if not other.cancel():  # its thread may not have woken yet
                other.result()
