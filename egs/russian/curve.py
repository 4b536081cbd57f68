"""The learning curve on Russian."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from common import curve

if __name__ == "__main__":
    curve.main("Russian")
