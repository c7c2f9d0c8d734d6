"""One definition of a route, from which both its handling and its OpenAPI entry follow."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, get_type_hints
from urllib.parse import unquote

import msgspec
import msgspec.inspect
from yarl import query_to_pairs

from stream_app.rules import TextForm
from stream_app.rules.page import with_row_kinds
from stream_app.serving.errors import HttpError
from stream_app.serving.requests import MAX_HISTORY, MAX_PARAMETERS

Handler = TypeVar("Handler", bound=Callable[..., Any])
Method = Literal["GET", "POST", "PATCH"]
# `list` and `slow` are plain functions, for the publisher's owner; only a `list` may run on the event loop.
# `any` and `write` are coroutines, for whichever worker was asked.
Kind = Literal["list", "slow", "any", "write"]


@dataclass(frozen=True, slots=True)
class Route:
    """`handler(api, grant, request)` takes a `request_type` and returns a `response_type`."""

    method: Method
    path: str
    kind: Kind
    handler: Callable[..., Any]
    request_type: Any
    response_type: Any
    forms: dict[str, TextForm]  # of its parameters

    @property
    def summary(self) -> str:
        return inspect.getdoc(self.handler) or ""

    def parse(self, query: str, body: bytes) -> Any:
        """The request's validated fields, or an error that says what is wrong."""
        try:
            if self.method == "GET":
                return msgspec.convert(self._parameters(query), self.request_type, strict=False)
            if query:
                raise HttpError(400, f"a {self.method} takes its fields in the JSON body, not in the URL")
            return msgspec.json.decode(body, type=self.request_type)
        except (msgspec.MsgspecError, UnicodeError) as error:
            raise HttpError(400, with_row_kinds(str(error).replace("`$.", "`"))) from None
        except RecursionError:
            raise HttpError(400, "the JSON is nested too deeply") from None

    def _parameters(self, query: str) -> dict[str, Any]:
        if not query.isascii():
            raise HttpError(400, "the URL must be percent-encoded")
        if query.count("&") >= MAX_PARAMETERS:
            raise HttpError(
                400,
                f"a URL may have {MAX_PARAMETERS:,} parameters, and a history {MAX_HISTORY:,} videos at most",
            )
        unquote(query, errors="strict")  # yarl would turn what is not UTF-8 into another id
        given: dict[str, list[str]] = {}
        for name, value in query_to_pairs(query):
            given.setdefault(name, []).append(value)
        forms = self.forms
        return {name: forms[name].read(texts) if name in forms else texts for name, texts in given.items()}


class Routes(list[Route]):
    """A table of routes."""

    def add(self, method: Method, path: str, kind: Kind) -> Callable[[Handler], Handler]:
        """A decorator. The handler's annotations give the schemas, and its docstring the summary."""

        def register(handler: Handler) -> Handler:
            hints = get_type_hints(handler, include_extras=True)
            fields = getattr(msgspec.inspect.type_info(hints["request"]), "fields", ())
            forms = {field.name: TextForm.of(field) for field in fields}
            self.append(Route(method, path, kind, handler, hints["request"], hints["return"], forms))
            return handler

        return register
