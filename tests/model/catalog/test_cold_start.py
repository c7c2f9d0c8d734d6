import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from stream_app.events import CatalogRecord
from tests.model.catalog.site import LIST_SIZE, Site, ids

SUBJECTS = {
    "bread": "sourdough flour oven baking yeast crust",
    "stars": "telescope galaxy orbit nebula planet comet",
    "goals": "football striker penalty league keeper referee",
}
NAMES = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel"]


def on_subject(subject, name, field="title", **fields):
    words = random.Random(subject + name).sample(SUBJECTS[subject].split(), 4)
    text = tuple(words) if field == "tags" else " ".join(words)
    return CatalogRecord(video_id=f"{subject}-{name}", **{field: text}, **fields)


def library(field="title", **fields):
    return [on_subject(subject, name, field, **fields) for name in NAMES for subject in SUBJECTS]


def subjects(videos):
    return {video.split("-")[0] for video in videos}


def site_with(records, **tables):
    site = Site(**tables)
    site.engine.apply_catalog(records)
    site.tick()
    return site


def numbered(count, title="Clip {}"):
    return [CatalogRecord(video_id=str(n), title=title.format(n)) for n in range(count)]


@pytest.mark.parametrize("field", ["title", "description", "tags"])
def test_videos_with_no_views_get_lists_of_their_own_subject_in_one_tick(field):
    site = site_with(library(field))
    for record in library():
        for topic in ("lists", "similar"):
            row = site.listed(record.video_id, topic)
            assert len(row) == LIST_SIZE
            assert subjects(row) == subjects([record.video_id])
    assert subjects(ids(site.model.recommend(["stars-alpha", "stars-bravo"], 3))) == {"stars"}


def test_a_new_video_gets_a_list_and_enters_the_lists_of_watched_ones():
    site = site_with(library())
    for name in NAMES:
        site.watch(f"bread-{name}", "bread-alpha", f"goals-{name}")
    site.tick()
    twin = on_subject("bread", "bravo")
    site.describe("new", title=twin.title)
    site.tick()
    assert subjects(site.listed("new")) == {"bread"}
    assert "new" in site.listed(twin.video_id)
    assert "new" in site.listed(twin.video_id, "similar")


def test_behaviour_takes_over_as_it_arrives():
    site = site_with(library())
    site.watch("bread-alpha", "goals-hotel", viewers=10)
    site.tick()
    first, *others = site.topics["lists"]["default", "bread-alpha"]
    assert (first.video_id, first.reason) == ("goals-hotel", "watched-next")
    assert subjects(ids(others)) == {"bread"}


@pytest.mark.parametrize("chosen", ["twin", "hit"])
def test_the_ranker_learns_whether_viewers_follow_metadata_or_the_crowd(chosen):
    site = Site()
    site.watch("hit", viewers=20)
    site.watch("other", viewers=500)  # a smaller publisher has no ranker
    for number in range(60):
        for video in ("new", "twin"):
            site.describe(f"{video}-{number}", tags=(f"story{number}",))
        site.tick()
        site.watch(f"new-{number}", "hit" if chosen == "hit" else f"twin-{number}")
    assert subjects(site.listed("new-59")[:1]) == {chosen}


def test_anything_unknown_or_unlike_everything_gets_trending():
    site = Site()
    site.gather_audience()
    site.describe("bare")
    site.describe("odd", title="Zymurgy")
    site.tick()
    trending = site.listed(None, "trending")
    assert ids(site.model.up_next("unknown", LIST_SIZE)) == trending
    assert ids(site.model.recommend(["unknown"], LIST_SIZE)) == trending
    for video in ("bare", "odd"):
        assert len(site.listed(video)) == LIST_SIZE
        assert site.listed(video)[0] == trending[0]


@pytest.mark.parametrize(
    "titles",
    [
        ["東京ラーメン食べ歩き", "札幌ラーメンの名店", "宇宙望遠鏡の歴史", "新しい宇宙望遠鏡"],
        ["如何制作北京烤鸭", "北京烤鸭的历史", "世界杯足球决赛", "足球明星访谈"],
        ["วิธีทำต้มยำกุ้ง", "ต้มยำกุ้งน้ำข้น", "ฟุตบอลโลก", "ไฮไลท์ฟุตบอล"],
        ["김치를 만들기", "맛있는 김치는", "축구가 좋다", "오늘의 축구"],
        ["Готовим пельмени", "История пельменей", "Футбольный матч", "Новости футбола"],
        ["Crème brûlée", "CREME BRULEE facile", "Vélo de course", "Mon velo"],
    ],
    ids=["Japanese", "Chinese", "Thai", "Korean", "Russian", "French"],
)
def test_similarity_is_found_in_any_script(titles):
    site = site_with([CatalogRecord(video_id=str(n), title=title) for n, title in enumerate(titles)])
    assert [site.listed(str(n))[0] for n in range(4)] == ["1", "0", "3", "2"]


@pytest.mark.parametrize(
    "title", ["{} S{} E{}", "{} s{:02}e{:02}", "{}: Season {}, Episode {}", "{} 第{}季 第{}集"]
)
def test_the_next_episode_comes_first_and_a_finale_leads_to_the_next_season(title):
    places = [(season, episode) for season in (1, 2) for episode in range(1, 12)]
    records = [
        CatalogRecord(video_id=f"{show}{n}", title=title.format(show, *place))
        for show in ("Dark", "Lost")
        for n, place in enumerate(places)
    ]
    random.Random(0).shuffle(records)
    site = Site()
    for start in range(0, len(records), 10):
        site.engine.apply_catalog(records[start : start + 10])
        site.tick()
    for show in ("Dark", "Lost"):
        assert [site.listed(f"{show}{n}")[0] for n in range(21)] == [f"{show}{n + 1}" for n in range(21)]


def test_the_next_episode_is_found_in_a_series_longer_than_any_search():
    records = numbered(3000, "One Piece {}")
    random.Random(0).shuffle(records)
    site = site_with(records)
    site.settle()
    assert [site.listed(str(n))[0] for n in range(2999)] == [str(n + 1) for n in range(2999)]


def test_titles_of_nothing_but_numbers_are_put_in_order():
    site = site_with(numbered(9, "S1 E{}"))
    assert site.listed("3") == ["4", "5", "6", "7", "8"]


def test_the_next_id_is_favoured_only_among_videos_that_are_alike():
    records = [
        CatalogRecord(video_id="", tags=(subject, subject + name)) for subject in SUBJECTS for name in NAMES
    ]
    site = site_with([replace(record, video_id=f"clip-{n}") for n, record in enumerate(records)])
    for n in range(len(records) - 1):
        is_same_subject = (n + 1) % len(NAMES) > 0
        assert (site.listed(f"clip-{n}")[0] == f"clip-{n + 1}") == is_same_subject


def test_a_running_number_does_not_outweigh_the_subject():
    records = [
        CatalogRecord(
            video_id=record.video_id, title=f"Video {n}", tags=("clips", *subjects([record.video_id]))
        )
        for n, record in enumerate(library())
    ]
    site = site_with(records)
    assert all(subjects(site.listed(r.video_id)[:3]) == subjects([r.video_id]) for r in records)


def test_another_publishers_catalogue_changes_nothing():
    theirs = [
        CatalogRecord(publisher_id="other", video_id=str(n), title="sourdough comet") for n in range(50)
    ]
    alone, beside = site_with(library()), site_with(theirs + library())
    assert all(beside.topics["lists"][key] == row for key, row in alone.topics["lists"].items())
    assert beside.engine.catalog.search("other", "football", 5) == []


def test_an_edit_moves_a_video_to_its_new_subject():
    site = site_with(library())
    site.describe("bread-alpha", title=SUBJECTS["stars"])
    site.tick()
    assert subjects(site.listed("bread-alpha")) == {"stars"}
    assert not any("bread-alpha" in site.listed(f"bread-{name}") for name in NAMES)
    assert any("bread-alpha" in site.listed(f"stars-{name}") for name in NAMES)


def test_a_cold_list_stays_on_its_subject_when_all_its_neighbours_are_taken_down():
    site = site_with([on_subject(subject, str(n)) for n in range(60) for subject in SUBJECTS])
    for _ in range(8):
        site.engine.apply_catalog(
            [CatalogRecord(video_id=v, available=False) for v in site.listed("bread-0")]
        )
        site.tick()
        assert len(site.listed("bread-0")) == LIST_SIZE
        assert subjects(site.listed("bread-0")) == {"bread"}


def test_a_first_load_is_spread_over_ticks_and_a_new_record_does_not_wait_behind_it():
    site = site_with(numbered(1000), limits={"lists_per_second": 60})
    site.describe("a", title="Otters at play")
    site.describe("b", title="Otters asleep")
    site.tick()
    assert len(site.topics["lists"]) < 200
    assert ids(site.model.up_next("a", 1)) == ["b"]


@pytest.mark.parametrize("ticks", [0, 1, 9])
def test_a_restart_in_the_middle_of_a_load_changes_no_list(ticks):
    def run(restart):
        site = Site(limits={"lists_per_second": 12})
        site.engine.apply_catalog(library("description"))
        for _ in range(ticks):
            site.tick()
        restart(site)
        site.describe("stars-alpha", available=False)
        site.describe("new", description=SUBJECTS["bread"])
        site.settle()
        return site.topics

    assert run(Site.restart) == run(lambda site: None)


def test_descriptions_still_count_after_resharding():
    site = site_with(library("description"))
    site.reshard()
    site.describe("new", description=SUBJECTS["goals"])
    site.tick()
    assert subjects(site.listed("new")) == {"goals"}
    assert subjects(ids(site.model.up_next("stars-alpha", LIST_SIZE))) == {"stars"}


def test_a_catalogue_beyond_the_video_limit_keeps_watched_videos_and_little_memory():
    site = Site(model={"max_videos": 100})
    site.gather_audience()
    for start in range(0, 5000, 500):
        site.engine.apply_catalog(
            [CatalogRecord(video_id=str(n), title=f"Clip {n}") for n in range(start, start + 500)]
        )
    site.settle()
    assert len(site.topics["lists"]) <= 100
    assert site.listed("v1")[0] == "v0"
    assert sum(array.nbytes for array in site.engine.catalog.state().values()) < 200 * 5000


def test_an_evicted_video_is_matched_by_its_title_when_it_is_played_again():
    site = site_with([CatalogRecord(video_id="old", title="Otters at play")], model={"max_videos": 16})
    for number in range(40):
        site.watch(f"crowd{number}")
        site.tick()
    assert ("default", "old") not in site.topics["lists"]
    site.watch("old")
    site.watch("new")
    site.describe("new", title="Otters asleep")
    site.tick()
    assert site.listed("new")[0] == "old"


def test_search_finds_ids_and_current_titles():
    site = site_with(numbered(3))

    def search(text, limit=5):
        return [record.video_id for record in site.engine.catalog.search("default", text, limit)]

    assert search("clip", 2) == ["0", "1"]
    site.describe("1", title="Renamed 2")
    assert search("clip") == ["0", "2"]
    assert search("2") == ["2", "1"]
    assert site.engine.catalog.search("nobody", "clip", 5) == []


def test_search_puts_titles_before_an_id_and_always_has_room_for_it():
    titles = {"300": "Heat", "a": "300 (2007)", "b": "3000 Miles", "c": "Room 300"}
    catalog = site_with([CatalogRecord(video_id=v, title=t) for v, t in titles.items()]).engine.catalog
    found = [[record.video_id for record in catalog.search("default", "300", limit)] for limit in (1, 2, 9)]
    assert found == [["a"], ["a", "300"], ["a", "c", "b", "300"]]


@pytest.mark.parametrize(
    "fields",
    [
        lambda n, name: {"title": f"Harbour S{n // 6 + 1}E{n % 6 + 1}: {name}"},
        lambda n, name: {"title": f"Harbour: {name} (Episode {n + 1})"},
        lambda n, name: {"title": name, "series": "Harbour", "episode": n + 1},
    ],
)
def test_search_gives_a_series_in_order_from_its_first_episode(fields):
    records = [
        CatalogRecord(video_id=str(n), **fields(n, "Fog" + "g" * (n * 7 % 13 + (n == 0) * 20)))
        for n in range(12)
    ]
    catalog = site_with([*reversed(records), CatalogRecord(video_id="film", title="Harbour")]).engine.catalog
    assert [record.video_id for record in catalog.search("default", "harbour", 12)] == [
        "film",
        *map(str, range(11)),
    ]


def test_search_is_safe_beside_records_and_ticks():
    site = site_with(numbered(10))

    def write():
        for n in range(100):
            site.describe(str(n % 20 + 1), title=f"Take {n}")
            site.tick()

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            assert site.engine.catalog.search("default", "clip 0", 1)[0].video_id == "0"
        writing.result()
    assert site.engine.catalog.search("default", "take 99", 1)[0].video_id == "20"
