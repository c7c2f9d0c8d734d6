"""What a player key may do. Whatever is not allowed here is refused."""

import math
import time
from collections.abc import Sequence
from typing import Any

from aiohttp import web

from stream_app.events import placeholder_viewers
from stream_app.rules import Rules
from stream_app.serving.access import Grant
from stream_app.serving.errors import HttpError
from stream_app.serving.players.credentials import PlayerCredentials
from stream_app.serving.players.rate import TokenBucket
from stream_app.serving.requests import PageRequest, ViewerRequest
from stream_app.serving.route import Route
from stream_app.settings import PlayerSettings, Settings

EVENTS_PER_REQUEST = 10  # for the rate limit: so many cost the worker about as much as a list does
PREFLIGHT_SECONDS = 7200  # the longest that Chromium keeps an answer

_LISTS = ("/v1/recommendations", "/v1/up-next", "/v1/similar", "/v1/trending")
_OPEN = frozenset(
    {
        ("POST", "/v1/events"),
        ("POST", "/v1/page"),
        *((method, path) for path in _LISTS for method in ("GET", "POST")),
    }
)
_PREFLIGHT_HEADERS = {
    "Access-Control-Allow-Methods": "GET, POST",
    "Access-Control-Allow-Headers": "Content-Type",
    "Access-Control-Max-Age": str(PREFLIGHT_SECONDS),
}


def is_open_to_players(route: Route) -> bool:
    return (route.method, route.path) in _OPEN


class Player:
    """One table of `[serving.players]`."""

    def __init__(self, own: PlayerSettings, settings: Settings) -> None:
        self._own, self._scenarios = own, settings.scenarios
        self._placeholders = placeholder_viewers(settings.events)
        self._origins = own.allowed_origins()
        self._bucket = TokenBucket(own.rate_limit)

    def cors_headers(self, request: web.BaseRequest) -> dict[str, str]:
        """Refuses another site. With no `Origin` it is no cross-site page, but an app or a server."""
        if (origin := request.headers.get("Origin")) is None:
            return {"Vary": "Origin"}
        if "*" not in self._origins and origin not in self._origins:
            raise HttpError(403, f"this player key's `origins` do not include {origin}")
        if not (origin.isascii() and origin.isprintable()):
            raise HttpError(400, "the header `Origin` is malformed")
        return {
            "Access-Control-Allow-Origin": origin,
            "Access-Control-Expose-Headers": "Date, Retry-After",
            "Vary": "Origin",
        }

    def preflight(self, request: web.BaseRequest) -> web.Response:
        return web.Response(status=204, headers=self.cors_headers(request) | _PREFLIGHT_HEADERS)

    def admit(self, route: Route) -> None:
        """The checks that come before the body is read."""
        if not is_open_to_players(route):
            raise HttpError(403, "a player key can only send events, and read lists and pages")
        if seconds := self._bucket.take(time.monotonic()):
            message = f"this player key is over its `rate_limit` of {self._own.rate_limit:g} a second"
            raise HttpError(429, message, {"Retry-After": str(math.ceil(seconds))})

    def confine(self, request: Any, credentials: PlayerCredentials) -> Grant:
        """Hold a parsed request to this key's viewers, fields and scenario, by changing it."""
        if not isinstance(request, ViewerRequest):  # events, whose handler checks them once they are mapped
            self._bucket.charge(max(0, len(request) / EVENTS_PER_REQUEST - 1))
            return self._grant(credentials.viewer or "", credentials)

        rows = request.rows if isinstance(request, PageRequest) else ()
        self._bucket.charge(max(0, len(rows) - 1))
        viewer = str(request.viewer) or credentials.viewer or ""
        if credentials.viewer and credentials.viewer != viewer:
            raise HttpError(403, "the query and the body name different viewers")
        grant = self._grant(viewer, credentials)
        request.viewer = viewer if viewer in self._placeholders else grant.stored_id(viewer)

        rules = request.rules().within(self._own.scenario)
        self._check_keys([rules, *rows])
        fields = self._default_fields(rules) if rules.fields is None else rules.fields
        request.replace_rules(scenario=rules.scenario, fields=fields)
        return grant

    def cache_headers(self, route: Route, request: Any) -> dict[str, str]:
        """For a successful response."""
        if self._own.cache_seconds and route.method == "GET" and request.viewer == "":
            return {"Cache-Control": f"public, max-age={self._own.cache_seconds}"}
        return {}

    def _grant(self, viewer: str, credentials: PlayerCredentials) -> Grant:
        signed = credentials.signed_viewer(viewer, self._own, time.time())
        return Grant(self._own.publisher, writes=True, is_player=True, signed_viewer=signed)

    def _check_keys(self, all_rules: Sequence[Rules]) -> None:
        """A filter, a boost or a cap gives an attribute away as surely as returning it does."""
        for rules in all_rules:
            if others := {*rules.filter_keys(), *(rules.fields or ())}.difference(self._own.fields):
                raise HttpError(403, f"`{min(others)}` is not among this player key's `fields`")

    def _default_fields(self, rules: Rules) -> tuple[str, ...]:
        """Left to its scenarios, or to a variant's, a list could carry fields that are not this key's."""
        named = (self._scenarios[name] for name in rules.scenarios if name in self._scenarios)
        offered = next((scenario.fields for scenario in named if scenario.fields is not None), ())
        return tuple(field for field in offered if field in self._own.fields)


class Players:
    """The players, by key. A key is public, so looking it up need not take constant time."""

    def __init__(self, settings: Settings) -> None:
        self._by_key = {own.key: Player(own, settings) for own in settings.serving.players.values()}

    def find(self, credentials: PlayerCredentials) -> Player:
        if credentials.key not in self._by_key:
            raise HttpError(401, "the player key is not valid")
        return self._by_key[credentials.key]
