"""The worker."""

from typing import Annotated

from msgspec import Meta

from stream_app.settings._section import Section


class WorkerSettings(Section):
    """How workers share the stream."""

    shards: Annotated[
        int,
        Meta(ge=1, le=1024, description="Parts that publishers are split into. `cowatch reshard` changes it."),
    ] = 1
