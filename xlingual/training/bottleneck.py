"""Features in which one Gaussian a state tells the states apart: a small network, trained as a nearest-mean classifier.

The usual softmax layer has weights of its own, which Gaussians fitted to its input cannot match. Here each class's
weights are its mean in the output. So maximum-likelihood Gaussians of one variance *are* the classifier, and HERest
finds the same ones again.
"""

from dataclasses import dataclass

import numpy as np

from xlingual.base.arrays import Floats, Floats32, Frames, Ints, offsets_of
from xlingual.frontend import Rectify, Stage, Transform
from xlingual.training.adam import Adam

VARIANCE = 0.5  # of the Gaussians. No class spreads as widely, so as a floor it also holds in re-estimation

_BATCH = 256
_DROPOUT = 0.3
_NOISE = 0.4  # on inputs of unit variance
_COMPACTNESS = 0.05  # the weight of a frame's distance from its own mean
_PRIOR_SHARE = 0.6  # of the classes' log frequencies, which the means then need not account for
_FIRST_SCALE = 0.3  # of the discriminants that training starts from
_MEAN_INTERVAL, _MEAN_RATE = 4, 0.08  # how the hidden layer's class means follow it
_DRAWS = 4096  # masks and noise vectors, made once since drawing them anew would take longer than the step
_BLOCK = 1 << 13


@dataclass(frozen=True, eq=False)
class Bottleneck:
    """output = max(input @ hidden + bias, 0) @ joining + input @ direct"""

    hidden: Floats32
    bias: Floats32
    joining: Floats32
    direct: Floats32

    def __call__(self, inputs: Frames) -> Frames:
        blocks = (inputs[first : first + _BLOCK].astype(np.float32) for first in range(0, len(inputs), _BLOCK))
        return np.vstack([np.maximum(x @ self.hidden + self.bias, 0) @ self.joining + x @ self.direct for x in blocks])

    def stages(self) -> tuple[Stage, ...]:
        outputs = self.direct.shape[1]
        widening = np.vstack([np.hstack([self.direct, self.hidden]), np.append(np.zeros(outputs), self.bias)])
        narrowing = np.vstack([np.eye(outputs), self.joining])
        return Transform(widening.T), Rectify(kept=outputs), Transform(narrowing.T)


def train_bottleneck(inputs: Frames, classes: Ints, start: Floats, width: int, steps: int) -> Bottleneck:
    """`inputs` is (frames, dimension), and holds every class. `start` is (outputs, dimension), as LDA gives it."""
    random = np.random.default_rng(0)
    dimension = inputs.shape[1]
    network = Bottleneck(
        random.standard_normal((dimension, width), np.float32) / np.float32(dimension**0.5),
        np.zeros(width, np.float32),
        np.zeros((width, len(start)), np.float32),
        np.ascontiguousarray(_FIRST_SCALE * start.T, np.float32),
    )
    optimiser = Adam([network.hidden, network.bias, network.joining, network.direct], steps)
    masks = (random.random((_DRAWS, width)) > _DROPOUT).astype(np.float32) / np.float32(1 - _DROPOUT)
    noises = _NOISE * random.standard_normal((_DRAWS, dimension), np.float32)

    counts = np.bincount(classes)
    log_priors = (_PRIOR_SHARE * np.log(counts)).astype(np.float32)
    by_class = np.argsort(classes, kind="stable")
    firsts = offsets_of(counts)[:-1]
    input_means = np.array([inputs[rows].mean(axis=0, dtype=np.float32) for rows in np.split(by_class, firsts[1:])])
    hidden_means = np.zeros((len(counts), width), np.float32)

    def noisy(rows: Ints) -> Frames:
        return inputs[rows] + noises[random.integers(_DRAWS, size=len(rows))]

    for step in range(steps):
        if step % _MEAN_INTERVAL == 0:
            examples = noisy(by_class[firsts + random.integers(counts)])
            share = max(_MEAN_INTERVAL / (step + _MEAN_INTERVAL), _MEAN_RATE)
            hidden_means += share * (np.maximum(examples @ network.hidden + network.bias, 0) - hidden_means)
        rows = random.integers(len(inputs), size=_BATCH)
        mask = masks[random.integers(_DRAWS, size=_BATCH)]
        gradients = _gradients(network, noisy(rows), classes[rows], mask, input_means, hidden_means, log_priors)
        optimiser.step(gradients)
    return network


def _gradients(
    network: Bottleneck,
    inputs: Frames,
    classes: Ints,
    mask: Floats32,
    input_means: Floats32,
    hidden_means: Floats32,
    log_priors: Floats32,
) -> list[Floats32]:
    """Of the summed cross-entropy and the compactness, through the frames and through the class means."""
    hidden = inputs @ network.hidden + network.bias
    slopes = mask * (hidden > 0)
    hidden *= slopes
    outputs = hidden @ network.joining + inputs @ network.direct
    means = hidden_means @ network.joining + input_means @ network.direct

    scores = outputs @ means.T + (log_priors - 0.5 * (means * means).sum(axis=1))
    errors = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))  # never denormal, which is slow
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.arange(len(inputs)), classes] -= 1

    to_outputs = errors @ means + _COMPACTNESS * (outputs - means[classes])
    to_means = errors.T @ outputs - errors.sum(axis=0)[:, None] * means
    to_hidden = (to_outputs @ network.joining.T) * slopes
    return [
        inputs.T @ to_hidden,
        to_hidden.sum(axis=0),
        hidden.T @ to_outputs + hidden_means.T @ to_means,
        inputs.T @ to_outputs + input_means.T @ to_means,
    ]
