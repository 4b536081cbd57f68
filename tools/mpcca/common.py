"""What the commands of mPCCA share."""

import click

from xlingual.errors import FormatError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.models import read_front_end
from xlingual.formats.plugin import read_extractor
from xlingual.mpcca.extractor import Mpcca
from xlingual.tools.common import options

MpccaLike = PathLike | Mpcca


def as_mpcca(model: MpccaLike) -> Mpcca:
    extractor = model if isinstance(model, Mpcca) else read_extractor(model)
    if not isinstance(extractor, Mpcca):
        raise FormatError(model, f"expected an mPCCA model, found a {extractor.plugin} model")
    return extractor


def names_option(flag: str, help: str) -> options.Decorator:
    def split(_: object, __: object, text: str) -> list[str]:
        return [name.strip() for name in text.split(",") if name.strip()]

    return click.option(flag, default="", metavar="A,B,...", callback=split, help=help)


def _together(*decorators: options.Decorator) -> options.Decorator:
    def decorate(function: options.Function) -> options.Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


model_option = click.option("--model", required=True, metavar="FILE", help="From `mpcca train`.")


front_end_option = options.group(
    "front_end",
    lambda config: read_front_end(config) if config else None,
    click.option("-C", "--config", metavar="FILE", multiple=True, help="The options of the acoustic features."),
)


target_options = _together(
    click.option("--targets", metavar="SPEC", help="Measured tracks: a folder, a table, an .npz, ark:... or scp:..."),
    click.option("--alignment", metavar="PATH", help="Phones. With --targets, they only say what is silence."),
    click.option("--phones", metavar="FILE", help="Lines of a phone and its IPA, if the names are private."),
    click.option(
        "--track-rate", type=_POSITIVE, metavar="HZ", help="Of tracks without times.  [default: a row a frame]"
    ),
    click.option("--track-scale", type=_POSITIVE, metavar="X", help="Multiplies the tracks. The model records it."),
    names_option("--sensors", "Names for the sensors of a .pos file or a matrix, in order; - for one to leave out."),
)
