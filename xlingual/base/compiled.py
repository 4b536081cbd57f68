"""The one way in which loops are compiled. Importing it costs numba's start-up, so light commands do not."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# Everything in fastmath but its promise of no infinities: minus infinity is the log of zero.
_RELAXED = {"nsz", "arcp", "contract", "afn", "reassoc"}


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Before loading a loop, numba imports all that it could compile, SciPy included. Loading needs none of it."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except AttributeError, OSError:  # another numba, or a cache that cannot be read
            return super().load_overload(signature, context)


def compiled[Loop: Callable[..., object]](loop: Loop) -> Loop:
    """Compile on first use, keep the result on disk, and let threads run it side by side."""
    dispatcher = numba.njit(nogil=True, fastmath=_RELAXED, error_model="numpy")(loop)
    with suppress(RuntimeError):  # if no folder can be written to, each process compiles for itself
        dispatcher._cache = _QuickCache(loop)
    return dispatcher


def inlined[Loop: Callable[..., object]](loop: Loop) -> Loop:
    """A piece of a compiled loop, merged into it so that the whole can be vectorised."""
    return numba.njit(inline="always", fastmath=_RELAXED, error_model="numpy")(loop)
