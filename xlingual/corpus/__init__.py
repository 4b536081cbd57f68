"""Utterances with their transcripts, and their frames under a front end."""

from xlingual.corpus.utterances import Corpus, Utterance

__all__ = ["Corpus", "Utterance"]
