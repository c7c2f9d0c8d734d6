"""Ranks a request's list under its rules. Callers hold the model's lock, which also guards the workspace."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from stream_app.events import CatalogRecord
from stream_app.events.times import format_time
from stream_app.messages import Neighbor
from stream_app.model.ids import Slots
from stream_app.model.ranking.ranker import workspace
from stream_app.model.ranking.requests import ListRequest, SlotRequest
from stream_app.model.rules import RECORD_FIELDS, RuleCompiler
from stream_app.model.state.capacity import Capacity
from stream_app.model.state.memory import Memory
from stream_app.model.viewers.histories import Histories
from stream_app.rules import MAX_CANDIDATES, MergedRules, Rules, Scenario
from walker_ext.ranking.ranker import continuations, rank_request
from walker_ext.ranking.render import render_neighbors
from walker_ext.ranking.rules import CompiledRules
from walker_ext.ranking.search import NewestSearch
from walker_ext.state.tables import PICK, Scoring

_SCORINGS = {"similar": Scoring.BY_SIMILARITY, "trending": Scoring.BY_TRENDING}
_decode_neighbors = msgspec.json.Decoder(list[Neighbor]).decode


class RequestRanker:
    """The request's publisher must be known."""

    def __init__(
        self, memory: Memory, capacity: Capacity, histories: Histories, scenarios: Mapping[str, Scenario]
    ) -> None:
        self._tables, self._histories, self._scenarios = memory.tables, histories, scenarios
        self._videos, self._catalog = capacity.videos, capacity.catalog
        self._workspace, self._picks = workspace(memory), np.empty(MAX_CANDIDATES, PICK)
        self._newest = NewestSearch(memory.attributes)
        self.compiler = RuleCompiler(memory, self._videos)

    def merge(self, *rules: Rules) -> MergedRules:
        return MergedRules.of(rules, self._scenarios)

    def rank(self, request: ListRequest, rules: MergedRules) -> list[Neighbor]:
        """`rules` stand for the request's own, here and below."""
        neighbors = self._run(request, self.compiler.compile(request.publisher, rules))
        if rules.candidates and len(neighbors) < request.k:
            neighbors += self._unknown_candidates(request, rules)[: request.k - len(neighbors)]
        return self._with_fields(request.publisher, neighbors, rules.fields)

    def rank_in_order(self, request: ListRequest, rules: MergedRules, videos: Slots) -> list[Neighbor]:
        """Those of the videos that the rules allow."""
        neighbors = self._run(request, self.compiler.compile(request.publisher, rules, only=videos))
        return self._with_fields(request.publisher, neighbors, rules.fields)

    def rank_newest(self, request: ListRequest, rules: MergedRules) -> list[Neighbor]:
        compiled = self.compiler.compile(request.publisher, rules)
        compiled.rank_newest(self._newest, request.now or math.inf)
        return self._with_fields(request.publisher, self._run(request, compiled), rules.fields)

    def continuations(self, request: ListRequest) -> list[tuple[int, bool]]:
        """What the viewer has to go on with, latest first, and whether each is part-watched."""
        return continuations(self._tables, self._workspace, self._look_up(request))

    def _run(self, request: ListRequest, rules: CompiledRules) -> list[Neighbor]:
        found, picks = self._look_up(request), self._picks[: request.k]
        length = rank_request(self._tables, self._workspace, found, rules, picks)
        return _decode_neighbors(render_neighbors(self._tables, picks, length))

    def _look_up(self, request: ListRequest) -> SlotRequest:
        publisher, is_for_video = request.publisher, request.kind != "recommend"
        named = self._videos.find(publisher, request.videos)
        return SlotRequest(
            self._videos.owner(publisher),
            named[self._videos.are_available(named)] if is_for_video and len(named) else named,
            -1 if request.viewer is None else self._histories.find_viewer(publisher, request.viewer),
            is_for_video,
            request.exclude_watched,
            _SCORINGS.get(request.kind, request.scoring),
            request.now,
        )

    def _unknown_candidates(self, request: ListRequest, rules: MergedRules) -> list[Neighbor]:
        """Those that have no slot and no record. One that has a record was taken down, or evicted."""
        publisher, candidates = request.publisher, rules.candidates or ()
        if not self.compiler.allows_unknown(publisher, rules):
            return []
        is_named_barred = request.exclude_watched or request.kind != "recommend"
        barred = {*rules.exclude, *(request.videos if is_named_barred else ())}
        if request.videos and (source := self._catalog.record(publisher, request.videos[-1])):
            barred.update(source.blocked)
        unknown = (candidates[at] for at in np.flatnonzero(self._videos.find(publisher, candidates) < 0))
        return [
            Neighbor(video, 0.0, "unknown")
            for video in unknown
            if video not in barred and self._catalog.record(publisher, video) is None
        ]

    def _with_fields(
        self, publisher: str, neighbors: list[Neighbor], names: Sequence[str] | None
    ) -> list[Neighbor]:
        if not names:
            return neighbors
        return [
            msgspec.structs.replace(
                each, fields=_fields(self._catalog.record(publisher, each.video_id), names)
            )
            for each in neighbors
        ]


def _fields(record: CatalogRecord | None, names: Sequence[str]) -> dict[str, Any]:
    """Those that have a value."""
    if record is None:
        return {}
    fields: dict[str, Any] = {}
    for name in names:
        value = getattr(record, name) if name in RECORD_FIELDS else record.attributes.get(name)
        if value not in (None, "", ()):
            fields[name] = list(value) if isinstance(value, tuple) else value
    if "published_at" in fields:
        fields["published_at"] = format_time(fields["published_at"])
    return fields
