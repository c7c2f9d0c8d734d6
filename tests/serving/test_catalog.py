import pytest

RECORD = {
    "publisher_id": "default",
    "video_id": "s01e02",
    "title": "The Return",
    "description": "She is back.",
    "tags": ["adult"],
    "series": "harbour",
    "season": 1,
    "episode": 2,
    "published_at": "2027-01-05T18:00:00Z",
    "attributes": {"age": 18, "language": "fr"},
}
OPEN = {"available": True, "unsafe": False}


@pytest.fixture
def operator(guarded, tokens):
    return guarded.bearing(tokens["token"])


@pytest.fixture
def publisher(guarded, tokens):
    return guarded.bearing(tokens["publisher_tokens"]["default"])


def read(client, **parameters):
    return client.get("/v1/catalog", **{"video": ["s01e02", "no record"]} | parameters).json["records"]


def is_shown(client):
    return "s01e02" in client.get("/v1/up-next", video="s01e01").ids


def test_a_record_is_read_whole_even_when_it_is_taken_down(operator):
    operator.post("/v1/catalog", [RECORD, {"video_id": "s01e02", "available": False}])
    assert read(operator) == [RECORD | OPEN | {"available": False}]
    operator.post("/v1/catalog", [{"publisher_id": "unwatched", "video_id": "s01e02", "unsafe": True}])
    assert read(operator, publisher="unwatched")[0]["unsafe"]


def test_a_patch_changes_only_the_fields_given(publisher):
    publisher.post("/v1/catalog", [RECORD])
    patch = {"video_id": "s01e02", "title": "Back", "tags": None, "attributes": {"age": None}, "hd": True}
    assert publisher.patch("/v1/catalog", [patch]).json == {"accepted": 1}
    expected = RECORD | OPEN | {"title": "Back", "attributes": {"language": "fr", "hd": True}}
    del expected["tags"]
    assert read(publisher) == [expected]


@pytest.mark.parametrize("method", ["post", "patch"])
def test_a_publishers_token_lifts_its_own_unsafe_and_not_the_operators(operator, publisher, method):
    def set_unsafe(client, flag):
        assert getattr(client, method)("/v1/catalog", [RECORD | {"unsafe": flag}]).status == 200
        return is_shown(client)

    assert [set_unsafe(publisher, True), set_unsafe(publisher, False)] == [False, True]
    assert [set_unsafe(operator, True), set_unsafe(publisher, False)] == [False, False]
    publisher.post(
        "/v1/catalog", [{"video_id": "s01e02", "unsafe": False, "cowatch": {"by_publisher": False}}]
    )
    assert [is_shown(publisher), set_unsafe(operator, False)] == [False, True]


@pytest.mark.parametrize(
    ("method", "fields", "cause"),
    [
        ("post", {"available_from": "next Friday"}, "available_from is not a time"),
        ("post", {"countries": ["Narnia"]}, "no ISO 3166-1 code"),
        ("post", {"attributes": {"a": "x" * 3000}}, "longer than"),
        ("patch", {"availableFrom": "2099-01-01"}, "Write available_from"),
        ("patch", {"episode": "pilot"}, "episode is not a whole number"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause_and_changes_nothing(operator, method, fields, cause):
    before = read(operator)
    reply = getattr(operator, method)("/v1/catalog", [{"video_id": "s01e02"} | fields])
    assert (reply.status, cause in reply.json["error"], read(operator)) == (400, True, before)


@pytest.mark.parametrize("method", ["post", "patch"])
def test_a_status_withholds_and_releases_a_video(operator, method):
    def send(**fields):
        assert getattr(operator, method)("/v1/catalog", [{"video_id": "s01e02"} | fields]).status == 200
        return is_shown(operator)

    assert [send(attributes={"status": "draft"}), send(status="published")] == [False, True]
    assert [send(available=False), send(status="published"), send(available=True)] == [False, False, True]


def test_a_publisher_is_told_when_the_operators_unsafe_stays(operator, publisher):
    def warnings_after(client):
        client.post("/v1/catalog", [{"video_id": "s01e02", "unsafe": True}])
        return publisher.post("/v1/catalog", [{"video_id": "s01e02", "unsafe": False}]).json.get("warnings")

    assert warnings_after(publisher) is None
    assert "'s01e02' stays unsafe" in warnings_after(operator)[0]


def test_a_patch_that_adds_a_video_says_so(operator):
    operator.post("/v1/catalog", [{"video_id": "down", "available": False}])
    reply = operator.patch("/v1/catalog", [{"video_id": v, "title": "T"} for v in ("s01e02", "down", "typo")])
    (warning,) = reply.json["warnings"]
    assert warning.startswith("record 3: 'typo' has no record and no plays")


def test_a_field_that_is_left_out_is_named(operator):
    reply = operator.post("/v1/catalog", [{"video_id": "v", "crew": [{"name": "A"}]}])
    assert "record 1: the field 'crew' is not text" in reply.json["warnings"][0]


def test_a_takedown_that_forgets_its_publisher_is_refused(operator, station):
    station.engine.erase("default", None, 0)
    reply = operator.post("/v1/catalog", [{"video_id": "secret-s01e02", "available": False}])
    assert (reply.status, "'rival' has that one" in reply.json["error"]) == (400, True)
