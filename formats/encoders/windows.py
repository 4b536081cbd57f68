"""Which stretches of a recording a network hears together. Lengths are in coarse frames of 20 ms.

A frame depends on its place in the window and on all else in it. So speech is cut out of long silence, and then
gets the same frames however much of that silence was recorded.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats

_LONGEST = 600  # attention's cost for a frame grows with the window
_CONTEXT = 30  # heard on either side of a cut, and not kept
_MARGIN = 15  # of silence that stays with the speech
_PAUSE = 75  # the shortest silence that parts two stretches of speech
_QUIET = 10 ** (-35 / 10)  # the power of silence, against that of the loudest speech
_LOUD = 10  # the loudest speech lasts this long, which a click does not


class Window(NamedTuple):
    heard: range
    kept: range


def loudest_power(powers: Floats) -> float:
    """The power that the loudest fifth of a second exceeds. Adding silence does not change it."""
    rank = min(_LOUD, (len(powers) + 1) // 2)
    loudest = np.partition(powers, -rank)[-rank:]
    return float(max(loudest[0], _QUIET * loudest.max()))


def plan_windows(powers: Floats) -> Iterator[Window]:
    """Windows whose kept parts cover every frame once, in order, given each frame's power."""
    count = len(powers)
    done = 0
    for speech in _speech(powers):
        yield from _cover(range(done, speech.start), range(count))
        yield from _cover(speech, speech)
        done = speech.stop
    yield from _cover(range(done, count), range(count))


def _speech(powers: Floats) -> Iterator[range]:
    """The stretches between long silences, with their margins."""
    loud = np.flatnonzero(powers > _QUIET * loudest_power(powers))
    if len(loud) == 0:
        return
    for stretch in np.split(loud, np.flatnonzero(np.diff(loud) > _PAUSE) + 1):
        yield range(max(stretch[0] - _MARGIN, 0), min(stretch[-1] + 1 + _MARGIN, len(powers)))


def _cover(stretch: range, audible: range) -> Iterator[Window]:
    """Windows of equal length that keep `stretch`, and hear nothing outside `audible`."""
    if not stretch:
        return
    pieces = -(-len(stretch) // (_LONGEST - 2 * _CONTEXT))
    cuts = [stretch.start + len(stretch) * piece // pieces for piece in range(pieces + 1)]
    for start, stop in pairwise(cuts):
        heard = range(max(start - _CONTEXT, audible.start), min(stop + _CONTEXT, audible.stop))
        yield Window(heard, range(start, stop))
