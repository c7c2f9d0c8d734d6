"""Text as it is compared: no case, accents or punctuation, in any script."""

import re
import sys
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

_SPACE, _NEWLINE = ord(" "), ord("\n")
_ACCENT = 1  # a control character, so no letter folds to it
_ACCENTS = range(0x300, 0x370)  # of Latin, Greek and Cyrillic; other scripts' marks are part of the spelling
_FOLDED = np.zeros(sys.maxunicode + 1, np.uint32)  # 0 until a character is first met
_NUMBER = re.compile(r"(\d{1,9})")  # nine digits fit an int32


def _fold_character(character: str) -> int:
    if ord(character) in _ACCENTS:
        return _ACCENT
    if character == "\n":
        return _NEWLINE
    if character.isdecimal():
        return ord(str(int(character)))
    if unicodedata.category(character)[0] not in "LMN":
        return _SPACE
    parts = unicodedata.normalize("NFD", character)
    return ord(parts[0] if all(ord(mark) in _ACCENTS for mark in parts[1:]) else character)


def fold(texts: Iterable[str]) -> NDArray[np.uint32]:
    """Code points of one line for each text: its words, with one space between and around them."""
    plain = (unicodedata.normalize("NFKC", text).casefold().replace("\n", " ") for text in texts)
    lines = "".join(f" {text} \n" for text in plain)
    raw = np.frombuffer(lines.encode("utf-32-le", "replace"), np.uint32)
    codes = _FOLDED.take(raw)
    if not codes.all():
        for code in np.unique(raw[codes == 0]).tolist():
            _FOLDED[code] = _fold_character(chr(code))
        codes = _FOLDED.take(raw)
    codes = codes[codes != _ACCENT]
    repeated = np.zeros(len(codes), bool)
    repeated[1:] = (codes[1:] == _SPACE) & (codes[:-1] == _SPACE)
    return codes[~repeated]


def fold_lines(texts: Iterable[str]) -> str:
    """`fold`, as a string."""
    return fold(texts).tobytes().decode("utf-32-le")


class Numbering(NamedTuple):
    """A title's place among those that differ from it in their last two numbers. Series 0 is none.

    It only orders similar videos, so unlike an `Episode` it may be mistaken.
    """

    series: int
    season: int
    episode: int


def numbering_of(title: str) -> Numbering:
    """Read a folded title. Words after its last number name the episode, unless no words come before."""
    *before, after = _NUMBER.split(title)
    if not before:
        return Numbering(0, 0, 0)
    episode = int(before.pop())
    season = int(before.pop(-2)) if len(before) > 1 else 0
    name = "/".join(before)
    return Numbering(xxh32_intdigest((name if name.strip(" /") else after).encode()) or 1, season, episode)


def serial_of(video: str) -> int:
    """32 bits that count up as the number at the end of an id does: "clip-9", "clip-10"."""
    stem = video.rstrip("0123456789")
    return (xxh32_intdigest(stem.encode()) + int(video[len(stem) :][-18:] or 0)) % 2**32
