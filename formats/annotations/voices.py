"""Which tiers of a file are its transcripts, and which hold their words and phones."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xlingual.errors import FormatError, some
from xlingual.formats.annotations.document import Document, Layer, Voice
from xlingual.formats.annotations.tiers import kind_and_speaker
from xlingual.lang.spelling import WORD_BREAK, bare

_PARTS = ("word", "phone")

logger = logging.getLogger("xlingual")


class _Known(NamedTuple):
    kind: str | None
    speaker: str
    layer: Layer


def voices_of(document: Document, words: bool, chosen: Sequence[str] = ()) -> list[Voice]:
    """In the order of their tiers. `words` says whether words are wanted, or phones.

    A tier that is `chosen` is a transcript and no more, whatever its name.
    """
    every = _known(document)
    filled = [known for known in every if known.layer.filled]
    marked = {voice.text: voice for voice in marked_voices(document)}
    listed = some((repr(known.layer.title or known.layer.name) for known in every), 20) or "none"
    if chosen:
        texts = [known for known in every if known.layer.name in chosen or known.layer.title in chosen]
        if not texts:
            problem = f"it has no tier called {some(map(repr, chosen))}; its interval tiers: {listed}"
            raise FormatError(document.source, problem)
    elif (found := _beside_marked(filled, marked) if marked else _transcripts(document, filled, words)) is None:
        advice = "name each with --tier, or call it `SPEAKER - text`"
        problem = f"cannot tell which tiers are transcripts; {advice}. Its interval tiers: {listed}"
        raise FormatError(document.source, problem)
    else:
        texts = found
        _name_other_speakers(document, filled, texts)
    return [marked.get(text.layer.name) or _voice(document, text, every, texts, bool(chosen)) for text in texts]


def marked_voices(document: Document) -> list[Voice]:
    """Those that we wrote. A tier that has been renamed or removed since is the user's."""

    def present(name: str) -> str:
        return name if name in document.by_name else ""

    voices = (Voice(voice.speaker, *map(present, voice[1:])) for voice in document.marks.voices)
    return [voice for voice in voices if voice.text]


def _known(document: Document) -> list[_Known]:
    """In ELAN a speaker is a tier's participant, and holds for the tiers below it."""
    layers = [layer for layer in document.layers if layer.form != "points"]
    named = {layer.name: kind_and_speaker(layer.title or layer.name) for layer in layers}
    divided = {above for name, (kind, _) in named.items() if kind in _PARTS for above in document.ancestors(name)}
    every = []
    for layer in layers:
        kind = named[layer.name][0]
        if kind is None and kind_and_speaker(layer.style)[0] == "other":
            kind = "other"
        elif kind is None and layer.name in divided:
            kind = "utterance"
        line = [layer.name, *(name for name in document.ancestors(layer.name) if name in named)]
        # Below a tier of references, the transcript may be the first to name its speaker.
        namers = [line[-1], *line[:1] * (kind == "utterance" and named[line[-1]][0] == "other")]
        speakers = [*(document.by_name[name].speaker for name in line), *(named[name][1] for name in namers)]
        speaker = next(filter(None, speakers), "")
        every.append(_Known(kind, speaker, layer))
    return every


def _beside_marked(tiers: Sequence[_Known], marked: dict[str, Voice]) -> list[_Known]:
    """A speaker may have been added since."""
    ours = {name for voice in marked.values() for name in voice[1:]}
    speakers = {"", *(known.speaker for known in tiers if known.layer.name in marked)}
    return [
        known
        for known in tiers
        if known.layer.name in marked
        or (known.kind == "utterance" and known.speaker not in speakers and known.layer.name not in ours)
    ]


def _transcripts(document: Document, tiers: Sequence[_Known], words: bool) -> list[_Known] | None:
    """Each speaker's transcript; None if that is unclear."""
    spoken = {known.layer.name for known in tiers if known.kind in (None, "utterance")}
    order = ("utterance", "word", "phone") if words else ("phone", "utterance", "word")
    speakers: dict[str, _Known] = {}
    for kind in order:
        own = [known for known in tiers if known.kind == kind and known.speaker not in speakers]
        if len({known.speaker for known in own}) < len(own):
            return None
        speakers |= {known.speaker: known for known in own}
    others = [k for k in tiers if k.kind is None and spoken.isdisjoint(document.ancestors(k.layer.name))]
    if speakers and (not words or any(known.kind in order[:2] for known in tiers) or not others):
        return [known for known in tiers if speakers.get(known.speaker) is known]
    return others if len(others) < 2 or _take_turns(others) else None


def _name_other_speakers(document: Document, tiers: Sequence[_Known], taken: Sequence[_Known]) -> None:
    for known in tiers:
        unread = known.kind is None and not any(known is other for other in taken)
        if unread and taken and _take_turns([*taken, known]):
            message = "%s: the tier %r is not read; if it is a speaker, name each tier with --tier"
            logger.warning(message, document.source, known.layer.name)


def _take_turns(tiers: Sequence[_Known]) -> bool:
    """Speakers seldom talk at once, while a translation or a gloss lies on top of what it is about."""
    spoken = [known.layer.filled for known in tiers]
    starts, ends = np.array(sorted((row.start, row.end) for rows in spoken for row in rows)).T
    shared = np.maximum(np.minimum(np.maximum.accumulate(ends)[:-1], ends[1:]) - starts[1:], 0).sum()
    return bool(shared <= 0.4 * min(sum(row.end - row.start for row in rows) for rows in spoken))


def _voice(document: Document, text: _Known, every: Sequence[_Known], texts: Sequence[_Known], chosen: bool) -> Voice:
    """A file that we did not write may have words and phones that a person placed."""
    voice = Voice(text.speaker, text.layer.name)
    if chosen and text.kind in _PARTS:
        return voice
    own = [
        known
        for known in every
        if known.layer.form != "symbolic" and (known.speaker == text.speaker or (len(texts) == 1 and not known.speaker))
    ]
    said = {bare(token) for row in text.layer.rows for token in row.label.split()}

    def first(kind: str) -> Layer | None:
        return next((known.layer for known in own if known.kind == kind and has_single_labels(known.layer)), None)

    if (words := first("word")) and 2 * sum(bare(row.label) in said for row in words.filled) >= len(words.filled):
        voice = voice._replace(words=words.name)
    if phones := first("phone"):
        voice = voice._replace(phones=phones.name)
    for known in own:
        is_ours = known.layer.name.endswith("confidence") and voice.phones
        if is_ours and all(re.fullmatch(r"[01]\.\d\d", row.label) for row in known.layer.filled):
            return voice._replace(confidence=known.layer.name)
    return voice


def has_single_labels(layer: Layer) -> bool:
    filled = layer.filled
    return sum(len(row.label.replace(WORD_BREAK, " ").split()) > 1 for row in filled) <= len(filled) / 5
