"""Lay out the simulated Czech tracks as MOCHA-TIMIT is laid out, so that run.py takes them.

usage: simulated.py SET OUT

SET holds VOICE.npz, VOICE.phones.tsv and VOICE.sources.tsv. Needs sox and Debian's fillets-ng-data-cs.
"""

import csv
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

GAME = Path("/usr/share/games/fillets-ng")


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.reader(file, delimiter="\t"))[1:]


def write_ema(path, values, channels):
    header = ["EST_File Track", "DataType binary", "ByteOrder 01", f"NumFrames {len(values)}"]
    header += [f"NumChannels {len(channels)}", *(f"Channel_{i} {name}" for i, name in enumerate(channels))]
    table = np.column_stack([(np.arange(len(values)) + 0.5) / 100, values]).astype("<f4")
    path.write_bytes("\n".join([*header, "EST_Header_End\n"]).encode() + table.tobytes())


def main(source, out):
    for archive in sorted(source.glob("*.npz")):
        folder, voice = out / archive.stem, np.load(archive)
        folder.mkdir(parents=True, exist_ok=True)
        labels = defaultdict(str)
        for key, first, end, phone in rows(archive.with_suffix(".phones.tsv")):
            labels[key] += f"{int(first) / 100} {int(end) / 100} {phone}\n"
        tracks = np.split(voice["tracks"], np.cumsum(voice["lengths"])[:-1])
        for (key, sound), values in zip(rows(archive.with_suffix(".sources.tsv")), tracks, strict=True):
            output = ["-r", "16000", "-c", "1", "-b", "16", folder / f"{key}.wav"]
            subprocess.run(["sox", "-R", GAME / sound, *output, "gain", "-3", "rate", "16000"], check=True)
            (folder / f"{key}.lab").write_text(labels[key], encoding="utf-8")
            write_ema(folder / f"{key}.ema", values, voice["channels"])


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:])) if len(sys.argv) == 3 else sys.exit(__doc__)
