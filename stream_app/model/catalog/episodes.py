"""Which episode of which series a record is: by its fields, or else by its title.

The next episode leads a list, so a title counts only where it says that it is one. A bare number, as in
"Apollo 13" or "Clip 17", does not.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from stream_app.events import CatalogRecord
from stream_app.events.catalog.fields import MAX_EPISODE, MAX_SEASON

GUESS = "?"  # begins a name that holds only if other titles bear it out
_PARTS = 4  # "S01E03, Part 2" comes between its first part and the next episode
_YEARS = range(1900, 2100)
_MAX_TITLE = 300  # characters that are read

_SEASON = (
    "season|series|saison|staffel|temporada|stagione|seizoen|säsong|sesong|sæson|sezon|kausi|сезон|"
    "シーズン|시즌|الموسم|सीजन"
)
_EPISODE = (
    "[eé]pisode|epis[oó]dio|episodul|[eé]p|folge|aflevering|afl|avsnitt|afsnit|odcinek|odc|cap[ií]tulo|"
    "puntata|jakso|bölüm|tập|серия|серія|эпизод|выпуск|επεισόδιο|الحلقة|حلقة|פרק|एपिसोड|ตอนที่|エピソード"
)
_PART = (
    "part|pt|partie|parte|teil|deel|część|часть|chapter|chapitre|kapitel|capitolo|lesson|leçon|lektion|"
    "lección|lição|lezione|урок|lecture|volume|vol"
)
_WORDS = "one two three four five six seven eight nine ten eleven twelve"
_ROMAN = "i ii iii iv v vi vii viii ix x xi xii xiii xiv xv xvi xvii xviii xix xx"
_SPELLED = {word: n for words in (_WORDS, _ROMAN) for n, word in enumerate(words.split(), 1)}
_HAN_DIGITS = "一二三四五六七八九"

_START = r"(?<![a-zà-ÿа-я\d])"  # unlike \b, it holds after "_", and after a script that has no spaces
_SET_OFF = r"(?=\s*(?:$|[-–—:|,()\[\]]))"  # noqa: RUF001
_DIGITS = r"\d{1,5}(?![\d%]|[.,]\d(?!\d\d)|(?:st|nd|rd|th)\b)"
_NUMBER = rf"(?:\.?[ _:#-]{{0,3}}(?P<n>{_DIGITS})| (?P<word>{'|'.join(_SPELLED)})(?:{_SET_OFF}|(?= ep)))"
_HAN = rf"第 ?(?P<n>\d{{1,5}}|[{_HAN_DIGITS}十]{{1,3}}) ?"


def _any_of(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


_SEASONS = _any_of(
    rf"{_START}(?P<n>\d\d?)(?:\.|st|nd|rd|th|ª|a|-й) (?:{_SEASON})\b",
    rf"{_START}(?:{_SEASON}){_NUMBER}",
    rf"{_START}(?P<n>\d\d?) сезон",
    rf"{_START}s(?P<n>\d\d?)\b(?=\W{{1,3}}(?:{_EPISODE}|e ?\d))",
    rf"{_HAN}[季期]",
)
_BOTH = re.compile(
    rf"{_START}[st] ?(?P<season>\d{{1,4}})[ ._:,/|x-]{{0,3}}(?:ep?|épisode)\.? ?(?P<n>\d{{1,5}})(?!\d)"
)
_CROSS = re.compile(rf"{_START}(?P<season>[0-3]?\d)[x×](?P<n>\d\d)(?![^\W_x]|[\"'])")
_EPISODES = _any_of(
    rf"{_START}(?P<n>\d{{1,4}})(?:\. ?|-я )(?:bölüm|серия)",
    rf"{_START}(?:{_EPISODE}){_NUMBER}",
    rf"{_START}(?P<n>\d{{1,4}}) (?:серия|серія|выпуск)",
    rf"{_HAN}[話话集回]",
    rf"{_START}(?:제 ?)?(?P<n>\d{{1,4}})[화회話]",
    # "E3" is a trade fair, and "BMW E46 review" is about a car.
    rf"{_START}e(?P<n>0\d{{1,3}}(?!\d)|\d{{2,4}}{_SET_OFF})",
)
_AFTER_SEASON = re.compile(rf"{_START}e ?(?P<n>\d{{1,4}})\b")
_PARTS_OF = _any_of(
    rf"{_START}(?:{_PART}){_NUMBER}",
    r"[(\[](?P<n>\d\d?)(?:/| of )(?P<of>\d\d?)[)\]]",
)
_HASH = re.compile(rf"#(?P<n>\d{{1,4}})(?:{_SET_OFF}|(?= ))")
_HINT = re.compile(rf"\d|第| (?:{'|'.join(_SPELLED)})\b")  # most titles have none, and need no more reading

_SEPARATOR = re.compile(r"\s[-/]\s|[–—:|•·()\[\]【】「」]")  # noqa: RUF001
_RANGE = re.compile(r"(?:[-&+x]? ?e?\d{1,5})*")  # the rest of "E04-E05"
# Words after which a number is part of a sentence, and things that are numbered without being episodes.
_LEADS_ON = re.compile(r"(?:^| )(?:a|an|the|my|our|your|his|her|their|is|are|to|of|for|in|at|on|from)$")
_NOT_SHOWS = re.compile(
    r"(?:clip|video|untitled|test|track|item|file|no|number|rank|top|tip|symphony|sonata)?"
)
_EXTRA = re.compile(
    r"(?<!the )\b(?:trailer|teaser|promo|preview|sneak peek|recap|review|reaction|clip|highlights|"
    r"behind the scenes|bande.annonce|fragman\w*|予告)(?:$|(?= ?[-:|#()\[\]\d]))"
)
_BOILERPLATE = re.compile(r"full|episodes?|hd|4k|official|video|new|live|eng\w*|sub\w*|dub\w*|\d+p?")


class Episode(NamedTuple):
    """`names` are those that its series may have, likeliest first."""

    names: tuple[str, ...]
    season: int
    episode: int | None
    part: int = 0

    @property
    def number(self) -> int:
        """It rises along the series and fits 32 bits. It is 0 for a video that has no place in its series."""
        if self.episode is None:
            return 0
        return (self.season * (MAX_EPISODE + 1) + self.episode) * _PARTS + min(self.part, _PARTS - 1) + 1


def episode_of(record: CatalogRecord) -> Episode | None:
    """The fields win, and the title gives what they lack. Without a season, it is the first."""
    has_all = record.series and record.season is not None and record.episode is not None
    titled = None if has_all else read_title(record.title)
    names = (series_name(record.series),) if record.series else titled.names if titled else ()
    season = record.season if record.season is not None else titled.season if titled else 1
    if record.episode is not None:
        return Episode(names, season, record.episode) if names else None
    if record.series and (not titled or _EXTRA.search(record.title[:_MAX_TITLE].casefold())):
        return Episode(names, season, None)
    return titled and titled._replace(names=names, season=season)


def series_name(text: str) -> str:
    """Without case or punctuation, except what tells C++ from C#."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.findall(r"[^\W_]+[+#]*", folded)) or folded.replace(GUESS, "!").strip()


@lru_cache(maxsize=2048)  # a batch of records is read for the series, and then for the text index
def read_title(title: str) -> Episode | None:
    written = unicodedata.normalize("NFKC", title[:_MAX_TITLE])
    text = written.lower()
    if not _HINT.search(text):
        return None
    season: re.Match[str] | None = None
    marker, part = _BOTH.search(text) or _cross(text, written), _first(_PARTS_OF, text)
    if marker:
        season_number = int(marker["season"])
    else:
        season = _first(_SEASONS, text)
        marker = _first(_EPISODES, text) or (season and _AFTER_SEASON.search(text, season.end()))
        if marker and part and not season and part.start() < marker.start():  # "Part 2, Episode 3"
            season, part = part, None
        season_number = _number(season) if season else 1
    is_episode = marker is not None
    if not marker:
        marker, part = part or _hash(text, written), None
        if season_number in _YEARS:  # as in "World Series 2016, Part 2"
            season, season_number = None, 1
    if not marker or season_number > MAX_SEASON:
        return None
    number = _number(marker)
    if not is_episode and (number in _YEARS or number > int(marker.groupdict().get("of") or number)):
        return None
    markers = [each for each in (season, marker) if each]
    before = text[: min(each.start() for each in markers)]
    after = text[max(each.end() for each in markers) :]
    names = _names(before, after[_RANGE.match(after).end() :], is_episode)  # type: ignore[union-attr]
    if extra := _EXTRA.search(after):  # trailers follow each other, and never an episode
        names = [f"{name}/{extra[0]}" for name in names]
    is_split = part is not None and part.start() > marker.start()
    return Episode(tuple(names), season_number, number, _number(part) if part and is_split else 0)


def _names(before: str, after: str, is_episode: bool) -> list[str]:
    """In "Harbour: Fog (Episode 1)" and "Fog | Harbour S01E01", only other titles tell which is the show."""
    leading, trailing = _segments(before), _segments(after)
    trailing = [each for each in trailing if not all(map(_BOILERPLATE.fullmatch, each.split()))]
    if not leading:
        guesses = [f"end {trailing[-1]}", f"after {trailing[0]}"] if trailing else []
        return [GUESS + guess for guess in (*guesses, "episodes" if is_episode else "parts")]
    guesses = []
    if is_episode:
        is_set_off = not _segments(_SEPARATOR.split(before)[-1])
        if len(leading) > 1:
            guesses += [f"start {' '.join(leading[:-1])}"] * is_set_off + [f"before {' '.join(leading[1:])}"]
        guesses += [f"end {trailing[-1]}"] if trailing and is_set_off else []
    return [" ".join(leading), *(GUESS + guess for guess in guesses)]


def _segments(text: str) -> list[str]:
    return [series_name(part) for part in _SEPARATOR.split(text) if any(map(str.isalnum, part))]


def _first(patterns: list[re.Pattern[str]], text: str) -> re.Match[str] | None:
    return next(filter(None, (pattern.search(text) for pattern in patterns)), None)


def _cross(text: str, written: str) -> re.Match[str] | None:
    """Of "1x03", but not of "a 10x12 shed"."""
    found = _CROSS.search(text)
    if not found or found["n"].startswith("0"):
        return found
    return None if _is_in_sentence(found, written) or int(found["season"]) > 30 else found


def _hash(text: str, written: str) -> re.Match[str] | None:
    """Of "Harbour #12", but not of "The #1 mistake" or "Clip #17"."""
    found = _HASH.search(text)
    if not found or _is_in_sentence(found, written):
        return None
    before = " ".join(_segments(text[: found.start()]))
    is_set_off = re.match(_SET_OFF, text[found.end() :])
    return None if _NOT_SHOWS.fullmatch(before) and (before or not is_set_off) else found


def _is_in_sentence(found: re.Match[str], written: str) -> bool:
    following = written[found.end() : found.end() + 2]
    return bool(_LEADS_ON.search(found.string[: found.start()].rstrip())) or (
        following[:1] == " " and following[1:].islower()
    )


def _number(found: re.Match[str]) -> int:
    text = found["n"] or found["word"]
    if text.isdecimal():
        return int(text)
    if text in _SPELLED:
        return _SPELLED[text]
    tens, ten, ones = text.rpartition("十")
    return 10 * bool(ten) * (_han_digit(tens) or 1) + _han_digit(ones)


def _han_digit(text: str) -> int:
    return _HAN_DIGITS.find(text[-1]) + 1 if text else 0
