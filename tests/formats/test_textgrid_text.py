"""TextGrids are spelled as praatio spells them, and a folder of them keeps its protections."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio.utilities.textgrid_io import getTextgridAsStr

from xlingual.formats.annotations.textgrid_text import GridTier, textgrid_text
from xlingual.formats.files.writing import new_file, new_folder, write_lines

TIMES = st.lists(st.floats(0, 20) | st.sampled_from([0, 1.0, 1e-5, 0.1 + 0.2, 3 - 4e-16]), unique=True).map(sorted)
LABELS = st.text('aʃ" \n', max_size=3)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(TIMES, LABELS, st.data())
def test_the_text_is_that_of_praatio(times, name, data):
    rows = [(*times[at : at + 2], data.draw(LABELS)) for at in range(len(times) - 1) if data.draw(st.booleans())]
    tier = {"name": name, "xmin": 0, "xmax": 20}
    tiers = [
        tier | {"class": "IntervalTier", "entries": list(rows)},
        tier | {"class": "TextTier", "entries": [(start, label) for start, _, label in rows]},
    ]
    theirs = getTextgridAsStr({"xmin": 0, "xmax": 20, "tiers": tiers}, "long_textgrid", True, None, None, None)
    assert textgrid_text([GridTier(name, rows), GridTier(name, rows, are_points=True)], 20) == theirs


def test_files_in_an_unfinished_folder_are_whole(tmp_path):
    with new_folder(tmp_path / "out") as folder:
        write_lines(folder / "twice", ["a long first text"])
        write_lines(folder / "twice", ["second"])
        write_lines(folder / "once", ["one"])
        write_lines(folder / "deep" / "down", ["two"])
        with pytest.raises(KeyError), new_file(folder / "broken") as file:
            file.write(b"half")
            raise KeyError
    files = [path for path in (tmp_path / "out").rglob("[!.]*") if path.is_file()]
    assert {path.name: path.read_text() for path in files} == {"twice": "second\n", "once": "one\n", "down": "two\n"}
