"""Phone and word accuracy."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from xlingual.lang.phones import canonical, is_silence
from xlingual.lang.spelling import core_of

UNIT_COSTS = (1, 1, 1)
HTK_COSTS = (10, 7, 7)  # substitution, deletion, insertion
_PAUSES = {"sil", "SIL", "sp", "!SIL", "!ENTER", "!EXIT", "SENT-START", "SENT-END"}
_EVENT = re.compile(r"<(?!unk>)[^<>]+>|\[[^][]+]|{[^{}]+}", re.IGNORECASE)


@dataclass(frozen=True)
class Errors:
    """Counts against `labels` reference labels. They add up."""

    labels: int = 0
    substitutions: int = 0
    deletions: int = 0
    insertions: int = 0
    utterances: int = 0

    def __add__(self, other: Errors) -> Errors:
        return Errors(*(mine + theirs for mine, theirs in zip(astuple(self), astuple(other), strict=True)))

    @property
    def correct(self) -> float:
        return 100 * (self.labels - self.substitutions - self.deletions) / max(self.labels, 1)

    @property
    def accuracy(self) -> float:
        """(N - S - D - I) / N, in percent."""
        return self.correct - 100 * self.insertions / max(self.labels, 1)

    @property
    def error_rate(self) -> float:
        """(S + D + I) / N, in percent."""
        return 100 - self.accuracy

    def __str__(self) -> str:
        counts = f"N={self.labels} S={self.substitutions} D={self.deletions} I={self.insertions}"
        return f"accuracy {self.accuracy:.2f}% ({counts}; {self.utterances} utterances)"


def without_silence(labels: Iterable[str]) -> list[str]:
    return [canonical(label) for label in labels if not is_silence(label)]


def plain_words(tokens: Iterable[str]) -> list[str]:
    """Words as they are compared: without case, the punctuation around them, pauses, or events such as [cough]."""
    spoken = (canonical(token) for token in tokens if token not in _PAUSES and not _EVENT.fullmatch(token))
    return [word.casefold() for token in spoken if (word := token[slice(*core_of(token))])]


def count_errors(
    reference: Sequence[str], hypothesis: Sequence[str], costs: tuple[int, int, int] = UNIT_COSTS
) -> Errors:
    """The cheapest edit, and among equals the one with the fewest insertions."""
    # Each cell holds cost * base + insertions, so that one row is all the memory that is needed.
    base = len(hypothesis) + 1
    substitution, deletion, insertion = costs[0] * base, costs[1] * base, costs[2] * base + 1
    codes = {label: code for code, label in enumerate({*reference, *hypothesis})}
    heard = np.array([codes[label] for label in hypothesis], np.int64)
    mismatches = {label: substitution * (heard != codes[label]) - insertion for label in set(reference)}
    row = np.zeros(base, np.int64)  # less `insertion` for each column, which makes insertions a running minimum
    for label in reference:
        diagonal = row[:-1] + mismatches[label]
        row += deletion
        np.minimum(row[1:], diagonal, out=row[1:])
        np.minimum.accumulate(row, out=row)
    cost, insertions = divmod(int(row[-1]) + insertion * len(hypothesis), base)
    deletions = insertions + len(reference) - len(hypothesis)
    substitutions = (cost - costs[1] * deletions - costs[2] * insertions) // costs[0]
    return Errors(len(reference), substitutions, deletions, insertions, 1)


def total_errors(
    references: Mapping[str, Sequence[str]],
    hypotheses: Mapping[str, Sequence[str]],
    costs: tuple[int, int, int] = UNIT_COSTS,
    plain: Callable[[Iterable[str]], list[str]] = without_silence,
) -> Errors:
    """Only what `plain` leaves is compared. A reference without a hypothesis counts as deleted."""
    pairs = ((labels, hypotheses.get(key, ())) for key, labels in references.items())
    return sum((count_errors(plain(r), plain(h), costs) for r, h in pairs), Errors())
