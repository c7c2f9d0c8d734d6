"""Media RSS, and the RSS and Atom feeds that it extends, as the fields of records."""

import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import iso3166

from stream_app.errors import CowatchError
from stream_app.events.catalog.countries import country_code
from stream_app.events.files.paths import File

# The elements that give a field, best first, by their names without a namespace.
SOURCES = {
    "video_id": ("videoId", "guid", "id", "link"),
    "title": ("title",),
    "description": ("description", "summary"),
    "published_at": ("pubDate", "published"),
    "duration": ("duration",),
    "series": ("series", "seriesTitle"),
    "season": ("season", "seasonNumber"),
    "episode": ("episode", "episodeNumber"),
    "available_until": ("expirationDate",),
}
_ITEMS = ("item", "entry")
_CONTAINERS = ("group", "content")  # of Media RSS, whose children describe the item too
_READ = {name for names in SOURCES.values() for name in names} | {
    "category",
    "keywords",
    "restriction",
    "valid",
}
_READ.remove("link")

Elements = dict[str, list[Element]]


def read_feed(file: File) -> Iterator[dict[str, Any]]:
    """The fields of each item. Elements that give none become attributes."""
    try:
        with file.open() as binary:
            root = ElementTree.parse(binary).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise CowatchError(f"{file.name} is not well-formed XML: {error}") from None
    if _name(root) not in ("rss", "feed"):
        raise CowatchError(f"{file.name} is XML or HTML, but no RSS or Atom feed: export it as CSV or JSON")
    for channel in [root] if _name(root) == "feed" else root:
        shared = _elements(channel)
        for item in (child for child in channel if _name(child) in _ITEMS):
            yield _fields(_elements(item), shared)


def _fields(item: Elements, channel: Elements) -> dict[str, Any]:
    fields: dict[str, Any] = {name: text for name in item.keys() - _READ if (text := _text(item, name))}
    fields = dict(sorted(fields.items()))
    fields |= {field: text for field, names in SOURCES.items() if (text := _text(item, *names))}
    found = {
        "duration": _attribute(item, "content", "duration"),
        "url": _attribute(item, "content", "url") or _attribute(item, "enclosure", "url"),
        "link": _attribute(item, "link", "href"),
        "image": _attribute(item, "thumbnail", "url") or _attribute(item, "image", "href"),
        "language": _attribute(item, "content", "lang") or _text(channel, "language"),
        "series": _text(channel, "title") if "episode" in fields else "",  # as in a podcast
    }
    fields = {name: text for name, text in found.items() if text} | fields
    categories = [each.get("term") or each.text for each in item.get("category", ())]
    fields["tags"] = [*categories, *_text(item, "keywords").split(",")]
    return fields | _rules(channel | item)


def _rules(elements: Elements) -> dict[str, Any]:
    rules: dict[str, Any] = {}
    if period := _text(elements, "valid"):  # Dublin Core: "start=…; end=…; scheme=W3C-DTF"
        ends = dict(re.findall(r"\b(start|end)\s*=\s*([^;\s]+)", period)) or {"start": period}
        rules |= {"available_from": ends.get("start"), "available_until": ends.get("end")}
    if (state := _attribute(elements, "status", "state")) in ("active", "blocked", "deleted"):
        rules["status"] = state
    if _text(elements, "block") in ("yes", "Yes"):
        rules["hidden"] = True
    everywhere = set(iso3166.countries_by_alpha2)
    allowed = set(everywhere)
    for restriction in elements.get("restriction", ()):
        names = (restriction.text or "").lower().replace(",", " ").split()
        if restriction.get("type", "country") != "country":  # such as sharing, which a list does not do
            continue
        codes = everywhere if names == ["all"] else {country_code(n) or n for n in names if n != "none"}
        if unknown := sorted(codes - everywhere):
            return rules | {"countries": unknown}  # to be refused
        allowed = allowed - codes if restriction.get("relationship") == "deny" else allowed & codes
    if not allowed:
        rules["hidden"] = True
    return rules if allowed == everywhere else rules | {"countries": sorted(allowed)}


def _elements(parent: Element) -> Elements:
    """Its children by name, and then those of its groups and contents."""
    found: Elements = {}
    children = list(parent)
    for child in children:
        found.setdefault(_name(child), []).append(child)
        if _name(child) in _CONTAINERS:
            children += child
    return found


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(elements: Elements, *names: str) -> str:
    texts = ((each.text or "").strip() for name in names for each in elements.get(name, ()))
    return next(filter(None, texts), "")


def _attribute(elements: Elements, name: str, key: str) -> str:
    return next(filter(None, (each.get(key) for each in elements.get(name, ()))), "")
