"""Lay out CMU's AN4 (English letters, digits and a few commands) as Kaldi data folders.

CORPUS is a checkout of github.com/cmusphinx/an4. `train` and `test` are the corpus's own, and so are `lexicon.txt` and
`lm.arpa`. `train_5m` is every eighth training speaker from the fourth, and `dev` every eighth from the first: settings
are chosen on `dev` with a model of `train_5m`.
"""

import argparse
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.layout import Clip, describe, write_data_folder

from xlingual.formats.lexicon import read_lexicon


def clips_of(corpus: Path, part: str) -> list[Clip]:
    names = (corpus / f"etc/an4_{part}.fileids").read_text().split()
    lines = (corpus / f"etc/an4_{part}.transcription").read_text().splitlines()
    clips = []
    for name, line in zip(names, lines, strict=True):
        _, speaker, stem = name.split("/")
        words = [word for word in line.split()[:-1] if not word.startswith("<")]  # the last is the id
        clips.append(Clip(f"{speaker}-{stem}", (corpus / f"wav/{name}.wav").resolve(), speaker, words))
    return clips


def prepare(corpus: Path, out: Path) -> None:
    train = clips_of(corpus, "train")
    speakers = sorted({clip.speaker for clip in train})
    parts = {
        "train": train,
        "train_5m": [clip for clip in train if clip.speaker in speakers[3::8]],
        "dev": [clip for clip in train if clip.speaker in speakers[::8]],
        "test": clips_of(corpus, "test"),
    }
    lexicon = {word: ways[0].phones for word, ways in read_lexicon(corpus / "etc/an4.dic").entries.items()}
    for name, clips in parts.items():
        write_data_folder(out / name, clips, lexicon)
        print(describe(name, clips))
    shutil.copy(corpus / "etc/an4.dic", out / "lexicon.txt")
    shutil.copy(corpus / "etc/an4.lm", out / "lm.arpa")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("out", type=Path, metavar="OUT")
    prepare(**vars(parser.parse_args()))
