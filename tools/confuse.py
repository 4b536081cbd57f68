"""xlingual confuse"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from xlingual import confusion
from xlingual.alignment import Alignment
from xlingual.base.clock import Clock
from xlingual.confusion import Confusion
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.formats.annotations.alignments import read_alignments
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output
from xlingual.formats.kaldi.tables import Specifier
from xlingual.formats.native.mapping import write_confusion
from xlingual.plugins import SegmentScorer
from xlingual.tools.common import options
from xlingual.tools.common.running import command_line, job
from xlingual.tools.inputs import AlignmentsLike, DataLike, SourcesLike, as_alignments, as_corpus, as_sources
from xlingual.transfer.targets import LEVELS, target_tier


@job
def confuse(
    ref: AlignmentsLike,
    hyps: Mapping[str, AlignmentsLike] | None = None,
    *,
    sources: SourcesLike = (),
    scorers: Mapping[str, PathLike | SegmentScorer] | None = None,
    posteriors: Mapping[str, PathLike] | None = None,
    symbols: PathLike | None = None,
    data: DataLike | None = None,
    out: PathLike | None = None,
    level: str | None = None,
    frame_shift: float = 0.01,
) -> Confusion:
    """Count the frames on which the target's units in `ref` overlap each source's units.

    The sources' labels come from `hyps`, by source name, or from recognising `data` with `sources`.
    In place of labels, frames can be shared out by the posteriors of segment `scorers` on `data`, or by tables of
    `posteriors` over the phone ids in `symbols`.
    Without a `level`, states are counted if every source has them.
    """
    corpus = as_corpus(data) if data else None
    targets = as_alignments(ref)
    heard = {name: hyp if isinstance(hyp, Mapping) else read_alignments(hyp) for name, hyp in (hyps or {}).items()}
    if not (heard or sources or scorers or posteriors) or ((sources or scorers) and not corpus):
        raise XlingualError("give --hyp or --posteriors, or --source or --scorer with --data")
    if scorers or posteriors:
        if level == "state" or (posteriors and not symbols):
            raise XlingualError("posteriors are of phones: they take no --level state, and tables need --symbols")
        level = "phone"
    if out:
        check_output(out, folder=False)
    level = level or ("state" if all(map(_has_states, heard.values())) else "phone")
    clock, total = Clock(frame_shift), Confusion.empty()
    if heard:
        rows = {key: target_tier(alignment, level, clock) for key, alignment in targets.items()}
    for name, alignments in heard.items():
        labelled = alignments if level == "state" else as_alignments(alignments)
        total += confusion.confuse(rows, {key: a.tier(level) for key, a in labelled.items()}, clock, name)
    if sources and corpus:
        from xlingual.tools.common.preparing import for_listening
        from xlingual.transfer.paper import confuse_source

        for name, source in as_sources(sources).items():
            source = for_listening(source, corpus, name)
            speech = Speech(corpus, source.front_end)
            total += confuse_source(name, source, speech, as_alignments(targets, corpus), level)
    if scorers and corpus:
        from xlingual.tools.gpdm_posteriors import confuse_scorer

        for name, scorer in scorers.items():
            total += confuse_scorer(name, scorer, corpus, as_alignments(targets, corpus))
    if posteriors and symbols:
        from xlingual.tools.gpdm_posteriors import confuse_posteriors

        for name, table in posteriors.items():
            total += confuse_posteriors(name, table, symbols, targets, clock)
    if out:
        write_confusion(out, total)
    return total


def _has_states(alignments: Mapping[str, Alignment]) -> bool:
    return all(alignment.states is not None for alignment in alignments.values())


def _named(text: str) -> tuple[str, str]:
    if Path(text).exists() or "=" not in text:
        return Path(Specifier.parse(text).target).stem, text
    name, _, path = text.partition("=")
    return name, path


@command_line("confuse")
@click.option(
    "--ref",
    "--alignment",
    required=True,
    metavar="PATH",
    help="The alignment of the target language's speech, such as a CTM, an MLF or TextGrids.",
)
@click.option(
    "--hyp",
    metavar="[NAME=]PATH",
    multiple=True,
    help="What a source recognised in that speech, as an MLF or a CTM. Repeat it for several sources. NAME is "
    "the source's, by default that of the file.",
)
@click.option(
    "--scorer",
    metavar="[NAME=]FILE",
    multiple=True,
    help="A source's segment scorer from `gpdm train`. It is run on --data, and shares each target segment's "
    "frames among its phones. Repeat it for several.",
)
@click.option(
    "--posteriors",
    metavar="[NAME=]SPEC",
    multiple=True,
    help="A Kaldi table, such as ark:FILE, of a source's phone posteriors at each frame. It needs --symbols. "
    "Repeat it for several.",
)
@click.option("--symbols", metavar="FILE", help="Kaldi's phones.txt that names the phone ids in --posteriors.")
@options.sources
@options.optional_data
@click.option(
    "--out", required=True, metavar="FILE", help="The tab-separated table of counts to write, which `map` reads."
)
@click.option(
    "--level",
    type=click.Choice(LEVELS),
    help="Whether the units that are counted are HMM states or whole phones.  "
    "[default: state; phone with --scorer, --posteriors, or a --hyp without states]",
)
@click.option(
    "--frame-shift",
    type=click.FloatRange(0.001),
    default=0.01,
    show_default=True,
    metavar="SECONDS",
    help="The time from one frame to the next, by which --hyp and --posteriors are counted.",
)
def command(hyp: tuple[str, ...], scorer: tuple[str, ...], posteriors: tuple[str, ...], **arguments: Any) -> object:
    """Count the overlaps between target units and source units.

    This is the first step of the published method; `map` and `assemble` follow. A unit is a state or a phone. Each
    --source recognises the speech of --data, which needs no transcripts; --hyp, --scorer and --posteriors are other
    ways to give a source.

    \b
    Example, after `xlingual demo demo`:
      xlingual confuse --ref demo/russian/train/ref.ctm \\
          --source demo/sources/spanish --data demo/russian/train \\
          --out confusion.tsv
    """
    named = [dict(map(_named, texts)) for texts in (hyp, scorer, posteriors)]
    if len(set[str]().union(*named)) < len(hyp + scorer + posteriors):
        raise click.UsageError("Two hypotheses have one name; write them as NAME=PATH.")
    matrix = confuse(hyps=named[0], scorers=named[1], posteriors=named[2], **arguments)
    return f"counted {matrix.counts.sum():.0f} frames in {len(matrix.targets)} by {len(matrix.sources)} units"
