"""Print Table 1 of Park and Yoo's GPDM paper with our rows added: phone classification, % correct, as Markdown.

The speech is Debian's festvox-ru, without its pauses, or a copy of TIMIT (48 phones scored as 39, silence
included). Times are CPU seconds on one thread, without the features.
"""

import argparse
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.formats.annotations import timit
from xlingual.frontend import FrontEnd, standard_front_end
from xlingual.gpdm import Calibrated, Examples, Gpdm, Recipe
from xlingual.gpdm.narrowing import projection
from xlingual.gpdm.segments import columns_of, evenly
from xlingual.tools import api
from xlingual.tools.common.plugin_features import encoder_for

SMALL_SECONDS = 300
TIMIT_DEV_UTTERANCES = 400
# A name, the paper's figure on TIMIT, and how to train.
ROWS = {
    "hmm1": ("HMM, 1 Gaussian", 61.1, Recipe("hmm", gaussians=1)),
    "hmm8": ("HMM, 8 Gaussians", 70.7, Recipe("hmm", gaussians=8)),
    "ldm": ("Linear dynamic model", 63.4, Recipe("ldm")),
    "lin-lin": ("GPDM Lin-Lin", 63.4, Recipe("gpdm", kernels="lin-lin")),
    "lin-rbf": ("GPDM Lin-RBF", 54.7, Recipe("gpdm", kernels="lin-rbf")),
    "rbf-lin": ("GPDM RBF-Lin", 56.2, Recipe("gpdm", kernels="rbf-lin")),
    "rbf-rbf": ("GPDM RBF-RBF", 50.2, Recipe("gpdm", kernels="rbf-rbf")),
    "hmm64": ("HMM, 64 Gaussians", "", Recipe("hmm", gaussians=64)),
    "hmm-full": ("HMM, 16 full Gaussians", "", Recipe("hmm", full=True)),
    "fast": ("Trajectory mixture, `--fast`", "", Recipe(fast=True)),
    "alone": ("Trajectory mixture, `--no-fuse`", "", Recipe(fuse=False)),
    "default": ("Trajectory mixture + HMM (default)", "", Recipe()),
    "network": ("Network", "", Recipe("network")),
}
COLUMNS = ("Model", "Paper, TIMIT", "Plain", "Tuned on dev", "Self-calibrated", "5 min", "Segments/s", "Training, s")


class Task(NamedTuple):
    train: Examples
    dev: Examples | None
    test: Examples
    folding: Mapping[str, str]
    small: Task | None = None  # five minutes

    def accuracy(self, model: Calibrated, scores: np.ndarray | None = None) -> str:
        def folded(phones: tuple[str, ...]) -> np.ndarray:
            return np.array([self.folding.get(phone, phone) for phone in phones])

        best = (model.score(self.test.segments) if scores is None else scores).argmax(axis=1)
        return f"{100 * np.mean(folded(model.phones)[best] == folded(self.test.phones)[self.test.labels]):.1f}"


def read_russian(data: Path) -> timit.Timit:
    """By sorted name, every tenth utterance from the tenth is test, and from the sixth dev.

    These are not the folders of prepare.py, so a model trained on those has seen this test set.
    """
    folders = [data / name for name in ("train", "dev", "test")]
    corpora = list(map(api.read_corpus, folders))
    utterances = sorted((u for corpus in corpora for u in corpus.utterances), key=lambda u: u.id)
    alignments = {key: a for folder in folders for key, a in api.read_alignments(folder / "ref.ctm").items()}
    parts = [u for index, u in enumerate(utterances) if index % 10 not in (5, 9)], utterances[5::10], utterances[9::10]
    return timit.Timit(*map(corpora[0].subset, parts), alignments)


def read_task(data: Path, encoder: str | None = None, width: int = 40) -> Task:
    """An encoder's frames are projected to `width` columns, as the training speech in question suggests."""
    russian = (data / "train" / "ref.ctm").is_file()
    train, dev, test, alignments = read_russian(data) if russian else timit.read_timit(data)
    dev = dev.subset(dev.utterances[row] for row in evenly(len(dev), min(len(dev), TIMIT_DEV_UTTERANCES)))
    count = np.searchsorted(np.cumsum(list(train.durations().values())), SMALL_SECONDS)
    small = train.subset(train.utterances[:count])

    def front_end_for(corpus):
        if encoder is None:
            return standard_front_end()
        wide = FrontEnd(encoder_for(encoder, None, corpus))
        return wide.then(projection(Speech(corpus, wide), alignments, width))

    def examples(front_end, *corpora):
        return [Examples.aligned(Speech(c, front_end), alignments, silence=not russian) if c else None for c in corpora]

    folding = {} if russian else timit.TO_39
    little, heard = examples(front_end_for(small), small, test)
    return Task(*examples(front_end_for(train), train, dev, test), folding, Task(little, None, heard, folding))


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def cells(task: Task, recipe: Recipe) -> Iterator[str]:
    """The paper's model is too slow to calibrate in passing. Five minutes are always self-calibrated."""
    slow = recipe.method == "gpdm"
    recipe = replace(recipe, calibrate=not slow)
    recipe.train(task.test.select(evenly(len(task.test), 20))).score(task.test.segments[:2])  # loads the compiled loops
    model, training = timed(recipe.train, task.train)
    scores, scoring = timed(model.score, task.test.segments)
    if slow:
        yield from (task.accuracy(model, scores), "", "", "")
    else:
        yield task.accuracy(Calibrated.plain(model.members, task.train))
        yield task.accuracy(model.tuned(task.dev)) if task.dev else ""
        yield task.accuracy(model, scores)
        yield task.small.accuracy(recipe.train(task.small.train))
    yield from (f"{float(f'{len(task.test) / scoring:.2g}'):,.0f}", f"{training:.1f}")


def plot_paths(task: Task, out: Path, phones: int = 6, each: int = 5) -> None:
    """The Lin-Lin latent paths of some test segments of the commonest phones. A dot marks each start."""
    from matplotlib.figure import Figure

    model, figure = Gpdm.train(task.small.train), Figure((9, 6), layout="constrained")
    known = columns_of(task.test.phones, model.phones) >= 0
    commonest, segments = np.argsort(-task.test.counts * known)[: min(phones, known.sum())], task.small.test.by_phone()
    for axes, label in zip(figure.subplots(2, phones // 2).flat, commonest, strict=False):
        for segment in segments[label][:each]:
            axes.plot(*model.latent_path(segment, task.test.phones[label]).T, marker="o", markevery=[0])
        axes.set_title(task.test.phones[label], parse_math=False)
    figure.supxlabel("first latent")
    figure.supylabel("second latent")
    figure.savefig(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA", help="the Russian folder of prepare.py, or TIMIT's")
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), help="default: all")
    parser.add_argument("--encoder", metavar="NAME", help="read its frames, not cepstra")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw latent paths")
    arguments = parser.parse_args()

    with api.settings(jobs=1), threadpool_limits(1):
        tasks = cache(partial(read_task, arguments.data, arguments.encoder))
        task = tasks(Recipe().width)
        print(f"{len(task.train)} training segments, {len(task.small.train)} in 5 minutes, {len(task.test)} to test\n")
        print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
        for name, published, recipe in map(ROWS.get, arguments.rows):
            own = tasks(recipe.width) if arguments.encoder else task
            print(f"| {name} | {published} |", " | ".join(cells(own, recipe)), "|", flush=True)
        if arguments.plot:
            plot_paths(task, arguments.plot)


if __name__ == "__main__":
    try:
        main()
    except XlingualError as error:
        raise SystemExit(str(error)) from None
