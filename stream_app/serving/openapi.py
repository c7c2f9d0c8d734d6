"""The OpenAPI description, made from the routes' own definitions."""

from collections.abc import Sequence
from typing import Any

import msgspec

from stream_app.serving.responses import ErrorResponse, ProbeResponse
from stream_app.serving.route import Route

Schema = dict[str, Any]

_ERRORS = (
    "400: a bad request. 401: no valid token. 403: not for this token or site. "
    "413, 414: over a limit of size. 503: try again."
)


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
        if route.kind == "write":
            operation["security"] = [{"token": []}]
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
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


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
