"""How accuracy is measured on a folder from prepare.py, and the options that the measuring recipes share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from xlingual.model import AcousticModel
from xlingual.recognition import Weighting
from xlingual.tools import api
from xlingual.tools.demo import DATA as DEMO_DATA


def options(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--source", type=Path, action="append", metavar="DIR", help="default: those of the demo")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    return parser


def sources_of(arguments: argparse.Namespace) -> list[Path]:
    return arguments.source or sorted((DEMO_DATA / "sources").iterdir())


def measure(model: AcousticModel, data: Path, weighting: Weighting | None = None) -> tuple[float, Weighting]:
    """Accuracy on test under a bigram of all training text. Weight and penalty are picked on dev, unless given."""
    given = {"weight": weighting.weight, "penalty": weighting.penalty} if weighting else {"tune_on": data / "dev"}
    heard = api.decode(model, data / "test", lm_text=data / "train" / "phone_text", **given)
    return api.score(data / "test", heard).accuracy, heard.weighting


def print_header(*columns: str) -> None:
    print_row(columns)
    print("|---" * len(columns) + "|")


def print_row(cells: Iterable[object]) -> None:
    print("|", " | ".join(f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)
