"""Where the server may listen, and who may ask it what."""

import hashlib
import hmac
import ipaddress
import secrets
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import urlsplit

from aiohttp import web

from stream_app.errors import CowatchError
from stream_app.serving.errors import HttpError
from stream_app.settings import ServingSettings

LOOPBACK = "127.0.0.1"
SET_A_TOKEN = "set COWATCH_SERVING_TOKEN, or `token` under [serving]"
# Goes before every id that a player gives without a signature, so that none can name a known viewer.
ANONYMOUS_PREFIX = "cowatch-anonymous:"


@dataclass(frozen=True, slots=True)
class Grant:
    """What a request may do. `publisher` is None for all of them."""

    publisher: str | None
    writes: bool
    is_player: bool = False
    signed_viewer: str | None = None  # the one known viewer whom a player may act as

    def check(self, publisher: str) -> None:
        """Refuse another's publisher, in the same words whether or not it exists."""
        if self.publisher not in (None, publisher):
            raise HttpError(
                403, f"this {'player key' if self.is_player else 'token'} is for another publisher"
            )

    def stored_id(self, viewer: str) -> str:
        """The id that the topics and the model have for the viewer whom this caller names so."""
        return ANONYMOUS_PREFIX + viewer if self.is_player and viewer != self.signed_viewer else viewer


_LOCAL_READER = Grant(publisher=None, writes=False)


class Authenticator:
    """With no token or player key set, lets this machine's programs read. Else asks all for a token."""

    def __init__(self, settings: ServingSettings) -> None:
        self._key = secrets.token_bytes(32)
        holders: dict[str, str | None] = {token: name for name, token in settings.publisher_tokens.items()}
        if settings.token:
            holders[settings.token] = None
        self._grants = {
            self._digest(token): (token, Grant(publisher, writes=True))
            for token, publisher in holders.items()
        }
        # Players come through a proxy, behind which the whole world is on loopback.
        self._trusts_loopback = not holders and (settings.trust_loopback or not settings.players)

    def check_exposure(self, *hosts: str) -> None:
        """Refuse to start where other machines could read without a token."""
        for host in hosts:
            if self._trusts_loopback and not is_loopback(host):
                raise CowatchError(f"serving on {host}, which is not loopback, needs a token: {SET_A_TOKEN}")

    def authenticate(self, request: web.BaseRequest) -> Grant:
        """What the request may do, or an `HttpError`."""
        if self._trusts_loopback:
            _refuse_other_sites(request)
            return _LOCAL_READER
        scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
        offered = offered.strip()
        if scheme.lower() != "bearer" or not offered:
            raise HttpError(401, "send a token, as the header `Authorization: Bearer TOKEN`")
        # The look-up takes one step for thousands of tokens, and its time depends only on a digest under
        # a secret key, which says nothing of how near a guess came.
        known = self._grants.get(self._digest(offered)) if offered.isascii() else None
        if known is None or not hmac.compare_digest(known[0], offered):
            raise HttpError(401, "the token is not valid")
        return known[1]

    def _digest(self, token: str) -> bytes:
        return hashlib.blake2s(token.encode(), key=self._key).digest()


def parse_address(address: str) -> tuple[str, int]:
    """The host and port of `HOST:PORT`, `[IPV6]:PORT`, or a port alone, which means loopback."""
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port[:6]) < 2**16) or "/" in host:
        raise CowatchError(f"cannot serve HTTP on {address!r}: give HOST:PORT, such as {LOOPBACK}:8080")
    return LOOPBACK if host in ("", "localhost") else host.strip("[]"), int(port)


def is_loopback(host: str) -> bool:
    """True only where no name server has a say."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _refuse_other_sites(request: web.BaseRequest) -> None:
    """A web page can reach loopback: by a plain request, or by pointing its own name at it (rebinding)."""
    headers = request.headers
    authority = headers.get("Host", LOOPBACK)
    if not _names_loopback(authority):
        raise HttpError(403, f"without a token, this server answers only as localhost: {SET_A_TOKEN}")
    own_origin = f"http://{authority}"
    same_origin = headers.get("Origin", own_origin) == own_origin
    if not same_origin or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
        raise HttpError(403, "requests from other sites are refused")


@lru_cache(maxsize=16)
def _names_loopback(authority: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{authority}").hostname or "")
    except ValueError:
        return False
