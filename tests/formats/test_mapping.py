import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlingual.confusion import Confusion, Unit
from xlingual.errors import FormatError
from xlingual.formats.files.tables import read_table, write_table
from xlingual.formats.native.mapping import read_confusion, read_mapping, write_confusion, write_mapping
from xlingual.mapping import Link, UnitMap

NAMES = st.sampled_from(["001", "nan", "NA", "3:", "@", "r\\", '"a', "t͡ʃ", "=1+1", "@a", "'=", "-", "a,b", "a b", "#"])
UNITS = st.builds(Unit, NAMES, st.integers(0, 3), st.just(""))
SOURCES = st.builds(Unit, NAMES, st.integers(0, 3), NAMES)


def read(folder, text, reader=read_mapping):
    (folder / "map.tsv").write_text(text, encoding="utf-8")
    return reader(folder / "map.tsv")


@given(st.lists(st.builds(Link, UNITS, SOURCES, st.just(0.25), st.just(7.0), NAMES), min_size=1, max_size=5))
def test_a_mapping_survives_a_round_trip_and_holds_no_formula(tmp_path_factory, links):
    write_mapping(path := tmp_path_factory.mktemp("map") / "mapping.tsv", UnitMap(tuple(links)))
    assert list(read_mapping(path).links) == links
    assert not any(cell.startswith(("=", "@a")) for cell in path.read_text(encoding="utf-8").split())


@given(st.sets(UNITS, min_size=1, max_size=4), st.sets(SOURCES, min_size=1, max_size=4))
def test_a_confusion_matrix_survives_a_round_trip(tmp_path_factory, targets, sources):
    counts = 1.5 + np.arange(len(targets) * len(sources)).reshape(len(targets), -1)
    given = Confusion(tuple(sorted(targets)), tuple(sorted(sources, key=lambda unit: (unit.source, unit))), counts)
    write_confusion(path := tmp_path_factory.mktemp("map") / "confusion.tsv", given)
    back = read_confusion(path)
    assert (back.targets, back.sources, back.counts.tolist()) == (given.targets, given.sources, counts.tolist())


@pytest.mark.parametrize(
    "text",
    [
        "# from phonetics\nař\ta r\nb b\n",
        "ař,a,r\nb,b,\n",
        "target source\nař a r\nb b\n",
        "Czech from English\nSource;Target;Why\na r;ař;two sounds\nb;b;\n",
        '"Target","Source phone","Weight"\n"ař","a","1,0"\n"ař","r",1\n,,\nb,b,\n',
        "target\tsource_phone\nař a\nař\tr\ntarget\tsource_phone\nb\tb\n",
    ],
)
def test_every_form_of_a_written_map_gives_the_same_links(tmp_path, text):
    expected = [Link(Unit(target), Unit(source), 1.0) for target, source in (("ař", "a"), ("ař", "r"), ("b", "b"))]
    assert list(read(tmp_path, text).links) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a a\nb\n", ":2: expected a target phone and a source phone"),
        ("target,source_phone,weight\na,a,0.2\na,b,\n", ":3: expected a weight on every row of a"),
        ("target,source_phone,weight\na,a,#DIV/0!\n", ":2: expected a number for weight"),
        ("target,source_phone,weight\na,a,-1\n", ":2: expected weight to be from 0"),
        ("target,source_phone,weight\na,a,0,5\n", ":2: expected at most 3 cells"),
        ("target,source_phone,state\na,a,1.5\n", ":2: expected whole numbers"),
        ("# xlingual mapping, version 2\n", "needs a newer xlingual"),
    ],
)
def test_a_slip_in_editing_gives_its_line(tmp_path, text, message):
    with pytest.raises(FormatError, match=message):
        read(tmp_path, text)


def test_a_missing_count_is_not_zero(tmp_path):
    with pytest.raises(FormatError, match=":2: expected a number for each"):
        read(tmp_path, "target,state,source,source_phone,source_state,frames\na,1,eng,a,1,\n", read_confusion)


def test_a_table_of_one_column(tmp_path):
    write_table(tmp_path / "a.tsv", "figures", ["accuracy"], [[61.5]])
    assert read_table(tmp_path / "a.tsv", ["accuracy"]) == [(3, {"accuracy": "61.5"})]
