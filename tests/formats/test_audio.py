import wave

import numpy as np
import pytest
import soundfile

from xlingual.errors import UtteranceError
from xlingual.formats.audio.recording import Recording, write_wav


def tone(rate):
    return np.rint(9000 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate))


def saved(folder, samples, rate=16000, container="WAV", subtype="PCM_16"):
    exact = samples / 32768 if subtype == "FLOAT" else samples.astype(np.int16)
    soundfile.write(folder / "a.wav", exact, rate, subtype, format=container)
    return str(folder / "a.wav")


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", kind) for kind in ("PCM_16", "PCM_24", "PCM_32", "FLOAT")),
        ("FLAC", "PCM_24"),
        ("NIST", "PCM_16"),
        ("HTK", "PCM_16"),
    ],
)
def test_every_format_comes_to_the_16_bit_scale_whatever_its_name(tmp_path, container, subtype):
    samples, rate = Recording(saved(tmp_path, tone(16000), 16000, container, subtype)).samples()
    assert (samples.tolist(), rate) == (tone(16000).tolist(), 16000)


@pytest.mark.parametrize("rate", [8000, 44100, 48000])
def test_other_rates_are_resampled_without_delay(tmp_path, rate):
    samples, _ = Recording(saved(tmp_path, tone(rate), rate)).samples(16000)
    assert len(samples) == 16000
    np.testing.assert_allclose(samples[500:-500], tone(16000)[500:-500], atol=10)


def test_channels_are_averaged_or_chosen(tmp_path):
    path = saved(tmp_path, np.stack([tone(16000), np.zeros(16000)], axis=1))
    assert Recording(path).samples()[0].tolist() == np.trunc(tone(16000) / 2).tolist()
    assert not Recording(path, channel=1).samples()[0].any()
    with pytest.raises(UtteranceError, match="no channel 3"):
        Recording(path, channel=2).samples()


def test_a_segment_is_cut_to_the_sample_and_to_the_end(tmp_path):
    path = saved(tmp_path, tone(16000))
    assert Recording(path, 0.29, 0.57).samples()[0].tolist() == tone(16000)[4640:9120].tolist()
    assert Recording(path, 0.5, 9).duration() == 0.5
    with pytest.raises(UtteranceError, match="no sound from 2 s on"):
        Recording(path, 2).samples()


def test_a_wav_from_a_pipe_does_not_know_its_length(tmp_path):
    saved(tmp_path, tone(16000))
    data = (tmp_path / "a.wav").read_bytes()
    (tmp_path / "a.wav").write_bytes(data[:4] + b"\xff" * 4 + data[8:40] + b"\xff" * 4 + data[44:])
    assert Recording(str(tmp_path / "a.wav")).duration() == 1


@pytest.mark.parametrize("content", [None, b"", b"RIFF and then nothing of use"])
def test_a_file_that_cannot_be_read_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(UtteranceError, match=r"a\.wav: "):
        Recording(str(tmp_path / "a.wav")).samples()


def test_what_we_write_is_plain_and_does_not_wrap_around(tmp_path):
    write_wav(tmp_path / "a.wav", np.array([1.6, -40000, 40000], np.float32), 8000.0)
    with wave.open(str(tmp_path / "a.wav")) as audio:
        assert audio.getparams()[:4] == (1, 2, 8000, 3)
        assert np.frombuffer(audio.readframes(3), np.int16).tolist() == [2, -32768, 32767]
