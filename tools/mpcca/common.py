"""What the commands of mPCCA share."""

from collections.abc import Callable

import click

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import read_front_end
from xlingual.formats.plugin import read_extractor
from xlingual.mpcca.extractor import Mpcca
from xlingual.tools.common import encoders, options
from xlingual.tools.common.sections import Decorator, Function, section

MpccaLike = PathLike | Mpcca


def as_mpcca(model: MpccaLike) -> Mpcca:
    extractor = model if isinstance(model, Mpcca) else read_extractor(model)
    if not isinstance(extractor, Mpcca):
        raise FormatError(model, f"expected an mPCCA model, found a {extractor.plugin} model")
    return extractor


def names_option(flag: str, help: str, option: Callable[..., Decorator] = click.option) -> Decorator:
    def split(_: object, __: object, text: str) -> list[str]:
        return [name.strip() for name in text.split(",") if name.strip()]

    return option(flag, default="", metavar="A,B,...", callback=split, help=help)


def _together(*decorators: Decorator) -> Decorator:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


model_option = section("mPCCA model")(
    "--model",
    required=True,
    metavar="FILE",
    help="The model of articulatory or phonological features that `mpcca train` wrote.",
)


def front_end_option(help: str) -> Decorator:
    return options.group(
        "front_end",
        lambda config: read_front_end(config) if config else None,
        click.option("-C", "--config", metavar="FILE", multiple=True, help=help),
    )


_tracks = section("Tracks")
target_options = _together(
    _tracks(
        "--targets",
        metavar="SPEC",
        help="The measured tracks of the articulators: a folder with a file for each utterance, one text table, "
        "an .npz, or a Kaldi table such as ark:FILE.",
    ),
    _tracks(
        "--alignment",
        metavar="PATH",
        help="The phones of the speech with their times. Alone, it makes their phonological features the targets; "
        "beside --targets, it only tells which frames are silence, to be left out.",
    ),
    _tracks(
        "--track-rate",
        type=_POSITIVE,
        metavar="HZ",
        help="The rows a second of tracks that have no times of their own.  [default: a row for each frame]",
    ),
    _tracks(
        "--track-scale",
        type=_POSITIVE,
        metavar="X",
        help="Multiply the tracks by this, such as 0.01 to get millimetres from MOCHA-TIMIT.  "
        "[default: what --model was trained with, or else 1]",
    ),
    names_option(
        "--sensors",
        "Names for the sensors of a .pos file or a matrix, in order and with - for one to leave out, as in "
        "ul,ll,-,tt.  [default: what --model was trained with, or else numbers]",
        _tracks,
    ),
    encoders.phones,
)
