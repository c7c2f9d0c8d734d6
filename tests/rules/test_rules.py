import math
from datetime import UTC, datetime

import msgspec
import numpy as np
import pytest

from stream_app import Recommender, Settings
from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord
from stream_app.rules import Scenario
from stream_app.settings import load_settings
from tests.rules.library import NOW, build, ids

SCENARIOS = {
    "kids": {"where": {"age": {"lte": 6}}, "max_per": {"channel": 2}, "fields": ["title", "age"]},
    "typo": {"where": {"agee": {"not_in": [18]}}},
}


@pytest.fixture(scope="module")
def site():
    return build(settings=msgspec.convert({"scenarios": SCENARIOS}, Settings))


@pytest.fixture
def model(site):
    return site[0]


def small(*records, plays=(), **settings):
    model = Recommender(settings=msgspec.convert(settings, Settings))
    model.observe(catalog=list(records), now=NOW - 100)
    events = [
        {"viewer_id": f"u{viewer}", "video_id": video, "timestamp": NOW - 50 + step}
        for viewer, videos in enumerate(plays)
        for step, video in enumerate(videos)
    ]
    model.observe(events, now=NOW)
    return model


@pytest.mark.parametrize(
    "rules", [{"tags": ["kids"]}, {"where": {"age": 0}}, {"country": "US"}, {"exclude_tags": ["adult"]}]
)
def test_a_weak_link_that_passes_leads_though_many_stronger_ones_fail(rules):
    strong = [{"video_id": f"s{n}", "tags": ["adult"], "countries": ["FR"]} for n in range(200)]
    kids = [
        {"video_id": v, "tags": ["kids"], "attributes": {"age": 0}} for v in [*map(str, range(300)), "hit"]
    ]
    plays = [["a", record["video_id"]] for record in strong] * 25 + [["a", "hit"]] * 20
    model = small(*strong, *kids, plays=plays)
    assert ids(model.up_next("a", 5, **rules))[0] == "hit"
    assert ids(model.trending(5, exclude=["a"], **rules))[0] == "hit"


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"language": "FR"}, "a"),
        ({"language": ["fr", "en"]}, "ab"),
        ({"language": {"not_in": ["fr"]}}, "bc"),
        ({"age": "12"}, "ab"),
        ({"age": 12.0}, "ab"),
        ({"age": {"lt": 13}}, "a"),
        ({"age": {"gt": 12}}, ""),
        ({"free": True}, "a"),
        ({"free": 1}, ""),
        ({"series": "Harbour"}, "a"),
        ({"published_at": {"gte": "2027-01-05T19:00:00+01:00"}}, "a"),
        ({"published_at": {"lt": datetime(2027, 1, 5, 18, tzinfo=UTC)}}, "b"),
        ({"published_at": "2020-01-01"}, "b"),
        ({"published_at": {"gte": 2026}}, "a"),
        ({"published_at": {"lte": "2027"}}, "ab"),
        ({"published_at": {"gt": 2027}}, ""),
        ({"published_at": {"lt": 2027}}, "b"),
        ({"published_at": [2027, "2027-01-02", 2019]}, "a"),
        ({"age": np.int64(12), "language": {"in": {"en"}}}, "b"),
    ],
)
def test_values_match_as_the_manual_says(where, expected):
    first = {"language": "fr", "age": 12, "free": True}
    model = small(
        {"video_id": "a", "series": "harbour", "published_at": "2027-01-05T18:00:00Z", "attributes": first},
        {"video_id": "b", "published_at": "2020-01-01", "attributes": {"language": "en", "age": "12"}},
        {"video_id": "c", "title": "Bare"},
    )
    assert "".join(sorted(ids(model.trending(where=where)))) == expected


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"wher": {"age": 1}}, "`wher` is no rule"),
        ({"wher": None}, "`wher` is no rule"),
        ({"where": {"age": {"less": 6}}}, "unknown operator `less`"),
        ({"where": {"age": {}}}, "needs a value"),
        ({"where": {"age": None}}, "must be text"),
        ({"where": {"age": {"lt": "six"}}}, "a number"),
        ({"where": {"age": {"lt": math.nan}}}, "a number"),
        ({"where": {"age": {"lt": 10**400}}}, "number"),
        ({"where": {"age": {"in": [[1]]}}}, "must be text"),
        ({"where": {"published_at": {"gt": "last week"}}}, "epoch seconds"),
        ({"where": {"published_at": {"gt": 10**400}}}, "epoch seconds"),
        ({"where": {"agee": {"not_in": [18]}}}, "no video has the attribute `agee`"),
        ({"where": "age<6"}, "where"),
        ({"where": {"age": list(range(1001))}}, "1,000 values"),
        ({"where": {"tags": {"all": list(map(str, range(65)))}}}, "64 conditions"),
        (
            {"tags": ["kids"], "boost": [{"where": {"age": list(range(100))}, "by": 2}] * 10},
            "1,000 values in all",
        ),
        ({"where": {"language": "\ud800"}}, "bad rules"),
        ({"where": {"language": object()}}, "no part of a rule"),
        ({"boost": [{"where": {"age": 6}, "by": None}]}, r"None or NaN.*boost\[0\].by"),
        ({"boost": [{"where": {"age": 6}, "by": math.nan}]}, r"None or NaN.*boost\[0\].by"),
        ({"boost": [{"where": {"age": 6}, "by": -1}]}, ">= 0"),
        ({"boost": [{"where": {"agee": 6}, "by": 2}]}, "`agee`"),
        ({"boost": [{"where": {"age": {"less": 6}}, "by": 2}]}, "`less`"),
        ({"max_per": {"chanel": 2}}, "`chanel`"),
        ({"max_per": {"channel": 0}}, ">= 1"),
        ({"fields": ["imag"]}, "`imag`"),
        ({"exclude": "v1"}, "must be a list"),
        ({"candidates": list(range(1001))}, "1000"),
        ({"scenario": "kid"}, "no scenario 'kid'"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(model, rules, cause):
    with pytest.raises(CowatchError, match=cause):
        model.recommend(["v1"], **rules)


@pytest.mark.parametrize(
    ("most", "page", "row", "cause"),
    [
        (9, {"where": {"age": list(range(100))}}, {"where": {"duration": list(range(100))}}, "1,000 values"),
        (4, {}, {"boost": [{"where": {"age": 6}, "by": 2}] * 16}, "64 conditions"),
        (10, {}, {"where": {"age": [0, 6], "duration": [1, 2]}}, "20 lists of numbers"),
        (10, {"boost": [{"where": {"age": 6}, "by": 2}] * 10}, {}, "100 boosts"),
        (2, {"exclude": list(range(10_000))}, {}, "20,000 ids"),
    ],
)
def test_a_pages_rows_share_the_limits_of_one_request(model, most, page, row, cause):
    assert len(model.page([{"kind": "trending", **row}] * most, **page)) == most
    with pytest.raises(CowatchError, match=cause):
        model.page([{"kind": "trending", **row}] * (most + 1), **page)


@pytest.mark.parametrize("count", [1, 2, 3, 7, 64, 1000])
def test_a_list_of_numbers_selects_just_the_videos_that_have_one(count):
    rng = np.random.default_rng(count)
    sizes, wanted = rng.integers(0, 2 * count + 2, 200).tolist(), rng.permutation(2 * count)[:count] + 1
    records = [
        {"video_id": str(n), "attributes": {"size": size} if n % 70 else {}} for n, size in enumerate(sizes)
    ]
    found = small(*records).trending(200, where={"size": wanted})
    assert set(ids(found)) == {str(n) for n, size in enumerate(sizes) if n % 70 and size in wanted}


def test_a_scenario_that_is_named_twice_boosts_once():
    records = [{"video_id": video, "tags": [video]} for video in "abc"]
    scenarios = {"promo": {"boost": [{"where": {"tags": "b"}, "by": 3}]}}
    model = small(*records, plays=["abc"] * 5, scenarios=scenarios)
    assert (
        model.up_next("a", scenario=["promo"] * 2)
        == model.up_next("a", scenario="promo")
        != model.up_next("a")
    )


@pytest.mark.parametrize("kind", ["up_next", "similar"])
def test_a_boost_multiplies_the_scores_that_match_and_no_others(site, kind):
    model, records = site
    plain = {n.video_id: n.score for n in getattr(model, kind)("v1", 40) if n.reason != "new"}
    boosted = getattr(model, kind)("v1", 40, boost=[{"where": {"language": "fr"}, "by": 3}])
    french = {v for v in plain if records[v].get("attributes", {}).get("language") == "fr"}
    common = [n for n in boosted if n.video_id in plain]
    assert french and len(common) > len(french)
    for neighbor in common:
        factor = 3 if neighbor.video_id in french else 1
        assert neighbor.score == pytest.approx(factor * plain[neighbor.video_id], abs=5e-5)


def test_a_boost_brings_in_videos_that_would_not_have_been_ranked_and_can_bury_others(model):
    rare = ids(model.trending(3, tags=["rare"]))
    boosted = model.trending(3, boost=[{"where": {"tags": "rare"}, "by": 1e6}])
    assert ids(boosted) == rare != ids(model.trending(3))
    assert boosted[0].score > 10
    others = model.trending(where={"age": 18})
    assert ids(model.trending(boost=[{"where": {"age": {"not_in": [18]}}, "by": 0}])) == ids(others)


def test_max_per_covers_a_series_that_only_the_titles_show():
    episodes = [{"video_id": f"e{n}", "title": f"Harbour S01E{n:02}"} for n in range(1, 9)]
    listed = ids(small(*episodes, {"video_id": "film"}).trending(max_per={"series": 2}))
    assert len(listed) == 3 and "film" in listed


def test_pins_lead_only_where_the_rules_allow_them():
    pins = [
        {"video_id": v, "attributes": {"age": age}} for v, age in [("p", 18), ("q", 6), ("r", 6), ("s", 0)]
    ]
    model = small({"video_id": "a", "pinned": ["p", "q", "r"]}, *pins)
    assert ids(model.up_next("a", where={"age": {"lte": 6}}, max_per={"age": 1})) == ["q", "s"]
    assert ids(model.up_next("a", candidates=["s", "r"])) == ["r", "s"]


@pytest.mark.gensim
def test_rules_hold_for_a_model_of_vectors():
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(2)
    vectors.add_vectors(list("abcd"), [[1, 0], [1, 0.1], [1, 0.5], [0, 1]])
    catalog = [CatalogRecord(video_id=v, attributes={"age": 18 if v == "b" else 6}) for v in "abcd"]
    model = Recommender.of_vectors(vectors, catalog, {"kids": Scenario(where={"age": 6})})
    assert ids(model.similar("a", scenario="kids")) == ["c", "d"]
    assert ids(model.similar("a", max_per={"age": 1})) == ["b", "c"]
    assert ids(model.similar("a", candidates=["d", "x", "c"])) == ["c", "d", "x"]


def test_every_candidate_is_scored_and_unknown_ones_come_last_in_order(site):
    model, records = site
    known = [v for v in model.videos() if v != "v1" and not records[v].get("countries")]
    taken_down = next(v for v, record in records.items() if not record.get("available", True))
    given = ["z", *known, taken_down, 7, "z", "a"]
    ranked = model.recommend(["v1"], candidates=given)
    assert set(ids(ranked[:-3])) == set(known)
    assert [(n.video_id, n.reason) for n in ranked[-3:]] == [(v, "unknown") for v in ("z", "7", "a")]
    assert ids(model.trending(candidates=["z", "a"], exclude=["z"], exclude_tags=["news"])) == ["a"]
    assert model.trending(candidates=["z"], where={"age": {"lte": 6}}) == []
    assert model.trending(candidates=[]) == []


def test_a_thousand_known_candidates_all_come_back():
    videos = [f"v{n}" for n in range(1000)]
    model = small(*({"video_id": video} for video in videos), plays=[["a", "v900"]] * 3)
    ranked = ids(model.up_next("a", candidates=np.array(videos)))
    assert ranked[0] == "v900" and sorted(ranked) == sorted(videos)


def test_a_misspelt_value_matches_nothing():
    model = small({"video_id": "a", "tags": ["horror"]})
    assert [ids(model.trending(**{rule: ["horor"]})) for rule in ("tags", "exclude_tags")] == [[], ["a"]]


def test_neighbours_carry_the_fields_that_they_have():
    record = {"title": "A", "tags": ["x"], "published_at": 0, "attributes": {"age": 0, "free": False}}
    model = small({"video_id": "a", **record}, {"video_id": "b"})
    found = model.trending(fields=["title", "tags", "published_at", "age", "free", "duration"])
    assert {n.video_id: n.fields for n in found} == {
        "a": {"title": "A", "tags": ["x"], "published_at": "1970-01-01T00:00:00Z", "age": 0, "free": False},
        "b": {},
    }


def test_a_request_narrows_a_scenario_and_cannot_widen_it(site):
    model, records = site
    wide = {"where": {"age": {"lte": 18}}, "max_per": {"channel": 9}, "fields": ["age", "channel"]}
    found = model.trending(100, scenario="kids", **wide)
    assert ids(found) == ids(model.trending(100, scenario="kids"))
    assert {tuple(n.fields.items()) for n in found} == {(("age", 0),), (("age", 6),)}
    assert {n.fields["age"] for n in model.trending(scenario="kids", where={"age": {"gt": 0}})} == {6}
    adult = next(v for v in model.videos() if records[v].get("attributes", {}).get("age") == 18)
    assert model.trending(scenario="kids", candidates=[adult, "unknown"]) == []


def test_a_key_of_a_scenario_that_no_video_has_matches_nothing(model):
    assert model.trending(scenario="typo") == []
    assert model.trending(scenario="typo", candidates=["unknown"]) == []


def test_a_saved_model_keeps_its_scenarios_unless_the_settings_replace_them(model, tmp_path):
    model.save(tmp_path)
    assert ids(Recommender.load(tmp_path).trending(scenario="kids")) == ids(model.trending(scenario="kids"))
    newer = msgspec.convert({"scenarios": {"kids": {"candidates": ["new"]}}}, Settings)
    assert ids(Recommender.load(tmp_path, settings=newer).trending(scenario="kids")) == ["new"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[scenarios.kids]\nwhere = {age = {less = 6}}", "unknown operator `less`"),
        ("[scenarios.kids]\nwher = {age = 6}", "wher"),
        ("[publishers.acme]\nscenario = 'kids'", r"no \[scenarios.kids\]"),
        ("[model]\nscenario = 'kids'", r"no \[scenarios.kids\]"),
    ],
)
def test_a_mistake_in_a_scenario_is_refused_with_the_settings(tmp_path, text, cause):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(CowatchError, match=cause):
        load_settings(tmp_path / "settings.toml")
