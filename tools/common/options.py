"""The options that commands share. Each group reaches the command as one argument, already read."""

import inspect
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
from xlingual.tools.common.running import note_unused
from xlingual.tools.common.sections import Decorator, Function, section
from xlingual.tools.inputs import ModelFiles, read_source, source_names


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
        note_unused({"--hmm-list": hmm_list, "--transform": transform}, "without a model")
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

_speech = section("Speech")
_pronunciation = section("Pronunciation")
_DATA = (
    _speech(
        "--data",
        metavar="DIR",
        help="The speech: a folder of recordings with any transcripts beside them, a spreadsheet of files and "
        "their texts, or a Kaldi data folder.",
    ),
    _speech(
        "-S",
        "--script",
        metavar="FILE",
        help="The speech as an HTK script that lists audio or feature files, in place of --data.",
    ),
    _speech(
        "-I",
        "--labels",
        metavar="MLF",
        multiple=True,
        help="An HTK master label file with the transcripts of the files in -S. Repeat it for several.",
    ),
    _speech(
        "--tier",
        metavar="NAME",
        multiple=True,
        help="The tier that holds the transcripts in ELAN's files or TextGrids. Repeat it for each speaker.  "
        "[default: one called text, words or the like, or else a tier for each speaker]",
    ),
    _pronunciation(
        "--lexicon",
        metavar="FILE",
        help="A pronunciation dictionary, with a word and its phones on each line. With none of --lexicon, "
        "--spell and --orthography, transcripts are read as phones.",
    ),
    _pronunciation(
        "--spell",
        is_flag=True,
        help="Pronounce each word that --lexicon does not give letter by letter, which suits text in IPA.",
    ),
    _pronunciation(
        "--orthography",
        metavar="FILE",
        help="Pronounce each word that --lexicon does not give by this table of letters and their phones, or by "
        "Epitran's rules for a code such as spa-Latn.",
    ),
    _pronunciation(
        "--tones/--no-tones",
        default=None,
        help="Make a vowel a separate phone under each tone, or one phone under all.  "
        "[default: a lexicon's phones stay as they are; spelled words have tones only if the model has]",
    ),
)
data = group("data", _read_data, *_DATA, missing="--data or -S")
optional_data = group("data", _read_data, *_DATA)
data_or_lexicon = group("data", _read_data_or_lexicon, *_DATA)

_model_option = section("Model")
_model = partial(
    group,
    "model",
    _read_model,
    _model_option(
        "--model",
        metavar="DIR",
        help="The acoustic model: a folder of xlingual's, HTK's or Kaldi's, an MMF, or a zip of the Montreal "
        "Forced Aligner (MFA).",
    ),
    _model_option(
        "-H",
        "mmf",
        metavar="MMF",
        multiple=True,
        help="A file of HTK's model definitions, in place of --model. Repeat it for several, in the order that "
        "HTK would read them.",
    ),
    _model_option(
        "--hmm-list",
        metavar="FILE",
        help="The list of HMMs to use of an HTK model, which HTK's tools take as their last argument.  "
        "[default: the folder's list, or else every HMM]",
    ),
    _model_option(
        "-C",
        "--config",
        metavar="FILE",
        multiple=True,
        help="An HTK config or Kaldi's mfcc.conf that says how the model's features are computed. Repeat it for "
        "several.  [default: what the model's files say]",
    ),
    _model_option(
        "--sample-rate",
        type=_RATE,
        metavar="HZ",
        help="The sample rate at which the model's features are computed. Audio is resampled to it.  "
        "[default: what the model's files say, or else found from the speech]",
    ),
    _model_option(
        "--transform",
        metavar="FILE",
        help="An MLLR or CMLLR transform in HTK's format, to apply to an HTK model as it is read.",
    ),
)
model, optional_model = _model(missing="--model or -H"), _model()

_source = section("Sources")
sources = group(
    "sources",
    _read_sources,
    _source(
        "--source",
        metavar="DIR",
        multiple=True,
        help="An acoustic model of another language to borrow from: a folder of xlingual's, HTK's or Kaldi's, an "
        "MMF, or a zip of MFA's. Repeat it for several.",
    ),
    _source(
        "--source-config",
        metavar="NAME=FILE",
        multiple=True,
        help="An HTK config or Kaldi's mfcc.conf for the features of the source NAME, which is its path or its "
        "folder's name. Repeat it for other sources.  [default: what the source's files say]",
    ),
    _source(
        "--source-rate",
        metavar="NAME=HZ",
        multiple=True,
        help="The sample rate of the source NAME, as in spanish=8000. Repeat it for other sources.  "
        "[default: what the source's files say, or else found from the speech]",
    ),
)

_reestimation = section("Re-estimation")
min_examples = _reestimation(
    "--min-examples",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    metavar="N",
    help="Leave an HMM of the given model as it is if the speech has it less often than this, as HERest's -m does.",
)
maximum_likelihood = _reestimation(
    "--maximum-likelihood",
    is_flag=True,
    help="Re-estimate the given model from the speech alone, as HERest does. Otherwise the model serves as a "
    "prior, which is safer on little speech.",
)

_model_out = section("Model output")
model_out = group(
    "out",
    lambda out, format, binary, lang: models.ModelOutput.named(out, format, binary, lang),
    _model_out(
        "--out",
        required=True,
        metavar="DIR",
        help="Where to write the model: a folder, one HTK file that ends in .mmf, or a .zip for MFA.",
    ),
    _model_out(
        "--format",
        type=click.Choice(models.FORMATS),
        help="The toolkit for which the model is written.  [default: htk; kaldi with --lang; mfa for a .zip]",
    ),
    _model_out("--binary", is_flag=True, help="Write an HTK model in binary, as HTK's -B does, and not as text."),
    _model_out(
        "--lang",
        metavar="DIR",
        help="Write a Kaldi system with the phone ids and the topology of this lang folder, so that it fits your "
        "recipe.",
    ),
)

_alignments_out = section("Alignment output")
alignments_out = group(
    "out",
    _alignment_output,
    _alignments_out(
        "--out",
        required=True,
        metavar="PATH",
        help="Where to write the timed labels: a folder for a file a recording, one file such as a .ctm, .mlf or "
        ".csv, ark:FILE for the transition ids of a Kaldi --model, or - for a CTM on standard output.",
    ),
    _alignments_out(
        "--format",
        type=click.Choice(list(FORMATS)),
        help="The format in which the labels are written.  [default: by the ending of --out; textgrid for a folder]",
    ),
    _alignments_out(
        "--level",
        type=click.Choice(["phone", "word", "state"]),
        default="phone",
        show_default=True,
        help="The labels to write: phones, words, or the states of the HMMs. TextGrids and ELAN's files get a "
        "tier of phones, and one of any words, at every level.",
    ),
    _alignments_out(
        "--recording-times",
        is_flag=True,
        help="In a CTM, give the id of the recording and times from its start, in place of the utterance's.",
    ),
)

_features_out = section("Feature output")
features_out = group(
    "out",
    lambda out, compress: FeatureOutput(out, compress),
    _features_out(
        "--out",
        required=True,
        metavar="SPEC",
        help="Where to write the features: a folder for HTK's parameter files and their script, or a Kaldi table "
        "such as ark:FILE or ark,scp:FILE.ark,FILE.scp.",
    ),
    _features_out(
        "--compress",
        is_flag=True,
        help="Write smaller features at a loss of precision: HTK's _C, or Kaldi's compressed matrices.",
    ),
)
