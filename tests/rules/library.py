"""A catalogue with attributes, a model of it, and the rules as the manual states them."""

import operator
import random

from stream_app import Recommender, Settings

NOW = 1_800_000_000
COMPARISONS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}
VALUES = {
    "language": ["fr", "en", "de"],
    "channel": [f"c{n}" for n in range(12)],
    "age": [0, 6, 12, 16, 18],
    "original": [True, False],
    "cast": ["ada", "bo", "cy", "di"],
    "tags": ["kids", "music", "news", "rare"],
    "series": ["harbour", "bakery", "field"],
    "duration": [30, 299.5, 300, 2640],
    "published_at": [NOW - 86400 * n for n in (1, 2, 30, 400)],
}


def random_record(rng, video):
    def some(key, most):
        return rng.sample(VALUES[key], rng.randint(0, most))

    def maybe(keys, share):
        return {key: rng.choice(VALUES[key]) for key in keys if rng.random() < share}

    return {
        "video_id": video,
        "title": f"Film {video}",
        "tags": [tag for tag in some("tags", 3) if tag != "rare" or rng.random() < 0.05],
        "countries": ["FR"] * (rng.random() < 0.2),
        "available": rng.random() > 0.05,
        **maybe(["duration", "published_at"], 0.8),
        **maybe(["series"], 0.2),
        "attributes": maybe(["language", "channel", "age", "original"], 0.85) | {"cast": some("cast", 2)},
    }


def random_plays(rng, videos, count, start):
    return [
        {
            "viewer_id": f"u{rng.randrange(count // 8)}",
            "video_id": videos[int(len(videos) * rng.random() ** 3)],
            "timestamp": start + number / 10,
        }
        for number in range(count)
    ]


def build(seed=0, size=600, settings=None):
    """The model, and its records by id. Some videos have no record."""
    rng = random.Random(seed)
    videos = [f"v{n}" for n in range(size)]
    records = {video: random_record(rng, video) for video in videos if rng.random() < 0.95}
    model = Recommender(settings=settings or Settings())
    model.observe(catalog=list(records.values()), now=NOW - 1000)
    plays = random_plays(rng, videos, 4000, NOW - 900)
    model.observe(plays, now=NOW)
    return model, {play["video_id"]: {} for play in plays} | records


def values_of(record, key):
    value = record.get(key, record.get("attributes", {}).get(key))
    return [] if value is None else value if isinstance(value, list) else [value]


def matches(record, where):
    def holds(held, name, operand):
        if name in COMPARISONS:
            return any(COMPARISONS[name](value, operand) for value in held)
        if name == "all":
            return all(value in held for value in operand)
        return any(value in held for value in operand) == (name == "in")

    return all(
        holds(values_of(record, key), name, operand)
        for key, test in where.items()
        for name, operand in (test if isinstance(test, dict) else {"in": [test]}).items()
    )


def allowed(video, record, rules):
    tags = record.get("tags", [])
    return (
        record.get("available", True)
        and (not record.get("countries") or rules.get("country") in record["countries"])
        and matches(record, rules.get("where", {}))
        and (not rules.get("tags") or any(tag in tags for tag in rules["tags"]))
        and not any(tag in tags for tag in rules.get("exclude_tags", []))
        and video not in rules.get("exclude", [])
        and video in rules.get("candidates", [video])
    )


def within_caps(records, caps):
    for key, most in caps.items():
        held = [value for record in records for value in values_of(record, key)]
        if any(held.count(value) > most for value in set(held)):
            return False
    return True


def random_where(rng):
    def test(key):
        values = VALUES[key]
        forms = [rng.choice(values), {rng.choice(["in", "not_in"]): rng.sample(values, rng.randint(0, 2))}]
        if key in ("tags", "cast"):
            forms.append({"all": rng.sample(values, 2)})
        if key in ("age", "duration", "published_at"):
            forms.append({name: rng.choice(values) for name in rng.sample(list(COMPARISONS), 2)})
            forms.append({rng.choice(list(COMPARISONS)): rng.choice(values)})
        return rng.choice(forms)

    return {key: test(key) for key in rng.sample(list(VALUES), rng.randint(1, 3))}


def random_rules(rng, videos):
    rules = {
        "where": random_where(rng),
        "tags": rng.sample(VALUES["tags"], 2),
        "exclude_tags": rng.sample(VALUES["tags"], 1),
        "country": rng.choice(["FR", "US"]),
        "boost": [{"where": random_where(rng), "by": rng.choice([0, 0.5, 30])} for _ in range(2)],
        "max_per": {key: rng.randint(1, 4) for key in rng.sample(list(VALUES), rng.randint(1, 2))},
        "exclude": rng.sample(videos, rng.randint(1, len(videos) // 2)),
        "candidates": rng.sample(videos, rng.randint(0, len(videos) // 2)),
    }
    chances = {"where": 0.6, "candidates": 0.15}
    return {name: rule for name, rule in rules.items() if rng.random() < chances.get(name, 0.3)}


def ids(neighbors):
    return [neighbor.video_id for neighbor in neighbors]
