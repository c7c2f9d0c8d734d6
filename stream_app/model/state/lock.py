"""The lock between the one thread that changes a model and those that read it."""

import threading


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
