"""Lay out Debian's festvox-ru as Kaldi data folders, each with the corpus's time labels as ref.ctm."""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import festvox
from common.layout import describe, with_subsets, write_data_folder, write_lexicon, write_lines


def prepare(voice: Path, out: Path) -> None:
    parts = festvox.read_parts(voice)
    everything = [clip for clips in parts.values() for clip in clips]
    lexicon = festvox.lexicon_of(everything)
    counts = Counter(phone for clip in everything for phone in clip.phones(lexicon))
    write_lexicon(out / "lexicon.txt", lexicon)
    ipa = dict(line.split("\t") for line in festvox.IPA.read_text(encoding="utf-8").splitlines())
    write_lines(out / "phones.tsv", (f"{phone}\t{ipa.get(phone, '')}\t{n}" for phone, n in sorted(counts.items())))
    for name, clips in with_subsets(parts).items():
        write_data_folder(out / name, clips, lexicon)
        write_lines(out / name / "ref.ctm", festvox.ctm_lines(voice, clips))
        print(describe(name, clips))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--voice", type=Path, default=festvox.VOICE, help="default: %(default)s")
    prepare(**vars(parser.parse_args()))
