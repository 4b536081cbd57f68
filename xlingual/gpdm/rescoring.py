"""Rescoring a recognition: cutting it anew, if the scorer can compare segmentations, and then relabelling it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from xlingual.base.arrays import Floats, Ints
from xlingual.base.compiled import compiled
from xlingual.gpdm.calibration import Calibrated
from xlingual.gpdm.labelling import Scored, columns_for
from xlingual.gpdm.lattice import Lattice
from xlingual.gpdm.segments import NO_PHONE, columns_of
from xlingual.lang.accuracy import Errors, count_errors, without_silence
from xlingual.lang.ngram import Ngram
from xlingual.lang.phones import is_speech
from xlingual.plugins import SegmentScorer

WARY_TRUST, LEAST_TRUST = 3.0, 0.7
GAUGED = 300  # utterances
WEIGHT, MAX_WEIGHT = 0.6, 5
PENALTY = -1.5
_WHOLENESS = 0.5  # its weight
_PENALTIES = (-2.5, -2.0, -1.0, -0.5)
_TRUSTS, _WEIGHTS = (0.0, 0.5, 1.0, 1.5, 2.5, 4.0, np.inf), (0.0, 0.3, 0.6, 0.9)
_DISSENT = (0.65, 0.8)  # over which trust rises from least to wary; beyond it, no label changes
_OUTCLASSED = 2.0  # dissent
_CONVINCING = 1.5  # standard errors
_CANDIDATES = 6  # for a segment
FEW_EXAMPLES = 5  # a scorer that saw fewer of a phone cannot overrule a recogniser on it
_LEAST = 1e-30


def phone_trigram(phones: Sequence[str], sentences: Iterable[Sequence[str]]) -> Ngram:
    """Labels outside `phones` are passed over."""
    rows = (columns_of(sentence, phones) for sentence in sentences)
    text = (row[row != NO_PHONE].tolist() for row in rows)
    return _trigram(len(phones), Ngram.count(filter(None, text), 3))


def _trigram(size: int, counts: Ints) -> Ngram:
    return Ngram(size, counts, backing_off=2)  # Witten-Bell's share for the lower order is too small on minutes of text


@dataclass(frozen=True, eq=False)
class Rescorer:
    """A phone string scores its log posteriors, `trust` for each label kept, and `weight` times its trigram.

    In a lattice, each phone also scores its wholeness and the `penalty`, and the language model is the bigram.
    """

    log_priors: Floats
    open_columns: Ints  # the phones that may replace each other
    trigram: Ngram | None = None
    trust: float = WARY_TRUST
    weight: float = WEIGHT
    penalty: float = PENALTY
    steady: bool = False  # whether the scorer knows how often it errs, even on speech unlike its own

    @classmethod
    def of(cls, scorer: SegmentScorer, trigram: Ngram | None = None, order: int = 3) -> Rescorer:
        """Without a `trigram`, that of the scorer's training speech serves, if it has one."""
        log_priors, usable = np.zeros(len(columns_for(scorer))), np.array(list(map(is_speech, scorer.phones)))
        if isinstance(scorer, Calibrated):
            log_priors[: len(usable)] = scorer.log_priors
            usable &= scorer.counts >= FEW_EXAMPLES
            trigram = trigram or (_trigram(len(usable), scorer.trigrams) if len(scorer.trigrams) else None)
        steady = isinstance(scorer, Calibrated) and scorer.front_end.encoder is not None
        return cls(log_priors, np.flatnonzero(usable), trigram and replace(trigram, order=order), steady=steady)

    def __call__(self, recognition: Scored | Lattice) -> Scored:
        if isinstance(recognition, Lattice):
            recognition = recognition.heard if self.trust == np.inf else self._recut(recognition)
        return self._relabelled(recognition)

    def _recut(self, lattice: Lattice) -> Scored:
        columns = self.open_columns
        scores = np.log(lattice.posteriors[:, columns] + _LEAST) + _WHOLENESS * lattice.wholeness[:, None]
        if self.trigram:
            scores -= self.weight * self.log_priors[columns]
        return lattice.best(scores + self.penalty, columns, self._bigram, self.trust)

    @cached_property
    def _bigram(self) -> Floats:
        """Weighted log probabilities among the open columns, with the edge last."""
        labels = np.append(self.open_columns, NO_PHONE)
        if self.trigram is None:
            return np.zeros((len(labels), len(labels)))
        bigram = replace(self.trigram, order=min(self.trigram.order, 2))
        return self.weight * np.log(bigram.probabilities(labels[:, None], labels))

    def _relabelled(self, scored: Scored) -> Scored:
        rows, heard = self._heard(scored)
        if not len(rows) or self.trust == np.inf:
            return replace(scored, words=None)
        scores = np.log(scored.posteriors[np.ix_(rows, self.open_columns)] + _LEAST)
        kept = self.open_columns == heard[:, None]
        ranks = np.argsort(np.where(kept, -np.inf, -scores), axis=1, kind="stable")[:, :_CANDIDATES]
        candidates, scores = self.open_columns[ranks], np.take_along_axis(scores, ranks, axis=1)
        scores[:, 0] += self.trust
        if self.trigram:
            scores -= self.weight * self.log_priors[candidates]  # the trigram takes the place of the prior
        shares = np.exp(scores - scores.max(axis=1, keepdims=True))
        if self.trigram:
            shares = _marginals(self.trigram.probabilities(*_steps(candidates)) ** self.weight, shares)
        posteriors = np.zeros((len(rows), len(scored.columns)))
        np.put_along_axis(posteriors, candidates, shares / shares.sum(axis=1, keepdims=True), axis=1)
        return scored.relabelled(rows, posteriors)

    def gauged(self, recognitions: Sequence[Scored]) -> Rescorer:
        """With the trust that a recogniser deserves, judged without references: it may know more than the scorer."""
        if self.steady and self._dissent(recognitions, caution=-3) > _OUTCLASSED:
            return replace(self, trust=LEAST_TRUST)
        dissent = self._dissent(recognitions)
        trust = float(np.interp(dissent, _DISSENT, [LEAST_TRUST, WARY_TRUST], right=np.inf))
        if (verdict := self._verdict(recognitions)) > _CONVINCING:
            trust = min(trust, max(WARY_TRUST - verdict, LEAST_TRUST))
        return replace(self, trust=round(trust, 1))

    def _heard(self, scored: Scored) -> tuple[Ints, Ints]:
        """The segments that may be relabelled, and their phones."""
        heard = columns_of(scored.tier("phone").labels, scored.columns)
        rows = np.flatnonzero(np.isin(heard, self.open_columns))
        return rows, heard[rows]

    def _dissent(self, recognitions: Sequence[Scored], caution: float = 1) -> float:
        """How often the recogniser contradicts the scorer, over how often the scorer expects to be wrong.

        A perfect recogniser would reach 1, and so may a poor one. Far below 1, it shares most of the scorer's
        mistakes, and cannot know much more. Above 2, it makes more mistakes than the scorer.
        `caution` standard errors are added, so that little speech changes little.
        """
        contradicted = expected = 0.0
        for scored in recognitions:
            rows, heard = self._heard(scored)
            contradicted += np.sum(scored.posteriors[rows].argmax(axis=1) != heard)
            expected += float(np.sum(1 - scored.posteriors[rows].max(axis=1)))
        return float((contradicted + caution * np.sqrt(expected) + _LEAST) / (expected + _LEAST))

    def _verdict(self, recognitions: Sequence[Scored]) -> float:
        """By how many standard errors relabelling makes the phone strings more like the language.

        The trial uses the bigram alone. What the trigram knows beyond it is a referee that the trial has not heard.
        """
        if self.trigram is None:
            return 0.0
        trigram, bigram = replace(self.trigram, order=3), replace(self.trigram, order=2)
        trial = replace(self, trigram=bigram, trust=0.0, weight=WEIGHT)

        def likeness(scored: Scored) -> float:
            steps = _steps(self._heard(scored)[1][:, None])
            return float(np.log(trigram.probabilities(*steps) / bigram.probabilities(*steps)).sum())

        gains = np.array([likeness(trial(scored)) - likeness(scored) for scored in recognitions])
        return float(gains.sum() / (np.linalg.norm(gains) + _LEAST))

    def tuned(self, recognitions: Sequence[tuple[Scored | Lattice, Sequence[str]]]) -> tuple[Rescorer, Errors]:
        """The settings that best turn recognitions into their references. To change nothing is a choice."""

        def errors(trial: Rescorer) -> Errors:
            pairs = ((reference, trial(scored).tier("phone").labels) for scored, reference in recognitions)
            return sum((count_errors(reference, without_silence(labels)) for reference, labels in pairs), Errors())

        def best_of(trials: Iterable[Rescorer]) -> tuple[Rescorer, Errors]:
            return max(((trial, errors(trial)) for trial in trials), key=lambda pair: pair[1].accuracy)

        grid = product(reversed(_TRUSTS), _WEIGHTS if self.trigram else [self.weight])
        best = best_of(replace(self, trust=trust, weight=weight) for trust, weight in grid)
        if any(isinstance(recognition, Lattice) for recognition, _ in recognitions):
            return best_of([best[0], *(replace(best[0], penalty=penalty) for penalty in _PENALTIES)])
        return best


def _steps(candidates: Ints) -> tuple[Ints, Ints, Ints]:
    """All the trigrams through (segments, candidates), and on to the end."""
    chain = np.pad(candidates, ((2, 1), (0, 0)), constant_values=NO_PHONE)
    return chain[:-2, :, None, None], chain[1:-1, None, :, None], chain[2:, None, None, :]


@compiled
def _marginals(steps: Floats, evidence: Floats) -> Floats:
    """Forward-backward over pairs of candidates, up to a factor in each row.

    `steps[i, a, b, c]` weighs candidate c of segment i after a and b. The last step is to the end.
    """
    count, width = evidence.shape
    forward, backward = np.zeros((count + 1, width, width)), np.ones((width, width))
    forward[0] = 1
    for i in range(count):
        for a, b, c in np.ndindex(width, width, width):
            forward[i + 1, b, c] += forward[i, a, b] * steps[i, a, b, c] * evidence[i, c]
        forward[i + 1] /= forward[i + 1].sum()
    marginals = np.zeros((count, width))
    for i in range(count, 0, -1):
        earlier = np.zeros((width, width))
        for a, b, c in np.ndindex(width, width, width):
            flow = steps[i, a, b, c] * backward[b, c] * (evidence[i, c] if i < count else 1.0)
            earlier[a, b] += flow
            marginals[i - 1, b] += forward[i, a, b] * flow
        backward = earlier / earlier.sum()
    return marginals
