"""The HTTP interface."""

import re
from typing import Annotated

from msgspec import Meta

from stream_app.events.schema import DEFAULT_PUBLISHER
from stream_app.rules.declaration import Key
from stream_app.settings._section import Section

# Long enough not to be guessed, and of characters that a header carries unchanged.
Token = Annotated[str, Meta(min_length=16, max_length=512, pattern=r"\A[!-~]*\Z")]
# A scheme, a host and perhaps a port, as a browser sends them. Or any site.
_ORIGIN = r"\A(\*|[A-Za-z][A-Za-z0-9+.-]*://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?/?)\Z"
_DEFAULT_PORT = re.compile(r"^(http://.*):80$|^(https://.*):443$")


class PlayerSettings(Section, frozen=True, kw_only=True):
    """A public key, with which players send a publisher's events and read its lists and pages."""

    secrets = ("secret",)

    key: Annotated[
        str,
        Meta(max_length=512, pattern=r"\A[!-~]+\Z", description="Any public text. Players pass it as `key`."),
    ]
    publisher: Annotated[str, Meta(min_length=1, description="Whose events and lists.")] = DEFAULT_PUBLISHER
    secret: Annotated[
        Annotated[str, Meta(min_length=16)] | None,
        Meta(description="Signs known viewers: 16 characters or more. Without it, all are anonymous."),
    ] = None
    origins: Annotated[
        tuple[str, ...],
        Meta(description="The sites whose pages may use the key, such as `https://acme.example`, or `*`."),
    ] = ()
    fields: Annotated[
        tuple[Key, ...],
        Meta(description="All that its requests may name in `fields`, `where`, `boost` and `max_per`."),
    ] = ()
    scenario: Annotated[Key | None, Meta(description="A scenario that its requests cannot leave.")] = None
    rate_limit: Annotated[
        float, Meta(gt=0, le=1e9, description="Requests a second at each worker, from all its players.")
    ] = 1000.0
    cache_seconds: Annotated[
        int, Meta(ge=0, le=86_400, description="How long a CDN may keep a list that names no viewer.")
    ] = 0

    def __post_init__(self) -> None:
        if not all(re.match(_ORIGIN, origin) for origin in self.origins):
            raise ValueError("each of `origins` must be like https://acme.example, with no path, or be *")

    def allowed_origins(self) -> frozenset[str]:
        """As browsers spell them."""
        return frozenset(_DEFAULT_PORT.sub(r"\1\2", origin.lower().rstrip("/")) for origin in self.origins)


class ServingSettings(Section, frozen=True):
    """The HTTP interface. Once any token or player key is set, every request for data needs one."""

    secrets = ("token", "publisher_tokens")

    token: Annotated[
        Token | None, Meta(description="A bearer token for every publisher, of 16 characters or more.")
    ] = None
    publisher_tokens: Annotated[
        dict[str, Token],
        Meta(description="Bearer tokens that are each limited to one publisher, by publisher."),
    ] = {}  # noqa: RUF012 (msgspec copies an empty default)
    advertise: Annotated[
        Annotated[str, Meta(pattern=r"^https?://[^/@?#]+/?$")] | None,
        Meta(description="The URL at which other workers reach this one. By default, from `http`."),
    ] = None
    players: Annotated[
        dict[str, PlayerSettings], Meta(description="Player keys. Each is a table, as below.")
    ] = {}  # noqa: RUF012
    trust_loopback: Annotated[
        bool,
        Meta(description="With player keys and no token, let this machine read all. Never behind a proxy."),
    ] = False

    def __post_init__(self) -> None:
        tokens = [*self.publisher_tokens.values(), *([self.token] if self.token else [])]
        if len(set(tokens)) < len(tokens):
            raise ValueError("two of the tokens are the same")
        keys = [player.key for player in self.players.values()]
        if len(set(keys)) < len(keys):
            raise ValueError("two of the player keys are the same")
        if set(keys) & {*tokens, *(player.secret for player in self.players.values())}:
            raise ValueError("a player key is public, so it must differ from every token and secret")
