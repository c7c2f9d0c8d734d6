"""What a request may say, with its limits. A GET gives the fields as parameters, a POST as JSON."""

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta

from stream_app.experiments import Impression
from stream_app.model.ranking.requests import MAX_K
from stream_app.rules import MAX_CANDIDATES, MAX_ROWS, NO_RULES, Id, PageRow, Rules

MAX_HISTORY = 1000  # the ranker reads only the last few; the rest are there to be left out
MAX_TAGS = 50
MAX_PARAMETERS = 4000  # a full history, all candidates and more; further ones are refused before parsing
MAX_TEXT = 1024
MAX_BATCH = 1000  # records or impressions in one write
MAX_BODY_BYTES = 2**20
MAX_URL_BYTES = 2**16

Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Video = Annotated[Text, Meta(description="A video's id.")]
Count = Annotated[int, Meta(ge=1, le=MAX_K, description="How many videos, at most.")]
ListLength = Annotated[
    Annotated[int, Meta(ge=1, le=MAX_CANDIDATES)] | None,
    Meta(description=f"How many videos: by default 20, or all candidates. Over {MAX_K} only of candidates."),
]
Watched = Annotated[tuple[Id, ...], Meta(max_length=MAX_HISTORY, description="The history, oldest first.")]
Tags = Annotated[tuple[Text, ...], Meta(max_length=MAX_TAGS)]
Impressions = Annotated[list[Impression], Meta(max_length=MAX_BATCH)]


class ApiRequest(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """An unknown field is an error: a misspelt `exclude_tag` would otherwise lift a rule in silence."""


class WorkersRequest(ApiRequest, kw_only=True):
    """A request for every worker."""

    local: Annotated[bool, Meta(description="Ask this worker alone.")] = False


class PublisherRequest(ApiRequest, kw_only=True):
    """A request for the worker that holds a publisher."""

    publisher: Annotated[
        str, Meta(max_length=MAX_TEXT, description="By default the token's own publisher, else `default`.")
    ] = ""


_RULE_FIELDS = msgspec.structs.fields(Rules)
_RULE_DEFAULTS = msgspec.structs.asdict(NO_RULES)

if TYPE_CHECKING:
    _WithRules = PublisherRequest
else:  # a field for each rule
    _WithRules = msgspec.defstruct(
        "_WithRules",
        [(field.name, field.type, _RULE_DEFAULTS[field.name]) for field in _RULE_FIELDS],
        bases=(PublisherRequest,),
        kw_only=True,
    )


class ViewerRequest(_WithRules, kw_only=True):
    """Whom something is ranked for, and under which rules."""

    viewer: Annotated[Id, Meta(description="Ranks for this viewer, without what they have finished.")] = ""
    country: Annotated[
        str,
        Meta(pattern=r"^([A-Za-z]{2})?$", max_length=2, description="The viewer's country, as two letters."),
    ] = ""
    tag: Annotated[Tags, Meta(description="Adds to `tags`.")] = ()
    exclude_tag: Annotated[Tags, Meta(description="Adds to `exclude_tags`.")] = ()

    def rules(self) -> Rules:
        given = {
            name: value for name, unset in _RULE_DEFAULTS.items() if (value := getattr(self, name)) != unset
        }
        for name, more in ("tags", self.tag), ("exclude_tags", self.exclude_tag):
            if more:
                given[name] = (*given.get(name, ()), *more)
        return Rules(**given) if given else NO_RULES

    def replace_rules(self, **rules: object) -> None:
        """Set these fields of `Rules`."""
        for name, value in rules.items():
            setattr(self, name, value)


class RankingRequest(ViewerRequest, kw_only=True):
    """A list."""

    k: ListLength = None
    exclude_watched: Annotated[bool, Meta(description="Leave out what has been watched.")] = True


class RecommendationsRequest(RankingRequest, kw_only=True):
    """A list for a history. A known viewer's plays go before `watched`."""

    watched: Watched = ()


class VideoListRequest(RankingRequest, kw_only=True):
    """A list for one video."""

    video: Video


class ExplainRequest(RankingRequest, kw_only=True):
    """One video, and the request for the list that it is in or not."""

    neighbor: Video
    kind: Annotated[
        Literal["recommend", "up-next", "similar", "trending"] | None,
        Meta(description="Which list. By default `up-next` with a `video`, and else `recommend`."),
    ] = None
    video: Annotated[Text | None, Meta(description="The video of an `up-next` or `similar` list.")] = None
    watched: Watched = ()


class PageRequest(ViewerRequest, kw_only=True):
    """Several lists, with no video twice. The page's rules hold for every row."""

    rows: Annotated[tuple[PageRow, ...], Meta(max_length=MAX_ROWS)]


class HistoryRequest(PublisherRequest, kw_only=True):
    """One viewer."""

    viewer: Annotated[Text, Meta(description="A viewer's id.")]


class LinksRequest(PublisherRequest, kw_only=True):
    """The links of one video."""

    video: Video
    k: Count = 20


class SearchRequest(PublisherRequest, kw_only=True):
    """A search."""

    q: Annotated[
        str, Meta(max_length=200, description="Part of a title or an id. Empty gives the most watched.")
    ] = ""
    k: Count = 20


class TitlesRequest(PublisherRequest, kw_only=True):
    """Several videos."""

    video: Annotated[tuple[Text, ...], Meta(max_length=MAX_K, description="Ids of videos.")]


class MapRequest(PublisherRequest, kw_only=True):
    """The most watched videos."""

    k: Count = MAX_K


class FreezeRequest(PublisherRequest, kw_only=True):
    """A command to hold a publisher's lists still, or to let them go."""

    frozen: bool
