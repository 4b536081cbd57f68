"""A folder of ours can hold monophones beside its triphones. A command that changes one must change both."""

from typing import Any

import click

from xlingual.formats.models import has_context_folder, read_model
from xlingual.frontend import FrontEnd
from xlingual.model import AcousticModel
from xlingual.tools.inputs import ModelLike


def monophones_beside(model: ModelLike | FrontEnd | None, **options: Any) -> AcousticModel | None:
    if model is None or isinstance(model, AcousticModel | FrontEnd):
        return None
    return read_model(model, context=False, **options) if has_context_folder(model) else None


def monophones_of_command() -> AcousticModel | None:
    """Those beside the --model of the running command."""
    given = click.get_current_context().params
    return monophones_beside(given["model"], **{key: given[key] for key in ("config", "sample_rate", "transform")})
