"""Time one EM pass beside scikit-learn's, and extraction, in CPU seconds on one thread.

usage: speed.py SPEAKER      a folder as run.py takes it, with named channels
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from run import CHANNELS, fold_of, recordings
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from xlingual.corpus.speech import Speech
from xlingual.mpcca.em import accumulate, maximise
from xlingual.mpcca.mixture import Density
from xlingual.tools.api import settings
from xlingual.tools.mpcca import mpcca_extract, mpcca_train
from xlingual.tools.mpcca.targets import as_targets


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def one_pass(corpus, speaker):
    model = mpcca_train(corpus, speaker, speaker, system="mmse", passes=2, channels=CHANNELS).model
    targets, (mixture,) = as_targets(corpus, speaker, speaker, channels=CHANNELS), model.mixtures

    def joint(utterance, frames):
        tracks, wanted = targets(utterance, model.front_end.clock, len(frames))
        return model.coding.joint(frames, tracks)[wanted]

    frames = np.vstack([rows for _, rows in Speech(corpus, model.front_end).map(joint)])
    shards = [partial(np.asarray, part) for part in np.array_split(frames, 3)]
    ours = seconds(lambda: maximise(accumulate(Density(mixture), shards), mixture, model.design.inputs, model.design))
    peer = GaussianMixture(len(mixture), reg_covar=1e-3, max_iter=1, init_params="random_from_data", random_state=0)
    with warnings.catch_warnings(action="ignore"):
        peer.fit(frames)
    # Its two steps alone: `fit` would add a start and a last E-step.
    theirs = seconds(lambda: peer._m_step(frames, peer._e_step(frames)[1]))
    print(f"one pass, {frames.shape}, {len(mixture)} components: {ours:.3f} s; ", end="")
    print(f"scikit-learn in {peer.covariances_.dtype}: {theirs:.2f} s, {theirs / ours:.1f} times as long")


def main(speaker):
    corpus = recordings(speaker)
    training, models = corpus.subset(u for u in corpus.utterances if fold_of(u)), []
    one_pass(training, speaker)
    spent = seconds(lambda: models.append(mpcca_train(training, speaker, speaker, channels=CHANNELS).model), 1)
    print(f"training the extended system: {spent:.1f} s")
    spent = seconds(lambda: mpcca_extract(models[0], corpus), 1)
    print(f"extraction from audio: {sum(corpus.durations().values()) / spent:.0f} times real time")


if __name__ == "__main__":
    with threadpool_limits(1), settings(jobs=1):
        main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
