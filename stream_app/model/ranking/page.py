"""A page: several rows for one viewer, with no video twice. Callers hold the model's lock."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_app.messages import RankedRow
from stream_app.model.ranking.request_ranker import RequestRanker
from stream_app.model.ranking.requests import ListRequest
from stream_app.model.state.videos import Videos
from stream_app.model.viewers.histories import Histories
from stream_app.rules import MergedRules, PageRow, Rules

_ENJOYED = 0.5  # the least progress of a play that a `because-you-watched` row follows from
_RECENT = 200  # plays among which it is looked for


class PageRanker:
    def __init__(self, ranker: RequestRanker, videos: Videos, histories: Histories) -> None:
        self._ranker, self._videos, self._histories = ranker, videos, histories

    def rank(self, page: ListRequest, rows: Sequence[PageRow]) -> list[RankedRow]:
        """`page` is a request for trending, with the viewer and the rules that all rows share.

        Earlier rows choose first, except that no row takes a video that `continue` wants.
        """
        ranked: dict[int, RankedRow] = {}
        for place, row in sorted(enumerate(rows), key=lambda each: each[1].kind != "continue"):
            rules = self._ranker.merge(row, page.rules)
            shown = (neighbor.video_id for earlier in ranked.values() for neighbor in earlier.neighbors)
            rules = replace(rules, exclude=(*rules.exclude, *shown))
            sources = {earlier.video_id for earlier in ranked.values()}
            ranked[place] = self._rank_row(replace(page, k=row.k), row, rules, sources)
        return [ranked[place] for place in range(len(rows))]

    def _rank_row(
        self, request: ListRequest, row: PageRow, rules: MergedRules, sources: set[str | None]
    ) -> RankedRow:
        ranker, source, nothing = self._ranker, None, np.empty(0, np.int32)
        match row.kind:
            case "continue":
                found = sorted(ranker.continuations(request), key=lambda each: not each[1])
                neighbors = ranker.rank_in_order(request, rules, np.array([v for v, _ in found], np.int32))
            case "for-you":
                neighbors = ranker.rank(replace(request, kind="recommend"), rules)
            case "because-you-watched":
                source = self._source(request, row, sources)
                neighbors = (
                    ranker.rank_in_order(request, rules, nothing)  # bad rules are refused for any viewer
                    if source is None
                    else ranker.rank(replace(request, kind="similar", videos=[source]), rules)
                )
            case "trending":
                neighbors = ranker.rank(request, rules)
            case "new":
                neighbors = ranker.rank_newest(request, rules)
        return RankedRow(row.kind, neighbors, source)

    def _source(self, request: ListRequest, row: PageRow, used: set[str | None]) -> str | None:
        """The latest video that the viewer enjoyed. Its title will be shown, so scenarios must allow it."""
        plays = self._histories.plays(request.publisher, request.viewer) if request.viewer else []
        enjoyed = [
            play.video_id
            for play in reversed(plays[-_RECENT:])
            if (play.progress is None or play.progress >= _ENJOYED) and play.video_id not in used
        ]
        limits = (Rules(scenario=each.scenario, country=each.country) for each in (row, request.rules))
        rules = replace(self._ranker.merge(*limits), boosts=(), fields=None)
        request = replace(request, k=1, exclude_watched=False)
        slots = self._videos.find(request.publisher, enjoyed)
        found = self._ranker.rank_in_order(request, rules, slots[slots >= 0])
        return found[0].video_id if found else None
