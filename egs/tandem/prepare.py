"""Lay out Debian's Asterisk prompts in English, Spanish, French and Italian, with an IPA alignment.

Needs ffmpeg, espeak-ng, and the packages asterisk-core-sounds-LANG and asterisk-core-sounds-LANG-g722.
OUT becomes one Kaldi data folder, with its alignment in phones.ctm. The prompts are three voices in a studio,
so each also gets copies at other speeds and in simulated rooms.
"""

import argparse
import gzip
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import espeak
from common.layout import Clip, describe, write_data_folder, write_lexicon, write_lines

from xlingual.alignment import Alignment
from xlingual.tools import api

VOICES = {
    "en": ("en_US_f_Allison", "en-us"),
    "es": ("es_MX_f_Allison", "es-419"),
    "fr": ("fr_CA_f_June", "fr"),
    "it": ("it_IT_m_Carlo", "it"),
}
RATE = 16000
COPIES = 2
SPEEDS = (0.8, 1.15)
DECAYS = (0.1, 1.0)  # seconds for the echo to fall by 60 dB
ECHO_LEVELS = (-20, 3)  # dB, against the direct sound


def prompts(language, wavs):
    """The recording and the clip of each prompt whose text says just what is spoken."""
    listing = Path(f"/usr/share/doc/asterisk-core-sounds-{language}/core-sounds-{language}.txt.gz")
    for line in gzip.decompress(listing.read_bytes()).decode(errors="replace").splitlines():
        name, _, text = line.partition(":")
        sound = Path("/usr/share/asterisk/sounds", VOICES[language][0], f"{name}.g722")
        if sound.is_file() and espeak.words_of(text) and not re.search(r"[\d\[(<*#'\ufffd]", text):
            key = f"{language}-{name.replace('/', '-')}"
            yield sound, Clip(key, wavs / f"{key}.wav", language, espeak.words_of(text))


def decoded(language, wavs):
    clips = dict(prompts(language, wavs))
    for first in range(0, len(clips), 100):
        sounds = list(clips)[first : first + 100]
        inputs = [part for sound in sounds for part in ("-f", "g722", "-i", sound)]
        outputs = [part for index, sound in enumerate(sounds) for part in ("-map", str(index), clips[sound].audio)]
        subprocess.run(["ffmpeg", "-nostdin", "-y", "-v", "error", *inputs, *outputs], check=True)
    return list(clips.values())


def aligned(language, out):
    clips, folder = decoded(language, out / "wav"), out / language
    lexicon = espeak.pronounce(VOICES[language][1], clips)
    clips = [clip for clip in clips if espeak.is_plausible(clip, lexicon)]
    write_data_folder(folder, clips, lexicon)
    write_lexicon(folder / "lexicon.txt", lexicon)
    print(describe(language, clips))
    corpus = api.read_corpus(folder, folder / "lexicon.txt")
    return api.align(api.train(corpus, gaussians=4).model, corpus)


def disturb(wav, copy, random):
    """Write a copy at another speed and in a room, and return its speed."""
    speed, decay, level = (random.uniform(*limits) for limits in (SPEEDS, DECAYS, ECHO_LEVELS))
    samples = soxr.resample(soundfile.read(wav)[0], RATE * speed, RATE)
    echo = random.standard_normal(int(decay * RATE)) * np.logspace(0, -3, int(decay * RATE))
    echo *= 10 ** (level / 20) / np.linalg.norm(echo)
    echo[0] = 1
    samples = fftconvolve(samples, echo)[: len(samples)]
    soundfile.write(copy, 0.7 * samples / abs(samples).max(), RATE)
    return speed


def prepare(out):
    wavs, alignments, random = out / "wav", {}, np.random.default_rng(0)
    wavs.mkdir(parents=True, exist_ok=True)
    for language in VOICES:
        for key, alignment in aligned(language, out).items():
            alignments[key], phones = alignment, alignment.phones
            for name in (f"{key}-copy{number}" for number in range(1, COPIES + 1)):
                speed = disturb(wavs / f"{key}.wav", wavs / f"{name}.wav", random)
                alignments[name] = Alignment(replace(phones, starts=phones.starts / speed, ends=phones.ends / speed))
    write_lines(out / "wav.scp", (f"{key} {wavs / key}.wav" for key in sorted(alignments)))
    api.write_alignments(out / "phones.ctm", alignments)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    with api.settings(jobs=arguments.jobs):
        prepare(arguments.out.resolve())
