"""xlingual report"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from xlingual.aligner.confidence import confidence_of
from xlingual.aligner.forced import Aligner
from xlingual.aligner.quality import Appraiser
from xlingual.corpus import Corpus
from xlingual.corpus.speech import Speech
from xlingual.errors import UtteranceError
from xlingual.formats.annotations.placement import audio_of
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, write_lines
from xlingual.formats.native.findings import read_findings
from xlingual.formats.report.figures import Example
from xlingual.formats.report.page import report_page
from xlingual.lang.phones import is_silence
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_aligning
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, as_corpus, as_model
from xlingual.transfer.result import Transferred

_EXAMPLES = 3
_SECONDS, _LEAD = 3.5, 0.15  # that are shown, and of those before the first phone


@job
def report(
    model: PathLike | Transferred,
    data: DataLike | None = None,
    lexicon: LexiconLike = None,
    *,
    out: PathLike | None = None,
) -> str:
    """The HTML page on a transfer, or on the folder that one wrote. With `data` it shows a few alignments.

    >>> report("demo/transfer").splitlines()[0]
    '<!doctype html>'
    """
    result = model if isinstance(model, Transferred) else read_findings(Path(model), as_model(model))
    corpus = None if data is None else as_corpus(data, lexicon)
    if out:
        check_output(out, folder=False)
    if corpus:
        able, segmented = for_aligning(result.model, corpus)
        result = replace(result, monophones=able)
        corpus = segmented.spoken
    page = page_of("Transfer" if isinstance(model, Transferred) else model, result, corpus)
    if out:
        write_lines(out, [page])
    return page


def page_of(folder: PathLike, result: Transferred, corpus: Corpus | None) -> str:
    """The monophones of `result` align a few utterances of `corpus`."""
    return report_page(Path(folder).resolve().name, result, list(_examples(result, corpus)) if corpus else [])


def _examples(result: Transferred, corpus: Corpus) -> Iterator[Example]:
    """Utterances from all over the corpus, the last being a doubtful one if there is any."""
    usable = [u for u in corpus.utterances if u.words and audio_of(u) and u.id not in corpus.skipped]
    doubted = set(result.doubtful)
    sound, doubtful = [u for u in usable if u.id not in doubted], [u for u in usable if u.id in doubted][:1]
    count = min(_EXAMPLES - len(doubtful), len(sound))
    appraiser = Appraiser(Aligner(result.monophones, corpus.lexicon), confidences=True, refine=True)
    chosen = [sound[index * len(sound) // count] for index in range(count)] + doubtful
    speech = Speech(corpus.subset(chosen), result.monophones.front_end)
    for utterance in chosen:
        with suppress(UtteranceError):
            alignment, misfit, _ = appraiser(utterance, speech.frames(utterance))
            phones, audio = alignment.tier("phone"), audio_of(utterance)
            first = next((t for t, label in zip(phones.starts, phones.labels, strict=True) if not is_silence(label)), 0)
            start = max(float(first) - _LEAD, 0)
            if audio and misfit is not None:
                end = min(start + _SECONDS, float(phones.ends[-1]))
                samples, rate = replace(audio, start=audio.start + start, end=audio.start + end).samples()
                note = f"confidence {confidence_of(misfit):.2f}" + "; left out of training" * (utterance.id in doubted)
                yield Example(utterance.id, note, alignment, samples, rate, start, utterance.start)


@command_line("report")
@click.option("--model", required=True, metavar="DIR", help="A folder that `transfer` wrote.")
@options.optional_data
@click.option("--out", required=True, metavar="FILE", help="The page to write, such as report.html.")
def command(**arguments: Any) -> None:
    """Show what a transfer found, as one HTML page."""
    report(**arguments)
