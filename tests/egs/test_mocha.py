import subprocess
import sys
from pathlib import Path

from tones import write_speaker

RECIPE = Path(__file__).parents[2] / "egs" / "mocha" / "run.py"


def test_the_table_of_five_folds(tmp_path):
    command = [sys.executable, RECIPE, write_speaker(tmp_path / "fake0", 5), "--components", "2", "--jobs", "1"]
    rows = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert rows[0] == "| System | fake0 |"
    cells = {row.split()[1]: (float(row.split()[3]), float(row.split()[5])) for row in rows[2:]}
    assert list(cells) == ["gmm", "no-init", "with-init", "extended"]
    assert all(0 < millimetres < 1.5 and r > 0.8 for millimetres, r in cells.values())
