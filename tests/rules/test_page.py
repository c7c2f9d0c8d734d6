import random

import msgspec
import pytest

from stream_app import Settings
from stream_app.errors import CowatchError
from tests.rules.library import NOW, allowed, build, ids, random_rules, within_caps

KINDS = ["for-you", "continue", "because-you-watched", "trending", "new"]


@pytest.fixture(scope="module")
def site():
    settings = msgspec.convert({"scenarios": {"kids": {"where": {"age": {"lte": 6}}}}}, Settings)
    model, records = build(settings=settings)
    added = [
        *(
            {"video_id": f"e{n}", "series": "tides", "episode": n, "attributes": {"age": 6}}
            for n in (1, 2, 3)
        ),
        *(
            {"video_id": video, "attributes": {"age": 18}}
            for video in ("half", "half-later", "film", "hated")
        ),
        {"video_id": "fresh", "published_at": NOW - 5},
        {"video_id": "announced", "published_at": NOW + 9999},
    ]
    watched = [("half", 0.3), ("e1", 1), ("film", 1), ("half-later", 0.4), ("hated", 1)]
    events = [
        {"viewer_id": "ana", "video_id": video, "progress": progress, "timestamp": NOW + step}
        for step, (video, progress) in enumerate(watched)
    ]
    events.append({"type": "dislike", "viewer_id": "ana", "video_id": "hated", "timestamp": NOW + 9})
    model.observe(events, catalog=added, now=NOW + 10)
    return model, records | {record["video_id"]: record for record in added}


def test_a_page_has_its_rows_in_order_and_no_video_twice(site):
    model, _ = site
    rows = model.page([{"kind": kind, "k": 8} for kind in [*KINDS, "because-you-watched"]], viewer="ana")
    shown = [video for row in rows for video in ids(row.neighbors)]
    assert [row.kind for row in rows[:5]] == KINDS
    assert len(shown) == len(set(shown)) == 5 * 8 + 3
    assert not {"e1", "film", "hated"} & set(shown)
    assert ids(rows[1].neighbors) == ["half-later", "half", "e2"]
    assert [rows[2].video_id, rows[5].video_id] == ["film", "e1"]


def test_the_new_row_is_the_latest_that_pass_up_to_now(site):
    model, records = site
    assert ids(model.page([{"kind": "new", "k": 1}])[0].neighbors) == ["fresh"]
    rules = {"where": {"channel": "c3"}}
    passing = [r for video, r in records.items() if "published_at" in r and allowed(video, r, rules)]
    (row,) = model.page([{"kind": "new", "k": 15, **rules}])
    latest = sorted((record["published_at"] for record in passing), reverse=True)[:15]
    assert [records[video]["published_at"] for video in ids(row.neighbors)] == latest


def test_a_pages_scenario_holds_for_every_row_and_for_the_video_that_one_follows_from(site):
    rows = site[0].page([{"kind": kind} for kind in KINDS], viewer="ana", scenario="kids", fields=["age"])
    assert {n.fields["age"] for row in rows for n in row.neighbors} == {0, 6}
    assert rows[2].video_id == "e1"


def test_a_stranger_gets_the_rows_that_need_no_history(site):
    rows = site[0].page([{"kind": kind, "k": 3} for kind in KINDS], viewer="nobody")
    assert [len(row.neighbors) for row in rows] == [3, 0, 0, 3, 3]
    assert [row.neighbors for row in site[0].page([{"kind": "new"}], "elsewhere")] == [[]]


def test_no_row_breaks_its_own_rules_or_the_pages(site):
    (model, records), rng = site, random.Random(0)
    for _ in range(60):
        shared, *own = (random_rules(rng, list(records)) for _ in range(6))
        own = [rules | {"country": shared.get("country", "")} for rules in own]
        rows = [{"kind": kind, **rules} for kind, rules in zip(KINDS, own, strict=True)]
        page = model.page(rows, viewer=rng.choice(["ana", "u3"]), **shared)
        for row, rules in zip(page, own, strict=True):
            for each in rules, shared:
                assert all(allowed(video, records[video], each) for video in ids(row.neighbors))
                assert within_caps([records[v] for v in ids(row.neighbors)], each.get("max_per", {}))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"kind": "popular"}], "popular.*the kinds are continue, for-you"),
        ([{}], "the kinds are"),
        ([{"kind": "new", "k": 101}], r"100.*rows\[0\].k"),
        ([{"kind": "new"}] * 21, "20 rows"),
        ([{"kind": "because-you-watched", "where": {"agee": 1}}], "`agee`"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(site, rows, cause):
    with pytest.raises(CowatchError, match=cause):
        site[0].page(rows)
