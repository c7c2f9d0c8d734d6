"""What the HTTP server needs of the process that it runs in."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from stream_app.errors import CowatchError

if TYPE_CHECKING:
    from stream_app.events import CatalogUpdate
    from stream_app.experiments import Impression
    from stream_app.recommender import Recommender


class Unavailable(CowatchError):
    """Cannot be done now, but worth trying again: HTTP 503. Any other `CowatchError` is a 400."""


class Backend(Protocol):
    """A worker, or a saved model. All of this is called on the event loop, and must not block it."""

    @property
    def recommender(self) -> "Recommender":
        """The shards that this process holds and may serve, perhaps none. Read on every request."""

    def why_unready(self) -> str | None:
        """None once requests can be answered. Shown without a token, so it names no publisher."""

    def why_stalled(self) -> str | None:
        """None unless the model has stopped learning. Requests are then answered, but `/readyz` fails."""

    def owner(self, publisher: str) -> str | None:
        """The URL of the worker that holds the publisher's shard, or None if this one does.

        Raises `Unavailable` while nobody does. Called on every request.
        """

    def peers(self) -> Sequence[str]:
        """The URLs of the other workers that hold a shard."""

    async def write_events(self, messages: Sequence[tuple[bytes | None, bytes]]) -> None:
        """Takes keys and encoded events, and returns once they are durable."""

    async def write_catalog(self, updates: Sequence["CatalogUpdate"]) -> None:
        """Returns once the records are durable."""

    async def freeze(self, publisher: str, frozen: bool) -> None:
        """Returns once the command is durable."""

    def write_impressions(self, impressions: Sequence["Impression"]) -> None:
        """Queues them for the impressions topic. Called on every request of an experiment."""
