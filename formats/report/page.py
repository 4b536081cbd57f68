"""The report of a transfer: one HTML page that needs no other file, no network and no script."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, sum_rows
from xlingual.confusion import Confusion, Unit
from xlingual.formats.native.findings import left_out
from xlingual.formats.report.figures import LOW_CONFIDENCE, Example, strongest_columns
from xlingual.lang.phones import is_speech
from xlingual.transfer.result import Transferred

FILE_NAME = "report.html"
_HUES = 8  # as many as report.css has
_ORIGINS = 4  # named for each phone
_LITTLE = 0.5  # seconds of a phone


class _ByPhone(NamedTuple):
    """A table over units, with the states of each phone added up. Silence is not among the targets."""

    targets: list[str]
    sources: list[Unit]
    table: Floats

    @classmethod
    def of(cls, confusion: Confusion) -> _ByPhone:
        table, axes = confusion.counts, []
        for units in (confusion.targets, confusion.sources):
            phones = [Unit(unit.phone, source=unit.source) for unit in units]
            axes.append({phone: index for index, phone in enumerate(sorted(set(phones)))})
            table = sum_rows(table, np.array([axes[-1][phone] for phone in phones]), len(axes[-1])).T
        spoken = [row for unit, row in axes[0].items() if is_speech(unit.phone)]
        return cls([unit.phone for unit in axes[0] if is_speech(unit.phone)], list(axes[1]), table[spoken])

    @property
    def shares(self) -> Floats:
        return self.table / np.maximum(self.table.sum(axis=1, keepdims=True), 1e-9)


def report_page(name: str, result: Transferred, examples: Sequence[Example] = (), voices: bool = True) -> str:
    """Without `voices`, the utterances that were left out are only counted."""
    import jinja2

    origins = _ByPhone.of(_weights(result))
    overlaps = _ByPhone.of(result.confusion) if result.confusion else None
    names = [c.source for c in result.ranking] + [u.source for t in (origins, overlaps) if t for u in t.sources]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["as"] = format
    return templates.get_template("page.html").render(
        name=name,
        result=result,
        examples=examples,
        voices=voices,
        hues={source: f"s{index % _HUES}" for index, source in enumerate(dict.fromkeys(names))},
        phones=list(_phones(origins, _seconds(result, overlaps), result)),
        targets=overlaps and overlaps.targets,
        columns=list(strongest_columns(overlaps.sources, overlaps.shares)) if overlaps and overlaps.targets else [],
        left_out=left_out(result),
        little=_LITTLE,
        low=LOW_CONFIDENCE,
    )


def _weights(result: Transferred) -> Confusion:
    """The mapping as a matrix."""
    links = result.mapping.links
    targets, sources = ({u: i for i, u in enumerate(dict.fromkeys(link[end] for link in links))} for end in (0, 1))
    weights = np.zeros((len(targets), len(sources)))
    for link in links:
        weights[targets[link.target], sources[link.source]] += link.weight
    return Confusion(tuple(targets), tuple(sources), weights)  # type: ignore[arg-type]


def _seconds(result: Transferred, overlaps: _ByPhone | None) -> dict[str, float]:
    if overlaps is None:
        return {}
    # The published method, which knows no losses, counts each frame once for every source.
    repeats = max(sum(contribution.loss is None for contribution in result.ranking), 1)
    frames = overlaps.table.sum(axis=1) / repeats
    return dict(zip(overlaps.targets, (frames * result.model.front_end.clock.shift).tolist(), strict=True))


class _Phone(NamedTuple):
    """`parts` are the source phones with the largest shares in it, and `sources` has the share of each source."""

    name: str
    seconds: float
    parts: list[tuple[Unit, float]]
    sources: Counter[str]
    stand_in: str | None


def _phones(origins: _ByPhone, seconds: Mapping[str, float], result: Transferred) -> Iterator[_Phone]:
    notes = {unit.phone: note for unit, note in result.mapping.stand_ins().items()}
    for phone, shares in zip(origins.targets, origins.shares, strict=True):
        parts = [(origins.sources[i], shares[i]) for i in np.argsort(-shares, kind="stable") if shares[i] > 0]
        sources = Counter[str]()
        for unit, share in parts:
            sources[unit.source] += share
        yield _Phone(phone, seconds.get(phone, 0.0), parts[:_ORIGINS], sources, notes.get(phone))
