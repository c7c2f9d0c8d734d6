import json

import pytest

TIME = 1_700_000_000.0
PLAY = {"viewer_id": "u1", "video_id": "v1", "timestamp": TIME, "publisher_id": "default"}
MEDIA = "contexts_com_snowplowanalytics_snowplow_media"


def segment(event, **properties):
    return {
        "type": "track",
        "event": event,
        "userId": "u1",
        "anonymousId": "a1",
        "timestamp": "2023-11-14T22:13:20.000Z",
        "context": {"device": {"type": "ios"}},
        "properties": {"session_id": "s", "asset_id": "v1", "position": 90, "total_length": 360} | properties,
    }


def snowplow(name, **entities):
    return {
        "event": "unstruct",
        "event_name": name,
        "domain_userid": "u1",
        "platform": "web",
        "geo_country": "NZ",
        "derived_tstamp": "2023-11-14T22:13:20.000Z",
        f"{MEDIA}_player_2": [{"label": "v1", "currentTime": 30.0, "duration": 60.0, "paused": False}],
        f"{MEDIA}_session_1": [{"mediaSessionId": "m1"}],
    } | {f"{MEDIA}_{entity}": [fields] for entity, fields in entities.items()}


SEGMENT = [
    {"type": "identify", "userId": "u1", "timestamp": "2023-11-14T22:13:20Z"},
    segment("Video Ad Started", asset_id="advert", type="pre-roll"),
    segment("Video Content Playing"),
    segment("Video Content Started", position=-30, total_length=None) | {"userId": None},
    segment("Video Playback Paused"),
]
FROM_SEGMENT = [
    PLAY | {"progress": 0.25, "context": {"device": "ios"}},
    PLAY | {"viewer_id": "a1", "context": {"device": "ios"}},
]
SNOWPLOW = [
    {"event": "page_view", "event_name": "page_view", "domain_userid": "u1"},
    snowplow("ping_event", ad_1={"adId": "advert"}),
    snowplow("ping_event", ad_break_1={"breakId": "b"}),
    snowplow("ready_event"),
    snowplow("play_event"),
]
FROM_SNOWPLOW = [PLAY | {"progress": 0.5, "play_id": "m1", "context": {"country": "NZ", "device": "web"}}]


@pytest.mark.parametrize(
    ("preset", "messages", "expected"),
    [("segment", SEGMENT, FROM_SEGMENT), ("snowplow", SNOWPLOW, FROM_SNOWPLOW)],
)
def test_a_preset_keeps_content_and_reads_topics_and_files_alike(
    decode, read, write, preset, messages, expected
):
    events, _, rejected = decode(*messages, preset=preset)
    assert (events, rejected) == (expected, {})
    assert read(write("\n".join(map(json.dumps, messages)), "export.jsonl"), preset=preset) == expected


def test_a_preset_reads_a_warehouse_export(read, write):
    export = (
        "id,user_id,anonymous_id,event,asset_id,position,total_length,context_device_type,timestamp\n"
        "1,u1,a1,video_ad_started,advert,0,30,ios,2023-11-14 22:13:20\n"
        "2,u1,a1,video_content_playing,v1,90,360,ios,2023-11-14 22:13:20\n"
        "3,,a1,video_content_started,v1,-30,,ios,2023-11-14 22:13:20\n"
    )
    assert read(write(export), preset="segment") == FROM_SEGMENT


def test_a_key_overrides_its_preset(decode):
    message = segment("Video Content Playing", site="acme", percent=40)
    mapping = {"publisher_id": "properties.site", "progress": "properties.percent", "progress_scale": 100}
    (event,), _, _ = decode(message, preset="segment", **mapping)
    assert (event["publisher_id"], event["progress"]) == ("acme", 0.4)


@pytest.mark.parametrize("user", [None, "", "null", "00000000-0000-0000-0000-000000000000"])
def test_a_fallback_stands_in_for_a_placeholder(decode, user):
    message = {"who": {"user": user, "device": "u1"}, "media": [{"id": "v1"}], "at": TIME}
    assert decode(message, viewer_id=("who.user", "who.device"), video_id="media.0.id", timestamp="at")[
        0
    ] == [PLAY]


@pytest.mark.parametrize(
    ("fields", "mapping", "progress"),
    [
        ({"progress": 50}, {"progress_scale": 100}, 0.5),
        ({"progress": 1}, {"progress_scale": 100}, 0.01),
        ({"progress": "\uff10\uff0e\uff15"}, {}, 0.5),  # as a Japanese keyboard types 0.5
        ({"progress": "\uff12\uff15\uff05"}, {}, 0.25),
        ({"pw": 32}, {"progress": "pw", "progress_scale": 128}, 0.25),
        ({"at": 30, "of": "40"}, {"progress": "at", "duration": "of"}, 0.75),
        ({"at": 30_000, "of": 40}, {"progress": "at", "duration": "of", "progress_scale": 1000}, 0.75),
        ({"at": 41, "of": 40}, {"progress": "at", "duration": "of"}, 1.0),
        ({"at": 1, "of": 0}, {"progress": "at", "duration": "of"}, None),
        ({"at": 1}, {"progress": "at", "duration": "of"}, None),
    ],
)
def test_progress_is_scaled(decode, fields, mapping, progress):
    assert decode(PLAY | fields, **mapping)[0][0].get("progress") == progress


def test_ads_and_other_types_are_neither_events_nor_rejected(decode):
    messages = [
        PLAY | {"type": "play"},
        {"type": "click"},
        PLAY | {"type": "play", "is_ad": True},
        {"type": "play"},
    ]
    messages += [PLAY | {"type": "Play", "is_ad": "false"}, b"junk"]
    assert decode(*messages, types=("play",))[1:] == ([0, 4], {3: "no video_id", 5: "not JSON"})


def test_canonical_events_mix_in_order_with_mapped_ones(decode):
    plain, ours = (
        PLAY | {"progress": 0.5},
        json.dumps(PLAY | {"progress": 0.75, "cowatch": 1}, separators=(",", ":")),
    )
    events, positions, rejected = decode(
        SEGMENT[2], ours.encode(), b"?", plain, ours.encode(), preset="segment"
    )
    assert [event["progress"] for event in events] == [0.25, 0.75, 0.5, 0.75]
    assert (positions, rejected) == ([0, 1, 3, 4], {2: "not JSON"})


def test_a_plain_history_is_still_read_under_a_preset(read, write):
    path = write(f"user_id,item_id,timestamp,progress\nu1,v1,{TIME},0.5\n")
    assert read(path, preset="segment") == [PLAY | {"progress": 0.5}]


def test_a_snowplow_event_with_no_user_id_is_a_view_by_nobody(decode):
    message = snowplow("play_event")
    del message["domain_userid"]
    assert decode(message, preset="snowplow") == ([FROM_SNOWPLOW[0] | {"viewer_id": ""}], [0], {})
    assert decode(message, preset="snowplow", viewer_id="mistyped")[2] == {0: "no viewer_id"}


@pytest.mark.parametrize(
    "media", [[{"id": "v1"}, 7], '[{"id": "v1"}]', ['{"id": "v1"}'], {"0": {"id": "v1"}}], ids=repr
)
def test_a_path_leads_through_lists_objects_and_json_in_text(decode, media):
    others = [
        {"media": other, "viewer_id": "u1", "timestamp": TIME} for other in (7, None, [], [[]], {}, "x")
    ]
    events, _, rejected = decode(*others, others[0] | {"media": media}, video_id="media.0.id")
    assert (events, set(rejected.values())) == ([PLAY], {"no video_id"})
