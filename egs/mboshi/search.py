"""Measure `search`: how many occurrences of the long words of some parts it finds, at a precision of 70%.

A hit is right if its recording has an occurrence of that word which no better hit has claimed. Tones are not phones
here, so words are told apart by their phones, unless --tones.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from xlingual.tools import api
from xlingual.tools.search import search

LEAST_PHONES = 5
PRECISION = 0.7


def recall(hits: list[tuple[object, str]], said: Counter[tuple[object, str]]) -> float:
    """The best at the wanted precision, for (word, recording) from the best hit down."""
    left = said.copy()
    right = []
    for hit in hits:
        right.append(left[hit] > 0)
        left[hit] -= 1
    found = np.cumsum(right)
    return found[found >= PRECISION * np.arange(1, len(found) + 1)].max(initial=0) / said.total()


def measure(model: Path, corpus: Path, parts: list[str], tones: bool) -> float:
    lexicon = api.read_lexicon(corpus / "lexicon.txt")
    speech = [api.read_corpus(corpus / part, lexicon) for part in parts]
    utterances = [utterance for part in speech for utterance in part.utterances]
    phones = {word: ways[0].phones for word, ways in lexicon.entries.items() if len(ways[0].phones) >= LEAST_PHONES}
    kind = {word: word for word in phones} if tones else phones
    said = Counter((kind[word], u.id) for u in utterances for word in u.words if word in kind)
    words = {kind[word]: word for u in utterances for word in u.words if word in kind}
    hits = search(model, speech[0].subset(utterances), words=words.values())
    print(f"{len(words)} words, {said.total()} occurrences; {hits}")
    return recall([(kind[hit.word], hit.recording) for hit in hits], said)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="what prepare.py wrote")
    parser.add_argument("--parts", nargs="+", default=["dev", "test"])
    parser.add_argument("--tones", action="store_true")
    print(f"{measure(**vars(parser.parse_args())):.1%} are found at a precision of {PRECISION:.0%}")
