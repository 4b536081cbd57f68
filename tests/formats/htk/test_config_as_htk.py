"""A config means what it means to HCopy."""

import json

import numpy as np
import pytest
import soundfile
from htk_files import DATA
from packed import spaced

from xlingual.errors import FormatError
from xlingual.formats.htk.config import read_config, write_config
from xlingual.formats.htk.parameters import read_parameters, write_parameters
from xlingual.formats.native.front_end import describe, parse
from xlingual.frontend import Cepstra, FrontEnd
from xlingual.tools import api

CODING = "SOURCEFORMAT = WAV\nTARGETKIND = MFCC_0\nTARGETRATE = 100000\nWINDOWSIZE = 250000\n"
# The rate that u1.wav is said to have, and further lines. feat/configs/NAME.txt has some of HCopy's frames for each.
CONFIGS = {
    "hparm_wins": (16000, "HPARM: NUMCHANS = 26\nNUMCHANS = 20"),
    "hwave_is_ignored": (16000, "NUMCHANS = 26\nHWAVE: NUMCHANS = 20"),
    "octal": (16000, "NUMCHANS = 026"),
    "period_226.76": (44100, "SOURCERATE = 226.76"),
    "period_227": (44100, "SOURCERATE = 227"),
    "period_226.757": (44100, "SOURCERATE = 226.757"),
    "hwave_period": (22050, "HWAVE: SOURCERATE = 454"),
    "period_208": (48000, "SOURCERATE = 208"),
    "period_416.67": (24000, "SOURCERATE = 416.6666666"),
    "rate_24000": (24000, ""),
    "rate_44100": (44100, ""),
    "rate_48000": (48000, ""),
}


def our_features(name, folder):
    """Also writes the sound as `u.wav`, the config as `given`, and our copy of it as `copy`."""
    rate, lines = CONFIGS[name]
    samples = soundfile.read(DATA / "wav/u1.wav", dtype="int16")[0]
    soundfile.write(folder / "u.wav", samples, rate)
    (folder / "given").write_text(f"{CODING}{lines}\n")
    front_end = read_config([folder / "given"]).front_end().at_rate(rate)
    write_config(folder / "copy", front_end)
    assert read_config([folder / "copy"]).front_end() == front_end
    return front_end.cepstra(samples.astype(np.float32), rate)


@pytest.mark.parametrize("name", CONFIGS)
def test_features_are_those_that_hcopy_made(tmp_path, name):
    theirs = np.loadtxt(DATA / f"feat/configs/{name}.txt")
    np.testing.assert_allclose(spaced(our_features(name, tmp_path), len(theirs)), theirs, atol=5e-3)


def test_hcopy_makes_every_frame_alike_under_the_config_and_under_our_copy(htk, tmp_path):
    for name in CONFIGS:
        (folder := tmp_path / name).mkdir()
        ours = our_features(name, folder)
        for config in ("given", "copy"):
            htk("HCopy", "-C", folder / config, folder / "u.wav", folder / "u.htk")
            np.testing.assert_allclose(ours, read_parameters(folder / "u.htk").frames, atol=5e-3, err_msg=name)


@pytest.mark.parametrize(
    ("lines", "channel"),
    [("STEREOMODE = LEFT", 0), ("HWAVE: STEREOMODE = RIGHT\nSTEREOMODE = LEFT", 1), ("HPARM: STEREOMODE = LEFT", None)],
)
def test_the_channel_is_read_and_written(tmp_path, lines, channel):
    (tmp_path / "given").write_text(CODING + lines)
    write_config(tmp_path / "copy", read_config([tmp_path / "given"]).front_end())
    assert read_config([tmp_path / "copy"]).front_end().cepstra.audio_channel == channel


@pytest.mark.parametrize("line", ["STEREOMODE = left", "SIDEXFORMMASK = %%%*", "CMEANMASK = %%%*"])
def test_what_would_be_misheard_is_refused(tmp_path, line):
    (tmp_path / "config").write_text(CODING + line)
    with pytest.raises(FormatError, match="config:5"):
        read_config([tmp_path / "config"]).front_end()


def test_a_model_without_a_config_takes_the_times_of_its_files(tmp_path):
    stored = read_parameters(DATA / "feat/mfcc_0_d_a/u1.htk")
    write_parameters(tmp_path / "u1.htk", stored._replace(shift=0.02))
    (tmp_path / "u1.lab").write_text("sil\nsil\n")
    (tmp_path / "list.scp").write_text(f"{tmp_path}/u1.htk\n")
    found = api.align(DATA / "models/mono/binary.mmf", tmp_path / "list.scp")
    assert found["u1"].phones.ends[-1] == pytest.approx(0.02 * len(stored.frames), abs=0.02)


def test_a_description_of_version_1_opens():
    front_end = FrontEnd(Cepstra(sample_rate=8000))
    description = json.loads(describe(front_end)) | {"version": 1}
    for name in ("audio_channel", "scale", "sample_period"):
        del description["cepstra"][name]
    assert parse(json.dumps(description), "frontend.json") == front_end
