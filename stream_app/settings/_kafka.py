"""How to reach the cluster, and what its topics are called."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_app.settings._section import Section

TopicName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,200}\Z")]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"]


class KafkaSettings(Section, frozen=True):
    """How to reach the cluster."""

    secrets = ("password",)

    tls: Annotated[
        bool | None, Meta(description="Encrypt. Unset, it is on once a login or a certificate is set.")
    ] = None
    ca_file: Annotated[
        str | None, Meta(description="Authorities to trust, in PEM. Unset, they are the system's.")
    ] = None
    cert_file: Annotated[str | None, Meta(description="A client certificate, in PEM.")] = None
    key_file: Annotated[str | None, Meta(description="That certificate's private key, in PEM.")] = None
    username: Annotated[str | None, Meta(description="Log in with SASL as this user.")] = None
    password: Annotated[str | None, Meta(description="That user's password.")] = None
    mechanism: Annotated[Mechanism, Meta(description="The SASL mechanism.")] = "PLAIN"
    compression: Annotated[
        Literal["none", "gzip", "snappy", "lz4", "zstd"],
        Meta(description="The codec of what we write, which its readers must have. We read all."),
    ] = "none"
    connect_timeout: Annotated[
        float,
        Meta(gt=0, le=86400, description="Seconds that a command waits for Kafka. A worker never gives up."),
    ] = 30.0

    def __post_init__(self) -> None:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("a certificate is set, but tls is false")

    @property
    def protocol(self) -> str:
        """Kafka's `security.protocol`. A password travels in the clear only if `tls` says so."""
        encrypted = bool(self.username or self.ca_file or self.cert_file) if self.tls is None else self.tls
        if self.username:
            return "SASL_SSL" if encrypted else "SASL_PLAINTEXT"
        return "SSL" if encrypted else "PLAINTEXT"


class TopicSettings(Section, frozen=True):
    """Topic names. `name` is put before the group and every topic but `events` and `catalog`."""

    events: Annotated[TopicName, Meta(description="In: watch events.")] = "watch-events"
    catalog: Annotated[TopicName, Meta(description="In: catalogue records.")] = "catalog"
    recommendations: Annotated[TopicName, Meta(description="Out: each video's list.")] = "recommendations"
    similar: Annotated[TopicName, Meta(description="Out: similar videos, with `similar_lists`.")] = "similar"
    trending: Annotated[TopicName, Meta(description="Out: each publisher's trending list.")] = "trending"
    rejected: Annotated[TopicName, Meta(description="Out: unusable events and records.")] = (
        "watch-events-rejected"
    )
    impressions: Annotated[TopicName, Meta(description="Lists shown in an experiment.")] = "impressions"
    control: Annotated[TopicName, Meta(description="Takedowns, erasures and freezes.")] = "cowatch-control"
    shards: Annotated[TopicName, Meta(description="One partition for each shard.")] = "cowatch-shards"
    group: Annotated[TopicName, Meta(description="The workers' consumer group.")] = "cowatch"
    partitions: Annotated[
        Annotated[int, Meta(ge=1, le=10_000)] | None,
        Meta(description="Partitions of a topic that we create. Unset, the cluster's default."),
    ] = None

    def __post_init__(self) -> None:
        names = [getattr(self, key) for key in self.__struct_fields__ if key not in ("group", "partitions")]
        if len(set(names)) < len(names):
            raise ValueError(f"two topics are both named {max(names, key=names.count)}")
