"""Finding titles from a few typed words."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np

from stream_app.model.catalog.text import fold_lines

# Matches of one kind are put in order this many at a time, so that "the" costs no more than a rare word.
_SORTED = 1000
_SAMPLE = 1000  # characters from which the rarest of the typed words is guessed
_MAX_QUERY = 200  # characters; no one types more of a title


class TitleBlock:
    """Some titles, folded into one string that is scanned at the speed of memory."""

    def __init__(self, titles: Iterable[str]) -> None:
        self._text = "\n" + fold_lines(titles)
        self._breaks = np.cumsum([0, *(len(line) + 1 for line in self._text.split("\n")[1:-1])])

    def __len__(self) -> int:
        return len(self._breaks) - 1

    def containing(self, parts: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The length and position of each title that has all of `parts`."""
        text = self._text
        rarest = min(parts, key=lambda part: (text.count(part, 0, _SAMPLE), -len(part)))
        found = text.find(rarest)
        while found >= 0:
            start, end = text.rfind("\n", 0, found + 1), text.find("\n", found + 1)
            line = text[start : end + 1]
            if all(part in line for part in parts):
                yield len(line), int(self._breaks.searchsorted(start))
            found = text.find(rarest, end)


def find_titles(text: str, *blocks: TitleBlock) -> Iterator[int]:
    """Positions of the titles that match, counted through all the blocks. Lazy, and best first.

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
    seen = set()
    for parts in kinds:
        matches = (
            (length, start + position)
            for start, block in candidates
            for length, position in block.containing(parts)
        )
        while best := sorted(islice(matches, _SORTED)):
            for _, position in best:
                if position not in seen:
                    seen.add(position)
                    yield position
