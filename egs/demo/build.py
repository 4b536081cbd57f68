"""Rebuild the data of `xlingual demo`: four source models, and a few minutes of Russian.

Needs Debian's asterisk-core-sounds-{en,es,fr,it} with their -g722 packages, festvox-ru, espeak-ng and ffmpeg.
"""

import argparse
import gzip
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import espeak, festvox
from common.layout import Clip, describe, first_minutes, write_data_folder, write_lexicon, write_lines

from xlingual.tools import api

# Each source with its Debian package, its folder of prompts and its voice in espeak-ng.
SOURCES = {
    "english": ("en", "en_US_f_Allison", "en-us"),
    "spanish": ("es", "es_MX_f_Allison", "es-419"),
    "french": ("fr", "fr_CA_f_June", "fr"),
    "italian": ("it", "it_IT_m_Carlo", "it"),
}
GAUSSIANS = 4  # in a state
MIN_PHONE_COUNT = 8
MINUTES = {"train": 2, "dev": 1, "test": 3}
OPUS = ["-c:a", "libopus", "-b:a", "32k", "-fflags", "+bitexact"]
BATCH = 100  # files for one run of ffmpeg, which takes longer to start than to convert a prompt
SPOKEN = re.compile(r"([\w/-]+): *([^][()<>*#\d]+)")  # brackets hold remarks, and digits have many readings


def convert(pairs: Sequence[tuple[Path, Path]], options: Sequence[str] = ()) -> None:
    for first in range(0, len(pairs), BATCH):
        command = ["ffmpeg", "-nostdin", "-loglevel", "error", "-y"]
        batch = pairs[first : first + BATCH]
        for source, _ in batch:
            command += ["-i", source]
        for index, (_, target) in enumerate(batch):
            target.parent.mkdir(parents=True, exist_ok=True)
            command += ["-map", str(index), *options, target]
        subprocess.run(command, check=True)


def prompts(share: Path, package: str, folder: str) -> Iterator[Clip]:
    """G.722 is the only form in which these are 16 kHz."""
    script = share / "doc" / f"asterisk-core-sounds-{package}" / f"core-sounds-{package}.txt.gz"
    lines = gzip.decompress(script.read_bytes()).decode("utf-8-sig").splitlines()
    for name, text in dict(match.groups() for match in map(SPOKEN.fullmatch, lines) if match).items():
        audio = share / "asterisk" / "sounds" / folder / f"{name}.g722"
        if audio.is_file() and (words := espeak.words_of(text)):
            yield Clip(name.replace("/", "-"), audio, folder, words)


def train_source(name: str, share: Path, scratch: Path, out: Path) -> None:
    package, folder, voice = SOURCES[name]
    coded = list(prompts(share, package, folder))
    clips = [replace(clip, audio=scratch / f"{clip.id}.wav") for clip in coded]
    convert([(old.audio, new.audio) for old, new in zip(coded, clips, strict=True)])
    lexicon = espeak.pronounce(voice, clips)
    lexicon = espeak.within(lexicon, espeak.common_phones(clips, lexicon, MIN_PHONE_COUNT))
    clips = [clip for clip in clips if espeak.is_plausible(clip, lexicon)]
    write_data_folder(scratch / "data", clips, lexicon)
    write_lexicon(scratch / "lexicon.txt", lexicon)
    trained = api.train(scratch / "data", scratch / "lexicon.txt", gaussians=GAUSSIANS)
    api.write_model(out / name, trained.model, binary=True)
    print(describe(name, clips), trained, sep="; ")


def take_target(voice: Path, out: Path) -> None:
    parts = festvox.read_parts(voice)
    chosen = {name: first_minutes(parts[name], minutes) for name, minutes in MINUTES.items()}
    lexicon = festvox.lexicon_of(clip for clips in chosen.values() for clip in clips)
    write_lexicon(out / "lexicon.txt", lexicon)
    shutil.copy(festvox.IPA, out / "phones.tsv")
    # Text is cheaper to come by than speech, so the bigram has every training transcript whose phones are known.
    known = {phone for phones in lexicon.values() for phone in phones}
    texts = {clip.id: clip.phones(festvox.lexicon_of([clip])) for clip in parts["train"]}
    write_lines(out / "lm_text", (" ".join([key, *text]) for key, text in texts.items() if known.issuperset(text)))
    for name, clips in chosen.items():
        packed = [replace(clip, audio=Path(f"{clip.id}.opus")) for clip in clips]
        convert([(old.audio, out / name / new.audio) for old, new in zip(clips, packed, strict=True)], OPUS)
        write_data_folder(out / name, packed, lexicon)
        write_lines(out / name / "ref.ctm", festvox.ctm_lines(voice, clips))
        print(describe(name, clips))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="such as tools/demo_data")
    parser.add_argument("--share", type=Path, default=Path("/usr/share"), help="default: %(default)s")
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    take_target(arguments.share / festvox.VOICE.relative_to("/usr/share"), arguments.out / "russian")
    for source in SOURCES:
        with tempfile.TemporaryDirectory() as scratch, api.settings(jobs=arguments.jobs):
            train_source(source, arguments.share, Path(scratch), arguments.out / "sources")
