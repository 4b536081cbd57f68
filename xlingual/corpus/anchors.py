"""Words and phones that already have their places in a recording."""

from typing import NamedTuple


class Row(NamedTuple):
    """A label with its times, in seconds of the recording."""

    start: float
    end: float
    label: str

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class Anchor(NamedTuple):
    """A word with the phones that it has so far, or in a transcript of phones a lone phone.

    `confidences` has one for each phone.
    """

    word: Row | None
    phones: tuple[Row, ...] = ()
    confidences: tuple[float, ...] = ()

    @property
    def head(self) -> Row:
        return self.word or self.phones[0]

    @property
    def rows(self) -> tuple[Row, ...]:
        return (self.word, *self.phones) if self.word else self.phones

    @property
    def start(self) -> float:
        return min(row.start for row in self.rows)

    @property
    def end(self) -> float:
        return max(row.end for row in self.rows)


Plan = tuple[Anchor | str, ...]  # a transcript, in which the words that are not anchors have yet to be placed
