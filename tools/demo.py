"""xlingual demo"""

import shutil
from pathlib import Path

import click

from xlingual.base.workers import side_by_side
from xlingual.formats.audio.recording import Recording, write_wav
from xlingual.formats.files.reading import PathLike, read_lines
from xlingual.formats.files.writing import new_folder, write_lines
from xlingual.lang.accuracy import Errors
from xlingual.tools.common.running import command_line, job, logger
from xlingual.tools.decode import decode
from xlingual.tools.score import score
from xlingual.tools.train import train
from xlingual.tools.transfer import transfer

DATA = Path(__file__).with_name("demo_data")
SYSTEMS = {"transfer": "transfer", "paper": "transfer --method paper", "train": "train, without sources"}


@job
def demo(out: PathLike) -> dict[str, Errors]:
    """Make three Russian models from two minutes of speech, and score each on held-out speech.

    `out` gets the data, and for each of SYSTEMS a model folder and a CTM of what it recognised.
    """
    with new_folder(out) as folder:
        shutil.copytree(DATA, folder, copy_function=_unpack, dirs_exist_ok=True)
        sources, russian = sorted((folder / "sources").iterdir()), folder / "russian"
        speech, lexicon = russian / "train", russian / "lexicon.txt"

        def method() -> list[Errors]:
            logger.info("transferring from %s to Russian", ", ".join(source.name.title() for source in sources))
            transfer(sources, speech, lexicon, out=folder / "transfer")
            return [_held_out_errors(folder / "transfer", russian)]

        def baselines() -> list[Errors]:
            logger.info("training on the Russian alone, and transferring by the published method")
            train(speech, lexicon, out=folder / "train")
            transfer(sources, speech, lexicon, out=folder / "paper", method="paper")
            return [_held_out_errors(folder / name, russian) for name in ("paper", "train")]

        # On a new installation, one can compute while the other waits for its loops to be compiled.
        others, ours = side_by_side(baselines, method)
        return dict(zip(SYSTEMS, ours + others, strict=True))


def _unpack(source: str, target: str) -> None:
    """The wheel holds Opus, which neither HTK nor Kaldi reads."""
    if source.endswith(".opus"):
        write_wav(Path(target).with_suffix(".wav"), *Recording(source).samples(16000))
    elif source.endswith("wav.scp"):
        write_lines(target, (line.replace(".opus", ".wav") for _, line in read_lines(source)))
    else:
        shutil.copyfile(source, target)


def _held_out_errors(model: Path, data: Path) -> Errors:
    heard = model.with_suffix(".ctm")
    decode(model, data / "test", lm_text=data / "lm_text", tune_on=data / "dev", out=heard)
    return score(data / "test", heard)


@command_line("demo")
@click.argument("out")
def command(out: str) -> None:
    """Run the whole job on speech that comes with xlingual.

    It makes three models of Russian from two minutes of speech, and prints the phone accuracy of each. The folder OUT
    gets the speech, the sources and the models. It needs no network, HTK or Kaldi.

    \b
    Example:
      xlingual demo demo
    """
    results = demo(out)
    click.echo(f"{'Russian from 2 minutes of speech':34}{'held-out phone accuracy':25}model")
    for name, errors in results.items():
        click.echo(f"{SYSTEMS[name]:34}{f'{errors.accuracy:.1f}%':25}{Path(out, name)}")
