"""A scorer's posteriors: written as a Kaldi table, or counted into a confusion matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from xlingual.alignment import Alignment
from xlingual.base.arrays import Floats, Frames, offsets_of, rows_of, tally
from xlingual.base.clock import Clock
from xlingual.confusion import Confusion
from xlingual.corpus import Corpus, Utterance
from xlingual.errors import FormatError, XlingualError, some
from xlingual.formats.files.reading import PathLike
from xlingual.formats.files.writing import check_output, write_lines
from xlingual.formats.kaldi.lang import is_phone, plain_names, read_symbols, symbol_lines
from xlingual.formats.kaldi.objects import Posterior
from xlingual.formats.kaldi.tables import check_table_output, read_table, write_table
from xlingual.formats.plugin import read_scorer
from xlingual.gpdm.labelling import Scored, soft_confusion
from xlingual.gpdm.segments import NO_PHONE, alignment_of, columns_of
from xlingual.plugins import SegmentScorer
from xlingual.tools.common.outcome import Writer
from xlingual.tools.common.preparing import speech_in
from xlingual.transfer.targets import target_tier

ScorerLike = PathLike | SegmentScorer
MIN_POSTERIOR = 1e-3
_MAX_GAP = 0.25  # seconds by which an alignment may outlast its posteriors


def as_scorer(model: ScorerLike) -> SegmentScorer:
    return model if isinstance(model, SegmentScorer) else read_scorer(model)


def _phone_ids(symbols: PathLike) -> dict[int, str]:
    return dict(plain_names({id_: name for id_, name in sorted(read_symbols(symbols).items()) if is_phone(name)}))


@dataclass(frozen=True)
class PosteriorOutput:
    """A posterior for each frame, over the ids of the table `symbols`, or else over the model's phones from 1.

    Of a phone's word-position variants, the first in the table stands for all. `symbols_out` gets the ids used.
    """

    specifier: PathLike
    symbols: PathLike | None = None
    symbols_out: PathLike | None = None

    def writer(self, columns: Sequence[str]) -> Writer[Scored]:
        """Everything is checked now, before any long work."""
        table = _phone_ids(self.symbols) if self.symbols else dict(enumerate(columns, 1))
        backwards = list(table)[::-1]
        rows = columns_of(columns, [table[id_] for id_ in backwards]).tolist()
        if missing := [phone for phone, row in zip(columns, rows, strict=True) if row == NO_PHONE]:
            raise FormatError(self.symbols, f"has no ids for the phones {some(missing)}")
        ids = [backwards[row] for row in rows]
        check_table_output(self.specifier)
        if self.symbols_out:
            check_output(self.symbols_out, folder=False)
        return partial(self._write, columns, ids)

    def _write(self, columns: Sequence[str], ids: Sequence[int], results: Iterable[tuple[str, Scored]]) -> None:
        write_table(self.specifier, ((key, _by_frame(scored, ids)) for key, scored in results))
        if self.symbols_out:
            names = {id_: "_".join(phone.split()) for id_, phone in zip(ids, columns, strict=True)}
            write_lines(self.symbols_out, symbol_lines({0: "<eps>"} | names))


def _by_frame(scored: Scored, ids: Sequence[int]) -> Posterior:
    """A frame outside all segments has an empty posterior, which Kaldi takes for a weight of zero."""
    kept = np.where(scored.posteriors >= np.minimum(MIN_POSTERIOR, 0.5 / len(ids)), scored.posteriors, 0)
    frames: list[Sequence[tuple[int, float]]] = [()] * scored.frame_count
    for row, first, stop in zip(kept / kept.sum(axis=1, keepdims=True), scored.firsts, scored.stops, strict=True):
        frames[first:stop] = [[pair for pair in zip(ids, row.tolist(), strict=True) if pair[1]]] * (stop - first)
    return frames


def confuse_scorer(name: str, model: ScorerLike, corpus: Corpus, targets: Mapping[str, Alignment]) -> Confusion:
    """Each of the target's segments shares its frames among the scorer's phones."""
    scorer = as_scorer(model)

    def count(utterance: Utterance, frames: Frames) -> Confusion:
        tier = target_tier(alignment_of(utterance, targets), "phone", scorer.front_end.clock)
        scored = Scored.of(scorer, Alignment(tier), frames)
        return soft_confusion(tier, scored.posteriors * (scored.stops - scored.firsts)[:, None], scored.columns, name)

    counted = speech_in(scorer.front_end, corpus).map(count, f"scoring with {name}")
    return sum((matrix for _, matrix in counted), Confusion.empty())


def confuse_posteriors(
    name: str, specifier: PathLike, symbols: PathLike, targets: Mapping[str, Alignment], clock: Clock
) -> Confusion:
    """The same from a table of posteriors over the phone ids of `symbols`."""
    table, total, others = _phone_ids(symbols), Confusion.empty(), list[str]()
    phones = list(dict.fromkeys(table.values()))
    columns = {id_: phones.index(phone) for id_, phone in table.items()}
    for key, posterior in read_table(specifier, "posterior"):
        if key not in targets:
            others.append(key)
            continue
        if unknown := {id_ for frame in posterior for id_, _ in frame} - columns.keys():
            raise FormatError(specifier, f"{key} has ids that are no phones of {symbols}: {some(sorted(unknown))}")
        tier = target_tier(targets[key], "phone", clock)
        edges = np.array(tier.frames(clock))
        if (edges.max(initial=0) - len(posterior)) * clock.shift > _MAX_GAP:
            lengths = f"{len(posterior)} frames, and its alignment {edges.max()}"
            raise FormatError(specifier, f"{key} has {lengths}; is --frame-shift right?")
        firsts, stops = _running_sums(posterior, columns, len(phones))[np.minimum(edges, len(posterior))]
        if not (stops - firsts >= 0).all():
            raise FormatError(specifier, f"{key} has weights that are no probabilities")
        total += soft_confusion(tier, stops - firsts, phones, name)
    if not total.targets:
        sides = f"the target has {some(targets, 3)}; {specifier} has {some(others, 3) or 'nothing'}"
        raise XlingualError(f"the alignment and the posteriors share no utterance: {sides}")
    return total


def _running_sums(posterior: Posterior, columns: Mapping[int, int], width: int) -> Floats:
    """Row t adds up the frames before t."""
    rows = rows_of(offsets_of(list(map(len, posterior)))) + 1
    cells = rows * width + np.array([columns[id_] for frame in posterior for id_, _ in frame], np.int64)
    weights = [weight for frame in posterior for _, weight in frame]
    return tally(cells, weights, (len(posterior) + 1) * width).reshape(-1, width).cumsum(axis=0)
