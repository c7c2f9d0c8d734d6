"""HTTP load that keeps to its schedule, so that a server which stalls is charged for all who waited."""

import math
import re
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack
from select import select  # its timeout is in microseconds, where epoll's would add up to 1 ms to a latency
from urllib.parse import urlsplit

import numpy as np
from numpy.typing import NDArray

PATIENCE_SECONDS = 30.0
_LENGTH = re.compile(rb"Content-Length: (\d+)")


def offer(url: str, paths: Sequence[str], due: Sequence[float], connections: int) -> NDArray[np.float64]:
    """GET `paths` in turn, one at each of the times `due`. Gives the seconds from each time to its answer."""
    address = urlsplit(url)
    requests = [f"GET {path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode() for path in paths]
    latencies = np.empty(len(due))
    with ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection((address.hostname, address.port)))
            for _ in range(connections)
        ]
        busy: dict[socket.socket, tuple[int, bytearray]] = {}
        sent, start = 0, time.perf_counter()
        while busy or sent < len(due):
            wait = start + due[sent] - time.perf_counter() if idle and sent < len(due) else math.inf
            if wait <= 0:
                connection = idle.pop()
                connection.sendall(requests[sent % len(requests)])
                busy[connection] = sent, bytearray()
                sent += 1
                continue
            ready = select(list(busy), [], [], min(wait, PATIENCE_SECONDS))[0]
            if not ready and wait > PATIENCE_SECONDS:
                raise TimeoutError(f"{url} stopped answering")
            for connection in ready:
                number, received = busy[connection]
                if _read_answer(connection, received):
                    latencies[number] = time.perf_counter() - start - due[number]
                    del busy[connection]
                    idle.append(connection)
    return latencies


def _read_answer(connection: socket.socket, received: bytearray) -> bool:
    """Whether it is now whole. Anything but a 200 ends the run: errors are quick, and would flatter it."""
    if not (more := connection.recv(1 << 16)):
        raise ConnectionError("the server closed a connection")
    received += more
    end = received.find(b"\r\n\r\n")
    if end < 0 or len(received) < end + 4 + int(_LENGTH.search(received)[1]):
        return False
    if not received.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(received.decode())
    return True
