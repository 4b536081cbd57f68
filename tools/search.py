"""xlingual search"""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import click

from xlingual.aligner.untranscribed import cut_at_pauses
from xlingual.base.arrays import Frames
from xlingual.corpus import Utterance
from xlingual.formats.corpus import excerpt
from xlingual.formats.files.reading import PathLike, read_lines
from xlingual.formats.files.tables import write_table
from xlingual.formats.files.writing import check_output
from xlingual.lang.lexicon import Lexicon
from xlingual.recognition.queries import pronounce_queries
from xlingual.recognition.spotting import Hit, Spotter, hits_of, spotting_decoder, spotting_weighting
from xlingual.recognition.vocabulary import in_phones_of, look_up
from xlingual.tools.common import encoders, options
from xlingual.tools.common.encoders import PhonesLike
from xlingual.tools.common.language import lexicon_for
from xlingual.tools.common.listening import hearing, listening_model, speech_of
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus
from xlingual.training.speakers import gains_by_adapting

LOWEST_SCORE = 0.01
LIKELY = 0.5


class Found(NamedTuple):
    """Times are seconds in the recording."""

    word: str
    recording: str
    start: float
    end: float
    score: float


class Hits(list[Found]):
    """From the best to the worst. `pandas.DataFrame(hits)` makes a table of them."""

    def __str__(self) -> str:
        likely = sum(hit.score >= LIKELY for hit in self)
        return f"{len(self)} hits of {len({hit.word for hit in self})} words; {likely} score {LIKELY} or more"


@job
def search(
    model: ModelLike | None,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    words: PathLike | Iterable[str],
    out: PathLike | None = None,
    phones: PhonesLike = None,
    min_score: float = LOWEST_SCORE,
    adapt: bool | None = None,
) -> Hits:
    """Find words in speech that needs no transcripts.

    `words` is a file, or its lines: a word or a phrase, and perhaps a tab and its phones. One that has neither phones
    nor an entry in the lexicon is pronounced by its letters. Without a `model` the built-in source listens.
    """
    lines = [line for _, line in read_lines(words)] if isinstance(words, str | os.PathLike) else list(words)
    corpus = as_corpus(data, lexicon)
    if out:
        check_output(out, folder=False)
    segmented = cut_at_pauses(corpus, excerpt)
    entries = corpus.lexicon or Lexicon(spell=True)
    spelled = look_up(" ".join(lines).split(), entries) if entries.spell and not phones else {}
    inventory = (phone for ways in spelled.values() for way in ways for phone in way.phones)
    model = listening_model(model, segmented.pieces, phones, inventory)
    text = model.texts.words if model.texts else None
    entries = lexicon_for(model, corpus, entries, [*" ".join(lines).split(), *(text.labels if text else ())])
    queries = pronounce_queries(lines, entries, model)
    model, wanted = in_phones_of(model, queries.pronunciations)
    others = look_up([*entries.entries, *(text.labels if text else ())], entries)
    model, others = in_phones_of(model, others, quietly=True)

    decoder, weighting = spotting_decoder(model, wanted, others, text), spotting_weighting(model)
    spot = Spotter(decoder, wanted)
    adapt = gains_by_adapting(model, corpus) if adapt is None else adapt
    speech = speech_of(model, segmented, keep=adapt)
    hear = hearing(decoder, speech, weighting, adapt)

    def find(utterance: Utterance, frames: Frames) -> list[Hit]:
        found = hits_of(queries.parts, spot(*hear(utterance, frames), weighting))
        return [hit for hit in found if hit.score >= min_score]

    hits = Hits(_placed(hit, utterance) for utterance, own in speech.map(find, "searching") for hit in own)
    hits.sort(key=lambda hit: -hit.score)
    if out:
        write_table(out, "hits", Found._fields, hits)
    return hits


def _placed(hit: Hit, utterance: Utterance) -> Found:
    start, end = (round(utterance.start + time, 3) for time in (hit.start, hit.end))
    return Found(hit.word, utterance.recording or utterance.id, start, end, round(hit.score, 4))


@command_line("search")
@options.optional_model
@options.data
@encoders.phones
@click.option(
    "--words",
    required=True,
    metavar="FILE",
    help="A file of what to find, with a word or a phrase on each line. A word may be followed by a tab and "
    "its phones.",
)
@click.option(
    "--out",
    required=True,
    metavar="FILE",
    help="The tab-separated table to write, with the word, recording, start, end and score of each hit, the "
    "best first.",
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    default=LOWEST_SCORE,
    show_default=True,
    metavar="X",
    help="Leave out the hits that score less than this. A score ranks hits, and is no probability.",
)
@click.option(
    "--adapt/--no-adapt",
    default=None,
    help="Adapt to each speaker by fMLLR before the search.  "
    "[default: on for a cepstral model that is speaker-adaptive or hears a new speaker]",
)
def command(**arguments: Any) -> object:
    """Find words in untranscribed recordings.

    A word that has no pronunciation gets one from its letters. Without --model or -H, the built-in source listens, on a
    pretrained encoder that is downloaded once; --phones is only for that.

    \b
    Example, after `xlingual demo demo`:
      cut -d ' ' -f 2 demo/russian/dev/text > wanted.txt
      xlingual search --model demo/transfer --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --words wanted.txt --out hits.tsv
    """
    return search(**arguments)
