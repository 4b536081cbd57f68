"""The default transfer and its parts, on speech drawn from a model that the tests know."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_models import Held, plain_front_end

from xlingual.aligner.boundaries import refined
from xlingual.aligner.forced import Aligner
from xlingual.confusion import Unit
from xlingual.corpus import Corpus, Utterance
from xlingual.corpus.speech import Speech
from xlingual.errors import XlingualError
from xlingual.frontend import Transform
from xlingual.lang.accuracy import total_errors
from xlingual.lang.lexicon import Lexicon, Pronunciation
from xlingual.lang.phonetics import FEATURE_NAMES, phonological_features
from xlingual.mapping import Link, UnitMap
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model.hmm import monophones
from xlingual.recognition import Decoder, Weighting
from xlingual.training.aligned_frames import Labelled
from xlingual.training.map import map_adapt
from xlingual.training.mllt import decorrelating, mapped_variances
from xlingual.training.reduce import reduced
from xlingual.training.tying import tie_contexts
from xlingual.transfer import default
from xlingual.transfer.feature_mapping import carried, regression
from xlingual.transfer.first_model import Guidance
from xlingual.transfer.starts import phonetic_map

SIZE = 8
FRONT_END = plain_front_end(SIZE)
SPOKEN = [f"t{n:02}" for n in range(8)]
PHONES = ["sil", *SPOKEN]
MEANS = 2.0 * np.random.default_rng(0).standard_normal((3 * len(PHONES), SIZE))


def model_of(means, phones):
    each = np.arange(len(means))
    return monophones(FRONT_END, phones, Mixtures.untied(each, np.ones(len(means)), means, np.ones_like(means)))


def draw(count, seed, means=MEANS):
    """A corpus, and the true phone of each frame."""
    random, utterances, truth = np.random.default_rng(seed), [], {}
    for number in range(count):
        said = [0, *random.integers(1, len(PHONES), 25), 0]
        states = np.concatenate([[3 * p + k] * random.integers(2, 6) for p in said for k in range(3)])
        frames = (means[states] + random.standard_normal((len(states), SIZE))).astype(np.float32)
        utterances.append(Utterance(f"u{seed}-{number}", Held(frames), tuple(PHONES[p] for p in said[1:-1])))
        truth[utterances[-1].id] = states // 3
    return Corpus(tuple(utterances)), truth


def accuracy(model, means=MEANS):
    decoder, corpus = Decoder(model), draw(10, 99, means)[0]
    heard = Speech(corpus, model.front_end).map(lambda _, frames: decoder(frames, Weighting(1, -3)).phones.labels)
    return total_errors({u.id: u.words for u in corpus.utterances}, {u.id: labels for u, labels in heard}).accuracy


@pytest.fixture(scope="module")
def sources():
    """`near` has the target's phones under other names, in reverse, through another channel. `far` is unrelated."""
    order = np.arange(len(MEANS)).reshape(-1, 3)[[0, *range(len(SPOKEN), 0, -1)]].ravel()
    near = model_of(0.9 * MEANS[order] + 1.5, ["sil", *(f"{phone}x" for phone in SPOKEN[::-1])])
    return {"far": model_of(2.0 * np.random.default_rng(1).standard_normal(MEANS.shape), PHONES), "near": near}


@pytest.fixture(scope="module")
def transferred(sources):
    return default.transfer(sources, Speech(draw(24, 1)[0], FRONT_END, keep=True))


def test_a_blind_start_finds_the_true_mapping(transferred):
    for target, links in transferred.mapping.by_target().items():
        if target.phone != "sil":
            assert links[0].source == Unit(f"{target.phone}x", target.state, "near")
    assert accuracy(transferred.model) > 97
    assert accuracy(transferred.monophones) > 97


def test_the_related_source_ranks_first(transferred):
    first, second = transferred.ranking
    assert (first.source, second.source) == ("near", "far")
    assert first.share > 0.8
    assert first.loss > 1 > second.loss


def test_the_support_of_a_mapping_is_its_frames(transferred):
    frames = np.bincount(np.concatenate(list(draw(24, 1)[1].values())))
    support = transferred.mapping.table().groupby("target")["frames"].sum()
    np.testing.assert_allclose(support[PHONES], frames, rtol=0.05)


def test_wrong_transcripts_are_named_and_do_no_harm(sources):
    utterances = list(draw(24, 1)[0].utterances)
    for a, b in ((3, 11), (11, 3)):
        utterances[a] = replace(utterances[a], words=draw(24, 1)[0].utterances[b].words)
    result = default.transfer(sources, Speech(Corpus(tuple(utterances)), FRONT_END, keep=True))
    assert set(result.doubtful) == {"u1-3", "u1-11"}
    assert accuracy(result.model) > 97


def test_a_map_gives_an_unheard_phone_its_model(sources):
    corpus = draw(12, 1)[0]
    lexicon = Lexicon({phone: (Pronunciation((phone,)),) for phone in [*SPOKEN, "new"]})
    start = UnitMap((Link(Unit("new"), Unit("t03", 0, "far"), 1.0),))
    result = default.transfer(
        sources, Speech(Corpus(corpus.utterances, lexicon), FRONT_END, keep=True), Guidance(start)
    )
    assert result.mapping.stand_ins().keys() == {Unit("new", state) for state in (1, 2, 3)}
    assert result.mapping.by_target()[Unit("new", 2)][0].source == Unit("t03", 2, "far")


def test_a_map_with_a_phone_of_no_source_is_refused(sources):
    start = UnitMap((Link(Unit("t00"), Unit("zz"), 1.0),))
    with pytest.raises(XlingualError, match="no source has: zz"):
        default.transfer(sources, Speech(draw(3, 1)[0], FRONT_END), Guidance(start))


def test_one_utterance_is_enough_to_start_from_its_alignment(sources):
    corpus = draw(1, 1)[0]
    speech = Speech(corpus, FRONT_END, keep=True)
    alignments = {u.id: found for u, found in speech.map(Aligner(model_of(MEANS, PHONES)))}
    assert accuracy(default.transfer(sources, speech, Guidance(alignments=alignments)).model) > 80


def test_untranscribed_speech_of_another_language_is_not_kept(sources):
    other = draw(40, 5, 2.0 * np.random.default_rng(7).standard_normal(MEANS.shape))[0]
    speech = Speech(draw(8, 1, 0.4 * MEANS)[0], FRONT_END, keep=True)
    result = default.transfer(sources, speech, untranscribed=Speech(other, FRONT_END, keep=True), context=False)
    assert [choice.kept for choice in result.choices if choice.stage == "self-training"] == [False]


def test_adapting_undoes_a_channel():
    moved = MEANS @ (np.eye(SIZE) + 0.12 * np.random.default_rng(2).standard_normal((SIZE, SIZE))) + 1.2
    adapted = map_adapt(model_of(MEANS, PHONES), Speech(draw(10, 3, moved)[0], FRONT_END, keep=True)).model
    assert np.abs(adapted.mixtures.moments()[0] - moved).mean() < 0.15 < 1 < np.abs(MEANS - moved).mean()


def test_carrying_recovers_a_linear_map():
    matrix = np.random.default_rng(3).standard_normal((5, SIZE))
    corpus = draw(5, 1)[0]
    new = Speech(corpus, FRONT_END.then(Transform(matrix)))
    model = carried(model_of(MEANS, PHONES), regression(Speech(corpus, FRONT_END), new), new.front_end)
    np.testing.assert_allclose(model.mixtures.moments()[0], MEANS @ matrix.T, atol=1e-3)


def test_the_tree_finds_the_neighbours_that_matter():
    random = np.random.default_rng(4)
    said = random.integers(1, len(PHONES), 3002)
    states = (3 * said[1:-1, None] + np.arange(3)).ravel()
    lefts, rights = said[:-2].repeat(3), said[2:].repeat(3)
    frames = MEANS[states] + random.standard_normal((len(states), SIZE)) + 3 * ((states == 6) & (lefts > 5))[:, None]
    labelled = Labelled(
        frames.astype(np.float32), states, lefts, rights, np.ones(len(states), np.float32), states % 3 == 0
    )
    tying = tie_contexts(labelled, PHONES, len(MEANS) + 1)
    question = tying.tree.roots[PHONES[2]][0]
    assert question.side == "left"
    assert {phone for phone in SPOKEN if phone in question.phones} in (set(PHONES[6:]), set(PHONES[1:6]))
    for left, phone, right in product(range(len(PHONES)), repeat=3):
        found = tying.tree.states(PHONES[left], PHONES[phone], PHONES[right])
        assert found == tuple(tying.leaves[3 * phone : 3 * phone + 3, left, right])


def test_decorrelating_lowers_correlations_and_keeps_volume():
    random = np.random.default_rng(5)
    states = random.integers(0, 6, 6000)
    frames = random.standard_normal((6000, 3)) * random.uniform(0.5, 2, (6, 3))[states] @ (np.eye(3) + 0.6)
    matrix, _ = decorrelating(frames, states, np.ones(6000))
    before, after = (np.abs(np.corrcoef(x.T) - np.eye(3)).mean() for x in (frames, frames @ matrix.T))
    assert after < 0.8 * before
    assert np.linalg.det(matrix) == pytest.approx(1)


@given(st.integers(0, 999))
def test_mapped_variances_are_the_diagonal_of_the_mapped_covariance(seed):
    random = np.random.default_rng(seed)
    variances, matrix = random.uniform(0.1, 3, (4, 3)), random.standard_normal((2, 3))
    correlations = np.corrcoef(random.standard_normal((3, 6)))
    expected = [(matrix @ (np.sqrt(np.outer(v, v)) * correlations) @ matrix.T).diagonal() for v in variances]
    np.testing.assert_allclose(mapped_variances(Gaussians.untied(variances, variances), matrix, correlations), expected)


def merged(a, b):
    weight = a[0] + b[0]
    mean = (a[0] * a[1] + b[0] * b[1]) / weight
    return weight, mean, sum(w * (v + (m - mean) ** 2) for w, m, v in (a, b)) / weight


def loss(a, b):
    return sum(sign * w * np.log(v).sum() for sign, (w, _, v) in ((1, merged(a, b)), (-1, a), (-1, b)))


@given(st.integers(0, 999), st.integers(1, 6))
def test_reduction_merges_as_brute_force_does(seed, budget):
    random = np.random.default_rng(seed)
    stream = Mixtures.untied(np.zeros(7, int), random.uniform(0.2, 1, 7), *random.uniform(0.3, 4, (2, 7, 3)))
    parts = list(zip(stream.weights, *stream.components(), strict=True))
    while len(parts) > budget:
        i, j = min(combinations(range(len(parts)), 2), key=lambda pair: loss(parts[pair[0]], parts[pair[1]]))
        parts = [part for k, part in enumerate(parts) if k not in (i, j)] + [merged(parts[i], parts[j])]
    np.testing.assert_allclose(sorted(reduced(stream, budget).weights), sorted(part[0] for part in parts))


@given(st.integers(0, 999), st.integers(3, 11), st.booleans())
def test_reduction_meets_its_budget_and_keeps_each_states_moments(seed, budget, full):
    random = np.random.default_rng(seed)
    stream = Mixtures.untied(np.arange(12) // 4, random.uniform(0.2, 1, 12), *random.uniform(0.3, 4, (2, 12, 3)))
    stream = replace(stream, gaussians=stream.gaussians.as_full()) if full else stream
    smaller = reduced(stream, budget)
    assert len(smaller.gaussians) == budget
    np.testing.assert_allclose(smaller.moments(), stream.moments())


def test_reduction_keeps_shared_gaussians_shared_and_refuses_too_few():
    stream = model_of(MEANS, PHONES).mixtures
    tied = stream.blend(np.arange(len(MEANS)).repeat(4), np.arange(4 * len(MEANS)) % 6, np.ones(4 * len(MEANS)))
    assert (len(reduced(tied, 3).gaussians), len(reduced(tied, 3))) == (3, len(MEANS))
    with pytest.raises(XlingualError, match="at least 27"):
        reduced(stream, 5)


@pytest.mark.parametrize(
    ("inventory", "nasal", "vowel"),
    [
        ("a iː t͡ʃ ŋ ʃ p aɪ", "ŋ", "aɪ"),
        ("A i: tS N S p aI r\\", "N", "aI"),
        ("AA1 IY0 CH NG SH P AY2 HH", "NG", "AY2"),
    ],
)
def test_each_alphabet_is_read(inventory, nasal, vowel):
    features = phonological_features(inventory.split())
    assert set(features) == set(inventory.split())
    assert [phone for phone, row in features.items() if row[FEATURE_NAMES.index("nas")] > 0] == [nasal]
    assert features[vowel][FEATURE_NAMES.index("syl")] == 1


def test_private_names_that_look_like_arpabet_are_not_read():
    assert phonological_features("a aa ae ay b bb ch d dd ee sh sch zh zz".split()) == {}


def test_a_phonetic_map_crosses_alphabets():
    source = model_of(MEANS, ["sil", *"aa iy uw sh ng p s l".split()])
    mapping = phonetic_map(["ɑː", "i", "ʂ", "ɲ", "b"], {"eng": source})
    best = {target.phone: links[0].source.phone for target, links in mapping.by_target().items()}
    assert best == {"ɑː": "aa", "i": "iy", "ʂ": "sh", "ɲ": "ng", "b": "p"}


def test_refined_boundaries_do_not_drift_along_a_long_utterance():
    corpus = draw(300, 6)[0]
    frames = np.vstack([utterance.signal.frames for utterance in corpus.utterances])
    words = tuple(word for utterance in corpus.utterances for word in ("sil", *utterance.words, "sil"))
    model = model_of(MEANS, PHONES)
    aligner = Aligner(model)
    coarse = aligner(Utterance("all", Held(frames), words), frames)
    states = [model.hmm(p).states[n - 1] for p, n in zip(coarse.states.labels, coarse.states.numbers, strict=True)]
    fine = refined(coarse, np.array(states, np.int32), aligner.scorer, frames)
    assert np.abs(fine.phones.starts - coarse.phones.starts)[-1000:].mean() < 0.003


def test_speaker_adaptive_training_takes_the_voices_out_of_the_model(sources):
    offsets = np.random.default_rng(5).normal(0, 1.0, (4, SIZE)).astype(np.float32)
    corpus = draw(24, 7)[0]
    voiced = corpus.subset(
        Utterance(u.id, Held(u.signal.frames + offsets[n % 4]), u.words, f"s{n % 4}")
        for n, u in enumerate(corpus.utterances)
    )
    model = default.transfer(sources, Speech(voiced, FRONT_END), context=False).model
    sat = model.speaker_adaptive
    assert sorted(sat.transforms) == ["s0", "s1", "s2", "s3"]
    assert sat.adapted.moments()[1].mean() < 0.95 * model.mixtures.moments()[1].mean()
