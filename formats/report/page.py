"""The report of a transfer: one HTML page that needs no other file, no network and no script."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from xlingual.base.arrays import Floats, sum_rows
from xlingual.confusion import Confusion, Unit
from xlingual.formats.native.findings import left_out
from xlingual.formats.report import figures
from xlingual.formats.report.figures import LOW_CONFIDENCE, Example
from xlingual.lang.phones import is_speech
from xlingual.transfer.result import Transferred

FILE_NAME = "report.html"
_HUES = 8  # as many as report.css has
_ORIGINS = 4  # named for each phone
_LITTLE = 0.5  # seconds of a phone
_LISTED = 200  # utterances that were left out
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


class _ByPhone(NamedTuple):
    """A table over units, with the states of each phone added up. Silence is not among the targets."""

    targets: list[str]
    sources: list[Unit]
    table: Floats

    @classmethod
    def of(cls, confusion: Confusion) -> "_ByPhone":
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


def report_page(name: str, result: Transferred, examples: Sequence[Example] = ()) -> str:
    """Every name in it is escaped here or in `report_figures`."""
    origins = _ByPhone.of(_weights(result))
    overlaps = _ByPhone.of(result.confusion) if result.confusion else None
    names = [c.source for c in result.ranking] + [u.source for t in (origins, overlaps) if t for u in t.sources]
    hues = {source: f"s{index % _HUES}" for index, source in enumerate(dict.fromkeys(names))}
    seconds = _seconds(result, overlaps)
    model = result.model
    body = [
        f"<h1>{escape(name)}</h1><p>An acoustic model that xlingual made from models of other languages: "
        f"{model.state_count} states and {model.gaussian_count} Gaussians, on {escape(str(model.front_end))}.</p>",
        _figures(result, seconds, len(origins.targets)),
        f'<div class="pair">{_ranking(result, hues)}{_stages(result)}</div>',
        _examples(examples),
        _matrix(overlaps, hues),
        _origins(origins, seconds, result, hues),
        _left_out(left_out(result)),
    ]
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(name)}: xlingual report</title><style>{style}</style></head>\n"
        "<body><main>" + "\n".join(body) + "</main></body></html>\n"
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


def _section(key: str, title: str, explanation: str, content: str = "") -> str:
    return f'<section id="{key}"><h2>{title}</h2><p>{explanation}</p>{content}</section>'


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _bar(shares: Iterable[tuple[str, float]]) -> str:
    parts = (f'<i class="{hue}" style="width:{share:.1%}"></i>' for hue, share in shares)
    return f'<span class="bar">{"".join(parts)}</span>'


def _named(hue: str, name: str) -> str:
    return f'<i class="dot {hue}"></i>{escape(name)}'


def _figures(result: Transferred, seconds: Mapping[str, float], phones: int) -> str:
    accuracy, scarce = result.held_out_accuracy, sum(time < _LITTLE for time in seconds.values())
    figures = [
        ("–" if accuracy is None or math.isnan(accuracy) else f"{accuracy:.1f}%", "of held-out phones told right"),
        (f"{sum(seconds.values()) / 60:.1f} min", "of speech counted, pauses aside"),
        (phones, f"phones, {scarce} of them scarce" if scarce else "phones"),
        (len(left_out(result)), "utterances left out"),
    ]
    return '<div class="figures">' + "".join(f"<div><b>{value}</b>{what}</div>" for value, what in figures) + "</div>"


def _ranking(result: Transferred, hues: Mapping[str, str]) -> str:
    if not result.ranking:
        return _section("sources", "Sources", "The model was made without speech, so its sources are not ranked.")
    rows = (
        (_named(hues[name], name), _bar([(hues[name], share)]), f"{share:.0%}", "–" if loss is None else f"{loss:.2f}")
        for name, share, loss in result.ranking
    )
    explanation = (
        "The share is how much of the speech a source accounts for. The loss is the log-likelihood that a frame would "
        "lose without that source. One whose loss is near zero can be dropped."
    )
    return _section("sources", "Sources, best first", explanation, _table(["Source", "Share", "", "Loss"], rows))


def _stages(result: Transferred) -> str:
    if not result.choices:
        return _section("stages", "Held-out accuracy", "None was measured, since no speech was held out.")
    rows = (
        (
            escape(c.stage),
            f"{c.accuracy:.1f}%",
            f"{c.gain:+.3f} ± {c.error:.3f}" if i else "",
            "yes" if c.kept else "no",
        )
        for i, c in enumerate(result.choices)
    )
    explanation = (
        "Each stage was fitted without some utterances, then asked which phone fills each segment of those, given its "
        "boundaries and neighbours. Those come from an alignment that had seen all the speech, so the figure is well "
        "above the accuracy of recognition. It says nothing of boundaries."
    )
    header = ["Stage", "Told right", "Gain, nats a phone", "Kept"]
    return _section("stages", "Stages and held-out accuracy", explanation, _table(header, rows))


def _examples(examples: Sequence[Example]) -> str:
    if not examples:
        return _section(
            "alignments", "Alignments", "Give <code>xlingual report</code> recordings as --data to see some."
        )
    parts = (
        f"<h3>{escape(e.name)}<small>{escape(e.note)}</small></h3>{figures.aligned_spectrogram(e)}" for e in examples
    )
    explanation = f"The first seconds of speech, from 0 to 8 kHz. Red labels have a confidence below {LOW_CONFIDENCE}."
    return _section("alignments", "Alignments", explanation, "".join(parts))


def _matrix(overlaps: _ByPhone | None, hues: Mapping[str, str]) -> str:
    if overlaps is None or not overlaps.table.any():
        return ""
    explanation = (
        "A row is a phone of the new language, and a column one of a source. The darker a cell, the more of the row's "
        "speech that source phone accounts for. The strongest columns are shown; <code>confusion.tsv</code> has all."
    )
    figure = figures.matrix(overlaps.targets, overlaps.sources, overlaps.shares, hues)
    return _section("confusion", "Confusion matrix", explanation, figure)


def _origins(origins: _ByPhone, seconds: Mapping[str, float], result: Transferred, hues: Mapping[str, str]) -> str:
    notes = {unit.phone: note for unit, note in result.mapping.stand_ins().items()}
    owners = np.array([unit.source for unit in origins.sources], object)
    rows = []
    for phone, shares in zip(origins.targets, origins.shares, strict=True):
        best = [(origins.sources[i], shares[i]) for i in np.argsort(-shares, kind="stable")[:_ORIGINS] if shares[i] > 0]
        named = "".join(
            f'<span class="from">{_named(hues[u.source], u.phone)} <small>{escape(u.source)} {share:.0%}</small></span>'
            for u, share in best
        )
        time = seconds.get(phone, 0.0)
        rows.append(
            (
                escape(phone),
                f'<span class="{"warn" * (time < _LITTLE)}">{time:.1f}&nbsp;s</span>',
                _bar((hue, shares[owners == name].sum()) for name, hue in hues.items()),
                named + (f'<div class="warn">{escape(notes[phone])}</div>' if phone in notes else ""),
            )
        )
    explanation = (
        "The source phones that each phone started from, and the speech that it then had. A phone with under "
        f"{_LITTLE} s is scarce: it is still mostly its sources, so check its boundaries or record more of it."
    )
    header = ["Phone", "Speech", "Sources", "Largest parts"]
    return _section("origins", "Where each phone came from", explanation, _table(header, rows))


def _left_out(reasons: Mapping[str, str]) -> str:
    if not reasons:
        return _section("left-out", "Left out", "No utterance was left out.")
    rows = [(escape(key), escape(reason)) for key, reason in list(reasons.items())[:_LISTED]]
    explanation = (
        "The model learnt nothing from these; <code>left-out.tsv</code> has them all. "
        "A name such as story@61.20 is the piece of a long recording that begins at that second."
    )
    return _section("left-out", "Left out", explanation, _table(["Utterance", "Reason"], rows))
