"""The steps from earlier layouts to today's: one for each change that copying by name cannot follow.

A snapshot says how many steps it has behind it, so new ones go at the end, and none is ever removed. A step
names the types that it writes itself, since today's declarations will change. `SavedModel` has the tools.
"""

from collections.abc import Callable

from stream_app.storage.layout.saved import SavedModel


def _use_the_usual_words(saved: SavedModel) -> None:
    saved.rename_array("model.noise_counts", "model.negative_counts")
    saved.rename_field("model.publishers", "noise_cursor", "negative_cursor")
    saved.rename_row("model.publishers", "NOISE", "NEGATIVE_TABLE")
    saved.meta["capacity"] = saved.meta.pop("residents")


MIGRATIONS: list[Callable[[SavedModel], None]] = [
    _use_the_usual_words,
]
