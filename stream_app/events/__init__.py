"""What comes in: events and catalogue records, from messages and from files."""

from stream_app.events.batch import DEFAULT_PUBLISHER, EventBatch
from stream_app.events.record import CatalogRecord

__all__ = ["DEFAULT_PUBLISHER", "CatalogRecord", "EventBatch"]
