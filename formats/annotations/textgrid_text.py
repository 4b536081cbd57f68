"""The text of a TextGrid, in the long form that Praat itself writes."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from typing import NamedTuple

Interval = tuple[float, float, str]  # a start, an end and a label


class GridTier(NamedTuple):
    """Intervals must be in order and must not overlap. A point lies at its start."""

    name: str
    rows: Sequence[Interval]
    are_points: bool = False


def textgrid_text(tiers: Sequence[GridTier], duration: float) -> str:
    """It lasts for `duration`, or to its last interval. Empty intervals fill the gaps."""
    end = max([duration, *(tier.rows[-1][1] for tier in tiers if tier.rows)])
    parts = [
        'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
        f"xmin = 0 \nxmax = {_number(end)} \ntiers? <exists> \nsize = {len(tiers)} \nitem []: \n"
    ]
    for number, tier in enumerate(tiers, 1):
        items = _points(tier.rows) if tier.are_points else _intervals(tier.rows, end)
        parts.append(
            f"    item [{number}]:\n"
            f'        class = "{"TextTier" if tier.are_points else "IntervalTier"}" \n'
            f"        name = {_string(tier.name)} \n"
            "        xmin = 0 \n"
            f"        xmax = {_number(duration)} \n"
            f"        {'points' if tier.are_points else 'intervals'}: size = {len(items)} \n"
        )
        parts += items
    return "".join(parts)


def _points(rows: Sequence[Interval]) -> list[str]:
    return [
        f"        points [{number}]:\n            number = {_number(time)} \n            mark = {_string(label)} \n"
        for number, (time, label) in enumerate(sorted((start, label) for start, _, label in rows), 1)
    ]


def _intervals(rows: Sequence[Interval], duration: float) -> list[str]:
    edges, labels = _without_gaps(rows, duration)
    times = list(map(_number, edges))
    return [
        f"        intervals [{number}]:\n"
        f"            xmin = {start} \n"
        f"            xmax = {end} \n"
        f"            text = {text} \n"
        for number, start, end, text in zip(count(1), times, times[1:], map(_string, labels))
    ]


def _without_gaps(rows: Sequence[Interval], duration: float) -> tuple[list[float], list[str]]:
    """The edges from 0 to `duration`, and the labels between them."""
    edges = [0.0]
    labels = []
    for start, end, label in rows:
        if edges[-1] < start:
            edges.append(start)
            labels.append("")
        edges.append(end)
        labels.append(label)
    return ([*edges, duration], [*labels, ""]) if edges[-1] < duration else (edges, labels)


# Times lie on a grid of frames, and labels are few, so most have been spelled before.
@lru_cache(1 << 14)
def _number(seconds: float) -> str:
    whole = int(seconds)
    return str(whole if math.isclose(seconds, whole, rel_tol=1e-14) else seconds)


@lru_cache(1 << 12)
def _string(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
