"""Boundaries against the phoneticians' corrections, on the folders that prepare.py laid out."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common.protocol import print_header, print_row

from xlingual.lang.phones import is_speech
from xlingual.tools import api
from xlingual.tools.common.placing import learn_conventions


def no_model(folders):
    return [api.align(None, folder, refine=True) for folder in folders]


def unrefined(folders):
    return [api.align(None, folder, refine=False) for folder in folders]


def transferred(folders, **options):
    return [api.align(api.transfer((), folder, **options).model, folder, refine=True) for folder in folders]


def cepstral(folders):
    return transferred(folders, encoder="none")


def corrected(folders):
    """Every other language is aligned under the conventions of the rest, and then the other way round."""
    found = {}
    for half in (0, 1):
        with tempfile.TemporaryDirectory() as examples:
            for folder in folders[half::2]:
                shutil.copytree(folder / "wav", Path(examples, folder.name))
            conventions = learn_conventions(examples, None, {})
        found |= {folder: api.align(None, folder, corrected=conventions) for folder in folders[1 - half :: 2]}
    return [found[folder] for folder in folders]


def montreal(folders):
    return [api.read_alignments(f / "mfa.ctm") if (f / "mfa.ctm").stat().st_size else {} for f in folders]


SYSTEMS = {system.__name__: system for system in (no_model, unrefined, corrected, transferred, cepstral, montreal)}


def errors(folders, alignments):
    """In milliseconds: of each phone's onset, and of each word's end."""
    onsets, ends = [], []
    for folder, found in zip(folders, alignments, strict=True):
        for key, reference in api.read_alignments(folder / "ref.ctm").items():
            if key in found:
                tier = found[key].phones
                spoken = tier.select(np.flatnonzero([is_speech(label) for label in tier.labels]))
                if len(spoken) == len(reference.phones):
                    onsets += list(spoken.starts - reference.phones.starts)
                    ends.append(spoken.ends[-1] - reference.phones.ends[-1])
    return 1000 * np.abs(onsets), 1000 * np.abs(ends)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--only", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--jobs", type=int, help="default: all cores")
    arguments = parser.parse_args()
    folders = sorted(path.parent for path in arguments.data.glob("*/ref.ctm"))
    print_header("System", "Onsets", "Mean error, ms", "Within 20 ms, %", "Word ends, ms")
    with api.settings(jobs=arguments.jobs):
        for name in arguments.only:
            onsets, ends = errors(folders, SYSTEMS[name](folders))
            print_row([name, len(onsets), onsets.mean(), 100 * np.mean(onsets <= 20 + 1e-6), ends.mean()])


if __name__ == "__main__":
    main()
