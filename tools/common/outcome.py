"""What a pass over a corpus gives back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Self

from xlingual.corpus import Corpus, Utterance

type Writer[Result] = Callable[[Iterable[tuple[str, Result]]], object]


class Outcome[Result](dict[str, Result]):
    """Results by utterance id. It stays empty when they were written out, so that memory does not grow.

    `skipped` gives the reason for each utterance that failed, and `str()` the closing summary.
    """

    def __init__(self, verb: str, corpus: Corpus):
        super().__init__()
        self.verb, self.done, self.skipped = verb, 0, corpus.skipped
        self.notes: list[str] = []

    def gather(self, results: Iterable[tuple[Utterance, Result]], write: Writer[Result] | None) -> Self:
        (write or self.update)(self._counted(results))
        return self

    def _counted(self, results: Iterable[tuple[Utterance, Result]]) -> Iterator[tuple[str, Result]]:
        for utterance, result in results:
            self.done += 1
            yield utterance.id, result

    def __str__(self) -> str:
        return "; ".join([f"{self.verb} {self.done} utterances, skipped {len(self.skipped)}", *self.notes])
