"""Which series an episode is in, where its title could mean several."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from stream_app.model.catalog.episodes import GUESS, Episode

_REPEATS = 10  # under a guessed name, one number in so many may be repeated; more means several shows


class _Claims:
    """The videos that may belong to a series of some name."""

    __slots__ = ("numbers", "videos")

    def __init__(self) -> None:
        self.videos: set[int] = set()
        self.numbers: Counter[int] = Counter()

    def bear_out(self, name: str) -> bool:
        distinct = len(self.numbers)
        is_one_show = not name.startswith(GUESS) or len(self.videos) - distinct <= distinct // _REPEATS
        return distinct > 1 and is_one_show


class SeriesNames:
    """An episode takes the first of its possible names that another shares. Any numbers serve as videos."""

    def __init__(self) -> None:
        self.episodes: dict[int, Episode] = {}
        self._claims: dict[str, _Claims] = defaultdict(_Claims)

    def update(self, changed: Mapping[int, Episode | None]) -> set[int]:
        """Returns the videos whose series may have another name because of these."""
        was_borne_out: dict[str, bool] = {}
        for video, new in changed.items():
            old = self.episodes.pop(video, None)
            if new:
                self.episodes[video] = new
            if old == new:
                continue
            for episode, step in [
                (each, step) for each, step in ((old, -1), (new, 1)) if each and each.number
            ]:
                for name in episode.names:
                    claims = self._claims[name]
                    was_borne_out.setdefault(name, claims.bear_out(name))
                    claims.videos ^= {video}
                    claims.numbers[episode.number] += step
                    if not claims.numbers[episode.number]:
                        del claims.numbers[episode.number]
        others: set[int] = set()
        for name, was in was_borne_out.items():
            claims = self._claims[name]
            if claims.bear_out(name) != was:
                others |= claims.videos
            if not claims.videos:
                del self._claims[name]
        return others

    def name_of(self, video: int) -> str | None:
        if (episode := self.episodes.get(video)) is None:
            return None
        shared = (name for name in episode.names if episode.number and self._claims[name].bear_out(name))
        return next(shared, None if episode.names[0].startswith(GUESS) else episode.names[0])
