"""Audio is heard as it is: silence, channels, headers that are wrong, and rates that differ."""

import numpy as np
import pytest
import soundfile
from praatio import textgrid

from xlingual.errors import UtteranceError
from xlingual.formats.audio.recording import Recording
from xlingual.formats.corpus import excerpt
from xlingual.formats.htk.parameters import read_parameters
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.tools import api
from xlingual.tools.demo import DATA

RATE = 16000
SPANISH = DATA / "sources/spanish"


def voice(seed=0, seconds=3):
    """Noise that comes and goes as syllables do."""
    time = np.arange(seconds * RATE) / RATE
    return np.rint(np.random.default_rng(seed).normal(0, 3000, len(time)) * np.sin(2 * np.pi * 2 * time) ** 2)


def hiss(level, seconds=3):
    return np.rint(np.random.default_rng(9).normal(0, level, seconds * RATE))


def save(path, *channels, rate=RATE, container="WAV", subtype=None):
    soundfile.write(path, np.stack(channels, axis=1).astype(np.int16), rate, subtype, format=container)
    path.with_suffix(".txt").write_text("a e a")
    return Recording(str(path))


def heard(recording, **options):
    return recording.read(FrontEnd(Cepstra(sample_rate=RATE, **options)))[0]


def assert_hears(recording, samples, **options):
    expected = Cepstra(sample_rate=RATE, **options)(samples.astype(np.float32), RATE)
    np.testing.assert_allclose(heard(recording, **options), expected, atol=1e-3)


def cut_short(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) * 6 // 10])


@pytest.mark.parametrize("rate", [RATE, 44100])
@pytest.mark.parametrize("samples", [0 * voice(), 0 * voice() + 700, hiss(0.4).clip(-1, 1)])
def test_silence_is_named_and_skipped(tmp_path, samples, rate):
    save(tmp_path / "said.wav", voice())
    save(tmp_path / "blank.wav", samples, rate=rate)
    aligned = api.align(SPANISH, tmp_path)
    assert list(aligned) == ["said"]
    assert "blank.wav: it is digital silence" in aligned.skipped["blank"]


def test_a_piece_may_be_silent_unless_the_whole_is(tmp_path):
    assert len(heard(excerpt(save(tmp_path / "a.wav", np.append(0 * voice(), voice())), 0, 1))) == 98
    with pytest.raises(UtteranceError, match="silence"):
        heard(excerpt(save(tmp_path / "a.wav", 0 * voice()), 0, 1))


@pytest.mark.parametrize(
    ("channels", "options", "expected"),
    [
        ((voice(), -voice()), {}, 0),
        ((np.rint(-0.7 * voice()), voice()), {}, 1),
        ((*[0 * voice()] * 5, voice()), {}, 5),
        ((voice() // 2, voice(1)), {"recipe": "kaldi"}, 0),
        ((0 * voice(), voice()), {"recipe": "kaldi"}, 1),
        ((hiss(900), voice()), {"recipe": "kaldi"}, 1),
        ((voice(), voice(1) // 20), {"audio_channel": 1}, 1),
        ((0 * voice(), voice()), {"audio_channel": 0}, 1),
        ((voice(),), {"audio_channel": 1}, 0),
    ],
)
def test_the_channel_is_the_toolkits_unless_the_speech_is_elsewhere(tmp_path, channels, options, expected):
    assert_hears(save(tmp_path / "a.wav", *channels), channels[expected], **options)


def test_the_recordings_own_channel_wins(tmp_path):
    path = save(tmp_path / "a.wav", voice(), voice(1), 0 * voice()).path
    assert_hears(Recording(path, channel=0), voice(), audio_channel=1)
    with pytest.raises(UtteranceError, match="channel 3 is digital silence"):
        heard(Recording(path, channel=2))


def test_stereo_is_mixed_as_by_hcopy(tmp_path, htk):
    recording = save(tmp_path / "a.wav", voice() // 50, voice(1) // 50)
    config = "SOURCEFORMAT = WAV\nTARGETKIND = MFCC_0\nTARGETRATE = 100000\nWINDOWSIZE = 250000\nNUMCHANS = 26\n"
    (tmp_path / "config").write_text(config)
    htk("HCopy", "-C", tmp_path / "config", recording.path, tmp_path / "a.mfc")
    np.testing.assert_allclose(heard(recording), read_parameters(tmp_path / "a.mfc").frames, atol=0.01)


def conversation(folder, left, right, tiers):
    save(folder / "talk.wav", left, right)
    grid = textgrid.Textgrid()
    for name, (start, end) in tiers.items():
        grid.addTier(textgrid.IntervalTier(f"{name} - text", [(start, end, "a e a")], 0, 6))
    grid.save(str(folder / "talk.TextGrid"), "short_textgrid", True)
    return [(u.speaker, u.signal.channel) for u in api.read_corpus(folder).utterances]


def test_each_speaker_is_heard_where_they_speak(tmp_path):
    first, second = np.append(voice(), 0 * voice()), np.append(0 * voice(), voice(1))
    tiers = {"Zoe": (3, 6), "Ana": (0, 3)}
    assert conversation(tmp_path, first, second, tiers) == [("Zoe", 1), ("Ana", 0)]
    # Each microphone also hears the other speaker, and one of them is turned far down.
    assert conversation(tmp_path, second + first / 4, (first + second / 4) / 10, tiers) == [("Zoe", 0), ("Ana", 1)]
    both = first + second / 5
    assert conversation(tmp_path, both, both / 2, tiers) == [("Zoe", None), ("Ana", None)]
    assert conversation(tmp_path, both, hiss(300, 6), tiers) == [("Zoe", None), ("Ana", None)]
    assert conversation(tmp_path, voice(2, 6), second, {"Zoe": (3, 6), "Ana": (0, 6)}) == [("Zoe", 1), ("Ana", 0)]


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC", "OGG", "MP3"])
def test_a_truncated_file_is_named_once_and_used(tmp_path, caplog, container):
    whole = save(tmp_path / "whole.wav", voice(0, 9), container=container)
    short = save(tmp_path / "short.wav", voice(0, 9), container=container)
    cut_short(tmp_path / "short.wav")
    assert list(api.align(SPANISH, tmp_path)) == ["short", "whole"]
    assert (caplog.text.count("short.wav"), caplog.text.count("whole.wav")) == (1, 0)
    assert (short.truncated(), whole.truncated()) == (True, False)
    samples = short.samples()[0]
    assert 4 < len(samples) / RATE == short.duration() < 6
    np.testing.assert_allclose(samples, whole.samples()[0][: len(samples)], atol=1)


@pytest.mark.parametrize("command", [False, True])
@pytest.mark.parametrize(("riff", "data"), [(0, 0), (36, 0), (0, 100), (2**32 - 1, 2**32 - 1), (36, 0x7FFFF000)])
def test_a_streamed_wav_is_read_whole(tmp_path, riff, data, command):
    save(path := tmp_path / "a.wav", voice())
    plain = path.read_bytes()
    streamed = plain[:4] + riff.to_bytes(4, "little") + plain[8:40] + data.to_bytes(4, "little") + plain[44:]
    path.write_bytes(streamed)
    recording = Recording(f"cat '{path}'" if command else str(path), command=command)
    assert recording.samples()[0].tolist() == voice().tolist()
    assert not recording.truncated()
    assert path.read_bytes() == streamed


def test_a_flac_from_a_pipe_is_read_whole(tmp_path):
    recording = save(path := tmp_path / "a.flac", voice(), container="FLAC")
    data = path.read_bytes()
    path.write_bytes(data[:22] + bytes(4) + data[26:])  # the count of samples
    assert recording.duration() == pytest.approx(3, abs=0.001)
    assert recording.samples()[0][:47000].tolist() == voice()[:47000].tolist()
    assert not recording.truncated()


def test_narrow_audio_is_named_in_every_job(tmp_path, caplog):
    save(tmp_path / "wide.wav", voice())
    save(tmp_path / "phone.wav", voice(), rate=8000)
    for job in (api.align, api.align, api.decode):
        caplog.clear()
        job(SPANISH, tmp_path)
        assert (caplog.text.count("phone.wav"), caplog.text.count("wide.wav")) == (1, 0)


def test_many_narrow_files_get_one_line(tmp_path, caplog):
    for number in range(60):
        save(tmp_path / f"{number}.wav", voice()[:4000], rate=8000)
    api.align(SPANISH, tmp_path)
    assert [message.count(".wav") for message in caplog.messages if "8000 Hz" in message] == [1]
    caplog.clear()
    save(tmp_path / "wide.wav", voice())
    api.read_corpus(tmp_path)
    assert ["60 of 61" in message for message in caplog.messages] == [True]
