"""What a request may say, with its limits. A GET gives the fields as parameters, a POST as JSON."""

from typing import Annotated

import msgspec
from msgspec import Meta

from stream_app.experiments import Impression
from stream_app.model.ranking.requests import MAX_K

MAX_HISTORY = 1000  # the ranker reads only the last few; the rest are there to be left out
MAX_TAGS = 50
MAX_PARAMETERS = 2 * MAX_HISTORY  # more than any valid URL has; refused before they are parsed
MAX_TEXT = 1024
MAX_BATCH = 1000  # records or impressions in one write
MAX_BODY_BYTES = 2**20
MAX_URL_BYTES = 2**16

Text = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Id = Annotated[str, Meta(max_length=MAX_TEXT)] | int  # in JSON, 7 and "7" are one id
Video = Annotated[Text, Meta(description="A video's id.")]
Count = Annotated[int, Meta(ge=1, le=MAX_K, description="How many videos, at most.")]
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


class ListRequest(PublisherRequest, kw_only=True):
    """A list, under the catalogue's rules."""

    k: Count = 20
    country: Annotated[
        str,
        Meta(pattern=r"^([A-Za-z]{2})?$", max_length=2, description="The viewer's country, as two letters."),
    ] = ""
    device: Annotated[str, Meta(max_length=MAX_TEXT, description="The viewer's device, as in events.")] = ""
    tag: Annotated[Tags, Meta(description="Only videos with one of these tags.")] = ()
    exclude_tag: Annotated[Tags, Meta(description="No video with any of these tags.")] = ()

    def context(self) -> dict[str, str]:
        """As the Recommender takes it."""
        return {"country": self.country, "device": self.device}


class RecommendationsRequest(ListRequest, kw_only=True):
    """A list for one viewer."""

    watched: Annotated[
        tuple[Id, ...],
        Meta(max_length=MAX_HISTORY, description="The history, oldest first."),
    ] = ()
    viewer: Annotated[Id, Meta(description="Their kept trail goes before `watched`. Sets the variant.")] = ""
    exclude_watched: Annotated[bool, Meta(description="Leave out what is in the history.")] = True


class VideoListRequest(ListRequest, kw_only=True):
    """A list for one video."""

    video: Video


class LinksRequest(PublisherRequest, kw_only=True):
    """The links of one video."""

    video: Video
    k: Count = 20


class ExplainRequest(PublisherRequest, kw_only=True):
    """One video as the neighbour of another."""

    video: Video
    neighbor: Video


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
