"""A classifier with one hidden layer of rectified units, trained by Adam with weight decay."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats32, Ints
from xlingual.training.adam import Adam

_UNITS = 512
_DROPOUT = 0.2
_DECAY = 0.05
_DRAWS = 4096  # rows of noise that are drawn once, and taken in turn from a random place


class Perceptron(NamedTuple):
    """Each layer is (inputs + 1, outputs), with its biases last."""

    hidden: Floats32
    output: Floats32

    def __call__(self, inputs: Floats32) -> Floats32:
        """Log scores, (rows, classes), before the softmax."""
        return _affine(np.maximum(_affine(inputs, self.hidden), 0), self.output)


def _affine(inputs: Floats32, layer: Floats32) -> Floats32:
    return inputs @ layer[:-1] + layer[-1]


def gradients(network: Perceptron, inputs: Floats32, labels: Ints, kept: Floats32) -> Perceptron:
    """Of the summed cross-entropy, when `kept` multiplies the hidden units."""
    units = np.maximum(_affine(inputs, network.hidden), 0) * kept
    scores = _affine(units, network.output)
    excess = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))  # never denormal
    excess /= excess.sum(axis=1, keepdims=True)
    excess[np.arange(len(labels)), labels] -= 1
    blame = (excess @ network.output[:-1].T) * kept * (units > 0)
    return Perceptron(
        np.vstack([inputs.T @ blame, blame.sum(axis=0)]), np.vstack([units.T @ excess, excess.sum(axis=0)])
    )


def train_perceptron(batch: Callable[[], tuple[Floats32, Ints]], classes: int, steps: int, noise: float) -> Perceptron:
    """`batch` draws standardised inputs and their labels. Gaussian `noise` of that deviation is added to them."""
    random = np.random.default_rng(0)
    width = batch()[0].shape[1]
    hidden = random.standard_normal((width + 1, _UNITS), np.float32) * np.float32(0.5 / np.sqrt(width))
    network = Perceptron(hidden, np.zeros((_UNITS + 1, classes), np.float32))
    optimiser = Adam(network, steps, _DECAY)
    noises = random.standard_normal((_DRAWS, width), np.float32) * np.float32(noise)
    masks = ((random.random((_DRAWS, _UNITS)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)
    for _ in range(steps):
        inputs, labels = batch()
        first = random.integers(_DRAWS - len(labels))
        rows = slice(first, first + len(labels))
        optimiser.step(gradients(network, inputs + noises[rows], labels, masks[rows]))
    return network
