"""Lay out word lists of VoxAngeles (Chodroff et al., LREC-COLING 2024; CC BY-NC 4.0) as Kaldi data folders.

CORPUS is a checkout of github.com/pacscilab/voxangeles. Phoneticians corrected its boundaries, starting from the
Montreal Forced Aligner's. A language's `wav` folder has the recordings with those TextGrids, and `mfa.ctm` the
aligner's own times for the words whose phones the phoneticians left alone.
"""

import argparse
import sys
import zipfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.layout import write_lines

from xlingual.lang.phones import canonical
from xlingual.tools import api

# Settings are chosen on these. The corpus's other languages are kept for testing.
DEVELOPMENT = (
    "ace ajp bem bfd bhk brv bwr cha col dag dyo ell eus ffm gaa gwx haw hni idu kea kub lad led lkt njm run tsw wuu"
).split()


def unpack(archive, folder):
    """The recordings that have a TextGrid."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {name for name in archive.namelist() if "__MACOSX" not in name}
    for grid in sorted(name for name in names if name.endswith(".TextGrid")):
        if (sound := grid.removesuffix("TextGrid") + "wav") in names:
            for name in (grid, sound):
                (folder / Path(name).name).write_bytes(archive.read(name))


def ctm_lines(words):
    return (f"{key} 1 {start:.4f} {end - start:.4f} {phone}" for key in words for start, end, phone in words[key])


def prepare_language(corpus, language, folder, automatic):
    with zipfile.ZipFile(corpus / "data" / "audited_aligned" / f"{language}.zip") as archive:
        unpack(archive, folder / "wav")
    words = {}
    for key, alignment in sorted(api.read_alignments(folder / "wav", tier="phones").items()):
        tier = alignment.phones
        labels = [canonical("".join(label.split())) for label in tier.labels]
        if spans := [span for span in zip(tier.starts, tier.ends, labels, strict=True) if span[2] not in ("", "sil")]:
            words[key] = spans
    phones = {key: [phone for *_, phone in spans] for key, spans in words.items()}
    unchanged = {key: automatic[key] for key in words if [p for *_, p in automatic.get(key, ())] == phones[key]}
    write_lines(folder / "wav.scp", (f"{key} {folder / 'wav' / key}.wav" for key in words))
    write_lines(folder / "text", (" ".join([key, *phones[key]]) for key in words))
    write_lines(folder / "ref.ctm", ctm_lines(words))
    write_lines(folder / "mfa.ctm", ctm_lines(unchanged))
    print(f"{language}: {len(words)} words")


def prepare(corpus, out, languages):
    table = pd.read_csv(corpus / "lrec-coling_analyses" / "mfa_alignments.tsv", sep="\t", keep_default_na=False)
    automatic = {
        key: list(zip(rows.pstart, rows.pend, map(canonical, rows.phone), strict=True))
        for key, rows in table.groupby("file")
    }
    for language in languages or DEVELOPMENT:
        prepare_language(corpus, language, (out / language).resolve(), automatic)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, metavar="CORPUS")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("languages", nargs="*", metavar="LANGUAGE", help="default: the 28 for development")
    prepare(**vars(parser.parse_args()))
