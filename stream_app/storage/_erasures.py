"""Erasures, kept beside the snapshots and applied at every load, so that no kept version undoes one."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from stream_app.errors import CowatchError
from stream_app.storage._folder import PRIVATE_FOLDER, replace_file, reporting
from stream_app.storage._ledger import hold_ledger

if TYPE_CHECKING:
    from stream_app.engine import Engine

Erasure = tuple[str, int | None, float]  # publisher, the viewer's hash or None for all of it, and until when
FILE = "erasures.json"


def record_erasures(folder: Path, erasures: Iterable[Erasure]) -> None:
    """Add to those recorded, durably. It needs no shard's lock, and repeats change nothing."""
    with reporting(f"cannot record an erasure in {folder}"):
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with hold_ledger(folder):
            known = read_erasures(folder)
            merged = list(dict.fromkeys([*known, *msgspec.convert(list(erasures), list[Erasure])]))
            if merged != known:
                replace_file(folder / FILE, msgspec.json.encode(merged))


def apply_erasures(folder: Path, engine: "Engine") -> None:
    for erasure in read_erasures(folder):
        engine.erase(*erasure)


def read_erasures(folder: Path) -> list[Erasure]:
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=list[Erasure])
    except FileNotFoundError:
        return []
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise CowatchError(
            f"{folder / FILE} is damaged ({error}): delete it and start a worker, which writes it again"
        ) from None
