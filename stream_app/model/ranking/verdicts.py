"""Why a video is in a list, or is not. Callers hold the model's lock."""

from dataclasses import replace
from typing import Literal, NamedTuple

from stream_app.messages import Neighbor
from stream_app.model.ids import Slots
from stream_app.model.ranking.request_ranker import RequestRanker
from stream_app.model.ranking.requests import ListRequest
from stream_app.rules import MergedRules

# The rule that keeps a video out of a list.
LeftOut = Literal["exclude", "candidates", "where", "country", "blocked", "watched", "max_per", "outranked"]


class Verdict(NamedTuple):
    rank: int | None  # from 1
    listed: Neighbor | None
    left_out: LeftOut | None
    why: str
    boost: float


def judge(ranker: RequestRanker, request: ListRequest, video: str, slot: Slots, is_blocked: bool) -> Verdict:
    """`slot` holds that of the video, which is available. The list's own video may block it."""
    rules = ranker.merge(request.rules)
    neighbors, boost = (
        ranker.rank(request, rules),
        ranker.compiler.boost_of(request.publisher, rules, slot[0]),
    )
    for rank, listed in enumerate(neighbors, 1):
        if listed.video_id == video:
            boosted = f", with its score multiplied by {boost:g}" if boost != 1 else ""
            return Verdict(rank, listed, None, f"It is in place {rank}, as {listed.reason}{boosted}.", boost)
    return Verdict(None, None, *_cause(ranker, request, rules, video, slot, is_blocked), boost)


def _cause(
    ranker: RequestRanker, request: ListRequest, rules: MergedRules, video: str, slot: Slots, is_blocked: bool
) -> tuple[LeftOut, str]:
    if video in rules.exclude:
        return "exclude", "It is excluded."
    if rules.candidates is not None and video not in rules.candidates:
        return "candidates", "It is not among the candidates."
    if (key := ranker.compiler.first_unmet(request.publisher, rules, slot[0])) is not None:
        return "where", f"It fails the filter on `{key}`."
    if not ranker.compiler.is_licensed(request.publisher, rules, slot[0]):
        return "country", "It is limited to other countries."
    if is_blocked:
        return "blocked", "The record of the list's video blocks it."
    if not ranker.rank_in_order(request, rules, slot):
        if video in request.videos:
            return "watched", "The request names it as watched."
        return "watched", "The viewer has finished it, or disliked it."
    if rules.caps and any(each.video_id == video for each in ranker.rank(request, replace(rules, caps=()))):
        return "max_per", "Better videos have used up what `max_per` allows for one of its values."
    return "outranked", f"The rules allow it, but it is not among the best {request.k}."
