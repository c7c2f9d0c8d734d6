"""The stable split of viewers between variants, and serving each as its variant says."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import msgspec

from stream_app.events.batch import DEFAULT_PUBLISHER
from stream_app.experiments.impressions import Impression
from stream_app.messages import Neighbor
from stream_app.model.ranking.requests import ListRequest
from stream_app.model.state.publishers import SCORINGS
from stream_app.rules import Id
from stream_app.settings import ExperimentSettings, VariantSettings

if TYPE_CHECKING:
    from stream_app.recommender import Recommender

HASH_BYTES = 6  # 48 bits, which a JavaScript number holds exactly


@dataclass(frozen=True)
class Variant:
    experiment: str
    name: str
    settings: VariantSettings

    def recommend(
        self,
        recommender: "Recommender",
        history: Sequence[Id] = (),
        k: int | None = None,
        publisher: str = DEFAULT_PUBLISHER,
        exclude_watched: bool = True,
        **options: Any,
    ) -> list[Neighbor]:
        """`Recommender.recommend`, with this variant's settings."""
        request = recommender.request(
            "recommend", history, k, publisher, exclude_watched=exclude_watched, **options
        )
        return recommender.answer(self.adapt(recommender, request))

    def adapt(self, recommender: "Recommender", request: ListRequest) -> ListRequest:
        """The request as this variant serves it."""
        own, rules = self.settings, request.rules
        exclude_watched = request.exclude_watched if own.exclude_watched is None else own.exclude_watched
        history, viewer, earlier = request.videos, request.viewer, []
        if own.history:
            played = recommender.history(viewer, request.publisher) if viewer else []
            if exclude_watched:  # a shorter history must not bring back what was watched before it
                earlier = [*played, *history][: -own.history]
            history, viewer = [*played, *history][-own.history :], None
        rules = msgspec.structs.replace(
            rules.within(own.scenario),
            tags=rules.tags or own.tags,
            exclude_tags=(*rules.exclude_tags, *own.exclude_tags),
            exclude=(*rules.exclude, *earlier),
        )
        return replace(
            request,
            videos=history,
            viewer=viewer,
            k=min(request.k, own.k or request.k),
            exclude_watched=exclude_watched,
            scoring=SCORINGS[own.scoring] if own.scoring else request.scoring,
            rules=rules,
        )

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
