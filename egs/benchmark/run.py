"""Time each job beside its peer, check that their results agree, and print Markdown tables.

CORPUS is a folder from egs/russian/prepare.py. Inputs are made in WORK and kept for the next run.
HTK and Kaldi are taken from the PATH, and Kaldi's scripts from $KALDI_SCRIPTS or $KALDI_ROOT.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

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
    commands = job.race(inputs, job.installed)
    ours = timed(inputs, f"{commands.ours} --jobs 1", repeats)
    seconds = ours.cpu - (timed(inputs, commands.apart, repeats).cpu if commands.apart else 0)
    if not job.installed:
        return [job.title, job.peer, f"{seconds:.2f}", "absent", "", f"{ours.megabytes:.0f}", "", ""], True
    theirs = timed(inputs, commands.theirs, repeats)
    agrees, evidence = commands.compare(ours.printed, theirs.printed)
    figures = [f"{seconds:.2f}", f"{theirs.cpu:.2f}", f"{theirs.cpu / seconds:.1f}x"]
    memory = [f"{cost.megabytes:.0f}" for cost in (ours, theirs)]
    return [job.title, job.peer, *figures, *memory, evidence if agrees else f"DISAGREE: {evidence}"], agrees


def start_up(inputs: Inputs, repeats: int) -> Iterator[list[str]]:
    words = f"--lexicon {inputs.audio('test')}/lexicon.txt"
    sentence = f"--data {inputs.one_sentence()} {words} --out out/one.ctm"
    small, triphones = inputs.htk_model(500), inputs.transferred()
    tuning = f"--lm-text {inputs.audio('train')}/phone_text --tune-on {inputs.audio('dev')}"
    commands = {
        "`--help`": "xlingual --help",
        "`info`, 500 Gaussians": f"xlingual info {small}",
        "`align` one sentence, 2,000 Gaussians": f"xlingual align --model {inputs.htk_model(2000)} {sentence}",
        "`align` one sentence, the triphones of `transfer`": f"xlingual align --model {triphones} {sentence}",
        "`decode --tune-on` dev, then test, the same triphones": (
            f"xlingual decode --model {triphones} --data {inputs.audio('test')} {tuning} --out out/one.ctm --jobs 1"
        ),
    }
    for title, command in commands.items():
        yield [title, f"{timed(inputs, command, repeats).cpu:.2f}"]
    with tempfile.TemporaryDirectory() as empty:
        cold = inputs.shell(f"NUMBA_CACHE_DIR={empty} xlingual align --model {inputs.htk_model(2000)} {sentence}")
    yield ["The first `align` after installing, which compiles", f"{cold.cpu:.1f}"]


def scaling(inputs: Inputs, repeats: int) -> Iterator[list[str]]:
    model = f"--model {inputs.htk_model(2000)} --lexicon {inputs.audio('train')}/lexicon.txt"
    commands = {
        "features": "ark:/dev/null",
        "likelihoods": "ark:/dev/null",
        "align": "out/all.ctm",
        "decode": "out/all.ctm",
        "train": "out/model --iterations 1",
    }
    for name, out in commands.items():
        once, tenfold = (f"xlingual {name} {model} --data {inputs.audio('train', n)} --out {out}" for n in (1, 10))
        small = best_of(repeats, f"{once} --jobs 1", inputs.work)
        one, two = (inputs.shell(f"{tenfold} --jobs {jobs}") for jobs in (1, 2))
        memory = f"{small.megabytes:.0f}, {one.megabytes:.0f}"
        yield [f"`{name}`", f"{one.cpu / small.cpu:.1f}x", memory, f"{one.wall / two.wall:.2f}x"]


def long_transfer(inputs: Inputs, _: int) -> Iterator[list[str]]:
    for times in (1, 10):
        cost = inputs.shell(f"{inputs.transfer} --data {inputs.audio('train', times)} --out out/model")
        yield [f"`train` {times} times over", f"{cost.cpu:.0f}", f"{cost.megabytes:.0f}"]


TABLES = {
    "start-up": (start_up, ["Command", "CPU s"]),
    "scaling": (scaling, ["Command", "Time for ten times the speech", "MB, once and tenfold", "Two cores over one"]),
    "long-transfer": (long_transfer, ["`transfer` on", "CPU s", "MB"]),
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
