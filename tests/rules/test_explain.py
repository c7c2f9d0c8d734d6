import random

import pytest

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.errors import CowatchError
from tests.rules.library import NOW, allowed, build, random_rules


@pytest.fixture(scope="module")
def site():
    return build()


def test_explain_describes_the_very_list_that_was_asked_for(site):
    (model, records), rng, causes = site, random.Random(0), set()
    videos = model.videos()
    for _ in range(150):
        rules = random_rules(rng, videos) | {"viewer": f"u{rng.randrange(50)}", "k": rng.choice([3, 30])}
        kind, video = rng.choice(["recommend", "up-next", "similar", "trending"]), rng.choice(videos)
        first = {"recommend": [[video]], "trending": []}.get(kind, [video])
        listed = getattr(model, kind.replace("-", "_"))(*first, **rules)
        places = {n.video_id: (place, n.score, n.reason) for place, n in enumerate(listed, 1)}
        for other in [*list(places)[-1:], *rng.sample(videos[:40], 3)]:
            found = model.explain(*first or [None], other, kind=kind, **rules)
            assert (found.rank, found.score, found.reason) == places.get(other, (None, None, None))
            assert (found.left_out is None) == (other in places)
            is_filtered = found.left_out in ("exclude", "candidates", "where", "country")
            assert is_filtered == (not allowed(other, records[other], rules))
            causes.add(found.left_out)
    assert causes == {None, "exclude", "candidates", "where", "country", "watched", "max_per", "outranked"}


def test_explain_names_the_filter_the_boost_and_the_block():
    model, _ = build(size=50)
    catalog = [{"video_id": "a", "blocked": ["b"]}, {"video_id": "b", "attributes": {"age": 18}}]
    model.observe(catalog=catalog, now=NOW)
    assert "`age`" in model.explain("v1", "b", where={"age": {"lt": 12}}).why
    assert model.explain("a", "b").left_out == "blocked"
    assert model.explain("a", "b", kind="similar", boost=[{"where": {"age": 18}, "by": 2}] * 2).boost == 4


def test_a_video_that_has_expired_is_in_no_answer_though_no_tick_has_come():
    engine = Engine(Settings())
    ending = {"video_id": "b", "title": "Film two", "available_until": NOW + 5}
    engine.apply_catalog([{"video_id": "a", "title": "Film one"}, ending])
    engine.tick(NOW)
    before, after = (Recommender(engine, clock=lambda now=now: now) for now in (NOW + 4, NOW + 5))
    for model, expected in (before, {"a", "b"}), (after, {"a"}):
        for found in model.records(["a", "b"]), model.search("film"), model.trending(candidates=["a", "b"]):
            assert {each.video_id for each in found} == expected
    with pytest.raises(CowatchError, match="no available video 'b'"):
        after.explain("a", "b")
