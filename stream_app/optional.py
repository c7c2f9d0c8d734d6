"""Libraries that an installation may lack."""

from importlib.util import find_spec

from stream_app.errors import CowatchError

NO_GENSIM = (
    "needs gensim, which is not installed. gensim does not build on Python 3.14: "
    "install cowatch under Python 3.11, 3.12 or 3.13 for this"
)


def has_gensim() -> bool:
    return find_spec("gensim") is not None


def require_gensim(feature: str) -> None:
    """Call this before the work that `feature` starts, so that none is wasted."""
    if not has_gensim():
        raise CowatchError(f"{feature} {NO_GENSIM}")
