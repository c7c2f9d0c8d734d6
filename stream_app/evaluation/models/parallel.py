"""Runs the rows of a backtest side by side. A replay is mostly Python, so each gets a process."""

import multiprocessing
import os
import signal
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from stream_app.errors import CowatchError
from stream_app.progress import place_bars

Result = TypeVar("Result")


def run_jobs(jobs: Mapping[str, Callable[[], Result]], processes: int) -> dict[str, Result]:
    """Each job's result, in the order of `jobs`. The first error ends the others, and is raised here.

    A job runs in a fork, which shares the log without copying it, and frees its model by ending. A process
    pool would hang or wait for the other rows where this stops at once.
    """
    if processes == 1 or len(jobs) == 1:
        return {name: job() for name, job in jobs.items()}
    context, waiting, results = multiprocessing.get_context("fork"), deque(jobs), {}
    running: dict[Connection, tuple[str, BaseProcess, int]] = {}
    free_lines = deque(range(processes))  # of the terminal, for progress bars
    try:
        while waiting or running:
            while waiting and free_lines:
                name, line = waiting.popleft(), free_lines.popleft()
                reader, writer = context.Pipe(duplex=False)
                with writer:
                    child = context.Process(target=_run, args=(jobs[name], writer, line))
                    child.start()
                running[reader] = name, child, line
            for ready in wait(list(running)):
                assert isinstance(ready, Connection)
                results[running[ready][0]] = _receive(ready, running[ready][0])
                _, process, line = running.pop(ready)
                ready.close()
                process.join()
                free_lines.append(line)
    finally:
        for reader, (_, process, _) in running.items():
            process.kill()
            process.join()
            reader.close()
    return {name: results[name] for name in jobs}


def _run(job: Callable[[], object], writer: Connection, line: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends us
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    place_bars(line)
    try:
        result = job()
    except Exception as error:
        if not isinstance(error, CowatchError):
            error.add_note(traceback.format_exc())
        result = error
    writer.send(result)


def _exit_with_parent() -> None:
    """A parent that is killed cannot end us, and a row may have an hour's work left."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _receive(reader: Connection, name: str) -> Any:
    try:
        result = reader.recv()
    except (EOFError, OSError):
        raise CowatchError(
            f"the process of the row {name} died. If memory ran out, pass --jobs 1 to run one row at a time"
        ) from None
    if isinstance(result, Exception):
        raise result
    return result
