"""Tandem features: an extractor's output beside the acoustic features of an HMM."""

from dataclasses import replace

import numpy as np

from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.frontend import Extract, FrontEnd
from xlingual.mpcca.extractor import Mpcca
from xlingual.plugins import FeatureExtractor
from xlingual.training.pca import centred, principal_axes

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
    variances, axes = principal_axes(np.atleast_2d(np.cov(outputs.T, bias=True)), columns)
    axes /= np.sqrt(np.maximum(variances, 1e-20))[:, None]
    return replace(model, reduction=centred(axes, outputs.mean(axis=0, dtype=np.float64)))
