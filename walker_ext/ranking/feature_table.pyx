"""The table in feature_table.pxd, with one entry for each number that a ranker sees."""

from itertools import pairwise

_numbers = [
    (feature, f"{feature.name.lower()}[{place}]" if following - feature > 1 else feature.name.lower())
    for feature, following in pairwise(Feature)
    for place in range(following - feature)
]

FEATURE_NAMES = tuple([name for _, name in _numbers])
LIST_FEATURE_COUNT = LIST_FEATURES
SCALINGS = tuple([scaling_of(feature) for feature, _ in _numbers])
