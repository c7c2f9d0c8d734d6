from .batch import DEFAULT_PUBLISHER, EventBatch
from .catalog import decode_catalog, encode_catalog
from .catalog_file import catalog_of, match_catalog, read_catalog
from .chunk import Chunk
from .decoder import EventDecoder, Rejection
from .encoder import encode_events
from .history import read_events
from .layout import Layout, Names
from .log import EventLog
from .mapping import placeholder_viewers
from .ratings import Ratings, read_ratings
from .record import CatalogRecord
from .report import Report, printable
from .table import Source, name_of, read_table
from .times import format_time, parse_time, to_times
from .values import to_ids, to_numbers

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
