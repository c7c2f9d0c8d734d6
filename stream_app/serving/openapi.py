"""The OpenAPI description, made from the routes' own definitions."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_app.serving.players import is_open_to_players
from stream_app.serving.responses import ErrorResponse, ProbeResponse
from stream_app.serving.route import Route

Schema = dict[str, Any]

_ERRORS = (
    "400: a bad request. 401: no valid token or key. 403: not for this token, key, signature or site. "
    "408: the body is too slow. 413, 414: over a limit of size. 429: over the key's rate. 503: try again."
)
_SECURITY_SCHEMES = {
    "token": {"type": "http", "scheme": "bearer"},
    "playerKey": {"type": "apiKey", "in": "query", "name": "key", "description": "A public player key."},
}
# What makes a player a known viewer. A GET has `viewer` among its own parameters.
_SIGNING = {
    "viewer": ("string", "With a player key: the viewer who is signed."),
    "expires": ("integer", "With a player key: when the signature expires, in epoch seconds."),
    "signature": (
        "string",
        "With a player key: the hex HMAC-SHA256, under its secret, of publisher, viewer and `expires`, "
        "joined by newlines. An id with no signature is an anonymous viewer.",
    ),
}


def describe(routes: Sequence[Route]) -> Schema:
    """An OpenAPI 3.1 document."""
    types = list(
        dict.fromkeys(
            [
                ErrorResponse,
                ProbeResponse,
                *(kind for r in routes for kind in (r.request_type, r.response_type)),
            ]
        )
    )
    found, components = msgspec.json.schema_components(types, ref_template="#/components/schemas/{name}")
    schemas = dict(zip(types, found, strict=True))
    errors = {"default": {"description": _ERRORS, **_json(schemas[ErrorResponse])}}

    def responses(success: Schema) -> Schema:
        return {"200": {"description": "Success.", **success}, **errors}

    paths: dict[str, Schema] = {}
    for route in routes:
        operation: Schema = {
            "operationId": f"{route.method.lower()}_{route.handler.__name__.rstrip('_')}",
            "summary": route.summary,
            "responses": responses(_json(schemas[route.response_type])),
        }
        if route.method == "GET":
            operation["parameters"] = _parameters(route, components[route.request_type.__name__])
        else:
            operation["requestBody"] = {"required": True, **_json(schemas[route.request_type])}
        operation["security"] = [{"token": []}] if route.kind == "write" else [{"token": []}, {}]
        if is_open_to_players(route):
            _open_to_players(operation)
        paths.setdefault(route.path, {})[route.method.lower()] = operation

    for path, summary in (("/healthz", "The process answers."), ("/readyz", "Requests can be answered.")):
        paths[path] = {
            "get": {"summary": summary, "security": [], "responses": responses(_json(schemas[ProbeResponse]))}
        }
    text = {"content": {"text/plain": {"schema": {"type": "string"}}}}
    paths["/metrics"] = {"get": {"summary": "Metrics, for Prometheus.", "responses": responses(text)}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cowatch", "version": "1"},
        "security": [{"token": []}, {}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": _SECURITY_SCHEMES,
        },
    }


def _open_to_players(operation: Schema) -> None:
    operation["security"].append({"playerKey": []})
    parameters = operation.setdefault("parameters", [])
    own = {parameter["name"] for parameter in parameters}
    parameters += [
        {"name": name, "in": "query", "required": False, "description": about, "schema": {"type": kind}}
        for name, (kind, about) in _SIGNING.items()
        if name not in own
    ]


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _parameters(route: Route, request: Schema) -> list[Schema]:
    return [
        {
            "name": name,
            "in": "query",
            "required": name in request["required"],
            "description": schema.get("description", ""),
            **(_json(schema) if route.forms[name].is_json else {"schema": schema}),
        }
        for name, schema in request["properties"].items()
    ]
