"""The HTTP interface."""

from typing import Annotated

from msgspec import Meta

from stream_app.settings._section import Section

# Long enough not to be guessed, and of characters that a header carries unchanged.
Token = Annotated[str, Meta(min_length=16, max_length=512, pattern=r"\A[!-~]*\Z")]


class ServingSettings(Section, frozen=True):
    """The HTTP interface. Once any token is set, every request for data needs one."""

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

    def __post_init__(self) -> None:
        tokens = [*self.publisher_tokens.values(), *([self.token] if self.token else [])]
        if len(set(tokens)) < len(tokens):
            raise ValueError("two of the tokens are the same")
