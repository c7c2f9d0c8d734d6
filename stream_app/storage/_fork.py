"""Work on a frozen copy of this process's memory, while the process goes on."""

import gc
import os
import selectors
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

# A lock that another thread held at the fork stays held in the child, which would then wait for ever.
TIME_LIMIT = 3600  # seconds
NICENESS = 5  # ingest goes first where cores are short
MAX_MESSAGE = 500  # bytes, which any pipe takes without a reader


class Child:
    """Runs `work` in a forked process that has the standard streams and `descriptor` open, and no more."""

    def __init__(self, work: Callable[[], None], descriptor: int) -> None:
        self._messages, message_end = os.pipe()
        try:
            self._pid = os.fork()
            if self._pid == 0:
                _run(work, descriptor, message_end)
        except OSError:
            os.close(self._messages)
            raise
        finally:
            os.close(message_end)

    def lead(self, seconds: float) -> None:
        """Wait for its end, but no longer than that. From then on it yields to us."""
        with selectors.DefaultSelector() as ending:
            ending.register(self._messages, selectors.EVENT_READ)
            ending.select(seconds)
        with suppress(OSError):  # it may have ended
            os.setpriority(os.PRIO_PROCESS, self._pid, os.nice(0) + NICENESS)

    def wait(self) -> None:
        """Raises ChildProcessError, with the cause, unless the work was done."""
        with os.fdopen(self._messages, errors="replace") as messages:
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            if status < 0:
                raise ChildProcessError(f"the process that wrote it got {signal.Signals(-status).name}")
            if status:
                raise ChildProcessError(messages.read())


def _run(work: Callable[[], None], descriptor: int, messages: int) -> NoReturn:
    status = 1
    try:
        gc.disable()  # a collection would copy every page that it visits, and run the parent's finalisers
        signal.set_wakeup_fd(-1)
        for stop in (signal.SIGINT, signal.SIGTERM):  # sent to the whole group; the parent waits for us
            signal.signal(stop, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(TIME_LIMIT)
        _close_all_but(descriptor, messages)
        work()
        status = 0
    except BaseException as error:
        cause = error.strerror if isinstance(error, OSError) else None
        os.write(messages, (cause or repr(error)).encode(errors="replace")[:MAX_MESSAGE])
    finally:
        os._exit(status)


def _close_all_but(*kept: int) -> None:
    """An orphan must hold no lock, port or connection that its parent's successor needs."""
    start = 3
    for end in (*sorted(kept), os.sysconf("SC_OPEN_MAX")):
        if start < end:
            os.closerange(start, end)
        start = max(start, end + 1)
