"""Print the paper's Table 1, with the extended system beside its three, from your own copy of MOCHA-TIMIT.

Each SPEAKER is a folder of NAME_001.wav, NAME_001.ema and NAME_001.lab, and so on. Utterance n is in fold
(n - 1) mod 5. Silence and breaths are neither trained on nor scored. A cell is RMSE in mm and Pearson's r,
each a mean over the 14 channels and then over the folds.
"""

import argparse
from pathlib import Path

import numpy as np

from xlingual.corpus import Corpus, Utterance
from xlingual.formats.audio.recording import Recording
from xlingual.mpcca import SYSTEMS
from xlingual.tools.api import read_alignments, settings
from xlingual.tools.mpcca import mpcca_evaluate, mpcca_train

FOLDS = 5
CHANNELS = [f"{sensor}_{axis}" for sensor in ("li", "ul", "ll", "tt", "tb", "td", "v") for axis in "xy"]
COLUMNS = ["2", "7", "3", "8", "4", "9", "5", "10", "11", "16", "12", "17", "13", "18"]  # the same, without names
MILLIMETRES = 0.01


def recordings(speaker):
    """Each one whole: here the labels only say what is silence."""
    return Corpus(tuple(Utterance(wav.stem, Recording(str(wav))) for wav in sorted(speaker.glob("*.wav"))))


def fold_of(utterance):
    return (int(utterance.id.rpartition("_")[2]) - 1) % FOLDS


def cell(speaker, system, arguments):
    corpus, labels = recordings(speaker), read_alignments(speaker)
    named = all(name.encode() in min(speaker.glob("*.ema")).read_bytes()[:2000] for name in CHANNELS)
    design = {"system": system, "components": arguments.components, "channels": CHANNELS if named else COLUMNS}
    figures = []
    for fold in arguments.folds:
        training = corpus.subset(u for u in corpus.utterances if fold_of(u) != fold)
        test = corpus.subset(u for u in corpus.utterances if fold_of(u) == fold)
        model = mpcca_train(training, speaker, labels, track_scale=MILLIMETRES, **design).model
        plot = arguments.plots and arguments.plots / f"{speaker.name}-{system}-{fold}.png"
        found = mpcca_evaluate(model, test, speaker, labels, track_scale=MILLIMETRES, plot=plot)
        figures.append((found.rmse, found.correlation))
    return "{:.3f} / {:.3f}".format(*np.mean(figures, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speakers", type=Path, nargs="+", metavar="SPEAKER")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["gmm", "no-init", "with-init", "extended"])
    parser.add_argument("--folds", type=int, nargs="+", choices=range(FOLDS), default=range(FOLDS))
    parser.add_argument("--components", type=int, help="default: 64, and 128 in the extended system")
    parser.add_argument("--plots", type=Path, metavar="DIR", help="draw one test utterance of each fold")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    for speaker in arguments.speakers:
        if not any(speaker.glob("*.ema")):
            parser.error(f"{speaker} holds no .ema files")

    print("| System |", " | ".join(speaker.name for speaker in arguments.speakers), "|")
    print("|---" * (1 + len(arguments.speakers)) + "|")
    with settings(jobs=arguments.jobs):
        for system in arguments.systems:
            print(f"| {system} |", " | ".join(cell(s, system, arguments) for s in arguments.speakers), "|", flush=True)


if __name__ == "__main__":
    main()
