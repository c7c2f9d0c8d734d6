"""Finding and opening the files behind a path, a folder, a glob or standard input."""

import glob
import io
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import unquote

from stream_app.errors import CowatchError
from stream_app.events.files.unpacking import DAMAGE, unpack

HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"  # the folder of the rows that have no value
# What a folder of exports holds beside its tables: _SUCCESS, .part-0.crc, README.txt, manifest.
_NO_TABLE = re.compile(r"[._]|(readme|licen[cs]e|manifest)\b|.*\.(crc|md)$", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class File:
    """A file that can be read more than once."""

    name: str  # for messages
    path: Path

    @property
    def partitions(self) -> dict[str, str]:
        """Columns that stand in the path, as in `publisher_id=acme/part-0.parquet`."""
        pairs = (part.partition("=") for part in self.path.parent.parts)
        return {key: "" if value == HIVE_NULL else unquote(value) for key, equals, value in pairs if equals}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Its bytes, unpacked."""
        try:
            with ExitStack() as stack:
                yield stack.enter_context(
                    unpack(stack.enter_context(self.path.open("rb")), self._only_member)
                )
        except DAMAGE as error:
            raise CowatchError(f"cannot read {self.name}: {getattr(error, 'strerror', 0) or error}") from None

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Lines end in LF, whatever the file has. A byte that is not UTF-8 spoils only its own cell."""
        with self.open() as binary:
            yield io.TextIOWrapper(binary, encoding="utf-8-sig", errors="surrogateescape")

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        if "[Content_Types].xml" in archive.namelist():
            raise CowatchError(f"{self.name} is a workbook: save its sheet as CSV")
        members = [one for one in archive.infolist() if not one.is_dir() and _is_table(Path(one.filename))]
        if len(members) != 1:
            raise CowatchError(f"{self.name} holds {len(members)} files: unpack it, and name those to read")
        try:
            return archive.open(members[0])
        except RuntimeError as error:  # a password, or a rare method of compression
            raise CowatchError(f"cannot read {self.name}: {error}") from None


@contextmanager
def find_files(source: str | Path) -> Iterator[list[File]]:
    """In the order of their names, part-2 before part-10. `-` is standard input."""
    path = Path(source).expanduser()
    piped = str(source) == "-"
    if piped or path.is_fifo() or (path.is_char_device() and path.name == "stdin"):
        with tempfile.NamedTemporaryFile(prefix="cowatch-") as copy, ExitStack() as stack:
            shutil.copyfileobj(sys.stdin.buffer if piped else stack.enter_context(path.open("rb")), copy)
            copy.flush()
            yield [File("standard input" if piped else str(source), Path(copy.name))]
        return
    found = files_named(source)
    if not found:
        raise CowatchError(f"{source} holds no files" if path.is_dir() else f"no such file: {source}")
    yield [File(str(file), file) for file in sorted(found, key=_natural_order)]


def files_named(source: str | Path) -> set[Path]:
    """By a path, a folder or a glob. A name with brackets in it is a pattern only if no such file exists."""
    path = Path(source).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    return {file for match in matches for file in _files_in(match)} if str(source) else set()


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path] if path.is_file() else []
    return [file for file in path.rglob("*") if file.is_file() and _is_table(file.relative_to(path))]


def _is_table(relative: Path) -> bool:
    return not any(_NO_TABLE.match(part) for part in relative.parts)


def _natural_order(path: Path) -> tuple[str, Path]:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)), path
