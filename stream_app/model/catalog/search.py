"""Finding titles from a few typed words."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, repeat

import numpy as np

from stream_app.events import CatalogRecord
from stream_app.model.catalog.episodes import episode_of
from stream_app.model.catalog.text import fold_lines

# Matches of one kind are put in order this many at a time, so that "the" costs no more than a rare word.
_SORTED = 1000
_SAMPLE = 1000  # characters from which the rarest of the typed words is guessed
_MAX_QUERY = 200  # characters; no one types more of a title
# Punctuation inside a word, which people often leave out: "Schindler's", "Spider-Man", "E.T.", "10,000".
_INSIDE_A_WORD = re.compile(r"[-'`.,:/*·\u00b4\u02bc\u2010\u2018\u2019](?<=\w.)(?=\w)")


class TitleBlock:
    """Some titles, folded into one string that is scanned at the speed of memory.

    A title has a line for each way to type it: without the punctuation inside its words too, and after
    the name of its series.
    """

    def __init__(self, titles: Iterable[str], series: Iterable[str | None] | None = None) -> None:
        spellings = list(titles)
        self._count = len(spellings)
        named = zip(spellings, repeat(None) if series is None else series, strict=False)
        others = [(at, f"{name} {title}") for at, (title, name) in enumerate(named) if name]
        others += [
            (at, joined)
            for at, text in chain(enumerate(spellings), others)
            if (joined := _INSIDE_A_WORD.sub("", text)) != text
        ]
        self._positions = np.array([*range(self._count), *(at for at, _ in others)], np.int32)
        self._text = "\n" + fold_lines([*spellings, *(text for _, text in others)])
        self._breaks = np.cumsum([0, *(len(line) + 1 for line in self._text.split("\n")[1:-1])])

    def __len__(self) -> int:
        return self._count

    def containing(self, parts: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The length and position of each title that has all of `parts`."""
        text = self._text
        rarest = min(parts, key=lambda part: (text.count(part, 0, _SAMPLE), -len(part)))
        found = text.find(rarest)
        while found >= 0:
            start, end = text.rfind("\n", 0, found + 1), text.find("\n", found + 1)
            line = text[start : end + 1]
            if all(part in line for part in parts):
                yield len(line), int(self._positions[self._breaks.searchsorted(start)])
            found = text.find(rarest, end)


def find_titles(text: str, *blocks: TitleBlock) -> Iterator[int]:
    """Positions of the titles that match, counted through all the blocks. Lazy, and best first."""
    return chain.from_iterable(group_titles(text, *blocks))


def group_titles(text: str, *blocks: TitleBlock) -> Iterator[list[int]]:
    """Those positions, in groups that match equally well.

    The whole title comes first, then its start, the phrase anywhere in it, words that start with the typed
    ones in any order, and last, parts of words. Within each kind, shorter titles come first.
    """
    words = fold_lines([text[:_MAX_QUERY]]).split()
    if not words:
        return
    phrase = " ".join(words)
    kinds = [
        [f"\n {phrase} \n"],
        [f"\n {phrase} "],
        [f" {phrase} "],
        [f" {word}" for word in words],
        words,
    ]
    starts = np.cumsum([0, *map(len, blocks)]).tolist()
    candidates = [pair for pair in zip(starts, blocks, strict=False) if any(pair[1].containing(words))]
    seen: set[int] = set()
    for parts in kinds:
        matches = (
            (length, start + position)
            for start, block in candidates
            for length, position in block.containing(parts)
        )
        while best := sorted(islice(matches, _SORTED)):
            group = list(dict.fromkeys(position for _, position in best if position not in seen))
            seen.update(group)
            yield group


def in_episode_order(records: Iterator[CatalogRecord]) -> Iterator[CatalogRecord]:
    """Each series comes where its first match did, whole and in order. Lazy until an episode is met."""
    for record in records:
        if episode_of(record):
            yield from _by_series([record, *records])
        else:
            yield record


def _by_series(records: list[CatalogRecord]) -> list[CatalogRecord]:
    episodes = [episode_of(record) for record in records]
    uses = Counter(name for episode in episodes if episode for name in episode.names)
    firsts: dict[str, int] = {}
    keys = []
    for place, episode in enumerate(episodes):
        if episode and episode.names:  # of the names that its series may have, the one that most share
            first = firsts.setdefault(max(episode.names, key=uses.__getitem__), place)
            keys.append((first, episode.episode is None, episode.number, place))
        else:
            keys.append((place, False, 0, place))
    return [records[place] for *_, place in sorted(keys)]


def titles_then_id(
    titled: list[CatalogRecord], exact: list[CatalogRecord], limit: int
) -> list[CatalogRecord]:
    """The video whose id was typed follows the titles, and takes the last place if they fill the list."""
    if not exact or any(record.video_id == exact[0].video_id for record in titled[:limit]):
        return titled[:limit]
    return [*titled[: max(limit - 1, 1)], *exact][:limit]
