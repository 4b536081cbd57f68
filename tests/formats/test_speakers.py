"""Models of speaker-adaptive training, and speakers' transforms, in the files of each toolkit."""

from dataclasses import replace

import numpy as np
import pytest
from small_models import random_mixtures, random_model, random_speech

from xlingual.corpus import Corpus
from xlingual.formats import mfa
from xlingual.formats.kaldi.tables import read_table, write_table
from xlingual.formats.models import read_model, write_model
from xlingual.formats.speakers import write_transforms
from xlingual.frontend import Transform
from xlingual.scorer import Scorer
from xlingual.tools import api


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def phone_scores(model, frames):
    return Scorer(model)(frames)[:, [state for phone in "abc" for state in model.hmm(phone).states]]


def voice(rng, size):
    return Transform(np.eye(size, size + 1) + rng.normal(0, 0.1, (size, size + 1)))


@pytest.mark.parametrize("format", ["htk", "kaldi", "mfa"])
def test_both_sets_of_gaussians_come_back(rng, tmp_path, format):
    model = replace(random_model(rng, dimension=39), front_end=mfa.FRONT_END)
    model = model.with_sat(random_mixtures(rng, model.state_count, 39))
    write_model(tmp_path / "model", model, format=format)
    again, frames = read_model(tmp_path / "model"), rng.normal(size=(5, 39)).astype(np.float32)
    for ours, theirs in [(model, again), (model.for_adapted_speech(), again.for_adapted_speech())]:
        np.testing.assert_allclose(phone_scores(theirs, frames), phone_scores(ours, frames), rtol=1e-4)
    assert not np.allclose(phone_scores(again, frames), phone_scores(again.for_adapted_speech(), frames))


def test_adapted_gaussians_are_not_used_beside_hmms_that_were_replaced(rng, tmp_path):
    model = random_model(rng)
    write_model(tmp_path / "model", model.with_sat(random_mixtures(rng, model.state_count)))
    write_model(tmp_path / "other", random_model(rng))
    (tmp_path / "model/hmmdefs").write_bytes((tmp_path / "other/hmmdefs").read_bytes())
    assert read_model(tmp_path / "model").speaker_adaptive is None


def test_a_cmllr_file_is_the_same_transform(rng, tmp_path):
    model, transform, frames = random_model(rng), voice(rng, 3), rng.normal(size=(5, 3)).astype(np.float32)
    write_model(tmp_path / "model", model)
    write_transforms(tmp_path / "speakers", {"ann": transform})
    adapted = read_model(tmp_path / "model", transform=tmp_path / "speakers/ann.cmllr")
    jacobian = np.linalg.slogdet(transform.matrix[:, :-1])[1]
    found = phone_scores(adapted, adapted.front_end.stages[-1](frames))
    np.testing.assert_allclose(found, phone_scores(model, transform(frames)) + jacobian, atol=1e-3)


def test_kaldi_applies_the_same_transform(rng, tmp_path, kaldi):
    transform, frames = voice(rng, 3), rng.normal(size=(5, 3)).astype(np.float32)
    write_transforms(f"ark:{tmp_path}/trans", {"ann": transform})
    write_table(tmp_path / "in.ark", [("ann", frames)])
    kaldi("transform-feats", f"ark:{tmp_path}/trans", f"ark:{tmp_path}/in.ark", f"ark:{tmp_path}/out.ark")
    np.testing.assert_allclose(dict(read_table(tmp_path / "out.ark"))["ann"], transform(frames), atol=1e-5)


def sat_and_speech(rng, noise):
    """Three speakers by turns. With `noise`, one transcript has a phone that the model must be given first."""
    model = random_model(rng)
    said = [replace(u, speaker=f"s{i % 3}") for i, u in enumerate(random_speech(rng, model).corpus.utterances)]
    if noise:
        said[0] = replace(said[0], words=(*said[0].words, "spn"))
    return model.with_sat(model.mixtures.untie()), Corpus(tuple(said))


@pytest.mark.parametrize("noise", [False, True])
def test_shards_renew_both_sets_as_train_does(rng, tmp_path, noise):
    model, corpus = sat_and_speech(rng, noise)
    parts = [tmp_path / f"{number}.acc" for number in range(1, 14)]
    for number, part in enumerate(parts, 1):
        api.accumulate(model, corpus, shard=(number, len(parts)), out=part)
    estimated = api.estimate(model, parts).model.speaker_adaptive
    trained = api.train(corpus, model=model, iterations=1).model.speaker_adaptive
    np.testing.assert_allclose(estimated.adapted.gaussians.means, trained.adapted.gaussians.means, atol=1e-6)
    assert not np.allclose(estimated.adapted.gaussians.means, estimated.unadapted.gaussians.means, atol=1e-3)


@pytest.mark.parametrize("command", ["train", "adapt", "reduce"])
@pytest.mark.parametrize("noise", [False, True])
def test_a_command_that_changes_a_model_renews_both_sets(rng, tmp_path, command, noise):
    model, corpus = sat_and_speech(rng, noise)
    arguments = {"model": model, "data": corpus, "out": tmp_path / "model"}
    getattr(api, command)(**arguments)
    frames = rng.normal(size=(5, 3)).astype(np.float32)
    again = read_model(tmp_path / "model")
    assert again.speaker_adaptive
    assert not np.allclose(phone_scores(again.for_adapted_speech(), frames), phone_scores(model, frames), atol=1e-2)
