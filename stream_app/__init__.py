"""cowatch: what each viewer should watch next, seconds after the audience shows it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stream_app.errors import CowatchError

if TYPE_CHECKING:
    from stream_app.recommender import Recommender
    from stream_app.settings import Settings

__all__ = ["CowatchError", "Recommender", "Settings"]

# Imported on first use, so that `cowatch --help` does not wait for numpy.
_HOMES = {"Recommender": "stream_app.recommender", "Settings": "stream_app.settings"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
