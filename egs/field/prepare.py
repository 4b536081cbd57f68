"""Lay out the demo's Russian as it might come from the field, for docs/fieldwork.md.

    python egs/field/prepare.py OUT

OUT/recordings has M4A recordings with ELAN files, OUT/new one without, and OUT/letters.tsv explains their spelling.
That spelling is made up. The demo's labels mark no words, so a word is a stretch between pauses.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np

from xlingual.corpus import Utterance
from xlingual.corpus.anchors import Row
from xlingual.formats.annotations.document import Document, Layer
from xlingual.formats.annotations.eaf_writer import write_eaf
from xlingual.tools import api
from xlingual.tools.demo import DATA

RATE = 16000
# Each phone of the demo, as it is spelled and in IPA. An acute accent marks stress.
PLAIN = {letter: (letter, letter) for letter in "pbtdkfvszmnlrjaeiu"} | {"g": ("g", "ɡ"), "h": ("kh", "x")}
SOFT = {2 * name: (f"{letters}'", f"{ipa}ʲ") for name, (letters, ipa) in PLAIN.items() if name not in "jaeiu"}
OTHER = {
    **{"sh": ("sh", "ʂ"), "zh": ("zh", "ʐ"), "ch": ("ch", "t͡ɕ"), "sch": ("shch", "ɕː"), "c": ("c", "t͡s")},
    **{"o": ("o", "o"), "y": ("y", "ɨ"), "ay": ("ë", "ə"), "ae": ("ï", "ɪ"), "ur": ("ü", "ʊ")},
}
PHONES = PLAIN | SOFT | OTHER
LETTERS = {name: letters for name, (letters, _) in PHONES.items()} | {2 * v: f"{v}\u0301" for v in "aeiouy"}


def spelled(utterance: Utterance) -> str:
    words = ("".join(LETTERS[phone] for phone in word.split("_")) for word in utterance.words or ())
    return ", ".join(words).capitalize() + "."


def record(path: Path, utterances: Sequence[Utterance]) -> list[Row]:
    """Join utterances into one recording, and give their times and texts."""
    sounds = [utterance.signal.samples(RATE)[0] for utterance in utterances]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("aac", RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.concatenate(sounds)[None] / np.float32(32768), "fltp", "mono")
        frame.rate = RATE
        frame.pts = 0
        container.mux(stream.encode(frame) + stream.encode(None))
    edges = (np.cumsum([0, *map(len, sounds)]) * 1000 // RATE / 1000).tolist()
    return [Row(*edges[index : index + 2], spelled(utterance)) for index, utterance in enumerate(utterances)]


def main(out: Path) -> None:
    known = api.read_corpus(DATA / "russian/train").utterances
    for name, utterances in {"morning": known[:6], "evening": known[6:]}.items():
        audio = out / "recordings" / f"{name}.m4a"
        rows = record(audio, utterances)
        notes = [row._replace(label="read aloud") for row in rows]
        layers = [Layer("tx@A", rows, speaker="A"), Layer("notes@A", notes, "symbolic", "A", parent="tx@A")]
        write_eaf(audio.with_suffix(".eaf"), Document(layers, audio=audio))
    record(out / "new" / "story.m4a", api.read_corpus(DATA / "russian/dev").utterances[:2])
    lines = ["Grapheme\tIPA", *map("\t".join, PHONES.values())]
    (out / "letters.tsv").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
