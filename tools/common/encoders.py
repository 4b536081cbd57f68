"""The arguments that choose an encoder, and that say what phones sound like."""

import os
from collections.abc import Mapping

import click

from xlingual.formats.files.reading import PathLike
from xlingual.frontend import Encoder

EncoderLike = PathLike | Encoder
PhonesLike = PathLike | Mapping[str, str] | None
NO_ENCODER = "none"

encoder = click.option(
    "--encoder",
    metavar="NAME",
    help=f"A pretrained speech encoder: its name on the Hugging Face hub, a folder, or `{NO_ENCODER}`.",
)
phones = click.option(
    "--phones", metavar="FILE", help="Lines of a phone's name and its IPA, for names that are not IPA."
)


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
