"""The grammar's rules for Gaussians, states and transitions. They refuse whatever could only give NaN."""

from typing import Any

import numpy as np
from lark import Token

from xlingual.base.arrays import Floats
from xlingual.errors import some
from xlingual.formats.htk.mmf.definitions import Definitions, Density, Row, State, Transitions
from xlingual.formats.htk.mmf.lexer import MAX_COUNT, RuleError
from xlingual.mixtures import MIN_WEIGHT

_SUM_TOLERANCE = 0.01 + 1e-6  # as in HTK
_TINY, _HUGE = 1e-30, 1e30  # beyond these, scores overflow in float32


class HmmRules:
    """Each public method is the rule of its name in mmf.lark."""

    definitions: Definitions

    def numbered_state(self, items: list[Any]) -> tuple[int, State]:
        return items[0].value, items[1]

    def own_state(self, items: list[Any]) -> State:
        counts, exponents, densities, _ = items
        sizes = [1] * len(densities) if counts is None else counts.value
        if len(densities) != len(sizes) or (exponents is not None and len(exponents.value) != len(sizes)):
            raise RuleError(f"expected {len(sizes)} streams and as many stream weights", counts)
        if exponents is not None and not 0 <= exponents.value.min() <= exponents.value.max() < _HUGE:
            raise RuleError("expected stream weights of 0 or more", exponents)
        live = [_live_components(density, size, counts) for density, size in zip(densities, sizes, strict=True)]
        return State(live, None if exponents is None else exponents.value)

    def streams(self, items: list[Any]) -> list[Density]:
        if isinstance(items[0], Density):
            return items
        if sorted(number for number, _ in items) != list(range(1, len(items) + 1)):
            raise RuleError(f"expected streams 1 to {len(items)}")
        return [density for _, density in sorted(items)]

    def numbered_stream(self, items: list[Any]) -> tuple[int, Density]:
        return items[0].value, items[1]

    def component(self, items: list[Any]) -> tuple[int, float, Row]:
        return *items[0].value, items[1]

    def mixture(self, items: list[tuple[int, float, Row]]) -> Density:
        numbers, weights, rows = map(list, zip(*items, strict=True))
        if len({row.width for row in rows}) > 1:
            raise RuleError("the components of a state differ in size")
        return Density(rows[0].width, numbers, weights, [row.row for row in rows])

    def lone_gaussian(self, items: list[Row]) -> Density:
        return Density(items[0].width, [1], [1.0], [items[0].row])

    def gaussian_run(self, items: list[Token]) -> Density:
        numbers, weights, means, variances = items[0].value
        mean, covariance = self._add_means(means, items[0]), self._add_variances(variances, items[0])
        gaussians = self.definitions.pool(mean.width).add_gaussians(mean, covariance, len(numbers))
        return Density(mean.width, numbers.tolist(), weights.tolist(), list(gaussians))

    def own_gaussian(self, items: list[Any]) -> Row:
        mean, covariance, _ = items  # GCONST follows from the covariance, and a stale one would spoil every score
        if mean.width != covariance.width:
            raise RuleError(f"a mean of {mean.width} numbers has a covariance of {covariance.width}")
        return Row(mean.width, self.definitions.pool(mean.width).add_gaussians(mean, covariance, 1)[0])

    def own_mean(self, items: list[Token]) -> Row:
        return self._add_means(items[0].value[None], items[0])

    def own_variance(self, items: list[Token]) -> Row:
        return self._add_variances(items[0].value[None], items[0])

    def own_inverse(self, items: list[Token]) -> Row:
        if self.definitions.covariance_kind == "DIAGC":
            raise RuleError("<INVCOVAR> cannot be in a set whose options say <DIAGC>", items[0])
        triangle = items[0].value
        width = int((2 * len(triangle)) ** 0.5)
        rows, columns = np.triu_indices(width)
        precision = np.empty((width, width))
        precision[rows, columns] = precision[columns, rows] = triangle
        spectrum = np.linalg.eigvalsh(precision) if np.abs(triangle).max() < _HUGE else [0.0]
        if spectrum[0] < max(_TINY, 1e-14 * spectrum[-1]):
            raise RuleError("<INVCOVAR> is not positive definite", items[0])
        return self.definitions.pool(width).covariances.add(np.linalg.inv(precision)[None])

    def _add_means(self, means: Floats, token: Token) -> Row:
        if not np.abs(means).max() < _HUGE:
            raise RuleError("<MEAN> holds a value that is not a finite number", token)
        return self.definitions.pool(means.shape[1]).means.add(means)

    def _add_variances(self, variances: Floats, token: Token) -> Row:
        if not _TINY < variances.min() <= variances.max() < _HUGE:
            raise RuleError("<VARIANCE> holds a value that is not a positive number", token)
        return self.definitions.pool(variances.shape[1]).covariances.add(variances)

    def own_transitions(self, items: list[Token]) -> Transitions:
        matrix = items[0].value.astype(np.float32).astype(np.float64)
        matrix[-1] = 0  # HTK ignores the exit's row
        rows = matrix.tolist()
        for number, row in enumerate(rows[:-1], 1):
            if not _is_distribution(row) or row[0] > 0:
                problem = f"row {number} of <TRANSP> must be probabilities that add up to 1, with none for the entry"
                raise RuleError(f"{problem}; found {some(f'{p:g}' for p in row)}", items[0])
        if len(rows) < 3 or not _reaches_exit(rows):
            raise RuleError("<TRANSP> gives no way from the entry to the exit", items[0])
        return Transitions(matrix)


def _is_distribution(probabilities: list[float]) -> bool:
    return abs(sum(probabilities) - 1) <= _SUM_TOLERANCE and min(probabilities) >= 0


def _reaches_exit(rows: list[list[float]]) -> bool:
    reached, waiting = {0}, [0]
    while waiting:
        new = {state for state, probability in enumerate(rows[waiting.pop()]) if probability} - reached
        reached |= new
        waiting += new
    return len(rows) - 1 in reached


def _live_components(density: Density, size: int, token: Token | None) -> Density:
    """The components in order, without those that are too light for HTK to score."""
    width, numbers, weights, gaussians = density
    if size == 1 and numbers == [1]:
        return Density(width, numbers, [1.0], gaussians)  # HTK ignores the weight of a lone component
    if len(set(numbers)) < len(numbers) or min(numbers) < 1 or not max(numbers) <= size <= MAX_COUNT:
        raise RuleError(f"<NUMMIXES> {size} does not allow the components {some(numbers)}", token)
    if not _is_distribution(weights):
        raise RuleError(f"expected mixture weights that add up to 1, found {some(weights, 4)}", token)
    if min(weights) > MIN_WEIGHT and numbers == sorted(numbers):
        return density
    live = sorted(row for row in zip(numbers, weights, gaussians, strict=True) if row[1] > MIN_WEIGHT)
    return Density(width, *map(list, zip(*live, strict=True)))
