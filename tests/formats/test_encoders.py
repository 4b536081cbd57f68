"""Encoders' frames: against transformers, in time, and under changes that should not matter."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import erf
from tiny_encoder import WIDTH, babble, tiny_weights, write_tiny_encoder, write_weights

from xlingual.errors import UtteranceError, XlingualError
from xlingual.formats.encoders import encode, encode_coarse, find_encoder, refine_frames
from xlingual.formats.encoders.finding import load_network
from xlingual.formats.encoders.integer_tile import has_instructions
from xlingual.formats.encoders.kernels import gelu
from xlingual.formats.encoders.windows import plan_windows
from xlingual.frontend.encoder import Encoder

STORED = np.load(Path(__file__).parent.parent / "data/encoder/outputs.npz")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return find_encoder(write_tiny_encoder(tmp_path_factory.mktemp("tiny")))


def fetched(name):
    try:
        return find_encoder(name)
    except XlingualError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(str(error))


def silence(seconds):
    return np.zeros(round(16000 * seconds), np.float32)


def test_every_layer_is_that_of_transformers(tiny):
    outputs = load_network(replace(tiny, layers=(3,)))(babble(0.8) / 32768)
    np.testing.assert_allclose(outputs, STORED["tiny"], atol=2e-4)


def test_the_default_is_the_fourth_layer_of_whisper_base(whisper):
    encoder = find_encoder("openai/whisper-base")
    assert encoder == whisper
    assert (encoder.layers, encoder.dimension) == ((4,), 512)
    outputs = load_network(encoder)(babble(0.8) / 32768)
    assert len(outputs) == 4
    error = np.linalg.norm(outputs[3][:, ::16] - STORED["base"]) / np.linalg.norm(STORED["base"])
    assert error < (0.07 if has_instructions() else 1e-3)  # its products are rounded to 8 bits where that is faster


def test_gelu_is_exact_in_single_precision():
    values = np.float32([[-1e30, *np.linspace(-12, 12, 999), 1e30]])
    expected = values * (1 + erf(values.astype(float) / np.sqrt(2))) / 2
    gelu(values, np.zeros(1001, np.float32))
    np.testing.assert_allclose(values, expected, atol=5e-6)


def test_the_record_survives_json_and_pickle(tiny):
    assert {Encoder(**json.loads(json.dumps(asdict(tiny)))), pickle.loads(pickle.dumps(tiny))} == {tiny}


def test_layers_stand_side_by_side_and_each_is_standardised(tiny):
    samples = babble(1)
    both = encode_coarse(replace(tiny, layers=(3, 1)), samples)
    np.testing.assert_array_equal(both[:, WIDTH:], encode_coarse(replace(tiny, layers=(1,)), samples))
    np.testing.assert_allclose(both.reshape(-1, WIDTH).mean(axis=1), 0, atol=1e-5)
    np.testing.assert_allclose(both.reshape(-1, WIDTH).var(axis=1), 1, atol=1e-4)


def click_time(encoder, seconds, length):
    """The centre of what a click changes in a steady buzz, by the encoder's clock."""
    buzz = np.resize(babble(0.01), 16000 * length)
    clicked = buzz.copy()
    clicked[round(16000 * seconds)] += 30000
    change = np.sum((encode(encoder, clicked) - encode(encoder, buzz)) ** 2, axis=1)
    centres = (np.arange(len(change)) + 0.5) * encoder.clock.shift + encoder.clock.offset
    return np.average(centres, weights=change * (abs(centres - seconds) < 0.1))


@pytest.mark.parametrize("start", [0.5, 19.98, 33.3])
def test_a_click_is_where_the_clock_says(tmp_path, start):
    weights = tiny_weights()
    for name in ("model.encoder.conv1.weight", "model.encoder.conv2.weight"):
        weights[name] = (weights[name] + weights[name][..., ::-1]) / 2  # random taps would lean one way
    encoder = find_encoder(write_weights(tmp_path, weights))
    errors = [click_time(encoder, seconds, 40) - seconds for seconds in start + np.arange(4) * 0.005]
    assert abs(np.mean(errors)) < 0.001


@given(st.integers(80, 3000))
def test_each_frame_is_interpolated_at_its_centre(tiny, length):
    samples = babble(1)[:length]
    coarse = encode_coarse(tiny, samples)
    centres = np.arange(80, length + 1, 160)
    expected = np.interp(centres, 320 * np.arange(len(coarse)), coarse[:, 5])
    np.testing.assert_allclose(encode(tiny, samples)[:, 5], expected, atol=1e-5)
    np.testing.assert_allclose(refine_frames(tiny, coarse[:, 5:6], length)[:, 0], expected, atol=1e-5)


def test_level_and_offset_change_nothing(tiny):
    samples = babble(2)
    np.testing.assert_allclose(encode(tiny, samples / 100 + 50), encode(tiny, samples), atol=1e-3)


def test_more_silence_changes_nothing_in_the_speech(tiny):
    little, much = (encode(tiny, np.r_[silence(seconds), babble(2), silence(seconds)]) for seconds in (0.4, 40))
    np.testing.assert_array_equal(much[4000:4200], little[40:240])
    assert np.isfinite(much).all()


@given(st.lists(st.tuples(st.sampled_from([0, 1e-6, 1]), st.integers(1, 2000)), min_size=1, max_size=6))
def test_windows_are_short_and_keep_each_frame_once(stretches):
    powers = np.concatenate([np.full(length, float(power)) for power, length in stretches])
    windows = list(plan_windows(powers))
    assert [frame for window in windows for frame in window.kept] == list(range(len(powers)))
    for heard, kept in windows:
        assert 0 <= heard.start <= kept.start < kept.stop <= heard.stop <= len(powers)
        assert len(heard) <= 1000


def test_threads_share_one_network(tiny):
    utterances = [babble(1 + seed / 4, seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(load_network, [replace(tiny, layers=(1,))] * 8))) == 1
        together = list(pool.map(lambda samples: encode(tiny, samples), utterances))
    for samples, frames in zip(utterances, together, strict=True):
        np.testing.assert_allclose(frames, encode(tiny, samples), atol=1e-5)


@pytest.mark.parametrize(
    ("samples", "message"),
    [(silence(0), "shorter"), (silence(0.004), "shorter"), (np.r_[babble(1), np.inf], "not finite")],
)
def test_unusable_audio_is_named(tiny, samples, message):
    with pytest.raises(UtteranceError, match=message):
        encode(tiny, samples)


@pytest.mark.parametrize("kind", ["wav2vec2", "hubert", "wavlm"])
@pytest.mark.parametrize("stable", [False, True])
def test_the_wav2vec2_family_gives_the_whole_models_layers_on_time(tmp_path, kind, stable):
    torch = pytest.importorskip("torch")
    transformers = pytest.importorskip("transformers")
    config = transformers.AutoConfig.for_model(
        kind,
        hidden_size=32,
        num_hidden_layers=4,
        num_attention_heads=2,
        intermediate_size=32,
        conv_dim=[16] * 7,
        do_stable_layer_norm=stable,
        feat_extract_norm="layer" if stable else "group",
    )
    torch.manual_seed(0)
    whole = transformers.AutoModelForCTC.from_config(config).eval()
    whole.save_pretrained(tmp_path)
    encoder = find_encoder(tmp_path)
    assert encoder.layers == (2,)

    samples = babble(1) / 32768
    centred = np.pad(20 * samples, (200, 199), mode="reflect")  # a frame covers 400 samples
    expected = whole(torch.tensor(centred)[None], output_hidden_states=True).hidden_states[2][0].detach()
    np.testing.assert_allclose(load_network(encoder)(samples)[1], expected, atol=1e-4)


def test_the_real_wav2vec2():
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    encoder = fetched("facebook/wav2vec2-base-960h")
    assert encoder.layers == (6,)
    frames = encode(encoder, np.r_[silence(1), babble(1), silence(1)])
    assert frames.shape == (300, 768)
    assert np.linalg.norm(frames[20] - frames[280]) < np.linalg.norm(frames[20] - frames[150])
