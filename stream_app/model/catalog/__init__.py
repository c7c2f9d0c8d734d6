"""What publishers say about their videos: rules on serving them, series, and similarity by metadata."""

from stream_app.model.catalog.catalog import Catalog
from stream_app.model.catalog.search import TitleBlock, find_titles, titles_then_id

__all__ = ["Catalog", "TitleBlock", "find_titles", "titles_then_id"]
