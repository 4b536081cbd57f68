"""A front end as JSON, for those that no config of HTK or Kaldi can describe."""

import json
import math
from base64 import b64decode, b64encode
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

import numpy as np

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files.reading import PathLike, read_text
from xlingual.formats.files.writing import write_lines
from xlingual.frontend import (
    Cepstra,
    Deltas,
    Drop,
    Encoder,
    Extract,
    FrontEnd,
    Normalise,
    Rectify,
    Splice,
    Stage,
    Transform,
)

FILE_NAME = "frontend.json"
VERSION = 2  # 1 lacks audio_channel, scale and sample_period, whose defaults it means
MAX_WIDTH = 32767
_LEGIBLE = 20_000  # numbers in a matrix; more are packed in base64, which is quick to read
_PLAIN = {"normalise": Normalise, "deltas": Deltas, "drop": Drop, "splice": Splice, "rectify": Rectify}


def write_front_end(folder: Path, front_end: FrontEnd) -> None:
    """Extractors go in files of their own beside the description."""
    write_lines(folder / FILE_NAME, [describe(front_end, folder)])


def read_front_end(path: PathLike) -> FrontEnd:
    return parse(read_text(path), path)


def describe(front_end: FrontEnd, folder: Path | None = None) -> str:
    stages = [_describe_stage(stage, index, folder) for index, stage in enumerate(front_end.stages)]
    source = "encoder" if front_end.encoder else "cepstra"
    description = {"version": VERSION, "stated": front_end.stated, source: asdict(front_end.source)}
    return json.dumps(description | {"stages": stages}, indent=1)


def _describe_stage(stage: Stage, index: int, folder: Path | None) -> dict[str, Any]:
    if isinstance(stage, Transform) and stage.matrix.size > _LEGIBLE:
        packed = b64encode(stage.matrix.astype("<f4").tobytes()).decode()
        return {"stage": "transform", "shape": stage.matrix.shape, "float32": packed}
    if isinstance(stage, Transform):
        return {"stage": "transform", "rows": [" ".join(map(repr, row)) for row in stage.matrix.tolist()]}
    if isinstance(stage, Extract):
        from xlingual.formats.plugin import write_plugin

        if folder is None:
            raise XlingualError("a plug-in cannot be stored with another extractor in its own front end")
        write_plugin(folder / f"extractor{index}.npz", stage.extractor)
        return {"stage": "extract", "file": f"extractor{index}.npz"}
    return {"stage": type(stage).__name__.lower(), **asdict(stage)}


def parse(text: str, path: PathLike) -> FrontEnd:
    try:
        description = json.loads(text)
        if description["version"] > VERSION:
            raise FormatError(path, f"version {description['version']} of a front end needs a newer xlingual")
        stages = tuple(_parse_stage(Path(path), **options) for options in description["stages"])
        is_encoder = "encoder" in description
        source = _typed(Encoder, description["encoder"]) if is_encoder else _typed(Cepstra, description["cepstra"])
        front_end = FrontEnd(source, stages, bool(description["stated"]))
        if not front_end.cepstra.kind.isalnum() or not front_end.cepstra.kind.islower():
            raise ValueError(f"{front_end.cepstra.kind!r:.40} is not a kind of features")
        _check_widths(front_end)
    except FormatError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, ArithmeticError, RecursionError, XlingualError) as error:
        raise FormatError(path, f"not a description of a front end ({error})", getattr(error, "lineno", None)) from None
    return front_end


def _parse_stage(path: Path, /, stage: str, **options: Any) -> Stage:
    if stage == "transform" and "float32" in options:
        rows, columns = options["shape"]
        numbers = np.frombuffer(b64decode(options["float32"], validate=True), "<f4").reshape(rows, columns)
        return Transform(np.asarray_chkfinite(numbers, np.float32))
    if stage == "transform":
        return Transform(np.asarray_chkfinite(np.array([row.split() for row in options["rows"]], float, ndmin=2)))
    if stage == "extract":
        from xlingual.formats.plugin import read_extractor

        return Extract(read_extractor(path.with_name(options["file"])))
    return _typed(_PLAIN[stage], options)


def _typed(record: type[Any], options: dict[str, Any]) -> Any:
    """The record with these options, each of the type that it declares."""
    types = get_type_hints(record)
    for name, value in options.items():
        if name not in types or not _fits(value, types[name]):
            raise ValueError(f"{name} cannot be {value!r:.40}")
    return record(**{name: tuple(value) if isinstance(value, list) else value for name, value in options.items()})


def _fits(value: object, declared: Any) -> bool:
    origin, members = get_origin(declared), get_args(declared)
    if origin is Literal:
        return value in members
    if origin is tuple:
        return isinstance(value, list) and all(_fits(item, members[0]) for item in value)
    if members:
        return any(_fits(value, member) for member in members)
    return isinstance(value, int | float) and math.isfinite(value) if declared is float else type(value) is declared


def _check_widths(front_end: FrontEnd) -> None:
    width = front_end.cepstra.dimension
    for stage in front_end.stages:
        if isinstance(stage, Drop) and not 0 <= stage.column < width:
            raise ValueError(f"there is no column {stage.column} to drop")
        if isinstance(stage, Transform) and stage.matrix.shape[1] not in (width, width + 1):
            raise ValueError(f"a transform of {stage.matrix.shape[1]} columns follows {width}")
        if not 0 < (width := stage.width(width)) <= MAX_WIDTH:
            raise ValueError(f"frames must have from 1 to {MAX_WIDTH} numbers")
