"""How the published lists differ between two kept versions of a model."""

from pathlib import Path

import msgspec

from stream_app.drift import ListChange, Lists, compare_lists
from stream_app.errors import CowatchError
from stream_app.recommender import Recommender


class PublisherChange(ListChange, frozen=True):
    coverage_before: float
    coverage_after: float


class Comparison(msgspec.Struct, frozen=True):
    before: str
    after: str
    publishers: dict[str, PublisherChange]  # those that drifted most come first


def compare_versions(
    folder: Path, before: str, after: str | None, publisher: str | None = None
) -> Comparison:
    """`after` of None is the newest. Only one of the two models is in memory at a time."""
    _, old = _published(folder, before, publisher)
    newest, new = _published(folder, after, publisher)
    if publisher is not None and not (old or new):
        raise CowatchError(f"neither version has the publisher {publisher!r}")
    changes = {}
    for name in sorted(old | new):
        (old_lists, old_coverage), (new_lists, new_coverage) = (
            side.get(name, ({}, 0.0)) for side in (old, new)
        )
        change = msgspec.structs.asdict(compare_lists(old_lists, new_lists))
        changes[name] = PublisherChange(**change, coverage_before=old_coverage, coverage_after=new_coverage)
    return Comparison(before, after or newest, dict(sorted(changes.items(), key=lambda item: -item[1].drift)))


def _published(
    folder: Path, version: str | None, only: str | None
) -> tuple[str, dict[str, tuple[Lists, float]]]:
    """The model's version, and each publisher's lists with their coverage."""
    model = Recommender.load(folder, version)
    names = [name for name in model.publishers() if only in (None, name)]
    return model.version, {name: (model.published(name), model.coverage(name)) for name in names}
