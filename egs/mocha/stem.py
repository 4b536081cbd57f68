"""Print mPCCA's errors on real articulography, the public sample of STEM-E2VA, as Markdown tables.

CORPUS is a checkout of github.com/zziqian/STEM-E2VA. It states no licence: share neither it nor a model of it.
Sentences 1 to 12 are trained on and 13 to 16 tested. A cell is RMSE in mm and Pearson's r, means over x and z of
five sensors.
"""

import argparse
from pathlib import Path

from xlingual.corpus import Corpus, Utterance
from xlingual.formats.audio.recording import Recording
from xlingual.formats.encoders import DEFAULT_ENCODER
from xlingual.tools.api import mpcca_evaluate, mpcca_train, settings

SPEAKERS = ("CXY", "JJW", "DPM")  # settings were chosen on the first
READING = {"sensors": ["ul", "ll", "-", "-", "tr", "tm", "tt"], "track_rate": 250}
LAST_TRAINED = 12
ROWS = {name: {"system": name} for name in ("gmm", "no-init", "with-init", "extended")}
ROWS["encoder"] = {"encoder": DEFAULT_ENCODER}


def speech(corpus, speaker, *, test):
    files = sorted((corpus / "wavfiles").glob(f"{speaker}*.wav"))
    chosen = (wav for wav in files if (int(wav.stem[-2:]) > LAST_TRAINED) == test)
    return Corpus(tuple(Utterance(wav.stem, Recording(str(wav))) for wav in chosen))


def train(corpus, speaker, seconds=None, **options):
    data = speech(corpus, speaker, test=False)
    data = data.subset(data.sample(seconds)) if seconds else data
    return mpcca_train(data, corpus / "matfiles", axes=["x", "z"], **READING, **options).model


def cell(corpus, speaker, model, *, silence=False):
    found = mpcca_evaluate(model, speech(corpus, speaker, test=True), corpus / "matfiles", silence=silence, **READING)
    return f"{found.rmse:.2f} / {found.correlation:.3f}"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    corpus, first = arguments.corpus, {}

    with settings(jobs=arguments.jobs):
        print_row("System", *(f"{speaker}, {frames}" for frames in ("all frames", "speech") for speaker in SPEAKERS))
        print_row(*["---"] * 7)
        for row in arguments.rows:
            models = {speaker: train(corpus, speaker, **ROWS[row]) for speaker in SPEAKERS}
            first[row] = models[SPEAKERS[0]]
            print_row(row, *(cell(corpus, *pair, silence=quiet) for quiet in (True, False) for pair in models.items()))
        if "encoder" not in first:
            return
        print()
        print_row("Speaker", f"{SPEAKERS[0]}'s model", "Adapted on a minute", "That minute alone")
        print_row(*["---"] * 4)
        for speaker in SPEAKERS[1:]:
            adapted = train(corpus, speaker, 60, model=first["encoder"])
            alone = train(corpus, speaker, 60, **ROWS["encoder"])
            print_row(speaker, *(cell(corpus, speaker, model) for model in (first["encoder"], adapted, alone)))


if __name__ == "__main__":
    main()
