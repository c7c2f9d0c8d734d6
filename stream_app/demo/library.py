"""What the generated audience can watch: three series, clips on five topics, and stories that break."""

from stream_app.events import CatalogRecord

# Each line is a topic, a title, and the titles of its parts.
_SERIES = [
    ("travel", "Harbour Lights", "Arrival|Low Tide|The Ledger|Fog|Salvage|The Inquest|Undertow|Landfall"),
    ("food", "The Night Bakery", "Starter|Proof|Burnt|The Critic|Rye|Short Staffed|Sugar Work|Dawn"),
    ("science", "Deep Field", "First Light|Redshift|Dust|The Signal|Dark Sky|Transit|Lensing|Horizon"),
]
_CLIPS = {
    "news": "Morning briefing|Weekend weather|Rail fares to rise|The budget in two minutes|Council vote|"
    "New bridge opens|Markets at the close|Inside the night shift",
    "sport": "Goals of the week|Photo finish|Cup final highlights|Saves of the season|The longest rally|"
    "Marathon in the rain|How offside works|Last-lap overtake",
    "food": "Ten-minute noodles|Perfect flatbread|Knife skills|One-pan supper|Street food tour|"
    "Fixing a split sauce|Cold brew at home|Five ways with beans",
    "science": "Why ice floats|Eclipse from orbit|How bees vote|Octopus escape|Inside a volcano|"
    "The oldest tree|Lightning, slowed down|What is a tide?",
    "travel": "Sleeper train north|Island by bicycle|A day in the souk|Fjords from the air|Packing light|"
    "Desert at dawn|The steepest street|Ferry hopping",
}
HEADLINES = ["Storm closes the port", "Comet seen by day", "Power cut downtown", "Whale in the river"]


def _record(video: str, title: str, *tags: str) -> CatalogRecord:
    return CatalogRecord(video_id=video, title=title, tags=tags)


# By topic, in order: episodes as they follow each other, clips from the most popular down.
SERIES = {
    topic: [
        _record(f"s{number:02}e{episode:02}", f"{series}, episode {episode}: {title}", "series", topic)
        for episode, title in enumerate(titles.split("|"), 1)
    ]
    for number, (topic, series, titles) in enumerate(_SERIES, 1)
}
CLIPS = {
    topic: [_record(f"{topic}-{n}", title, "clip", topic) for n, title in enumerate(titles.split("|"), 1)]
    for topic, titles in _CLIPS.items()
}
CATALOG = [record for records in (*SERIES.values(), *CLIPS.values()) for record in records]


def story(number: int) -> CatalogRecord:
    """The breaking story of that number, counted from 1."""
    headline = HEADLINES[(number - 1) % len(HEADLINES)]
    return _record(f"story-{number}", f"Breaking: {headline}", "breaking", "news")
