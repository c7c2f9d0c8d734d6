"""What comes in: events and catalogue records, from messages and from files."""

from stream_app.events.batch import DEFAULT_PUBLISHER, EventBatch
from stream_app.events.catalog import decode_catalog, encode_catalog
from stream_app.events.catalog_file import catalog_of, match_catalog, read_catalog
from stream_app.events.chunk import Chunk
from stream_app.events.decoder import EventDecoder, Rejection
from stream_app.events.encoder import encode_events
from stream_app.events.history import read_events
from stream_app.events.layout import Layout, Names
from stream_app.events.log import EventLog
from stream_app.events.mapping import placeholder_viewers
from stream_app.events.ratings import Ratings, read_ratings
from stream_app.events.record import CatalogRecord
from stream_app.events.report import Report, printable
from stream_app.events.table import Source, name_of, read_table
from stream_app.events.times import format_time, parse_time, to_times
from stream_app.events.values import to_ids, to_numbers

__all__ = [
    "DEFAULT_PUBLISHER",
    "CatalogRecord",
    "Chunk",
    "EventBatch",
    "EventDecoder",
    "EventLog",
    "Layout",
    "Names",
    "Ratings",
    "Rejection",
    "Report",
    "Source",
    "catalog_of",
    "decode_catalog",
    "encode_catalog",
    "encode_events",
    "format_time",
    "match_catalog",
    "name_of",
    "parse_time",
    "placeholder_viewers",
    "printable",
    "read_catalog",
    "read_events",
    "read_ratings",
    "read_table",
    "to_ids",
    "to_numbers",
    "to_times",
]
