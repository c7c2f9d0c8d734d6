"""A worker's static member id (`group.instance.id`), which it gets back after a restart."""

import fcntl
import itertools
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import xxhash

from stream_app.storage import is_full


@contextmanager
def claim_member_id(state: Path | None) -> Iterator[str | None]:
    """The id of the first lock file in the state folder that no live process holds.

    Kafka gives a member that returns under its name its shards at once. Under a new name, a worker that was
    killed and restarted would stand by until the session of its former self timed out.
    """
    if state is None:
        yield None
        return
    state.mkdir(0o700, parents=True, exist_ok=True)
    for number in itertools.count():
        path = state / f"member-{number}.lock"
        try:
            file = path.open("a")
        except OSError as error:
            if not is_full(error):
                raise
            yield None  # it does without, which only makes its next restart slower
            return
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            # The same number in another folder, or in a copy of this one, is another member.
            place = f"{socket.gethostname()} {path.resolve()} {path.stat().st_ino}"
            yield f"cowatch-{xxhash.xxh3_64_hexdigest(place.encode(errors='replace'))}"
            return
