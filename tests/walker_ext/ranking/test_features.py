"""Every number that the rankers see, beside its slow twin."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from stream_app.model.ranking.ranker import workspace
from tests.walker_ext.ranking.twin.audience import Audience
from tests.walker_ext.ranking.twin.features import Request, Twin
from walker_ext.ranking.feature_table import FEATURE_NAMES, LIST_FEATURE_COUNT
from walker_ext.ranking.ranker import last_features, rank_lists
from walker_ext.state.tables import PICK, Kind

AUDIENCES = {
    "trained": {"seed": 0, "regulars": 60, "visits": 7},
    # Too few events to learn from, so its features keep their natural units.
    "untrained": {"seed": 1, "regulars": 10, "visits": 4, "model": {"objective": "next-play"}},
}
NAMES = {"list": FEATURE_NAMES[:LIST_FEATURE_COUNT], "history": FEATURE_NAMES}
WITH_WATCHED = {"exclude_watched": False}
REQUESTS = {
    "list": [Request("up_next", [video]) for video in ("a1", "b3", "d6", "f0", "f1", "f3", "f20", "f49")],
    "history": [
        Request("recommend", ["f7"]),
        Request("recommend", ["a1", "f0", "f0", "unknown", "a2", "f0", "f2"], None, WITH_WATCHED),
        Request("recommend", [f"f{number}" for number in range(40)], None, {"country": "JP"}),
        Request("recommend", [], "devoted", {"country": "FR", "device": "tv"}),
        Request("recommend", ["b1", "f0"], "devoted", {"device": "phone"} | WITH_WATCHED),
        Request("up_next", ["c2"], "devoted"),
        Request("up_next", ["c1"], "watcher"),
        Request("up_next", ["f8"], "quitter"),
        Request("up_next", ["c2"], "quitter"),
        *(
            Request("recommend", [], viewer, WITH_WATCHED)
            for viewer in ["rewatcher", "quitter", "beginner", "watcher", "repeater", "browser", "crowd0"]
        ),
        *(Request("recommend", [], f"regular{number}", {"country": "DE"}) for number in range(4)),
    ],
}


class Comparison(NamedTuple):
    """Of one candidate."""

    case: str
    kernel: dict[str, float]
    twin: dict[str, float]


def seen_by_kernel(audience, request):
    videos = request.videos if request.kind == "recommend" else request.videos[0]
    getattr(audience.model, request.kind)(videos, viewer=request.viewer, **request.options)
    return last_features(audience.engine.reader._ranker._workspace, request.is_personal)


def compare(audience, twin, request):
    seen = seen_by_kernel(audience, request)
    candidates = [twin.stored.names[slot] for slot in seen]
    cases = [f"{video} in {request}" for video in candidates]
    by_name = [dict(zip(FEATURE_NAMES, numbers, strict=False)) for numbers in seen.values()]
    return list(map(Comparison, cases, by_name, twin.features(request, candidates)))


def differences(comparisons):
    """A line for each feature, with the first case in which the kernel and the twin disagree."""
    found = {}
    for case, kernel, twin in comparisons:
        for name in kernel.keys() & twin.keys():
            if not abs(kernel[name] - twin[name]) <= 2e-5 + 1e-4 * abs(twin[name]):
                found.setdefault(name, f"{kernel[name]:.6g}, not {twin[name]:.6g}, for {case}")
    return "\n".join(f"{name} is {text}" for name, text in found.items())


@pytest.fixture(scope="module", params=AUDIENCES)
def audience(request):
    audience = Audience(**AUDIENCES[request.param])
    stored = Twin(audience).stored
    assert stored.is_trained(False) == stored.is_trained(True) == (request.param == "trained")
    assert len(audience.viewers["devoted"].plays) > 50
    return audience


@pytest.fixture(scope="module", params=NAMES)
def ranker(request):
    return request.param


@pytest.fixture(scope="module")
def comparisons(audience, ranker):
    twin = Twin(audience)
    return [each for request in REQUESTS[ranker] for each in compare(audience, twin, request)]


def test_every_feature_has_a_twin(comparisons, ranker):
    for each in comparisons:
        assert each.twin.keys() == each.kernel.keys() == set(NAMES[ranker])


def test_every_feature_varies_by_far_more_than_the_tolerance(comparisons, ranker):
    spreads = {name: np.ptp([each.kernel[name] for each in comparisons]) for name in NAMES[ranker]}
    assert {name: spread for name, spread in spreads.items() if not spread > 1e-3} == {}


def test_every_feature_equals_its_twin(comparisons):
    found = differences(comparisons)
    assert not found, found


def test_a_requests_own_candidates_have_the_same_features(audience, ranker):
    twin, given = Twin(audience), {"candidates": [*audience.catalog][::2]}
    requests = [replace(each, options=each.options | given) for each in REQUESTS[ranker][:5]]
    found = differences(each for request in requests for each in compare(audience, twin, request))
    assert not found, found


def test_a_published_list_has_the_features_of_a_requested_one(audience):
    memory = audience.engine.memory
    scratch, picks, length = workspace(memory), np.empty((1, 20), PICK), np.empty(1, np.int32)
    source = audience.engine.videos.find("default", ["a2"])
    rank_lists(memory.tables, scratch, Kind.UP_NEXT_LIST, source, picks, length)
    assert last_features(scratch) == seen_by_kernel(audience, Request("up_next", ["a2"]))
