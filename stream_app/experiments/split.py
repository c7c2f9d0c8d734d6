"""The stable split of viewers between variants, and serving each as its variant says."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from itertools import accumulate
from typing import TYPE_CHECKING

from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.experiments.impressions import Impression
from stream_app.messages import Neighbor
from stream_app.model.ranking.requests import MAX_K
from stream_app.settings import ExperimentSettings, VariantSettings

if TYPE_CHECKING:
    from stream_app.recommender import Context, Id, Recommender

HASH_BYTES = 6  # 48 bits, which a JavaScript number holds exactly


@dataclass(frozen=True)
class Variant:
    experiment: str
    name: str
    settings: VariantSettings

    def recommend(
        self,
        recommender: "Recommender",
        history: Sequence["Id"] = (),
        k: int = 20,
        publisher: str = DEFAULT_PUBLISHER,
        exclude_watched: bool = True,
        *,
        viewer: str | None = None,
        context: "Context" = None,
        tags: Sequence[str] = (),
        exclude_tags: Sequence[str] = (),
    ) -> list[Neighbor]:
        """`Recommender.recommend`, with this variant's settings."""
        own = self.settings
        k = min(k, own.k or k)
        if own.exclude_watched is not None:
            exclude_watched = own.exclude_watched
        forgotten: set[str] = set()
        if own.history:
            history = [*(recommender.history(viewer, publisher) if viewer else ()), *history]
            if exclude_watched:  # a shorter history must not bring back what was watched before it
                forgotten = set(map(str, history[: -own.history]))
            history, viewer = history[-own.history :], None
        neighbors = recommender.recommend(
            history,
            max(k, min(k + len(forgotten), MAX_K)),
            publisher,
            exclude_watched,
            viewer=viewer,
            context=context,
            tags=tags or own.tags,
            exclude_tags=(*exclude_tags, *own.exclude_tags),
            scoring=own.scoring,
        )
        return [neighbor for neighbor in neighbors if neighbor.video_id not in forgotten][:k]

    def impression(
        self, publisher: str, viewer: str, neighbors: Sequence[Neighbor], version: str, now: float
    ) -> Impression:
        return Impression(
            experiment=self.experiment,
            variant=self.name,
            publisher_id=publisher,
            viewer_id=viewer,
            timestamp=now,
            videos=[neighbor.video_id for neighbor in neighbors],
            version=version,
        )


class Experiment:
    """Gives a viewer the same variant on any machine, for as long as the name and weights stay."""

    def __init__(self, settings: ExperimentSettings) -> None:
        self._name, self._publishers = settings.name, frozenset(settings.publishers)
        # By name, so that the order of the tables in the file moves nobody.
        self._variants = [Variant(settings.name or "", *item) for item in sorted(settings.variants.items())]
        weights = list(accumulate(variant.settings.weight for variant in self._variants))
        self._bounds = [weight / weights[-1] for weight in weights]

    def assign(self, publisher: str, viewer: str | None) -> Variant | None:
        """None if no experiment runs, the publisher takes no part, or the viewer is anonymous."""
        if not self._name or not viewer or (self._publishers and publisher not in self._publishers):
            return None
        digest = sha256(f"{self._name}\n{publisher}\n{viewer}".encode(errors="replace")).digest()
        point = int.from_bytes(digest[:HASH_BYTES]) / 256**HASH_BYTES
        return self._variants[bisect_right(self._bounds, point)]
