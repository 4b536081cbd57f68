"""`ngrams.json`: the counts of phone pairs and word triples in the text that a model was made from."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from xlingual.errors import FormatError
from xlingual.formats.files.reading import read_text
from xlingual.formats.files.writing import write_lines
from xlingual.lang.ngram import EDGE, TextCounts, Texts

FILE_NAME = "ngrams.json"
VERSION = 1


def write_texts(folder: Path, texts: Texts) -> None:
    parts = {name: {"labels": own.labels, "counts": own.counts.tolist()} for name, own in vars(texts).items() if own}
    write_lines(
        folder / FILE_NAME, [json.dumps({"version": VERSION, **parts}, ensure_ascii=False, separators=(",", ":"))]
    )


def read_texts(folder: Path) -> Texts | None:
    if not (path := folder / FILE_NAME).is_file():
        return None
    try:
        stored = json.loads(read_text(path))
        if stored["version"] > VERSION:
            raise FormatError(path, f"version {stored['version']} of this file needs a newer xlingual")
        return Texts(_counts(stored["phones"]), _counts(stored["words"]) if "words" in stored else None)
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(path, f"not the n-grams of a model ({error})", getattr(error, "lineno", None)) from None


def _counts(stored: dict[str, Any]) -> TextCounts:
    labels, counts = tuple(map(str, stored["labels"])), np.array(stored["counts"], np.int64)
    if counts.ndim != 2 or not 2 < counts.shape[1] < 11 or counts[:, -1].min() < 1:
        raise ValueError("expected rows of labels with a count")
    if not EDGE <= counts[:, :-1].min() <= counts[:, :-1].max() < len(labels):
        raise ValueError("a row has a label that is not listed")
    return TextCounts(labels, counts)
