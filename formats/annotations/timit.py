"""TIMIT as it is distributed, with the phone sets of Lee and Hon (1989): 48 to train and 39 to score."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from xlingual.alignment import Alignment, Tier
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError
from xlingual.formats.audio.recording import Recording
from xlingual.formats.audio.survey import survey
from xlingual.formats.files.reading import PathLike, note_input, read_lines

SAMPLE_RATE = 16000
CORE_SPEAKERS = (
    *("mdab0", "mwbt0", "felc0", "mtas1", "mwew0", "fpas0", "mjmp0", "mlnt0", "fpkt0", "mlll0", "mtls0", "fjlm0"),
    *("mbpm0", "mklt0", "fnlp0", "mcmj0", "mjdh0", "fmgd0", "mgrt0", "mnjm0", "fdhc0", "mjln0", "mpam0", "fmld0"),
)
GLOTTAL_STOP = "q"  # in neither set
TO_48 = {
    **{"ax-h": "ax", "axr": "er", "em": "m", "eng": "ng", "hv": "hh", "nx": "n", "ux": "uw", "h#": "sil", "pau": "sil"},
    **{"pcl": "cl", "tcl": "cl", "kcl": "cl", "bcl": "vcl", "dcl": "vcl", "gcl": "vcl"},
}
TO_39 = {"ao": "aa", "ax": "ah", "ix": "ih", "el": "l", "en": "n", "zh": "sh", "cl": "sil", "vcl": "sil", "epi": "sil"}


class Timit(NamedTuple):
    """`test` is the core test set, and `dev` the other speakers of the folder TEST. Ids are `speaker_sentence`."""

    train: Corpus
    dev: Corpus
    test: Corpus
    alignments: dict[str, Alignment]


def read_timit(folder: PathLike) -> Timit:
    """Names may be in either case. The two SA sentences, which every speaker reads, are left out."""
    root = note_input(folder)
    files = {path.relative_to(root).as_posix().lower(): path for path in root.rglob("[!.]*")}
    parts: dict[str, list[Utterance]] = {"train": [], "dev": [], "test": []}
    alignments = {}
    for name, path in sorted(files.items()):
        labels = Path(name)
        part = next((folder for folder in reversed(labels.parts) if folder in ("train", "test")), None)
        if labels.suffix != ".phn" or labels.stem.startswith("sa") or part is None:
            continue
        speaker, key = labels.parent.name, f"{labels.parent.name}_{labels.stem}"
        if (audio := files.get(labels.with_suffix(".wav").as_posix())) is None:
            raise FormatError(path, "has no .wav file beside it")
        if key in alignments:
            raise FormatError(path, f"{root} holds {key} twice; give the folder of one copy")
        tier = read_phn(path)
        alignments[key] = Alignment(tier)
        part = "dev" if part == "test" and speaker not in CORE_SPEAKERS else part
        parts[part].append(Utterance(key, Recording(str(audio)), tuple(tier.labels), speaker, key))
    if not parts["train"] or not parts["test"]:
        raise FormatError(root, "expected .phn files under TRAIN, and under TEST for speakers of the core test set")
    survey(utterance for part in parts.values() for utterance in part)
    train, dev, test = (Corpus(tuple(utterances)) for utterances in parts.values())
    return Timit(train, dev, test, alignments)


def read_phn(path: PathLike) -> Tier:
    """Lines of `first end phone`, counted in samples. The phones are folded to the set of 48."""
    labels, samples = [], []
    for number, line in read_lines(path):
        *times, phone = line.split()
        whole = len(times) == 2 and all(time.isdecimal() and len(time) < 12 for time in times)
        if not whole or int(times[0]) > int(times[1]):
            raise FormatError(path, f"expected a first sample, a later one and a phone, found {line[:60]!r}", number)
        if (phone := phone.lower()) != GLOTTAL_STOP:
            labels.append(TO_48.get(phone, phone))
            samples.append(list(map(int, times)))
    if not labels:
        raise FormatError(path, "holds no phones")
    starts, ends = np.array(samples).T / SAMPLE_RATE
    return Tier(labels, starts, ends).select(np.argsort(starts, kind="stable"))
