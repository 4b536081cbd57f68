"""xlingual report"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from xlingual.aligner.forced import Aligner
from xlingual.aligner.quality import Appraiser
from xlingual.alignment import Alignment
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.anchors import Row
from xlingual.corpus.speech import Speech
from xlingual.errors import UtteranceError
from xlingual.formats.annotations.placement import audio_of
from xlingual.formats.annotations.textgrid import tier_rows
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, write_lines
from xlingual.formats.native.findings import read_findings
from xlingual.formats.report.figures import Example
from xlingual.formats.report.page import report_page
from xlingual.lang.phones import is_speech
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, as_corpus, as_model
from xlingual.transfer.result import Transferred

_EXAMPLES = 5
_DOUBTFUL = 3  # of those
_SAMPLED = 90.0  # seconds in which they are looked for
_SECONDS = 3.5  # that are shown
_RATE = 16000


@job
def report(
    model: PathLike | Transferred,
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | None = None,
    voices: bool = True,
) -> str:
    """The HTML page on a transfer, or on the folder that one wrote. With `data` it plays the doubtful places.

    Without `voices` it holds no sound, no words and no names of recordings.

    >>> report("demo/transfer").splitlines()[0]
    '<!doctype html>'
    """
    result = model if isinstance(model, Transferred) else read_findings(Path(model), as_model(model))
    corpus = None if data is None else as_corpus(data, lexicon)
    if out:
        check_output(out, folder=False)
    if corpus and voices:
        able, segmented = for_aligning(result.model, corpus)
        result = replace(result, monophones=able)
        corpus = segmented.spoken
    page = page_of("Transfer" if isinstance(model, Transferred) else model, result, corpus, voices)
    if out:
        write_lines(out, [page])
    return page


def page_of(folder: PathLike, result: Transferred, corpus: Corpus | None, voices: bool = True) -> str:
    """The monophones of `result` align a sample of `corpus`."""
    examples = _examples(result, corpus) if corpus and voices else []
    return report_page(Path(folder).resolve().name, result, examples, voices)


def _examples(result: Transferred, corpus: Corpus) -> list[Example]:
    """The weakest place of each of the weakest utterances. Those that were left out of training come first."""
    usable = corpus.subset(u for u in corpus.utterances if u.words and audio_of(u) and u.id not in corpus.skipped)
    doubted = set(result.doubtful)
    doubtful = [u for u in usable.utterances if u.id in doubted][:_DOUBTFUL]
    chosen = doubtful + [u for u in usable.sample(_SAMPLED) if u.id not in doubted]
    appraiser = Appraiser(Aligner(result.monophones, corpus.lexicon), confidences=True, refine=True)
    speech = Speech(corpus.subset(chosen), result.monophones.front_end)
    places = []
    for utterance in chosen:
        with suppress(UtteranceError):
            alignment = appraiser(utterance, speech.frames(utterance)).alignment
            if weakest := _weakest(alignment):
                places.append((utterance, alignment, *weakest))
    places.sort(key=lambda place: (place[0].id not in doubted, place[2]))
    return [_example(*place, place[0].id in doubted) for place in places[:_EXAMPLES]]


def _weakest(alignment: Alignment) -> tuple[float, Row] | None:
    """The phone that has the lowest confidence."""
    tier = alignment.tier("phone")
    assert tier.confidences is not None
    rows = zip(tier.confidences.tolist(), tier_rows(tier), strict=True)
    return min(((sure, row) for sure, row in rows if is_speech(row.label)), default=None)


def _example(utterance: Utterance, alignment: Alignment, confidence: float, row: Row, doubted: bool) -> Example:
    audio = audio_of(utterance)
    assert audio is not None
    length = float(alignment.tier("phone").ends[-1])
    start = max(min(row.middle - _SECONDS / 2, length - _SECONDS), 0)
    excerpt = replace(audio, start=audio.start + start, end=audio.start + min(start + _SECONDS, length))
    samples, rate = excerpt.samples(_RATE)
    word = next((f" in “{w.label}”" for w in tier_rows(alignment.words) if w.start <= row.middle < w.end), "")
    note = f"{row.label}{word} at {utterance.start + row.start:.2f} s, confidence {confidence:.2f}"
    note += "; left out of training" * doubted
    return Example(utterance.recording or utterance.id, note, alignment, samples, rate, start, utterance.start)


@command_line("report")
@click.option("--model", required=True, metavar="DIR", help="The folder that `transfer` wrote, whose findings to show.")
@options.optional_data
@click.option("--out", required=True, metavar="FILE", help="The HTML page to write, such as report.html.")
@click.option(
    "--voices/--no-voices",
    default=True,
    show_default=True,
    help="Let the page hold excerpts of the speech, words and names of recordings. Leave them out of a page "
    "that you will share.",
)
def command(**arguments: Any) -> None:
    """Show what a transfer found, as one HTML page.

    With transcribed speech, the page also plays the places in it that fit the model worst.

    \b
    Example, after `xlingual demo demo`:
      xlingual report --model demo/transfer --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --out report.html
    """
    report(**arguments)
