"""From a request's rules to the bitmaps of videos that the ranking kernel tests. Callers hold the lock."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.model.attributes import hash_key
from stream_app.model.ids import Slots, hash_facet, hash_id
from stream_app.model.state.memory import Memory
from stream_app.model.state.videos import Videos
from stream_app.rules import BUILT_IN_KEYS, Condition, MergedRules
from walker_ext.ranking.rules import CompiledRules
from walker_ext.state.attributes import ANY_VALUE, BuiltInKey

Bitmap = NDArray[np.uint64]  # over the shard's slots

# What `fields` can name besides attributes.
RECORD_FIELDS = ("title", "season", "episode", *BUILT_IN_KEYS)

_KEPT_BITMAPS = 32  # most requests repeat a few filters. At 4 million videos, these take 16 MB
_COUNTRIES = int(BuiltInKey.COUNTRIES_KEY)


class RuleCompiler:
    def __init__(self, memory: Memory, videos: Videos) -> None:
        self._index, self._popular, self._videos = memory.attributes, memory.popular, videos
        self._kept: dict[tuple[int, tuple[Condition, ...], str | None], Bitmap] = {}
        self._kept_at = (0, 0)  # the index's version and length

    def compile(self, publisher: str, rules: MergedRules, *, only: Slots | None = None) -> CompiledRules:
        """`only` are the videos to choose from, which then keep their order."""
        owner = self._videos.owner(publisher)
        self._require(owner, rules.filter_keys, BUILT_IN_KEYS)
        self._require(owner, rules.field_keys, RECORD_FIELDS)
        allowed = self._select(owner, rules.conditions[rules.shared :], rules.country)
        if rules.shared:  # apart, so that later rows find them in the cache
            shared = self._matching(owner, rules.conditions[: rules.shared], None)
            allowed = shared if allowed is None else allowed & shared
        given = None if rules.candidates is None else self._known(publisher, rules.candidates)
        for slots in given, only:
            if slots is not None:
                allowed = self._bitmap(slots) if allowed is None else allowed & self._bitmap(slots)
        if rules.exclude:
            others = ~self._bitmap(self._known(publisher, rules.exclude))
            allowed = others if allowed is None else allowed & others
        boosts = [(self._matching(owner, each.conditions, None), each.by) for each in rules.boosts]
        caps = [(hash_key(key), most) for key, most in rules.caps]
        facets = hash_facet(rules.country or "", 0), hash_facet(rules.device, 1)
        compiled = CompiledRules(self._popular, owner, facets, allowed, boosts, caps)
        if only is not None:
            compiled.rank_only(only, keep_order=True)
        elif given is not None:
            compiled.rank_only(given, keep_order=False)
        return compiled

    def allows_unknown(self, publisher: str, rules: MergedRules) -> bool:
        """Whether a video that has no record meets the conditions."""
        owner = self._videos.owner(publisher)
        return all(each.negated and self._has_key(owner, each.key) for each in rules.conditions)

    def first_unmet(self, publisher: str, rules: MergedRules, slot: int) -> str | None:
        """The key of a condition that the video fails."""
        owner = self._videos.owner(publisher)
        unmet = (
            each.key for each in rules.conditions if not _has(self._matching(owner, (each,), None), slot)
        )
        return next(unmet, None)

    def is_licensed(self, publisher: str, rules: MergedRules, slot: int) -> bool:
        return _has(self._matching(self._videos.owner(publisher), (), rules.country), slot)

    def boost_of(self, publisher: str, rules: MergedRules, slot: int) -> float:
        owner = self._videos.owner(publisher)
        matched = (
            each.by for each in rules.boosts if _has(self._matching(owner, each.conditions, None), slot)
        )
        return float(np.prod(list(matched)))

    def _require(self, owner: int, keys: Iterable[str], known: tuple[str, ...]) -> None:
        for key in keys:
            if key not in known and not self._has_key(owner, key):
                raise CowatchError(
                    f"no video has the attribute `{key}`. Besides attributes, a key may be {', '.join(known)}"
                )

    def _has_key(self, owner: int, key: str) -> bool:
        return key in BUILT_IN_KEYS or self._index.has_key(owner, hash_key(key))

    def _known(self, publisher: str, videos: tuple[str, ...]) -> Slots:
        slots = self._videos.find(publisher, videos)
        return slots[slots >= 0]

    def _select(self, owner: int, conditions: tuple[Condition, ...], country: str | None) -> Bitmap | None:
        """None if nothing is filtered."""
        if country is not None and not self._index.has_key(owner, _COUNTRIES):
            country = None
        return self._matching(owner, conditions, country) if conditions or country is not None else None

    def _matching(self, owner: int, conditions: tuple[Condition, ...], country: str | None) -> Bitmap:
        """Callers must not change it."""
        if self._kept_at != (now := (self._index.version, self._index.words)):
            self._kept, self._kept_at = {}, now
        key = owner, conditions, country
        bitmap = self._kept.pop(key, None)
        if bitmap is None:
            bitmap = self._evaluate(*key)
        self._kept[key] = bitmap
        if len(self._kept) > _KEPT_BITMAPS:
            del self._kept[next(iter(self._kept))]
        return bitmap

    def _evaluate(self, owner: int, conditions: tuple[Condition, ...], country: str | None) -> Bitmap:
        allowed = ~np.zeros(self._index.words, np.uint64)

        def having(key: int, texts: Iterable[int], ranges: tuple[tuple[float, float], ...] = ()) -> Bitmap:
            found = np.zeros_like(allowed)
            self._index.select(owner, key, texts, np.array(ranges) if ranges else None, allowed, found)
            return found

        # Numbers come last, and are then read only where a video is still allowed.
        for name, texts, ranges, negated in sorted(conditions, key=lambda each: bool(each.ranges)):
            if not self._has_key(owner, name):  # a typo in a scenario must not lift its filter
                return np.zeros_like(allowed)
            found = having(hash_key(name), [ANY_VALUE] if texts is None else map(hash_id, texts), ranges)
            allowed = allowed ^ found if negated else found
        if country is not None:
            allowed ^= having(_COUNTRIES, [ANY_VALUE]) ^ having(_COUNTRIES, [hash_id(country)])
        return allowed

    def _bitmap(self, slots: Slots) -> Bitmap:
        bitmap = np.zeros(self._index.words, np.uint64)
        np.bitwise_or.at(bitmap, slots >> 6, np.uint64(1) << (slots & 63).astype(np.uint64))
        return bitmap


def _has(bitmap: Bitmap, slot: int) -> bool:
    return bool(int(bitmap[slot >> 6]) >> int(slot & 63) & 1)
