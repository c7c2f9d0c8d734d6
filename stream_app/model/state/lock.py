"""The lock between the one thread that changes a model and those that read it."""

import os
import threading
import weakref


class FairLock:
    """Reentrant, and a waiting thread goes next.

    The writer works in slices of a millisecond or so. With a plain lock it would take the next slice before
    a waiting reader had woken. Here a waiter holds the gate, so the writer cannot get back in ahead of it.
    """

    def __init__(self) -> None:
        self._gate = threading.Lock()
        self._lock = threading.Lock()
        self._holder: int | None = None
        self._depth = 0
        _locks.add(self)

    def acquire(self, timeout: float = -1) -> bool:
        """False if that took longer than `timeout` seconds."""
        me = threading.get_ident()
        if self._holder != me:
            if not self._gate.acquire(timeout=timeout):
                return False
            try:
                if not self._lock.acquire(timeout=timeout):
                    return False
            finally:
                self._gate.release()
            self._holder = me
        self._depth += 1
        return True

    __enter__ = acquire

    def release(self, *_: object) -> None:
        self._depth -= 1
        if not self._depth:
            self._holder = None
            self._lock.release()

    __exit__ = release

    def forget_other_threads(self) -> None:
        """In a forked child, which has only the thread that forked. The others would never let go."""
        self._gate = threading.Lock()
        if self._holder != threading.get_ident():
            self._lock, self._holder, self._depth = threading.Lock(), None, 0


def _after_fork() -> None:
    for lock in _locks:
        lock.forget_other_threads()


_locks: weakref.WeakSet[FairLock] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
