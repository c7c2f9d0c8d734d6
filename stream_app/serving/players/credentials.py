"""What a player puts in the query to say who it is."""

import hmac
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote_plus

from stream_app.serving.access import ANONYMOUS_PREFIX
from stream_app.serving.errors import HttpError
from stream_app.settings import PlayerSettings

_NAMES = ("key", "viewer", "expires", "signature")
_EXPIRES_DIGITS = 11  # a time in milliseconds has more, and as seconds would never come


@dataclass(frozen=True, slots=True, repr=False)
class PlayerCredentials:
    """`query` is the rest of the query, still encoded."""

    query: str
    key: str
    viewer: str | None = None
    expires: str | None = None
    signature: str | None = None

    @classmethod
    def of(cls, query: str) -> Self | None:
        """None if the query has no key."""
        if not (query.startswith("key=") or "&key=" in query):
            return None
        given, rest = dict[str, str](), []
        for parameter in filter(None, query.split("&")):
            name, _, value = parameter.partition("=")
            if name not in _NAMES:
                rest.append(parameter)
            elif name in given:
                raise HttpError(400, f"`{name}` is given more than once")
            else:
                given[name] = _decoded(value)
        return cls("&".join(rest), **given)

    def signed_viewer(self, viewer: str, player: PlayerSettings, now: float) -> str | None:
        """`viewer`, if the signature is theirs, or None if there is no signature. A bad one is refused."""
        if self.signature is None and self.expires is None:
            return None
        if not (viewer and self.signature and self.expires):
            raise HttpError(400, "a known viewer needs all of `viewer`, `expires` and `signature`")
        if not (self.expires.isascii() and self.expires.isdigit() and len(self.expires) <= _EXPIRES_DIGITS):
            raise HttpError(400, "`expires` must be whole epoch seconds, not milliseconds")
        if player.secret is None:
            raise HttpError(403, "this player key has no secret, so all its viewers are anonymous")
        message = f"{player.publisher}\n{viewer}\n{self.expires}"
        expected = hmac.digest(player.secret.encode(), message.encode(), "sha256").hex()
        if not hmac.compare_digest(expected.encode(), self.signature.lower().encode()):
            raise HttpError(403, "the signature is not valid")
        if int(self.expires) <= now:
            raise HttpError(403, "the signature has expired")
        if viewer.startswith(ANONYMOUS_PREFIX):
            raise HttpError(403, f"a known viewer's id cannot start with `{ANONYMOUS_PREFIX}`")
        return viewer


def _decoded(value: str) -> str:
    if not value.isascii():
        raise HttpError(400, "the URL must be percent-encoded")
    try:
        return unquote_plus(value, errors="strict")
    except UnicodeError:
        raise HttpError(400, "the URL must be percent-encoded UTF-8") from None
