"""The threads of an engine: the caller's own, and the others that it shares kernels' work with."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from stream_app.model.state.memory import slices

_LEAST = 32  # lists; fewer are done before another thread wakes
_PARTS_PER_THREAD = 16  # a much watched video takes far longer than a rare one, so equal shares would not do
_PARTS_PER_CHORE = 5  # one of them takes about as long as following a tick's events


class Threads:
    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(1, count - 1), "kernel")  # starts no thread until it has work
        self._chores: list[Callable[[], None]] = []
        self._one_chore = threading.Lock()
        self._started: list[Future[None]] = []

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
            if not other.cancel():  # its thread may still be busy with a chore
                other.result()

    def put_off(self, length: int, chore: Callable[[slice, int], None]) -> None:
        """Keep `chore(part, threads)` for when the other threads have nothing to share, if it is worth it."""
        if self.count == 1 or length < _LEAST:
            chore(slice(0, length), 1)
        else:
            parts = slices(length, -(-length // _PARTS_PER_CHORE))
            self._chores += (partial(chore, part, self.count - 1) for part in parts)

    def start_chores(self, most: int | None = None) -> None:
        """So many parts of them, or all."""
        if chores := self._chores[:most]:
            del self._chores[:most]
            self._started.append(self._pool.submit(self._do, chores))

    def finish_chores(self) -> None:
        self.start_chores()
        while self._started:
            self._started.pop().result()

    def _do(self, chores: list[Callable[[], None]]) -> None:
        with self._one_chore:
            for chore in chores:
                chore()
