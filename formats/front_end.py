"""A front end as JSON, for those that no config of HTK or Kaldi can describe."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.reading import PathLike, read_text
from xlingual.formats.writing import write_lines
from xlingual.frontend import Cepstra, Deltas, Drop, Extract, FrontEnd, Normalise, Splice, Stage, Transform

FILE_NAME = "frontend.json"
VERSION = 1
_PLAIN = {"normalise": Normalise, "deltas": Deltas, "drop": Drop, "splice": Splice}


def write_front_end(folder: Path, front_end: FrontEnd) -> None:
    """Extractors go in files of their own beside the description."""
    write_lines(folder / FILE_NAME, [describe(front_end, folder)])


def read_front_end(path: PathLike) -> FrontEnd:
    return parse(read_text(path), path)


def describe(front_end: FrontEnd, folder: Path | None = None) -> str:
    stages = [_describe_stage(stage, index, folder) for index, stage in enumerate(front_end.stages)]
    description = {"version": VERSION, "stated": front_end.stated, "cepstra": asdict(front_end.cepstra)}
    return json.dumps(description | {"stages": stages}, indent=1)


def _describe_stage(stage: Stage, index: int, folder: Path | None) -> dict[str, Any]:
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
        return FrontEnd(Cepstra(**description["cepstra"]), stages, bool(description["stated"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, XlingualError) as error:
        if isinstance(error, FormatError):
            raise
        raise FormatError(path, f"not a description of a front end ({error})", getattr(error, "lineno", None)) from None


def _parse_stage(path: Path, /, stage: str, **options: Any) -> Stage:
    if stage == "transform":
        return Transform(np.array([row.split() for row in options["rows"]], float, ndmin=2))
    if stage == "extract":
        from xlingual.formats.plugin import read_extractor

        return Extract(read_extractor(path.with_name(options["file"])))
    return _PLAIN[stage](**{key: tuple(v) if isinstance(v, list) else v for key, v in options.items()})
