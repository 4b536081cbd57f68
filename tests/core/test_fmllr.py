from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from small_models import Held, random_model, random_speech

from xlingual.aligner.forced import Aligner
from xlingual.aligner.untranscribed import spans
from xlingual.corpus.speech import Speech
from xlingual.recognition import Decoder, Weighting
from xlingual.recognition.search import Occupation
from xlingual.training import fmllr
from xlingual.training.speakers import adapt_to_speakers, adapt_to_transcripts

VOICE = np.array([[0.8, 0.1, 0.0, 0.9], [0.1, 1.1, -0.1, -0.6], [0.0, 0.2, 0.9, 0.5]])


def in_voice(frames):
    return (frames @ VOICE[:, :3].T + VOICE[:, 3]).astype(np.float32)


def drawn(rng, model, count):
    means, variances = model.mixtures.components()
    states = rng.integers(0, 9, count).astype(np.int32)
    frames = means[states] + rng.normal(size=(count, 3)) * np.sqrt(variances[states])
    return frames, Occupation(np.arange(count, dtype=np.int32), states, np.ones(count, np.float32))


def test_the_transform_is_the_likeliest(monkeypatch):
    monkeypatch.setattr(fmllr, "PRIOR_FRAMES", 0.0)
    rng = np.random.default_rng(0)
    model = random_model(rng, most=1)
    frames, occupation = drawn(rng, model, 300)
    frames = in_voice(frames)
    means, variances = (each[occupation.states] for each in model.mixtures.components())

    def cost(flat):
        matrix = flat.reshape(3, 4)
        misfit = (frames @ matrix[:, :3].T + matrix[:, 3] - means) ** 2 / variances
        return misfit.sum(axis=1).mean() / 2 - np.linalg.slogdet(matrix[:, :3])[1]

    expected = minimize(cost, np.eye(3, 4).ravel()).x.reshape(3, 4)
    np.testing.assert_allclose(fmllr.Fmllr(model)([(frames, occupation)]).matrix, expected, atol=0.01)


def test_next_to_no_speech_changes_next_to_nothing():
    rng = np.random.default_rng(1)
    model = random_model(rng)
    frames, occupation = drawn(rng, model, 5)
    faint = occupation._replace(weights=occupation.weights * np.float32(1e-5))
    np.testing.assert_allclose(fmllr.Fmllr(model)([(in_voice(frames), faint)]).matrix, np.eye(3, 4), atol=1e-3)


def test_a_voice_is_undone_without_transcripts_and_a_brief_one_is_left_alone():
    rng = np.random.default_rng(2)
    model = random_model(rng, most=1, spread=5.0)
    corpus = random_speech(rng, model, 60).corpus
    said = [
        replace(u, signal=Held(in_voice(u.signal.frames)), words=None, speaker="long" if index else "brief")
        for index, u in enumerate(corpus.utterances)
    ]
    transforms = adapt_to_speakers(Decoder(model), Speech(corpus.subset(said), model.front_end), Weighting()).transforms
    assert list(transforms) == ["long"]
    clean = corpus.utterances[1].signal.frames
    assert np.abs(transforms["long"](in_voice(clean)) - clean).mean() < np.abs(in_voice(clean) - clean).mean() / 3


def test_with_transcripts_every_speaker_is_adapted():
    rng = np.random.default_rng(2)
    model = random_model(rng, most=1, spread=5.0)
    corpus = random_speech(rng, model, 12).corpus
    voiced = corpus.subset(replace(u, signal=Held(in_voice(u.signal.frames)), speaker="ann") for u in corpus.utterances)
    speech = adapt_to_transcripts(Aligner(model), Speech(voiced, model.front_end))[1]
    clean = corpus.utterances[0].signal.frames
    assert np.abs(speech.frames(voiced.utterances[0]) - clean).mean() < np.abs(in_voice(clean) - clean).mean() / 2


def test_adapted_densities_go_when_the_model_changes():
    rng = np.random.default_rng(3)
    model, other = random_model(rng), random_model(rng).mixtures
    trained = model.with_sat(other)
    assert trained.for_adapted_speech().mixtures is other
    assert trained.with_mixtures(random_model(rng).mixtures).speaker_adaptive is None


def test_cuts_fall_in_pauses_and_a_quiet_voice_is_kept():
    rng = np.random.default_rng(4)
    parts = []
    for turn in range(30):
        syllables = 8 * np.sin(np.arange(rng.integers(250, 900)) / 3)
        parts += [syllables - (45 if turn == 7 else 10), np.full(3000 if turn == 20 else 50, -65.0)]
    levels = np.concatenate(parts)
    speech = levels > -60
    found = spans(levels + rng.normal(0, 0.5, len(levels)))
    covered = np.zeros(len(levels), int)
    for first, end in found:
        covered[first:end] += 1
    assert (covered[speech] == 1).all() and (covered == 0).sum() > 2800
    assert not any(speech[first] for first, _ in found[1:])
    assert max(end - first for first, end in found) <= 1500
