"""What reading found, apart from the rows themselves."""

import logging
from collections import Counter
from dataclasses import dataclass, field

from stream_app.errors import CowatchError

NO_HEADER = "with no header"  # how the format of such a file ends
SAMPLE_LENGTH = 240  # enough to recognise a row, and short enough for one line of a message

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class ReadReport:
    """Reasons are fixed phrases that quote no input, so they can serve as labels of metrics."""

    rejected: Counter[str] = field(default_factory=Counter)  # unusable rows, by reason
    samples: dict[str, str] = field(default_factory=dict)  # the first row of each reason
    left_out: Counter[str] = field(default_factory=Counter)  # ads, and types that do not count
    notes: list[str] = field(default_factory=list)  # what was read in a way that the user should know of
    formats: list[str] = field(default_factory=list)
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)  # where each field was found
    unused: list[str] = field(default_factory=list)  # the other columns

    @property
    def headerless(self) -> bool:
        return any(text.endswith(NO_HEADER) for text in self.formats)

    def reject(self, reason: str, sample: str) -> None:
        self.rejected[reason] += 1
        if reason not in self.samples:
            self.samples[reason] = printable(sample)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def check(self, source: str, usable: int, what: str) -> None:
        """Fail if nothing in `source` is usable, or most of it is not."""
        if self.rejected.total() > usable:
            reason, count = self.rejected.most_common(1)[0]
            rows = self.rejected.total() + usable
            is_mixed = reason == "no video_id" and "type" in self.columns
            advice = ". If only some types of event are plays, list them in events.types" * is_mixed
            raise CowatchError(
                f"most rows are unusable, {count:,} of {rows:,} for this reason: {reason}. "
                f"See {self.samples[reason]}{advice}"
            )
        if not usable:
            but = ", ".join(f"{count:,} left out ({why})" for why, count in self.left_out.items())
            raise CowatchError(f"{source} holds no {what}" + (f": {but}" if but else ""))

    def warn(self) -> None:
        """Log what was skipped or assumed."""
        for reason, count in self.rejected.most_common():
            rows = "1 row" if count == 1 else f"{count:,} rows"
            logger.warning("skipped %s: %s. See %s", rows, reason, self.samples[reason])
        for note in self.notes:
            logger.warning("%s", note)


def printable(text: str) -> str:
    """The start of a user's text, with nothing in it that a terminal would act on."""
    start = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:SAMPLE_LENGTH])
    return start + "…" * (len(text) > SAMPLE_LENGTH)
