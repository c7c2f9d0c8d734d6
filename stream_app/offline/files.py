"""Results are written whole or not at all, so that a failed run never costs the file that was there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stream_app.errors import CowatchError


def check_writable(path: Path) -> None:
    """Refuse before the work what would fail after it."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)) and not _is_stream(path):
        raise CowatchError(f"cannot write {path}: {folder} is not a folder that you may write in")


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A path of the same name to write to, which takes the place of `path` if all goes well."""
    path = Path(path)
    if _is_stream(path):  # a pipe or a device must stay what it is
        yield path
        return
    name, path = path.name, path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cowatch-", dir=path.parent) as folder:
        draft = Path(folder, name)
        yield draft
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
