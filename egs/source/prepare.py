"""Lay out the speech of the built-in source: a Kaldi data folder for each language, and credits.tsv.

Needs ffmpeg, espeak-ng, and Debian's tuxpaint-stamps-default, klettres-data, ktuberling-data,
asterisk-core-sounds-LANG and asterisk-core-sounds-LANG-g722 for en, es, fr and it.
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from hashlib import sha1
from itertools import chain, zip_longest
from pathlib import Path

import numpy as np
import soundfile
import soxr

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import espeak
from common.layout import Clip, describe, write_data_folder, write_lexicon, write_lines
from source import packages
from source.phones import phones_of, words_of

RATE = 16000
MINUTES = 13  # at most, of a language
STEP = 160  # samples in which loudness is measured
MARGIN = 25  # steps of silence that stay on either side of the speech
QUIET = 10 ** (-30 / 10)  # the power of silence, against the loudest step's
PACE = 1.6  # a clip that is longer or shorter than its text implies by this factor may say something else
# espeak-ng reads the English article as a letter, and the Arabic letter as a word.
EXCEPTIONS = {"en-us": {"a": ["ə"]}, "ar": {"و": ["w", "aː", "w"]}}


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def unshared(recordings):
    """Without the sounds that stand for more than one text, and with one copy of the others."""
    for copies in grouped(recordings, lambda recording: sha1(recording.path.read_bytes()).digest()).values():
        if len({recording.text for recording in copies}) == 1:
            yield copies[0]


def read_samples(path):
    if path.suffix == ".g722":
        command = ["ffmpeg", "-nostdin", "-v", "error", "-f", "g722", "-i", path, "-f", "f32le", "-"]
        return np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, "<f4")
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(samples.mean(axis=1), rate, RATE)


def write_trimmed(samples, wav):
    """Write the sound without long silence at its ends, and return the seconds of speech in it."""
    powers = samples[: len(samples) // STEP * STEP].reshape(-1, STEP).var(axis=1)
    loud = np.flatnonzero(powers > QUIET * powers.max(initial=0))
    if len(loud) == 0:
        return 0.0
    samples = samples[max(loud[0] - MARGIN, 0) * STEP : (loud[-1] + 1 + MARGIN) * STEP]
    soundfile.write(wav, 0.7 * samples / abs(samples).max(), RATE)
    return len(loud) * STEP / RATE


def well_paced(clips, speech_seconds, lexicon):
    """The clips of one speaker whose speech is about as long as that speaker takes for so many phones."""
    lengths = np.log([len(clip.phones(lexicon)) + 2 for clip in clips])
    paces = np.log([speech_seconds[clip.id] for clip in clips]) - lengths
    usual = np.abs(paces - np.median(paces)) < np.log(PACE)
    return [clip for clip, keep in zip(clips, usual, strict=True) if keep]


def in_turn(clips):
    """A clip of each speaker in turn, so that the cap on minutes cuts only those who have most."""
    shuffled = sorted(clips, key=lambda clip: sha1(clip.id.encode()).hexdigest())
    turns = zip_longest(*grouped(shuffled, lambda clip: clip.speaker).values())
    return filter(None, chain.from_iterable(turns))


def pronounce(language, clips):
    printed = espeak.pronounce(language, clips)
    lexicon = {word: phones_of(language, word, tokens) for word, tokens in printed.items()}
    return lexicon | EXCEPTIONS.get(language, {})


def prepare_language(language, recordings, folder):
    """Write the data folder, and return the packages that it draws on."""
    (folder / "wav").mkdir(parents=True, exist_ok=True)
    origins = {}
    clips = []
    for recording in recordings:
        speaker = f"{language}-{recording.speaker}"
        key = "-".join([speaker, *recording.name.replace("/", " ").split()])
        if key not in origins and words_of(recording.text):
            origins[key] = recording
            clips.append(Clip(key, folder / "wav" / f"{key}.wav", speaker, words_of(recording.text)))
    lexicon = pronounce(language, clips)

    written = []
    speech_seconds = {}
    seconds = 0.0
    for clip in in_turn(clip for clip in clips if all(map(lexicon.get, clip.words))):
        speech_seconds[clip.id] = write_trimmed(read_samples(origins[clip.id].path), clip.audio)
        if speech_seconds[clip.id]:
            written.append(clip)
            seconds += clip.seconds
        if seconds >= 60 * MINUTES:
            break
    speakers = grouped(written, lambda clip: clip.speaker)
    kept = [clip for own in speakers.values() for clip in well_paced(own, speech_seconds, lexicon)]
    for wav in {clip.audio for clip in written} - {clip.audio for clip in kept}:
        wav.unlink()

    write_data_folder(folder, kept, lexicon)
    write_lexicon(folder / "lexicon.txt", {word: lexicon[word] for clip in kept for word in clip.words})
    phones = Counter(phone for clip in kept for phone in clip.phones(lexicon))
    print(f"{describe(language, kept)}, {len(speakers)} speakers, {len(phones)} phones", flush=True)
    return {origins[clip.id].package for clip in kept}


def prepare(out):
    languages = defaultdict(list)
    recordings = grouped(unshared(packages.recordings()), lambda recording: recording.language)
    for language in sorted(recordings):
        for package in prepare_language(language, recordings[language], out / language):
            languages[package].append(language)
    rows = [(package, " ".join(languages[package]), *packages.credit(package)) for package in sorted(languages)]
    write_lines(out / "credits.tsv", map("\t".join, [("package", "languages", "authors", "licence"), *rows]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    prepare(parser.parse_args().out.resolve())
