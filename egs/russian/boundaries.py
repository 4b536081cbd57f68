"""Print the error of phone onsets against the corpus's time labels, for utterances and for long recordings.

DATA is a folder from prepare.py. WORK receives the joined recordings, the models and the alignments.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import soundfile
from run import accuracy

from xlingual.corpus import Utterance
from xlingual.lang.phones import is_speech
from xlingual.tools import api
from xlingual.tools.demo import DATA as DEMO_DATA

RATE = 16000
PARTS = ("utterances", "hour", "training")


def onsets(path: Path) -> dict[str, np.ndarray]:
    tiers = {key: alignment.phones for key, alignment in api.read_alignments(path).items()}
    return {key: tier.starts[list(map(is_speech, tier.labels))] for key, tier in tiers.items()}


def xlingual(*arguments: object) -> str:
    """Run a command on one thread, and give its CPU time and its peak memory as cells."""
    process = subprocess.Popen([sys.executable, "-m", "xlingual.tools", *map(str, arguments), "--jobs=1", "--quiet"])
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    if status:
        raise SystemExit(f"xlingual {arguments[0]} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss >> (20 if sys.platform == 'darwin' else 10)}"


def write_recording(path: Path, utterances: Sequence[Utterance]) -> dict[str, float]:
    """Join the utterances, with their transcript beside them. Returns where each begins."""
    path.parent.mkdir(parents=True, exist_ok=True)
    starts = {}
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for utterance in utterances:
            starts[utterance.id] = file.frames / RATE
            file.write(utterance.signal.samples(RATE)[0].clip(-32768, 32767).astype(np.int16))
    path.with_suffix(".txt").write_text("".join(" ".join(u.words) + "\n" for u in utterances), encoding="utf-8")
    return starts


def measure(name: str, data: Path, out: Path, reference: Mapping[str, np.ndarray], *options: object) -> None:
    cost, found = xlingual("align", "--data", data, "--out", out, *options), onsets(out)
    errors = 1000 * np.abs(np.concatenate([found[key] - times for key, times in reference.items()]))
    print(f"| {name} | {errors.mean():.2f} | {100 * np.mean(errors <= 20 + 1e-6):.1f} | {cost} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--source", type=Path, action="append", metavar="DIR", help="default: those of the demo")
    parser.add_argument("--only", choices=PARTS, action="append", help="default: all")
    parser.add_argument("--train", default="train_2m", help="the folder to transfer on; default: %(default)s")
    parser.add_argument("--long-train", default="train_10m", help="to join into two recordings; default: %(default)s")
    parser.add_argument("--test", default="test", help="default: %(default)s")
    parser.add_argument("--minutes", type=float, default=60, help="of `train` to join; default: %(default)s")
    arguments = parser.parse_args()
    data, work, parts = arguments.data, arguments.work, arguments.only or PARTS
    lexicon, test = f"--lexicon={data / 'lexicon.txt'}", data / arguments.test
    sources = [f"--source={path}" for path in arguments.source or sorted((DEMO_DATA / "sources").iterdir())]
    labels = onsets(test / "ref.ctm")

    print("| Alignment | Mean error, ms | Within 20 ms, % | CPU, s | Memory, MB |\n|---|---|---|---|---|")
    xlingual("transfer", *sources, lexicon, "--data", data / arguments.train, "--out", work / "model")
    model = [lexicon, "--model", work / "model"]
    if "utterances" in parts:
        measure("Utterances, CTM", test, work / "refined.ctm", labels, *model)
        measure("Utterances, CTM with `--no-refine`", test, work / "plain.ctm", labels, *model, "--no-refine")
        measure("Utterances, TextGrids", test, work / "grids", labels, *model)
    if "hour" in parts:
        corpus = api.read_corpus(data / "train")
        chosen, own = corpus.sample(60 * arguments.minutes), onsets(data / "train" / "ref.ctm")
        starts = write_recording(work / "joined" / "all.wav", chosen)
        for utterance in chosen:
            write_recording(work / "apart" / f"{utterance.id}.wav", [utterance])
        apart, joined = {key: own[key] for key in starts}, np.concatenate([own[k] + t for k, t in starts.items()])
        for kind, name in (("CTM", "long.ctm"), ("TextGrids", "long")):
            title = f"{arguments.minutes:g} minutes"
            measure(f"{title} one by one, {kind}", work / "apart", work / name, apart, *model)
            measure(f"{title} joined, {kind}", work / "joined", work / name, {"all": joined}, *model)
        measure(f"{title} joined, `--no-cut`", work / "joined", work / "long.ctm", {"all": joined}, *model, "--no-cut")
    if "training" in parts:
        utterances = api.read_corpus(data / arguments.long_train).utterances
        write_recording(work / "halves" / "first.wav", utterances[: len(utterances) // 2])
        write_recording(work / "halves" / "second.wav", utterances[len(utterances) // 2 :])
        given = {"utterances": data / arguments.long_train, "halves": work / "halves"}
        for name, speech in given.items():
            xlingual("transfer", *sources, lexicon, "--data", speech, "--out", work / f"from-{name}")
            title = f"TextGrids, model from `{arguments.long_train}` in {name}"
            measure(title, test, work / "grids", labels, lexicon, "--model", work / f"from-{name}")
        # Last, since a child's peak memory counts that of this process.
        for name in given:
            print(f"\nPhone accuracy from {name}: {accuracy(api.read_model(work / f'from-{name}'), data):.1f}%")


if __name__ == "__main__":
    main()
