"""What MMFs define, with every macro resolved, before it is gathered into a model."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from xlingual.base.arrays import Floats
from xlingual.formats.htk.kind import Kind
from xlingual.formats.htk.transforms import Adaptation, InputTransform


class Row(NamedTuple):
    """A mean, covariance or Gaussian, by its place in the pool of its width."""

    width: int
    row: int


@dataclass
class Blocks:
    """A table that grows by blocks of rows."""

    blocks: list[Floats] = field(default_factory=list)
    count: int = 0

    def add(self, block: Floats) -> Row:
        """Returns the first of the new rows."""
        self.blocks.append(block)
        self.count += len(block)
        return Row(block.shape[1], self.count - len(block))


@dataclass
class Pool:
    """Every mean, covariance and Gaussian of one width."""

    means: Blocks = field(default_factory=Blocks)
    covariances: Blocks = field(default_factory=Blocks)
    mean_rows: list[int] = field(default_factory=list)
    covariance_rows: list[int] = field(default_factory=list)

    def add_gaussians(self, mean: Row, covariance: Row, count: int) -> range:
        """Pair `count` means with as many covariances, each from the given row on."""
        self.mean_rows += range(mean.row, mean.row + count)
        self.covariance_rows += range(covariance.row, covariance.row + count)
        return range(len(self.mean_rows) - count, len(self.mean_rows))


class Density(NamedTuple):
    """The mixture of one state in one stream. `numbers` are those after <MIXTURE>."""

    width: int
    numbers: list[int]
    weights: list[float]
    gaussians: list[int]


@dataclass(eq=False)
class State:
    densities: list[Density]
    exponents: Floats | None


@dataclass(eq=False)
class Transitions:
    matrix: Floats


class HmmDefinition(NamedTuple):
    states: list[State]
    transitions: Transitions


@dataclass
class Definitions:
    """The files of one model set. `macros` is keyed by the letter, in capitals, and the name."""

    kind: Kind | None = None
    dimension: int | None = None
    widths: list[int] | None = None
    covariance_kind: str | None = None
    input_transform: InputTransform | None = None
    semi_tied: Adaptation | None = None
    hmms: dict[str, HmmDefinition] = field(default_factory=dict)
    macros: dict[tuple[str, str], Any] = field(default_factory=dict)
    pools: dict[int, Pool] = field(default_factory=dict)

    def pool(self, width: int) -> Pool:
        return self.pools.get(width) or self.pools.setdefault(width, Pool())
