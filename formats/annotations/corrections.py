"""Telling the words and phones that a person placed from those that we did.

A file of ours has a digest of each word with its phones. Whatever does not match one is a person's.
"""

import hashlib
import logging
from base64 import b64encode
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import pairwise

from xlingual.corpus.anchors import Anchor, Plan, Row
from xlingual.formats.annotations.document import Document, Voice
from xlingual.lang.lexicon import Lexicon
from xlingual.lang.phones import SPOKEN_NOISE, is_silence
from xlingual.lang.spelling import bare

_REACH = 0.1  # seconds from a word, within which a phone is its own

logger = logging.getLogger("xlingual")


def anchors_of(document: Document, voice: Voice) -> list[Anchor]:
    """Each word with its phones; in a voice without words, each phone."""
    sure = {row[:2]: row.label for row in document.rows(voice.confidence)}
    phones = [row for row in document.rows(voice.phones) if not is_silence(row.label.strip())]
    words = [row for row in document.rows(voice.words) if row.label.strip()]

    def anchor(word: Row | None, own: Sequence[Row]) -> Anchor:
        return Anchor(word, tuple(own), tuple(_confidence(sure.get(row[:2], "")) for row in own))

    if not voice.words:
        return [anchor(None, [phone]) for phone in phones]
    borders = [(before.end + after.start) / 2 for before, after in pairwise(words)]
    groups: list[list[Row]] = [[] for _ in words]
    for phone in phones if words else ():
        index = bisect_left(borders, phone.middle)
        if words[index].start - _REACH <= phone.middle <= words[index].end + _REACH:
            groups[index].append(phone)
    return list(map(anchor, words, groups, strict=False))


def _confidence(label: str) -> float:
    """A phone that has none of ours was placed by a person."""
    return min(float(label), 1.0) if label.replace(".", "", 1).isdecimal() else 1.0


def digest(anchor: Anchor) -> str:
    text = "".join(f"{row.start:.3f} {row.end:.3f} {row.label}\n" for row in anchor.rows)
    return b64encode(hashlib.sha256(text.encode()).digest()).decode()[:7]


def machine_rows(document: Document, voice: Voice) -> set[Row]:
    """The words and phones that are as we left them. One on which the user has hung a gloss is the user's."""
    if not document.marks.digests:
        return set()
    below = (layer for layer in document.layers if layer.name not in voice[1:])
    hung = (layer for layer in below if {voice.words, voice.phones} & set(document.ancestors(layer.name)))
    glosses = sorted(row.middle for layer in hung for row in layer.rows)
    return {
        row
        for anchor in anchors_of(document, voice)
        if digest(anchor) in document.marks.digests
        and bisect_left(glosses, anchor.start) == bisect_left(glosses, anchor.end)
        for row in anchor.rows
    }


class Corrections:
    """What a person placed in one voice of a file. Without a `lexicon` only its phones count."""

    def __init__(self, document: Document, voice: Voice, lexicon: Lexicon | None):
        self._source = document.source
        self._lexicon = lexicon
        self._machine = machine_rows(document, voice)
        if lexicon is None:
            self._anchors = anchors_of(document, voice._replace(words=""))
        else:
            every = anchors_of(document, voice) if voice.words else []
            self._anchors = [anchor for anchor in every if not lexicon.is_pause(anchor.head.label.strip())]
        self._middles = [anchor.head.middle for anchor in self._anchors]

    def plan(self, tokens: Sequence[str], start: float, end: float) -> Plan:
        """For an utterance with this transcript. It is empty if a person has placed nothing in it.

        Where text and tier agree, all stays, since the person has seen it. Where they differ, our words give way to
        the text, and the text to the person's words.
        """
        anchors = self._anchors[bisect_left(self._middles, start) : bisect_left(self._middles, end)]
        if not any(map(self._is_by_hand, anchors)):
            return ()
        said = self._said(tokens)
        placed_text = " ".join(anchor.head.label for anchor in anchors if not _is_stray(anchor, said))
        if self._keys(self._said(placed_text.split())) == self._keys(said):
            return tuple(anchors)
        labels = [anchor.head.label for anchor in anchors]
        plan: list[Anchor | str] = []
        for _, first, last, begin, stop in SequenceMatcher(None, self._keys(labels), self._keys(said)).get_opcodes():
            placed = anchors[first:last]
            if len(placed) == stop - begin:
                plan += [a if self._is_by_hand(a) else word for a, word in zip(placed, said[begin:stop], strict=True)]
            else:
                plan += placed if any(map(self._is_by_hand, placed)) else said[begin:stop]
        if self._keys(step if isinstance(step, str) else step.head.label for step in plan) != self._keys(said):
            message = "%s: at %.2f s the text differs from what was placed by hand, which is followed"
            logger.warning(message, self._source, start)
        return tuple(plan)

    def _is_by_hand(self, anchor: Anchor) -> bool:
        return not self._machine.issuperset(anchor.rows)

    def _said(self, tokens: Iterable[str]) -> list[str]:
        if self._lexicon is None:
            return [token for token in tokens if not is_silence(token)]
        return [word.spelling for word in self._lexicon.pronounce(list(tokens))]

    def _keys(self, labels: Iterable[str]) -> list[str]:
        return list(map(bare, labels) if self._lexicon else labels)


def _is_stray(anchor: Anchor, said: Sequence[str]) -> bool:
    """Whether it marks a sound that the text has no word for."""
    return [phone.label for phone in anchor.phones] == [SPOKEN_NOISE] and anchor.head.label not in said
