"""What a shell command costs, with all its children. Uses only the standard library."""

import json
import os
import resource
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

PYTHON = shlex.quote(sys.executable)
# One thread for BLAS, and bytecode kept as it is after `pip install`.
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "",
}


class Cost(NamedTuple):
    cpu: float  # seconds, user and system
    wall: float
    megabytes: float  # the peak of the largest process
    printed: str


def run(command: str, folder: Path) -> Cost:
    # A child's peak memory starts from its parent's, so this file runs in between as a small parent.
    done = subprocess.run(
        [sys.executable, "-S", __file__, command], cwd=folder, env=os.environ | ENVIRONMENT, capture_output=True
    )
    printed = done.stderr.decode(errors="replace")
    if done.returncode:
        raise SystemExit(f"failed in {folder}: {command}\n{printed[-2000:]}")
    return Cost(*json.loads(done.stdout), printed)


def best_of(repeats: int, command: str, folder: Path, by: str = "cpu") -> Cost:
    """Other work on the machine only ever adds time, so the least is the truest."""
    return min((run(command, folder) for _ in range(repeats)), key=lambda cost: getattr(cost, by))


if __name__ == "__main__":
    began = time.perf_counter()
    status = subprocess.call(["bash", "-eo", "pipefail", "-c", sys.argv[1]], stdout=sys.stderr)
    wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        json.dumps(
            [used.ru_utime + used.ru_stime, wall, used.ru_maxrss / (1 << (20 if sys.platform == "darwin" else 10))]
        )
    )
    sys.exit(status)
