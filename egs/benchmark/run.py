"""Time each job beside its peer, check that their results agree, and print Markdown tables.

CORPUS is a folder from egs/russian/prepare.py. Inputs are made in WORK and kept for the next run.
HTK and Kaldi are taken from the PATH, and Kaldi's scripts from $KALDI_SCRIPTS or $KALDI_ROOT.
$TORCH_PYTHON names a Python with torch and transformers, if this one has none.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import commands
from inputs import Inputs
from jobs import JOBS
from measure import best_of

from xlingual.tools.demo import DATA as DEMO_DATA

SLOW = 20  # seconds of CPU, above which a command is timed once


def timed(inputs: Inputs, command: str, repeats: int):
    """The first run warms the caches, and counts only if it is the best."""
    first = inputs.shell(command)
    return first if first.cpu > SLOW or not repeats else min(first, best_of(repeats, command, inputs.work))


def race(inputs: Inputs, name: str, repeats: int) -> tuple[list[str], bool]:
    job = JOBS[name]
    pair = job.race(inputs, job.installed)
    ours = timed(inputs, f"{pair.ours} --jobs 1", repeats)
    seconds = ours.cpu - (timed(inputs, pair.apart, repeats).cpu if pair.apart else 0)
    if not job.installed:
        return [job.title, job.peer, f"{seconds:.2f}", "absent", "", f"{ours.megabytes:.0f}", "", ""], True
    theirs = timed(inputs, pair.theirs, repeats)
    agrees, evidence = pair.compare(ours.printed, theirs.printed)
    figures = [f"{seconds:.2f}", f"{theirs.cpu:.2f}", f"{theirs.cpu / seconds:.1f}x"]
    memory = [f"{cost.megabytes:.0f}" for cost in (ours, theirs)]
    return [job.title, job.peer, *figures, *memory, evidence if agrees else f"DISAGREE: {evidence}"], agrees


def alone(inputs: Inputs, repeats: int) -> Iterator[list[str]]:
    """Jobs that have no peer."""
    words = f"--lexicon {inputs.audio('test')}/lexicon.txt"
    sentence = f"--data {inputs.one_sentence()} --out out/one.ctm --overwrite --jobs 1"
    monophones, triphones = inputs.htk_model(2000), inputs.transferred()
    tuning = f"--lm-text {inputs.audio('train')}/phone_text --tune-on {inputs.audio('dev')} {words}"
    large = inputs.large()
    jobs = {
        "`--help`": "xlingual --help",
        "`info`, 500 Gaussians": f"xlingual info {inputs.htk_model(500)}",
        "`align` one sentence, 2,000 Gaussians": f"xlingual align --model {monophones} {sentence} {words}",
        "The same with a lexicon of a million words": (
            f"xlingual align --model {monophones} {sentence} --lexicon {large}/lexicon.txt"
        ),
        "`align` one sentence, the triphones of `transfer`": f"xlingual align --model {triphones} {sentence} {words}",
        "`decode` ten minutes with those, and `--tune-on` ten more": (
            f"xlingual decode --model {triphones} --data {inputs.audio('test')} {tuning} --out out/test.ctm --jobs 1"
        ),
        "`convert` a CTM of 50,000 utterances to TextGrids": (
            f"xlingual convert {large}/phones.ctm $(mktemp -d -p out)/grids --format textgrid --jobs 1"
        ),
    }
    for title, command in jobs.items():
        cost = timed(inputs, command, repeats)
        yield [title, f"{cost.cpu:.2f}", f"{cost.megabytes:.0f}"]


def first_runs(inputs: Inputs, _: int) -> Iterator[list[str]]:
    """With no compiled loop on the disk, as after installing."""
    sentence = f"--data {inputs.one_sentence()} --lexicon {inputs.audio('test')}/lexicon.txt --out out/one.ctm"
    jobs = {
        "`align` one sentence": f"xlingual align --model {inputs.htk_model(2000)} {sentence}",
        "`demo`, one thread": "xlingual demo out/demo1 --jobs 1",
        "`demo`, two cores": "xlingual demo out/demo2 --jobs 2",
    }
    for title, command in jobs.items():
        with tempfile.TemporaryDirectory() as empty:
            first, second = (inputs.shell(f"NUMBA_CACHE_DIR={empty} {command}") for _ in range(2))
        yield [title, f"{first.wall:.1f}", f"{second.wall:.1f}"]


TABLES = {
    "alone": (alone, ["Job", "CPU s", "MB"]),
    "first-runs": (first_runs, ["Command", "First run, s", "Second run, s"]),
    "small": (commands.small, ["On 2 minutes", "Command line, CPU s", "Python, CPU s"]),
    "growth": (commands.growth, ["On 73 minutes", "CPU s", "For ten times the speech", "MB, once and tenfold"]),
    "cores": (commands.cores, ["Job", "One core, s", "Two, s", "Faster by"]),
}


def show(cells: list[str], heading: bool = False) -> None:
    print("\n" * heading + f"| {' | '.join(cells)} |" + f"\n{'|---' * len(cells)}|" * heading, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--source", type=Path, action="append", help="for `transfer`; by default the demo's")
    parser.add_argument("--only", nargs="+", choices=[*JOBS, *TABLES], default=[*JOBS, *TABLES])
    parser.add_argument("--repeats", type=int, default=2, help="runs after the first; the quickest counts")
    arguments = parser.parse_args()
    sources = arguments.source or sorted((DEMO_DATA / "sources").iterdir())
    inputs = Inputs(arguments.corpus.resolve(), arguments.work.resolve(), tuple(path.resolve() for path in sources))
    inputs.work.mkdir(parents=True, exist_ok=True)

    all_agree = True
    if set(arguments.only) & set(JOBS):
        show(["Job", "Peer", "Ours, s", "Peer, s", "Faster by", "Ours, MB", "Peer, MB", "Results"], heading=True)
    for name in sorted(arguments.only, key=lambda name: name in TABLES):
        shutil.rmtree(inputs.work / "out", ignore_errors=True)
        (inputs.work / "out").mkdir()
        if name in JOBS:
            cells, agrees = race(inputs, name, arguments.repeats)
            all_agree &= agrees
            show(cells)
        else:
            rows, heading = TABLES[name]
            show(heading, heading=True)
            for cells in rows(inputs, arguments.repeats):
                show(cells)
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
