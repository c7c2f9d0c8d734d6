"""The routes of /v1/catalog."""

import asyncio
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stream_app.errors import CowatchError
from stream_app.events import DEFAULT_PUBLISHER, CatalogUpdate
from stream_app.events.catalog.fields import read_fields
from stream_app.events.catalog.messages import to_fields
from stream_app.events.catalog.updates import doubtful_takedowns, patched_fields, unaddressed_error
from stream_app.events.report import printable
from stream_app.serving.access import Grant
from stream_app.serving.api.context import ApiContext
from stream_app.serving.backend import Unavailable
from stream_app.serving.requests import MAX_BATCH, PublisherRequest, Text
from stream_app.serving.route import Routes

MAX_READ = 100  # records in one response; each may have some hundred kilobytes

Records = Annotated[list[dict[str, Any]], Meta(max_length=MAX_BATCH, description="Catalogue records.")]

routes = Routes()


class CatalogRequest(PublisherRequest, kw_only=True):
    """The records of some videos."""

    video: Annotated[tuple[Text, ...], Meta(max_length=MAX_READ, description="Ids of videos.")]


class CatalogResponse(msgspec.Struct):
    """The records in force, available or not. A video that has none is left out."""

    records: list[dict[str, Any]]


class CatalogWriteResponse(msgspec.Struct, omit_defaults=True):
    """How many records were taken. `warnings` names what was left out of them, or may not be meant."""

    accepted: int
    warnings: list[str] = []


@routes.add("GET", "/v1/catalog", "slow")
def catalog(api: ApiContext, grant: Grant, request: CatalogRequest) -> CatalogResponse:
    """Whole catalogue records."""
    records = api.backend.recommender.catalog(request.video, request.publisher)
    return CatalogResponse(list(map(to_fields, records)))


@routes.add("POST", "/v1/catalog", "write")
async def records(api: ApiContext, grant: Grant, request: Records) -> CatalogWriteResponse:
    """Write catalogue records, as on the topic. If one is unusable, none is written."""
    return await _write(api, grant, request, is_patch=False)


@routes.add("PATCH", "/v1/catalog", "write")
async def fields(api: ApiContext, grant: Grant, request: Records) -> CatalogWriteResponse:
    """Change only the fields and attributes that are given; null clears one. If one is unusable, none is."""
    return await _write(api, grant, request, is_patch=True)


async def _write(api: ApiContext, grant: Grant, request: Records, *, is_patch: bool) -> CatalogWriteResponse:
    updates, warnings = await asyncio.to_thread(_read, request, grant, is_patch)
    if grant.publisher is None and _holds(api, DEFAULT_PUBLISHER):
        await asyncio.to_thread(_check_addresses, api, updates)
    held = {name for name in {each.record.publisher_id for each in updates} if _holds(api, name)}
    if is_patch or grant.publisher:
        warnings += await asyncio.to_thread(_surprises, api, updates, held, grant, is_patch)
    await api.backend.write_catalog(updates)
    return CatalogWriteResponse(len(updates), warnings[:MAX_READ])


def _read(request: Records, grant: Grant, is_patch: bool) -> tuple[list[CatalogUpdate], list[str]]:
    updates, warnings = [], dict[str, str]()
    for number, cells in enumerate(request, 1):
        if grant.publisher and cells.get("publisher_id") in (None, ""):
            cells["publisher_id"] = grant.publisher
        try:
            reading = read_fields(cells)
            record = reading.checked()
            if is_patch and reading.losses:  # the field would be cleared in place of being changed
                raise CowatchError(reading.losses[0].partition(", and ")[0])
            only = (
                [name for name in patched_fields(cells) if name not in reading.faults] if is_patch else None
            )
        except CowatchError as error:
            raise CowatchError(f"record {number}: {error}") from None
        grant.check(record.publisher_id)
        updates.append(CatalogUpdate.of(record, only, by_publisher=grant.publisher is not None))
        for problem in (*reading.faults.values(), *reading.losses):
            warnings.setdefault(problem, f"record {number}: {problem}")
    return updates, list(warnings.values())


def _surprises(
    api: ApiContext, updates: list[CatalogUpdate], held: set[str], grant: Grant, is_patch: bool
) -> list[str]:
    """Warnings and not errors, since the model may not yet have a record that was just written."""
    model, warnings = api.backend.recommender, []
    for number, record in enumerate((each.record for each in updates), 1):
        video, publisher = record.video_id, record.publisher_id
        if publisher not in held:
            continue
        place = f"record {number}: '{printable(video)}'"
        if is_patch and not (model.catalog([video], publisher) or model.records([video], publisher)):
            warnings.append(f"{place} has no record and no plays, so this patch adds it as a new video")
        if grant.publisher and record.unsafe is False and model.is_unsafe_by_operator(video, publisher):
            warnings.append(f"{place} stays unsafe: the operator set that, and only they can clear it")
    return warnings


def _holds(api: ApiContext, publisher: str) -> bool:
    try:
        return api.backend.owner(publisher) is None
    except Unavailable:
        return False


def _check_addresses(api: ApiContext, updates: list[CatalogUpdate]) -> None:
    """Refuse a takedown for `default`, if it has no videos and another publisher has this one."""
    model = api.backend.recommender
    videos = doubtful_takedowns(updates)
    if videos and not model.stats(DEFAULT_PUBLISHER).videos:
        for publisher in model.publishers():
            if held := model.records(videos, publisher):
                raise unaddressed_error(held[0].video_id, publisher)
