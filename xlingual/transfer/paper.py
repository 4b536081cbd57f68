"""The published method: recognise the target speech with each source, count overlaps, keep the best, assemble.

After the 1999 Johns Hopkins workshop on language-independent acoustic modelling.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from xlingual.aligner.forced import Aligner
from xlingual.alignment import Alignment, Tier
from xlingual.confusion import Confusion, Unit, confuse
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError, some
from xlingual.frontend import FrontEnd
from xlingual.graph.network import loop_network
from xlingual.mapping import N_BEST, best_links
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm, left_to_right
from xlingual.recognition import Decoder, Weighting
from xlingual.training.baum_welch import target_phones, train_from_flat
from xlingual.transfer.assembly import assemble, source_units, staying
from xlingual.transfer.feature_mapping import SECONDS, carried, regression
from xlingual.transfer.findings import shares_of
from xlingual.transfer.pool import is_lendable
from xlingual.transfer.result import Transferred
from xlingual.transfer.targets import target_tier

_FREE = Weighting(1.0, 0.0)
_HELD = 200  # recognised utterances that are counted together


def recognise_source(name: str, source: AcousticModel, speech: Speech, level: str) -> Iterator[tuple[str, Tier]]:
    """Recognition in a free loop. At state level, each state is first made a one-state model of its own."""
    if level == "phone":
        decoder = Decoder(source)
        found = speech.map(lambda _, frames: decoder(frames, _FREE).tier("phone"), f"recognising with {name}")
        return ((utterance.id, tier) for utterance, tier in found)
    units = {str(s): unit for s, unit in source_units(name, source).items() if is_lendable(source.places[s].phone)}
    stay = np.clip(staying(source), 0.05, 0.95)
    states = AcousticModel(
        source.front_end,
        source.streams,
        tuple(left_to_right([stay[int(state)]]) for state in units),
        {state: Hmm((int(state),), index) for index, state in enumerate(units)},
    )
    decoder = Decoder(states, loop_network(list(units)))
    found = speech.map(lambda _, frames: decoder(frames, _FREE).tier("phone"), f"recognising with {name}")
    return ((utterance.id, _named(tier, units)) for utterance, tier in found)


def _named(tier: Tier, units: Mapping[str, Unit]) -> Tier:
    heard = [units[label] for label in tier.labels]
    return replace(tier, labels=[unit.phone for unit in heard], numbers=np.array([unit.state for unit in heard]))


def confuse_source(
    name: str, source: AcousticModel, speech: Speech, alignments: Mapping[str, Alignment], level: str
) -> Confusion:
    clock = source.front_end.clock
    shared = [utterance for utterance in speech.corpus.utterances if utterance.id in alignments]
    if not shared:
        sides = (
            f"the alignment has {some(alignments, 3)}; the data has {some((u.id for u in speech.corpus.utterances), 3)}"
        )
        raise XlingualError(f"the alignment and the data share no utterance: {sides}")
    heard = recognise_source(name, source, speech.subset(shared), level)
    total = Confusion.empty()
    while part := dict(islice(heard, _HELD)):
        total += confuse({key: target_tier(alignments[key], level, clock) for key in part}, part, clock, name)
    order = sorted(range(len(total.sources)), key=total.sources.__getitem__)
    return Confusion(total.targets, tuple(sorted(total.sources)), total.counts[:, order])


def aligned(model: AcousticModel, speech: Speech) -> dict[str, Alignment]:
    return {utterance.id: found for utterance, found in speech.map(Aligner(model, speech.corpus.lexicon), "aligning")}


def transfer(
    sources: Mapping[str, AcousticModel],
    speech: Speech,
    *,
    level: str = "state",
    n_best: int = N_BEST,
    normalise: str = "sqrt",
    alignments: Mapping[str, Alignment] | None = None,
    front_end: FrontEnd | None = None,
) -> Transferred:
    """Without `alignments`, a model trained on `speech` from a flat start makes them.

    The model is in `front_end`, or else in that of the first source. Sources that have another are carried into it.
    """
    corpus = speech.corpus
    if alignments is None:
        alignments = aligned(train_from_flat(speech).model, speech)
    wanted = front_end or next(iter(sources.values())).front_end
    views = {own: Speech(corpus, own, keep=True) for own in {wanted, *(m.front_end for m in sources.values())}}
    confusion, together = Confusion.empty(), dict(sources)
    for name, source in sources.items():
        view = views[source.front_end]
        confusion += confuse_source(name, source, view, alignments, level)
        if source.front_end != wanted or len(source.streams) > 1:
            together[name] = carried(source, regression(view.subset(corpus.sample(SECONDS)), views[wanted]), wanted)
    mapping = best_links(confusion, n_best, normalise, target_phones(corpus))
    model = assemble(mapping, together)
    used = sum(utterance.id in alignments and utterance.id not in corpus.skipped for utterance in corpus.utterances)
    return Transferred(model, model, mapping, confusion, shares_of(mapping), skipped=corpus.skipped, utterances=used)
