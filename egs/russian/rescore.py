"""Print what `gpdm rescore` does to phone accuracy, as a Markdown table.

Each DATA is a folder from prepare.py: Russian, Czech or Mboshi. The recogniser is the default `transfer` model,
decoding under a bigram of all the training text, tuned on dev. The scorer learns from the recogniser's alignment of
the same speech. Each gain has a 95% interval, from a paired bootstrap over utterances.
"""

import argparse
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from xlingual.alignment import Alignment
from xlingual.formats.encoders import DEFAULT_ENCODER
from xlingual.formats.kaldi.data import read_transcripts
from xlingual.lang.accuracy import count_errors, without_silence
from xlingual.tools import api
from xlingual.tools.gpdm import gpdm_rescore, gpdm_train

COLUMNS = ("Data", "Before", "Same bigram", "Same bigram, `--keep-times`", "Trigram")


def mistakes(folder: Path, heard: Mapping[str, Alignment]) -> np.ndarray:
    """The errors and the labels of each utterance."""
    rows = []
    for key, reference in read_transcripts(folder / "phone_text").items():
        labels = heard[key].phones.labels if key in heard else ()
        errors = count_errors(without_silence(reference), without_silence(labels))
        rows.append((errors.substitutions + errors.deletions + errors.insertions, errors.labels))
    return np.array(rows).T


def gain(before: np.ndarray, after: np.ndarray) -> str:
    saved, labels = before[0] - after[0], before[1]
    draws = np.random.default_rng(0).integers(len(saved), size=(2000, len(saved)))
    low, high = np.percentile(100 * saved[draws].sum(axis=1) / labels[draws].sum(axis=1), [2.5, 97.5])
    return f"{100 * saved.sum() / labels.sum():+.1f} ({low:.1f} to {high:.1f})"


def cells(data: Path, arguments: argparse.Namespace) -> Iterator[str]:
    speech, lexicon, text = data / arguments.train, data / "lexicon.txt", data / "train" / "phone_text"
    if arguments.flat:
        model = api.train(speech, lexicon).model
    else:
        model = api.transfer(arguments.source or (), speech, lexicon).model
    scorer = gpdm_train(speech, api.align(model, speech, lexicon), encoder=arguments.encoder).model
    dev = api.decode(model, data / "dev", lm_text=text, tune_on=data / "dev")
    test = api.decode(model, data / "test", lm_text=text, weight=dev.weighting.weight, penalty=dev.weighting.penalty)
    before = mistakes(data / "test", test)
    yield f"{100 - 100 * before[0].sum() / before[1].sum():.1f}"
    bigram = {"lm_text": text, "lm_order": 2}
    for options in (bigram, {**bigram, "keep_times": True}, {"lm_text": text}):
        yield gain(before, mistakes(data / "test", gpdm_rescore(scorer, data / "test", test, **options)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    parser.add_argument("--source", type=Path, action="append", metavar="DIR", help="default: the built-in ones")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER, help="the scorer's, or none; default: %(default)s")
    parser.add_argument("--flat", action="store_true", help="recognise with a model from `train`, without sources")
    parser.add_argument("--train", default="train_10m", help="the folder to learn from; default: %(default)s")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()

    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    with api.settings(jobs=arguments.jobs):
        for data in arguments.data:
            print(f"| {data.name} |", " | ".join(cells(data, arguments)), "|", flush=True)


if __name__ == "__main__":
    main()
