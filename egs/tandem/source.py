"""Train a phonological extractor on the speech of the built-in source, as egs/source/prepare.py lays it out.

Each language is aligned by the built-in source, so the targets are model-labelled.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from xlingual.corpus import Corpus
from xlingual.formats.encoders import DEFAULT_ENCODER
from xlingual.tools import api


def build(speech, out, languages, seconds, encoder):
    utterances, alignments = [], {}
    for language in languages:
        corpus = api.read_corpus(speech / language, speech / language / "lexicon.txt")
        corpus = corpus.subset(replace(u, id=f"{language}-{u.id}") for u in corpus.sample(seconds))
        alignments |= api.align(None, corpus)
        utterances += corpus.utterances
    print(api.mpcca_train(Corpus(tuple(utterances)), alignment=alignments, encoder=encoder, out=out))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, metavar="SPEECH")
    parser.add_argument("out", type=Path, metavar="EXTRACTOR")
    parser.add_argument("--languages", nargs="+", default=["en-us", "es-419", "fr", "it", "bg", "el"])
    parser.add_argument("--seconds", type=float, default=100, help="of each language; default: %(default)s")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="or none; default: %(default)s")
    build(**vars(parser.parse_args()))
