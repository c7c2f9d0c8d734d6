"""Country codes."""

import iso3166

_CODES = {
    name.upper(): country.alpha2
    for country in iso3166.countries
    for name in (country.alpha2, country.alpha3, country.name, country.apolitical_name)
} | {"UK": "GB", "UNITED KINGDOM": "GB", "UNITED STATES": "US"}


def country_code(text: str) -> str | None:
    """The two-letter code of ISO 3166-1, from itself, the three-letter code or the standard's name."""
    return _CODES.get(text.strip().upper())


def spellings_of(code: str) -> tuple[str, ...]:
    """The codes by which a request may name the country."""
    country = iso3166.countries_by_alpha2.get(code)
    return (code,) if country is None else (code, country.alpha3, *["UK"] * (code == "GB"))
