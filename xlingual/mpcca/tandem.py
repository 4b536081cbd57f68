"""Tandem features: an extractor's output beside the acoustic features of an HMM."""

from dataclasses import replace

import numpy as np

from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.frontend import Extract, FrontEnd
from xlingual.mpcca.extractor import Mpcca
from xlingual.plugins import FeatureExtractor

COLUMNS = 5  # more did no better on dev
_SECONDS = 300


def with_extractor(
    front_end: FrontEnd, extractor: FeatureExtractor, corpus: Corpus, columns: int = COLUMNS
) -> FrontEnd:
    """The front end with the extractor's output appended.

    Articulators move together, which diagonal Gaussians cannot model, so mPCCA gives only the first `columns`
    principal components that its estimates have on this corpus. Any other extractor is taken as it is.
    """
    if isinstance(extractor, Mpcca) and extractor.reduction is None:
        extractor = _reduced(extractor, Speech(corpus.subset(corpus.sample(_SECONDS)), extractor.front_end), columns)
    return front_end.then(Extract(extractor))


def _reduced(model: Mpcca, speech: Speech, columns: int) -> Mpcca:
    outputs = np.vstack([found for _, found in speech.map(lambda _, frames: model.extract(frames), "extractor")])
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(outputs.T, bias=True)))
    kept = np.flatnonzero(values >= 1e-8 * values[-1])[::-1][:columns]
    axes = (vectors[:, kept] / np.sqrt(np.maximum(values[kept], 1e-20))).T
    return replace(model, reduction=np.column_stack([axes, -axes @ outputs.mean(axis=0, dtype=np.float64)]))
