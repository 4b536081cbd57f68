"""The options that commands share. Each group reaches the command as one argument, already read."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from xlingual.corpus import Corpus
from xlingual.errors import XlingualError
from xlingual.formats import models
from xlingual.formats.annotations import alignments
from xlingual.formats.annotations.registry import FORMATS
from xlingual.formats.corpus import read_corpus
from xlingual.formats.features import FeatureOutput
from xlingual.formats.files.reading import PathLike
from xlingual.formats.lexicon import read_lexicon
from xlingual.formats.orthography import read_orthography
from xlingual.frontend import FrontEnd
from xlingual.lang.lexicon import Lexicon
from xlingual.tools.inputs import ModelFiles, read_source, source_names

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]


def group(argument: str, read: Function, *options: Decorator, missing: str = "") -> Decorator:
    """Options whose values go to `read`, and whose result goes to the command as `argument`.

    With `missing`, which names the options, a result of None is an error. A keyword-only parameter of `read` gets
    the result of an earlier group, which the command gets too.
    """
    parameters = inspect.signature(read).parameters.values()
    own = [parameter.name for parameter in parameters if parameter.kind != parameter.KEYWORD_ONLY]
    earlier = [parameter.name for parameter in parameters if parameter.kind == parameter.KEYWORD_ONLY]

    def decorate(function: Function) -> Function:
        @wraps(function)
        def run(**arguments: Any) -> Any:
            value = read(*map(arguments.pop, own), **{name: arguments[name] for name in earlier})
            if missing and value is None:
                raise click.UsageError(f"Missing option {missing}.")
            return function(**arguments, **{argument: value})

        decorated: Function = run
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


def lexicon_of(path: PathLike | None, spell: bool, orthography: PathLike | None, tones: bool | None) -> Lexicon | None:
    if not (path or spell or orthography):
        if tones is not None:
            raise XlingualError("--tones and --no-tones are for words; give --lexicon, --spell or --orthography")
        return None
    entries = read_lexicon(path).entries if path else {}
    letters = read_orthography(orthography) if orthography else None
    return Lexicon(entries, spell or letters is not None, letters, tones)


def _read_data_or_lexicon(
    data: str | None,
    script: str | None,
    labels: tuple[str, ...],
    lexicon: str | None,
    spell: bool,
    orthography: str | None,
    tones: bool | None,
    tier: tuple[str, ...],
) -> Corpus | Lexicon | None:
    if data and script:
        raise click.UsageError("Give --data or -S, not both.")
    words = lexicon_of(lexicon, spell, orthography, tones)
    return read_corpus(path, words, labels=labels, tiers=tier) if (path := data or script) else words


@wraps(_read_data_or_lexicon)
def _read_data(*arguments: Any) -> Corpus | None:
    found = _read_data_or_lexicon(*arguments)
    return found if isinstance(found, Corpus) else None


def _read_model(
    model: str | None,
    mmf: tuple[str, ...],
    hmm_list: str | None,
    config: tuple[str, ...],
    sample_rate: float | None,
    transform: str | None,
) -> ModelFiles | FrontEnd | None:
    """A config without a model gives just its front end."""
    if model and mmf:
        raise click.UsageError("Give --model or -H, not both.")
    if not (paths := model or mmf):
        return models.read_front_end(config, sample_rate) if config else None
    return ModelFiles(paths, config, sample_rate, hmm_list, transform)


def _read_sources(
    source: tuple[str, ...], source_config: tuple[str, ...], source_rate: tuple[str, ...]
) -> dict[str, ModelFiles]:
    paths = source_names(source)
    configs, rates = _by_source(source_config, paths), _by_source(source_rate, paths)
    return {
        name: read_source(path, configs.get(name), _RATE(rates[name]) if name in rates else None)
        for name, path in paths.items()
    }


def _by_source(pairs: tuple[str, ...], sources: dict[str, Any]) -> dict[str, str]:
    names = {str(path): name for name, path in sources.items()} | {name: name for name in sources}
    values = {}
    for pair in pairs:
        name, _, value = pair.rpartition("=")
        if name not in names and (name or len(sources) > 1):
            raise click.UsageError(f"Expected NAME=VALUE with one of {', '.join(sources)} as NAME, found {pair!r}.")
        values[names[name] if name else next(iter(sources))] = value
    return values


def _alignment_output(
    out: str, format: str | None, level: str, recording_times: bool, *, model: object
) -> alignments.AlignmentOutput:
    # Transition ids are those of the command's own --model.
    system = model.paths if isinstance(model, ModelFiles) and isinstance(model.paths, str) else None
    return alignments.AlignmentOutput(out, format, level, system, recording_times)


_RATE = click.FloatRange(1000, 384000)

spell = click.option("--spell", is_flag=True, help="Pronounce words without an entry letter by letter.")
orthography = click.option(
    "--orthography", metavar="FILE", help="Spell by this table of letters and phones, or by a code such as spa-Latn."
)
_DATA = (
    click.option("--data", metavar="DIR", help="Recordings with transcripts, a spreadsheet, or a Kaldi folder."),
    click.option("-S", "--script", metavar="FILE", help="An HTK script of audio or feature files."),
    click.option("-I", "--labels", metavar="MLF", multiple=True, help="The transcripts for -S."),
    click.option("--lexicon", metavar="FILE", help="Pronunciations. Without them, transcripts are phones."),
    spell,
    orthography,
    click.option("--tones/--no-tones", default=None, help="Model each tone.  [default: only as --lexicon has them]"),
    click.option("--tier", metavar="NAME", multiple=True, help="A tier of transcripts in ELAN's files or TextGrids."),
)
_model = partial(
    group,
    "model",
    _read_model,
    click.option("--model", metavar="DIR", help="A model's folder or file."),
    click.option("-H", "mmf", metavar="MMF", multiple=True, help="HTK definitions, read in turn."),
    click.option("--hmm-list", metavar="FILE", help="The list of HMMs for -H."),
    click.option("-C", "--config", metavar="FILE", multiple=True, help="An HTK config, or Kaldi's mfcc.conf."),
    click.option("--sample-rate", type=_RATE, metavar="HZ", help="The model's, if its files do not say."),
    click.option("--transform", metavar="FILE", help="An MLLR or CMLLR transform of HTK to apply."),
)
data = group("data", _read_data, *_DATA, missing="--data or -S")
optional_data = group("data", _read_data, *_DATA)
data_or_lexicon = group("data", _read_data_or_lexicon, *_DATA)
model, optional_model = _model(missing="--model or -H"), _model()
sources = group(
    "sources",
    _read_sources,
    click.option("--source", metavar="DIR", multiple=True, help="A model of another language. Repeat it for more."),
    click.option("--source-config", metavar="NAME=FILE", multiple=True, help="The feature options of a source."),
    click.option("--source-rate", metavar="NAME=HZ", multiple=True, help="The sample rate of a source."),
)
min_examples = click.option(
    "--min-examples",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    help="Leave an HMM as it is if it occurs less often than this, as HERest's -m does.",
)
maximum_likelihood = click.option(
    "--maximum-likelihood", is_flag=True, help="Re-estimate as HERest does, without the model as a prior."
)
lang = click.option("--lang", metavar="DIR", help="Kaldi's lang folder, whose phone ids and topology to keep.")
recording_times = click.option("--recording-times", is_flag=True, help="Count a CTM's times from recordings' starts.")
model_out = group(
    "out",
    lambda out, format, binary, lang: models.ModelOutput.named(out, format, binary, lang),
    click.option("--out", required=True, metavar="DIR", help="The folder to write, or a name in .mmf or .zip."),
    click.option("--format", type=click.Choice(models.FORMATS), help="[default: htk; kaldi with --lang; mfa for .zip]"),
    click.option("--binary", is_flag=True, help="Write HTK's binary form."),
    lang,
)
alignments_out = group(
    "out",
    _alignment_output,
    click.option(
        "--out", required=True, metavar="PATH", help="A folder of TextGrids, a .csv, .ctm or .mlf, ark:FILE, -."
    ),
    click.option("--format", type=click.Choice(list(FORMATS)), help="[default: by the name]"),
    click.option("--level", type=click.Choice(["phone", "word", "state"]), default="phone", show_default=True),
    recording_times,
)
features_out = group(
    "out",
    lambda out, compress: FeatureOutput(out, compress),
    click.option("--out", required=True, metavar="SPEC", help="ark:FILE, ark,scp:A,B, or a folder for HTK's files."),
    click.option("--compress", is_flag=True, help="Use the toolkit's lossy compression."),
)
