"""Lloyd's k-means, from several starts at once."""

import numpy as np

from xlingual.base.arrays import Floats32


def memberships(points: Floats32, centres: Floats32) -> Floats32:
    """(points, starts, clusters): a one for the nearest of each start's `centres`, (starts, clusters, dimension)."""
    flat = centres.reshape(-1, points.shape[1])
    nearness = points @ flat.T - 0.5 * (flat**2).sum(axis=1)
    nearest = nearness.reshape(-1, *centres.shape[:2]).argmax(axis=2)
    return np.eye(centres.shape[1], dtype=np.float32)[nearest]


def k_means(points: Floats32, centres: Floats32, rounds: int) -> Floats32:
    """The centres after some rounds. An empty cluster starts again from the origin, so centre the points."""
    for _ in range(rounds):
        members = memberships(points, centres).reshape(len(points), -1)
        means = members.T @ points / np.maximum(members.sum(axis=0), 1)[:, None]
        centres = means.reshape(centres.shape)
    return centres
