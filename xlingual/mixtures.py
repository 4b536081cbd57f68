"""A pool of Gaussians, and states as sparse weights over it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from xlingual.base.arrays import Floats, Ints, offsets_of, ranges, rows_of, sum_rows, tally

MIN_WEIGHT = 1e-5  # HTK neither scores nor saves a component at or below this


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Gaussian g has mean `means[mean_rows[g]]` and covariance `covariances[covariance_rows[g]]`.

    Covariances are diagonal, (rows, dimension), or full, (rows, dimension, dimension). Rows that several
    Gaussians use are tied, and stay so in training. `names` labels ("mean" | "covariance", row).

    >>> pool = Gaussians.untied(means=np.zeros((5, 2)), covariances=np.ones((5, 2)))
    >>> len(pool), pool.dimension, pool.full
    (5, 2, False)
    """

    means: Floats
    covariances: Floats
    mean_rows: Ints
    covariance_rows: Ints
    names: Mapping[tuple[str, int], str] = field(default_factory=dict)

    @classmethod
    def untied(cls, means: Floats, covariances: Floats) -> Gaussians:
        return cls(means, covariances, np.arange(len(means)), np.arange(len(means)))

    def __len__(self) -> int:
        return len(self.mean_rows)

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @property
    def full(self) -> bool:
        return self.covariances.ndim == 3

    def each(self) -> tuple[Floats, Floats]:
        """The mean and the covariance of every Gaussian."""
        return self.means[self.mean_rows], self.covariances[self.covariance_rows]

    def variances(self) -> Floats:
        """The diagonal of every Gaussian's covariance."""
        diagonals = np.einsum("gii->gi", self.covariances) if self.full else self.covariances
        return diagonals[self.covariance_rows]

    def log_normalisers(self) -> Floats:
        """n ln(2 pi) + ln det(covariance) for every Gaussian: HTK's GCONST."""
        log_dets = np.linalg.slogdet(self.covariances)[1] if self.full else np.log(self.covariances).sum(1)
        return self.dimension * np.log(2 * np.pi) + log_dets[self.covariance_rows]

    def as_full(self) -> Gaussians:
        if self.full:
            return self
        return replace(self, covariances=self.covariances[:, :, None] * np.eye(self.dimension))

    def select(self, chosen: Ints) -> Gaussians:
        """These Gaussians, with the ties among them."""
        means, mean_rows = np.unique(self.mean_rows[chosen], return_inverse=True)
        covariances, covariance_rows = np.unique(self.covariance_rows[chosen], return_inverse=True)
        return Gaussians(self.means[means], self.covariances[covariances], mean_rows, covariance_rows)

    @classmethod
    def join(cls, pools: Sequence[Gaussians]) -> Gaussians:
        if any(pool.full for pool in pools):
            pools = [pool.as_full() for pool in pools]
        mean_offsets = offsets_of([len(pool.means) for pool in pools])
        covariance_offsets = offsets_of([len(pool.covariances) for pool in pools])
        return cls(
            np.concatenate([pool.means for pool in pools]),
            np.concatenate([pool.covariances for pool in pools]),
            np.concatenate([pool.mean_rows + mean_offsets[i] for i, pool in enumerate(pools)]),
            np.concatenate([pool.covariance_rows + covariance_offsets[i] for i, pool in enumerate(pools)]),
        )


@dataclass(frozen=True, eq=False)
class Mixtures:
    """The output densities of all states in one stream of features.

    State s owns components `offsets[s]` to `offsets[s + 1]`. Component k is Gaussian `members[k]` with
    weight `weights[k]`. With several streams, each reads its own `columns`, and a state's log density is
    the sum over streams, each times its entry in `exponents`.

    >>> state = Mixtures.untied(np.array([0, 0]), np.ones(2), np.array([[-1.0], [1.0]]), np.ones((2, 1)))
    >>> state.moments()  # means and variances, each (states, dimension)
    (array([[0.]]), array([[2.]]))
    """

    gaussians: Gaussians
    offsets: Ints
    members: Ints
    weights: Floats
    variance_floor: Floats | None = None
    columns: Ints | None = None
    exponents: Floats | None = None

    @classmethod
    def untied(
        cls, states: Ints, weights: Floats, means: Floats, covariances: Floats, floor: Floats | None = None
    ) -> Mixtures:
        """One Gaussian for each component. `states` must ascend and skip none; weights are normalised."""
        shares = weights / np.bincount(states, weights)[states]
        gaussians = Gaussians.untied(means, covariances)
        return cls(gaussians, offsets_of(np.bincount(states)), np.arange(len(states)), shares, floor)

    @classmethod
    def spherical(cls, means: Floats, variance: float) -> Mixtures:
        """One Gaussian for each state. All share one variance in every dimension, which is also their floor."""
        each = np.arange(len(means))
        variances = np.full((1, means.shape[1]), variance)
        gaussians = Gaussians(means, variances, each, np.zeros_like(each))
        return cls(gaussians, np.arange(len(means) + 1), each, np.ones(len(means)), variances[0])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def owners(self) -> Ints:
        """The state of each component."""
        return rows_of(self.offsets)

    def components(self) -> tuple[Floats, Floats]:
        """The mean and the covariance of each component."""
        pool = self.gaussians
        return pool.means[pool.mean_rows[self.members]], pool.covariances[pool.covariance_rows[self.members]]

    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the variances of each state as a whole."""
        means = self.gaussians.each()[0][self.members]
        owners = self.owners
        shares = (self.weights / np.bincount(owners, self.weights)[owners])[:, None]
        centres = sum_rows(shares * means, owners, len(self))
        spreads = self.gaussians.variances()[self.members] + (means - centres[owners]) ** 2
        return centres, sum_rows(shares * spreads, owners, len(self))

    def floor(self) -> Floats:
        """The variance floor. Without one, HCompV's usual 1% of the overall variance, where no Gaussian is below."""
        if self.variance_floor is not None:
            return self.variance_floor
        variances = self.gaussians.variances()
        return np.minimum(0.01 * (self.gaussians.means.var(axis=0) + variances.mean(axis=0)), variances.min(axis=0))

    def blend(self, new_states: Ints, old_states: Ints, shares: Floats) -> Mixtures:
        """New states as weighted sums of the old: a sparse product, given as three columns."""
        sizes = np.diff(self.offsets)[old_states]
        components = ranges(self.offsets[old_states], sizes)
        pairs = np.repeat(new_states, sizes) * len(self.gaussians) + self.members[components]
        pairs, merged = np.unique(pairs, return_inverse=True)
        weights = tally(merged, np.repeat(shares, sizes) * self.weights[components])
        owners, members = np.divmod(pairs, len(self.gaussians))
        weights /= np.bincount(owners, weights)[owners]
        blended = replace(self, offsets=offsets_of(np.bincount(owners)), members=members, weights=weights)
        return replace(blended.keep(np.flatnonzero(weights > MIN_WEIGHT)), exponents=None)

    def keep(self, components: Ints) -> Mixtures:
        """Only these components, in ascending order, and the Gaussians that they use."""
        owners, weights = self.owners[components], self.weights[components]
        used, members = np.unique(self.members[components], return_inverse=True)
        return replace(
            self,
            gaussians=self.gaussians if len(used) == len(self.gaussians) else self.gaussians.select(used),
            offsets=offsets_of(np.bincount(owners, minlength=len(self))),
            members=members,
            weights=weights / np.bincount(owners, weights)[owners],
        )

    def untie(self) -> Mixtures:
        """The same densities, with a Gaussian of its own for each component."""
        gaussians = Gaussians.untied(*self.components())
        return replace(self, gaussians=gaussians, members=np.arange(len(self.members)))

    @classmethod
    def join(cls, parts: Sequence[Mixtures]) -> Mixtures:
        """The states of all parts in turn, under the lowest of their floors."""
        firsts = offsets_of([len(part.gaussians) for part in parts])
        floors = [part.variance_floor for part in parts if part.variance_floor is not None]
        return cls(
            Gaussians.join([part.gaussians for part in parts]),
            offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
            np.concatenate([part.members + firsts[i] for i, part in enumerate(parts)]),
            np.concatenate([part.weights for part in parts]),
            np.min(floors, axis=0) if floors else None,
            parts[0].columns,
        )
