"""What publishers say about their videos: rules on serving them, and likeness by metadata."""

from stream_app.model.catalog.catalog import Catalog
from stream_app.model.catalog.titles import Titles, find_titles
from stream_app.model.catalog.windows import is_open, is_pulled

__all__ = ["Catalog", "Titles", "find_titles", "is_open", "is_pulled"]
