"""The base of every table of settings."""

import msgspec


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Fields carry `Meta(description=…)`, from which the manual's settings page is generated."""
