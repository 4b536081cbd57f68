"""The `xlingual` command. A command's module is imported only when it runs, so that help is instant."""

import gc
import os
import signal
import sys
from importlib import import_module

import click

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from malloc.h

COMMANDS = {
    "demo": "Run the whole job on speech that comes with xlingual.",
    "transfer": "Make a model of a new language from models of others.",
    "align": "Align speech with its transcripts.",
    "report": "Show what a transfer found, as one HTML page.",
    "decode": "Recognise phones or words.",
    "search": "Find words in untranscribed recordings.",
    "score": "Compare recognised phones or words with a reference.",
    "train": "Train from a flat start, or re-estimate a model.",
    "adapt": "Adapt a model to new speech.",
    "reduce": "Merge Gaussians to a budget, by least loss.",
    "features": "Compute features from audio, for a config or a model.",
    "likelihoods": "Write the log-likelihood of each state at each frame.",
    "info": "Describe a model, a corpus or any other file.",
    "convert": "Convert a model, features or alignments to another format.",
    "confuse": "Count the overlaps between target units and source units.",
    "map": "Keep the best source units for each target unit.",
    "assemble": "Build a model from a mapping and its sources.",
    "accumulate": "Gather the statistics of a training pass over one shard.",
    "sum": "Add up the statistics of shards.",
    "estimate": "Re-estimate a model from gathered statistics.",
    "mpcca": "Estimate articulatory or phonological features from speech.",
    "gpdm": "Classify and rescore phone segments.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"xlingual.tools.{cmd_name}").command if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group("xlingual", cls=_Commands)
@click.version_option(package_name="xlingual")
def group() -> None:
    """HTK and Kaldi acoustic models for a new language, from models of other languages.

    `xlingual COMMAND --help` has the options of a command, and an example. The examples work on the speech and the
    models that `xlingual demo demo` leaves in the folder demo.
    """


def _keep_freed_memory() -> None:
    """glibc hands large arrays back to the system, and then faults each page in again for the next utterance."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        mallopt(_M_ARENA_MAX, 1)  # so that each thread can use what the others have freed


def main() -> None:
    # We share out the cores ourselves. BLAS reads these when NumPy is first imported.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # Imports make a million objects that live to the end; looking for cycles among them is a fifth of start-up.
    gc.set_threshold(100_000)
    _keep_freed_memory()
    # A thread back from a compiled loop would otherwise wait up to 5 ms for the interpreter.
    sys.setswitchinterval(1e-4)
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that partial outputs are removed
    try:
        group()
    finally:
        gc.freeze()
