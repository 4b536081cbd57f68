"""xlingual accumulate"""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Any

import click

from xlingual.aligner.forced import Aligner
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import XlingualError
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.native.statistics import Gathered, Shard, model_digest, write_statistics
from xlingual.frontend import Normalise
from xlingual.model import AcousticModel
from xlingual.model.coverage import covering
from xlingual.tools.common import options
from xlingual.tools.common.preparing import for_listening, in_pieces
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import DataLike, LexiconLike, ModelLike, as_corpus, as_model
from xlingual.training import statistics
from xlingual.training.speakers import adapt_to_transcripts
from xlingual.training.statistics import Statistics


@job
def accumulate(
    model: ModelLike,
    data: DataLike,
    lexicon: LexiconLike = None,
    *,
    shard: tuple[int, int] = (1, 1),
    out: PathLike | None = None,
) -> Gathered:
    """The statistics of one pass over part J of N of the corpus, where `shard` is (J, N) and J counts from 1."""
    number, total = shard
    if not 1 <= number <= total:
        raise XlingualError(f"a shard is numbered from 1 to {total}, not {number}")
    corpus, model = as_corpus(data, lexicon), as_model(model)
    if out:
        check_output(out, folder=False)
    # The whole corpus settles the model and each speaker's mean, so that all shards agree on them.
    model = for_listening(covering(model, corpus), corpus)
    own = corpus.utterances[len(corpus) * (number - 1) // total : len(corpus) * number // total]
    found, adapted = _gathered(model, corpus, own)
    digest = sha256("\n".join(utterance.id for utterance in corpus.utterances).encode()).hexdigest()
    gathered = Gathered(found, model_digest(model), (Shard(digest, number, total),), corpus.skipped, adapted)
    if out:
        write_statistics(out, gathered)
    return gathered


def _gathered(model: AcousticModel, corpus: Corpus, own: Sequence[Utterance]) -> tuple[Statistics, Statistics | None]:
    """For the model's Gaussians, and for any that it has for adapted speech."""
    is_sat = model.speaker_adaptive is not None
    nothing = Statistics.zeros(model), Statistics.zeros(model.for_adapted_speech()) if is_sat else None
    if not own:
        return nothing
    by_speaker = any(isinstance(stage, Normalise) and stage.per == "speaker" for stage in model.front_end.stages)
    speakers = {utterance.speaker for utterance in own if (by_speaker or is_sat) and utterance.speaker}
    ids = {utterance.id for utterance in own}
    needed = corpus.subset(u for u in corpus.utterances if u.id in ids or u.speaker in speakers)
    prepared = in_pieces(model, needed)
    speech, wholes = prepared.speech(), prepared.segmented.wholes
    pieces = [piece for piece in speech.corpus.utterances if wholes.get(piece.id, piece).id in ids]
    if not pieces:
        return nothing
    plain = statistics.accumulate(model, speech.subset(pieces))
    if not is_sat:
        return plain, None
    twin, adapted = adapt_to_transcripts(Aligner(model, corpus.lexicon), speech)
    return plain, statistics.accumulate(twin, adapted.subset(pieces))


@command_line("accumulate")
@options.model
@options.data
@click.option(
    "--shard",
    default="1/1",
    metavar="J/N",
    show_default=True,
    help="Split the utterances into N parts and take part J, counted from 1, as in JOB/20 under Kaldi's run.pl.",
)
@click.option(
    "--out", required=True, metavar="FILE", help="The file of statistics to write, which `sum` and `estimate` read."
)
def command(shard: str, **arguments: Any) -> object:
    """Gather the statistics of a training pass over one shard.

    With `sum` and `estimate`, it spreads a pass of `train` over separate jobs. Give every job the same model and the
    whole of the transcribed speech.

    \b
    Example, after `xlingual demo demo`:
      xlingual accumulate --model demo/train --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --shard 1/2 --out 1.acc
      xlingual accumulate --model demo/train --data demo/russian/dev \\
          --lexicon demo/russian/lexicon.txt --shard 2/2 --out 2.acc
    """
    if not (match := re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", shard)):
        raise click.UsageError(f"Expected a shard such as 3/20, found {shard!r}.")
    return accumulate(shard=(int(match[1]), int(match[2])), **arguments)
