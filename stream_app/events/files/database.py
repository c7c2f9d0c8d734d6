"""DuckDB, which reads Parquet and sorts what does not fit in memory. It is imported on first use."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from stream_app.errors import CowatchError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


@contextmanager
def connect(work: str, *, threads: int = 1, memory_mb: int = 512) -> Iterator["DuckDBPyConnection"]:
    """A database that downloads nothing and spills to a temporary folder. `work` words its errors."""
    import duckdb

    with tempfile.TemporaryDirectory(prefix="cowatch-") as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "memory_limit": f"{memory_mb}MiB",
            "temp_directory": spill,
            "threads": threads,
        }
        try:
            with duckdb.connect(config=config) as database:
                database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
                yield database
        except duckdb.Error as error:
            raise CowatchError(f"cannot {work}: {str(error).splitlines()[0]}") from None


def exactly(path: Path) -> str:
    """A path as a parameter of DuckDB's readers, which would take it for a pattern or a URL."""
    return re.sub(r"([*?\[])", r"[\1]", str(path.resolve()))
