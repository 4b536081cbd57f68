"""A picture of estimated against measured tracks."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from xlingual.base.arrays import Floats
from xlingual.base.clock import Clock
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, new_file

KINDS = ("png", "svg", "pdf")


def check_plot(path: PathLike) -> str:
    """Refuse the destination now, or give the kind of picture that its name asks for."""
    if (kind := Path(path).suffix.lower()[1:]) not in KINDS:
        raise XlingualError(f"cannot tell what to draw in {path}; end its name in one of {', '.join(KINDS)}")
    if find_spec("matplotlib") is None:
        raise XlingualError("drawing needs matplotlib: pip install 'xlingual[plots]'")
    check_output(path, folder=False)
    return kind


def plot_tracks(
    path: PathLike, title: str, channels: Sequence[str], measured: Floats, estimated: Floats, clock: Clock
) -> None:
    kind = check_plot(path)
    from matplotlib.figure import Figure

    rows = (len(channels) + 1) // 2
    figure = Figure(figsize=(11, 1 + 1.1 * rows), layout="constrained")
    panels = figure.subplots(rows, 2, sharex=True, squeeze=False)
    seconds = clock.shift * (np.arange(len(measured)) + 0.5) + clock.offset
    for panel, name, truth, estimate in zip(panels.flat, channels, measured.T, estimated.T, strict=False):
        panel.plot(seconds, truth, color="0.25", linewidth=1, label="measured")
        panel.plot(seconds, estimate, color="tab:orange", linewidth=1.5, label="estimated")
        panel.set_ylabel(name, parse_math=False)
    for panel in panels.flat[len(channels) :]:
        panel.set_visible(False)
    figure.suptitle(title, parse_math=False)
    figure.supxlabel("seconds", fontsize="medium")
    figure.legend(handles=panels[0, 0].get_lines(), loc="outside upper right", ncols=2, frameon=False)
    with new_file(path) as file:
        figure.savefig(file, format=kind)
