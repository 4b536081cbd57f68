"""The one way in which loops are compiled. Importing it costs numba's start-up, so light commands do not."""

from collections.abc import Callable
from typing import TypeVar

import numba

Loop = TypeVar("Loop", bound=Callable[..., object])

# Everything in fastmath but its promise of no infinities: minus infinity is the log of zero.
_RELAXED = {"nsz", "arcp", "contract", "afn", "reassoc"}


def compiled(loop: Loop) -> Loop:
    """Compile on first use, keep the result on disk, and let threads run it side by side."""
    return numba.njit(cache=True, nogil=True, fastmath=_RELAXED, error_model="numpy")(loop)


def inlined(loop: Loop) -> Loop:
    """A piece of a compiled loop, merged into it so that the whole can be vectorised."""
    return numba.njit(inline="always", fastmath=_RELAXED, error_model="numpy")(loop)
