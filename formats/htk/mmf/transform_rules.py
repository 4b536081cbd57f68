"""The grammar's rules for input transforms, adaptation transforms and their base classes."""

from typing import Any

import numpy as np
from lark import Token

from xlingual.base.arrays import Floats
from xlingual.formats.htk.mmf.lexer import RuleError
from xlingual.formats.htk.transforms import Adaptation, InputTransform, Linear

MAX_SIZE = 4096  # rows or columns
_HUGE = 1e12  # beyond this, a transformed covariance overflows in float32


class TransformRules:
    """Each method is the rule of its name in mmf.lark."""

    def block(self, items: list[Token]) -> Floats:
        return items[1].value.astype(np.float64)

    def own_linear(self, items: list[Any]) -> Linear:
        size, _, bias, _, _, *blocks, floor = items
        shape = np.sum([block.shape for block in blocks], axis=0)
        vectors = [vector.value for vector in (bias, floor) if vector is not None]
        if {shape[0], *map(len, vectors)} != {size.value} or shape.max() > MAX_SIZE:
            raise RuleError(f"the parts of a transform do not fit <VECSIZE> {size.value}", size)
        if not all(np.abs(part).max() < _HUGE for part in (*blocks, *vectors)):
            raise RuleError("a transform holds a value that is not a finite number", size)
        matrix, row, column = np.zeros(shape), 0, 0
        for block in blocks:
            matrix[row : row + block.shape[0], column : column + block.shape[1]] = block
            row, column = row + block.shape[0], column + block.shape[1]
        offset = np.zeros(len(matrix)) if bias is None else bias.value.astype(np.float64)
        return Linear(matrix, offset, None if floor is None else floor.value.astype(np.float64))

    def own_input(self, items: list[Any]) -> InputTransform:
        _, _, before_qualifiers, keyword, linear = items
        if linear.bias.any():
            raise RuleError("an input transform with a <BIAS> is not supported", keyword)
        return InputTransform(linear.matrix, before_qualifiers is not None)

    def numbered_linear(self, items: list[Any]) -> tuple[int, Linear]:
        return items[0].value, items[1]

    def own_set(self, items: list[Any]) -> tuple[str, list[Linear]]:
        kind, count, *numbered = items
        return kind.value.upper(), _in_order(numbered, count.value, "LINXFORM", count)

    def own_classes(self, items: list[Any]) -> list[str]:
        _, kind, _, count, *classes = items
        if kind.value.upper() != "MIXBASE":
            raise RuleError(f"base classes of kind {kind.value} are not supported", kind)
        return _in_order([token.value for token in classes], count.value, "CLASS", count)

    def own_adaptation(self, items: list[Any]) -> Adaptation:
        head, _, classes, parent, _, _, (kind, transforms), _, *assignments = items
        if parent is not None:
            raise RuleError("a transform with a <PARENTXFORM> of its own is not supported", parent)
        chosen = _in_order([token.value for token in assignments], len(classes), "CLASSXFORM", head)
        if not all(0 <= number <= len(transforms) for number in chosen):
            raise RuleError(f"expected one of {len(transforms)} transforms for each class", head)
        return Adaptation(kind, classes, transforms, chosen)


def _in_order(numbered: list[tuple[int, Any]], count: int, keyword: str, token: Token) -> list[Any]:
    by_number = dict(numbered)
    if len(numbered) != count or sorted(by_number) != list(range(1, count + 1)):
        raise RuleError(f"expected <{keyword}> 1 to {count}, once each", token)
    return [by_number[number] for number in sorted(by_number)]
