"""The arguments that choose an encoder, and that say what phones sound like."""

import os
from collections.abc import Mapping

import click

from xlingual.formats.files.reading import PathLike
from xlingual.frontend import Encoder
from xlingual.tools.common.sections import Decorator, section

EncoderLike = PathLike | Encoder
PhonesLike = PathLike | Mapping[str, str] | None
NO_ENCODER = "none"

phones = section("Phone names")(
    "--phones",
    metavar="FILE",
    help="A file with a phone's name and its IPA on each line. It tells how phones sound whose names are not "
    "IPA, X-SAMPA or ARPAbet.",
)


def encoder(purpose: str, default: str = NO_ENCODER) -> Decorator:
    """The option, with what this command does with an encoder."""
    forms = f"Give its name on the Hugging Face hub, its folder, or `{NO_ENCODER}`."
    return click.option("--encoder", metavar="NAME", help=f"{purpose} {forms}  [default: {default}]")


def as_encoder(given: EncoderLike | None) -> Encoder | None:
    """An encoder that is named on the hub is fetched, unless it is cached."""
    if given is None or isinstance(given, Encoder):
        return given
    if os.fspath(given) == NO_ENCODER:
        return None
    from xlingual.formats.encoders import find_encoder

    return find_encoder(os.fspath(given))


def as_spellings(given: PhonesLike) -> Mapping[str, str]:
    """The IPA of each phone that has a private name."""
    if given is None or isinstance(given, Mapping):
        return given or {}
    from xlingual.formats.spellings import read_spellings

    return read_spellings(given)
