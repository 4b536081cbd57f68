"""The tables that `transfer` leaves beside its model."""

import math
from collections.abc import Sequence
from pathlib import Path

from xlingual.errors import FormatError
from xlingual.formats.files.reading import to_number
from xlingual.formats.files.tables import Row, read_table, write_table
from xlingual.formats.native.mapping import FILE_NAME, read_confusion, read_mapping, write_confusion, write_mapping
from xlingual.model import AcousticModel
from xlingual.transfer.result import Choice, Contribution, Transferred

DOUBTED = "it does not fit its transcript"
_CONFUSION, _SOURCES, _STAGES, _LEFT_OUT = "confusion.tsv", "sources.tsv", "stages.tsv", "left-out.tsv"
_HELD_OUT, _ACCURACY = "held-out.tsv", "recognition_accuracy"
_REASONS = ("utterance", "reason")


def left_out(result: Transferred) -> dict[str, str]:
    return dict.fromkeys(result.doubtful, DOUBTED) | dict(result.skipped)


def write_findings(folder: Path, result: Transferred) -> None:
    write_mapping(folder / FILE_NAME, result.mapping)
    if result.confusion:
        write_confusion(folder / _CONFUSION, result.confusion)
    if result.ranking:
        rows = ((name, round(share, 4), "" if loss is None else round(loss, 3)) for name, share, loss in result.ranking)
        write_table(folder / _SOURCES, "sources", Contribution._fields, rows)
    if result.choices:
        stages = ((c.stage, round(c.gain, 4), round(c.error, 4), round(c.accuracy, 1), c.kept) for c in result.choices)
        write_table(folder / _STAGES, "stages", Choice._fields, stages)
    if result.recognition_accuracy is not None:
        write_table(folder / _HELD_OUT, "held-out", [_ACCURACY], [[round(result.recognition_accuracy, 1)]])
    if reasons := left_out(result):
        write_table(folder / _LEFT_OUT, "utterances", _REASONS, reasons.items())


def read_findings(folder: Path, model: AcousticModel) -> Transferred:
    """All that the folder still tells of the transfer that made `model`."""
    if not (folder / FILE_NAME).is_file():
        raise FormatError(folder, f"it has no {FILE_NAME}; give a folder that `xlingual transfer` wrote")
    sources, stages = folder / _SOURCES, folder / _STAGES
    held_out = folder / _HELD_OUT
    ranking = [
        Contribution(row[1]["source"], _number(sources, row, "share"), _number(sources, row, "loss"))
        for row in _rows(sources, Contribution._fields)
    ]
    choices = [
        Choice(
            row[1]["stage"],
            _number(stages, row, "gain"),
            _number(stages, row, "error"),
            _number(stages, row, "accuracy"),
            row[1]["kept"].lower() == "true",
        )
        for row in _rows(stages, Choice._fields)
    ]
    reasons = {cells["utterance"]: cells["reason"] for _, cells in _rows(folder / _LEFT_OUT, _REASONS)}
    return Transferred(
        model,
        model,
        read_mapping(folder / FILE_NAME),
        read_confusion(folder / _CONFUSION) if (folder / _CONFUSION).is_file() else None,
        [c._replace(loss=None) if math.isnan(c.loss or 0) else c for c in ranking],
        choices,
        [key for key, reason in reasons.items() if reason == DOUBTED],
        {key: reason for key, reason in reasons.items() if reason != DOUBTED},
        recognition_accuracy=next((_number(held_out, row, _ACCURACY) for row in _rows(held_out, [_ACCURACY])), None),
    )


def _rows(path: Path, columns: Sequence[str]) -> list[Row]:
    if (rows := read_table(path, columns) if path.is_file() else []) is None:
        raise FormatError(path, f"expected a table with the columns {', '.join(columns)}", 1)
    return rows


def _number(path: Path, row: Row, column: str) -> float:
    line, cells = row
    return math.nan if cells[column] in ("", "nan") else to_number(cells[column], column, path, line)
