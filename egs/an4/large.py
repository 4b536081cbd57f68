"""A large task on AN4's speech: its words among 50,000 of CMUdict, under an n-gram of its text and of random text.

The random text draws its words by Zipf's law. It gives the search the size of a real task, but not its error rate.
"""

import argparse
import re
from pathlib import Path

import numpy as np

from xlingual.formats.arpa import write_arpa
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.formats.lexicon import read_lexicon
from xlingual.lang.backoff import kneser_ney
from xlingual.lang.ngram import TextCounts

WORDS = 50_000
SENTENCE = 10  # words


def make(corpus: Path, cmudict: Path, out: Path, order: int, tokens: int) -> None:
    rng = np.random.default_rng(0)
    own = read_lexicon(corpus / "lexicon.txt")
    more = {}
    for line in cmudict.read_text(encoding="utf-8").upper().splitlines():
        word, *phones = re.sub(r"(?<=[A-Z])[012]\b", "", line).split()
        if word.isalpha() and word not in own.entries and own.phones.issuperset(phones):
            more[word] = phones
    words = rng.permutation(list(more))[: WORDS - len(own.entries)]
    chances = 1 / np.arange(1, len(words) + 1)
    text = rng.choice(words, (tokens // SENTENCE, SENTENCE), p=chances / chances.sum()).tolist()
    text += list(read_transcripts(corpus / "train/text").values()) * max(tokens // 20_000, 1)

    out.mkdir(parents=True, exist_ok=True)
    rows = [[word, *way.phones] for word, ways in own.entries.items() for way in ways]
    rows += [[word, *more[word]] for word in words]
    (out / "lexicon.txt").write_text("".join(f"{' '.join(row)}\n" for row in rows))
    language = kneser_ney(TextCounts.of(text, order), (row[0] for row in rows))
    write_arpa(out / "lm.arpa", language)
    print("n-grams:", *(len(own.ngrams) for own in language.orders))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS", help="what prepare.py wrote")
    parser.add_argument("cmudict", type=Path, metavar="CMUDICT", help="cmudict.dict of github.com/cmusphinx/cmudict")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--order", type=int, default=2)
    parser.add_argument("--tokens", type=int, default=200_000, help="of random text")
    make(**vars(parser.parse_args()))
