"""The components of a state in a small text MMF, read together: the grammar would take five steps for each."""

import re

import numpy as np

from xlingual.formats.htk.mmf.records import Run

_COMPONENT = re.compile(
    rb"<MIXTURE> (\d{1,5}) (\S++)\s++<MEAN> (\d{1,4})\s([^<]++)<VARIANCE> \3\s([^<~:]++)(?:<GCONST> [-+.e\d]++\s++)?"
)
_MORE = re.compile(rb"<MIXTURE>|<GCONST>|:", re.IGNORECASE)


def read_rows(data: bytes, position: int) -> tuple[Run | None, int]:
    """The diagonal Gaussians of one state, and where they end. Anything unusual is left to the lexer."""
    components, end = [], position
    while match := _COMPONENT.match(data, end):
        components.append(match.groups())
        end = match.end()
    if not components or _MORE.match(data, end):
        return None, position
    numbers, weights, sizes, *vectors = zip(*components, strict=True)
    try:
        means, variances = (np.array([list(map(float, row.split())) for row in rows]) for rows in vectors)
        run = np.array(list(map(int, numbers))), np.array(list(map(float, weights))), means, variances
    except ValueError:
        return None, position
    widths = {*map(int, sizes), means.shape[1], variances.shape[1]}
    return (run, end) if len(widths) == 1 and means.size else (None, position)
