"""Warns of a token or player key for a publisher that is not there, which is most often a misspelt name."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches

from stream_app.serving.backend import Backend, Unavailable

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0


async def warn_of_absent_publishers(backend: Backend, publishers: Iterable[str]) -> None:
    """Each is looked for once, by the worker that would hold it, when that worker is ready."""
    unchecked = set(publishers)
    while unchecked:
        if backend.why_unready() is None:
            present = set(await asyncio.to_thread(backend.recommender.publishers))
            for name in sorted(unchecked):
                with suppress(Unavailable):  # nobody holds its shard yet
                    if backend.owner(name) is None and name not in present:
                        _warn(name, present)
                    unchecked.remove(name)
        await asyncio.sleep(POLL_SECONDS)


def _warn(name: str, present: set[str]) -> None:
    by_folded = {other.casefold(): other for other in present}
    nearest = get_close_matches(name.casefold(), by_folded, n=1)
    log.warning(
        "[serving] has a token or player key for %r, but the model has no events or videos of that "
        "publisher so far%s",
        name,
        f": did you mean {by_folded[nearest[0]]!r}?" if nearest else "",
    )
