FEATURE_NAMES: tuple[str, ...]
LIST_FEATURE_COUNT: int  # the list ranker sees the first so many
SCALINGS: tuple[dict[str, float], ...]  # "unit" and "gain"
