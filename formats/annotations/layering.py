"""Adding our words and phones to the tiers that the user has, of which nothing is lost."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, count
from typing import NamedTuple

from xlingual.corpus.anchors import Row
from xlingual.formats.annotations.corrections import anchors_of, digest, machine_rows
from xlingual.formats.annotations.document import Document, Layer, Marks, Voice, in_lanes
from xlingual.formats.annotations.placement import Annotated, Part
from xlingual.formats.annotations.textgrid import confidence_tier, tier_rows, without_overlaps
from xlingual.formats.annotations.tiers import tier_name
from xlingual.formats.annotations.voices import marked_voices
from xlingual.lang.phones import is_silence


class Style(NamedTuple):
    """The `digits` of a second that a format keeps, whether it labels `pauses`, and the `level` that was asked for."""

    digits: int
    pauses: bool
    level: str


def with_alignments(document: Document, parts: Sequence[Part], style: Style) -> Document:
    """Utterances that come from no tier get one, and the words and phones of each go right below it."""
    own: dict[Voice, list[Part]] = {}
    loose = []
    for part in parts:
        voice = part.utterance.voice if isinstance(part.utterance, Annotated) else None
        if voice and voice.text in document.by_name:
            own.setdefault(voice, []).append(part)
        elif part.text:
            loose.append((part.speaker, part))
    lanes = list(in_lanes(loose, lambda part: (part.start, part.end)))
    prefixes = {voice: voice.speaker or voice.text for voice in own}
    draft = _Draft(document, style)
    for speaker, lane, utterances in lanes:
        name = draft.free_name(tier_name(lane if len(lanes) > 1 else "", "utterances"))
        rows = without_overlaps(draft.rounded(Row(part.start, part.end, part.text)) for part in utterances)
        draft.put(Layer(name, rows, speaker=speaker))
        own[Voice(speaker, name)] = utterances
        prefixes[Voice(speaker, name)] = lane
    for voice, utterances in own.items():
        draft.add(voice, utterances, prefixes[voice] if len(own) > 1 else "")
    return draft.marked()


class _Spans:
    """Stretches of time, to be asked about many rows."""

    def __init__(self, spans: Iterable[tuple[float, float]]):
        ordered = sorted(spans)
        self._starts = [start for start, _ in ordered]
        self._reaches = list(accumulate((end for _, end in ordered), max))

    def _reach(self, before: float) -> float:
        index = bisect_left(self._starts, before)
        return self._reaches[index - 1] if index else -1.0

    def overlap(self, row: Row) -> bool:
        return self._reach(row.end - 1e-7) > row.start + 1e-7

    def contain(self, row: Row) -> bool:
        return self._reach(row.start + 1e-7) >= row.end - 1e-7


class _Draft:
    def __init__(self, document: Document, style: Style):
        self.document = document
        self.style = style
        self.voices = {voice.text: voice for voice in marked_voices(document)}
        self.digests = set(document.marks.digests)
        # A boundary that the file has keeps all its digits.
        self._exact = {self._round(t): t for layer in document.layers for row in layer.rows for t in row[:2]}

    def _round(self, time: float) -> float:
        return round(time + 1e-9, self.style.digits)  # a half goes the same way after times were shifted and back

    def rounded(self, row: Row) -> Row:
        start, end = (self._exact.get(time, time) for time in map(self._round, row[:2]))
        return Row(start, end, row.label)

    def free_name(self, name: str) -> str:
        taken = {name for layer in self.document.layers for name in (layer.name, layer.title)}
        names = (name if n == 0 else f"{name} (aligned{f' {n}' if n > 1 else ''})" for n in count())
        return next(name for name in names if name not in taken)

    def put(self, layer: Layer, after: str | None = None) -> None:
        """In place of the layer of its name; or else `after` one and all that depends on it; or else last."""
        layers = list(self.document.layers)
        names = [each.name for each in layers]
        if layer.name in names:
            layers[names.index(layer.name)] = layer
        else:
            family = (index for index, name in enumerate(names) if after in (name, *self.document.ancestors(name)))
            layers.insert(max(family, default=len(names)) + 1, layer)
        self.document = replace(self.document, layers=layers)

    def add(self, voice: Voice, parts: Sequence[Part], prefix: str) -> None:
        machine = machine_rows(self.document, voice)
        by_hand = {anchor.head for anchor in anchors_of(self.document, voice) if anchor.head not in machine}
        parts = sorted(parts, key=lambda part: part.start)
        fresh = {role: rows for role in ("words", "phones") if (rows := self._rows(parts, role)) is not None}
        sure = self._rows(parts, self._judged(voice, parts), confidences=True)
        if sure is not None or voice.confidence:
            fresh["confidence"] = sure or []
        merged = self._merged(voice, parts, fresh, machine)
        if merged is None:
            voice = Voice(voice.speaker, voice.text)
            merged = {role: rows for role, rows in fresh.items() if rows}
        last = voice.text
        for role, rows in merged.items():
            if name := getattr(voice, role):
                self.put(self.document.by_name[name]._replace(rows=rows))
            else:
                name = self.free_name(tier_name(prefix, role))
                self.put(self._new_layer(name, role, rows, voice), last)
                voice = voice._replace(**{role: name})
            last = name
        if self.style.level == "state" and (rows := self._rows(parts, "states")):
            self.put(Layer(self.free_name(tier_name(prefix, "states")), rows), last)
        self.voices[voice.text] = voice
        self.digests |= {digest(anchor) for anchor in anchors_of(self.document, voice) if anchor.head not in by_hand}

    def _judged(self, voice: Voice, parts: Sequence[Part]) -> str:
        """The level whose confidences are shown. In ELAN their tier is tied to the one that it was made for."""
        if voice.confidence and (parent := self.document.by_name[voice.confidence].parent):
            return "words" if parent == voice.words else "phones"
        of_phones = any(part.alignment.phones and part.alignment.phones.confidences is not None for part in parts)
        return "phones" if of_phones and self.style.level != "word" else "words"

    def _rows(self, parts: Sequence[Part], role: str, *, confidences: bool = False) -> list[Row] | None:
        tiers = (getattr(part.alignment, role) for part in parts)
        pairs = zip(parts, map(confidence_tier, tiers) if confidences else tiers, strict=True)
        found = [(part, tier) for part, tier in pairs if tier is not None]
        inside = (Row(max(r.start, p.start), min(r.end, p.end), r.label) for p, tier in found for r in tier_rows(tier))
        rows = without_overlaps(map(self.rounded, inside))
        pauses = self.style.pauses or role != "phones"
        return [row for row in rows if pauses or not is_silence(row.label)] if found else None

    def _merged(
        self, voice: Voice, parts: Sequence[Part], fresh: dict[str, list[Row]], machine: set[Row]
    ) -> dict[str, list[Row]] | None:
        """The voice's own tiers with the `fresh` rows in them. None if that would cost a row of the user's."""
        spans = {part: self.rounded(Row(part.start, part.end, "")) for part in parts}
        aligned = _Spans(span[:2] for span in spans.values())
        corrected = _Spans(span[:2] for part, span in spans.items() if part.utterance and part.utterance.plan)

        def stays(row: Row, role: str) -> bool:
            if not aligned.overlap(row):
                return True
            if role == "confidence" or row in machine or not row.label.strip():
                return False
            return corrected.overlap(row) or not is_silence(row.label)

        merged: dict[str, list[Row]] = {}
        for role, rows in fresh.items():
            layer = self.document.by_name.get(name) if (name := getattr(voice, role)) else None
            if layer is None:
                merged[role] = rows
                continue
            kept = [row for row in layer.rows if stays(row, role)]
            added = sorted(set(rows) - set(kept))
            spoken = [row for row in added if not is_silence(row.label)]
            taken = _Spans(row[:2] for row in kept if row.label.strip() and not is_silence(row.label))
            if any(map(taken.overlap, spoken)) or (added and layer.form == "parts"):
                return None
            is_below_words = layer.parent == voice.words and "words" in merged
            above = _Spans(row[:2] for row in (merged["words"] if is_below_words else self.document.rows(layer.parent)))
            if layer.parent and role != "confidence" and not all(map(above.contain, spoken)):
                return None
            merged[role] = without_overlaps(sorted(kept + added, key=lambda row: row.start))
        return merged

    def _new_layer(self, name: str, role: str, rows: list[Row], voice: Voice) -> Layer:
        """Its parent is the nearest tier that has times of its own, and room for all its rows."""
        layer = Layer(name, rows, speaker=voice.speaker)
        if role == "confidence":
            for parent in filter(None, [voice.phones, voice.words]):
                if {row[:2] for row in rows} <= {row[:2] for row in self.document.rows(parent)}:
                    return layer._replace(form="symbolic", parent=parent)
        for parent in filter(None, [voice.words, voice.text, *self.document.ancestors(voice.text)]):
            above = self.document.by_name.get(parent)
            if above and above.form != "symbolic" and all(map(_Spans(r[:2] for r in above.filled).contain, rows)):
                return layer._replace(parent=parent)
        return layer

    def marked(self) -> Document:
        """A file of words and phones alone needs no marks: all in it is kept."""
        voices = list(self.voices.values())
        present = {digest(anchor) for voice in voices for anchor in anchors_of(self.document, voice)}
        needed = any(voice.text not in (voice.words, voice.phones) for voice in voices)
        return replace(self.document, marks=Marks(voices, frozenset(self.digests & present)) if needed else Marks())
