import gzip
import io
import os
import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files import reading
from xlingual.formats.kaldi.objects import encode, read_vector
from xlingual.formats.kaldi.stream import Reader
from xlingual.formats.kaldi.tables import Table, archived, read_table, write_table

RANDOM = np.random.default_rng(0)
MATRICES = {"a": RANDOM.normal(size=(30, 5)).astype("f4"), "žluť": RANDOM.normal(size=(3, 5)).astype("f4")}
POSTERIORS = {"a": [[(3, 0.25), (7, 0.75)], [], [(1, 1.0)]], "b": [[(2, 1.0)]]}


@pytest.fixture
def io_files(kaldi_reference):
    return kaldi_reference / "io"


def same(found, expected, **tolerance):
    found, expected = dict(found), dict(expected)
    assert list(found) == list(expected) and found
    for key in found:
        assert np.shape(found[key]) == np.shape(expected[key])
        np.testing.assert_allclose(found[key], expected[key], **tolerance)


def parsed(data, holds=None):
    return {key: value for key, _, value in archived(Reader(io.BufferedReader(io.BytesIO(data)), "x"), holds)}


@pytest.mark.parametrize("stem", ["float", "vector", "intvec", "int", "edge"])
def test_binary_and_text_twins_agree(io_files, stem):
    same(read_table(io_files / f"{stem}.ark"), read_table(f"ark,t:{io_files / stem}.txt"), rtol=1e-6)


@pytest.mark.parametrize("stem", ["float", "vector", "intvec", "double", "edge", "post"])
def test_writing_gives_kaldis_bytes(io_files, stem, tmp_path):
    write_table(tmp_path / "x.ark", read_table(io_files / f"{stem}.ark"))
    theirs = (io_files / f"{stem}.ark").read_bytes()
    reader = Reader(io.BufferedReader(io.BytesIO(theirs)), "x")
    entries = [theirs[offset - len(key.encode()) - 1 : reader.at] for key, offset, _ in archived(reader)]
    assert b"".join(entries) == theirs
    assert (tmp_path / "x.ark").read_bytes() == b"".join(sorted(entries))


@pytest.mark.parametrize("stem", [*(f"cm{n}" for n in range(1, 8)), "mixed_cm"])
def test_compressed_matrices(io_files, stem):
    same(read_table(io_files / f"{stem}.ark"), read_table(io_files / f"{stem}.expected.ark"), atol=3e-5)


def test_scripts_offsets_and_ranges(io_files):
    same(read_table(io_files / "ranges.scp"), read_table(io_files / "ranges.expected.ark"), atol=3e-5)
    for stem in ("float", "double", "vector", "intvec", "cm1", "cm3", "cm5"):
        same(read_table(io_files / f"{stem}.scp"), read_table(io_files / f"{stem}.ark"))
        same(Table(io_files / f"{stem}.ark"), Table(io_files / f"{stem}.scp"))
    same(read_table(io_files / "float_txt.scp"), read_table(io_files / "float.ark"), rtol=1e-6)
    same(read_table(io_files / "double.ark"), read_table(io_files.parent / "feats/cmvn_utt.txt"), rtol=1e-6)


def test_posteriors_and_lone_objects(io_files):
    binary, text = (dict(read_table(io_files / name)) for name in ("post.scp", "post.txt"))
    same(*({k: np.concatenate(v) for k, v in table.items()} for table in (binary, text)), rtol=1e-6)
    total = read_vector(Reader.of_bytes((io_files / "vector_sum.vec").read_bytes(), "x"))
    np.testing.assert_allclose(total, sum(m.sum(0) for _, m in read_table(io_files / "float.ark")), rtol=1e-4)
    assert [m.shape for _, m in read_table(io_files / "empty_cm.ark")] == [
        m.shape for _, m in read_table(io_files / "empty.txt")
    ]


def test_compression_is_kaldis(io_files, tmp_path):
    write_table(tmp_path / "x.ark", read_table(io_files / "float.ark"), compress=True)
    ours, theirs = (np.fromfile(path, np.uint8) for path in (tmp_path / "x.ark", io_files / "cm1.ark"))
    assert len(ours) == len(theirs) and (ours != theirs).mean() < 0.002


@given(arrays("f4", array_shapes(min_dims=1, max_dims=2), elements=st.floats(-1e6, 1e6, width=32)), st.booleans())
def test_floats_survive(array, text):
    np.testing.assert_array_equal(parsed(b"k " + encode(array, text=text))["k"], array)


@given(arrays("f4", array_shapes(min_dims=2, max_dims=2, max_side=20), elements=st.floats(-100, 100, width=32)))
def test_compression_keeps_within_a_step(matrix):
    error = np.abs(parsed(b"k " + encode(matrix, compress=True))["k"] - matrix).max()
    assert error <= np.ptp(matrix) / 120 + 1e-2


@given(st.lists(st.lists(st.tuples(st.integers(0, 999), st.floats(0, 1, width=32)), max_size=3)), st.booleans())
def test_posteriors_survive(posterior, text):
    assert parsed((b"k " + encode(posterior, text=text)) * 2, "posterior") == {"k": posterior}


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("value", [MATRICES["žluť"], np.arange(300, 305), POSTERIORS["a"]])
def test_an_archive_cut_anywhere_is_an_error(value, text):
    entry = b"key " + encode(value, text=text)
    for length in range(1, len(entry) - 1):
        with pytest.raises(FormatError):
            parsed(entry + entry[:length])


def test_a_header_alone_allocates_nothing():
    tracemalloc.start()
    with pytest.raises(FormatError, match="cut short"):
        parsed(b"k \0BFM \4\0\0\0\1\4\x20\0\0\0")
    assert tracemalloc.get_traced_memory()[1] < 1 << 25
    tracemalloc.stop()


def test_gzip_pipes_and_commands_in_scripts(tmp_path):
    write_table(f"ark:| gzip > {tmp_path}/piped.gz", MATRICES)
    write_table(tmp_path / "x.ark.gz", MATRICES)
    assert gzip.decompress((tmp_path / "piped.gz").read_bytes()) == gzip.decompress(
        (tmp_path / "x.ark.gz").read_bytes()
    )
    same(read_table(f"ark,s,cs:gunzip -c {tmp_path}/x.ark.gz |"), MATRICES)
    same(Table(tmp_path / "x.ark.gz"), MATRICES)
    with pytest.raises(XlingualError, match="failed"):
        list(read_table("ark:false|"))
    (tmp_path / "x.scp").write_text(f"a touch {tmp_path}/ran; echo '[ 1 2 ]' |\n")
    with pytest.raises(FormatError, match=r"x\.scp:1.*--allow-commands"):
        list(read_table(tmp_path / "x.scp"))
    assert not (tmp_path / "ran").exists()
    with reading.under(reading.Settings(allow_commands=True)):
        same(read_table(tmp_path / "x.scp"), {"a": [1, 2]})


def test_a_failed_write_leaves_nothing(tmp_path):
    with pytest.raises(XlingualError, match="blanks"):
        write_table(f"ark,scp:{tmp_path}/x.ark,{tmp_path}/x.scp", [*MATRICES.items(), ("a b", MATRICES["a"])])
    assert not list(tmp_path.iterdir())


def test_kaldi_io_reads_ours_and_we_read_its(tmp_path):
    with mock.patch.dict(os.environ):  # importing it rewrites PATH
        kaldi_io = pytest.importorskip("kaldi_io")
    table, ark = {"a": MATRICES["a"], "b": MATRICES["a"].astype("f8")}, str(tmp_path / "x.ark")
    write_table(f"ark,scp:{ark},{tmp_path}/x.scp", table)
    same(kaldi_io.read_mat_scp(f"{tmp_path}/x.scp"), table)
    write_table(ark, {"a": np.arange(5)})
    same(kaldi_io.read_vec_int_ark(ark), {"a": np.arange(5)})
    write_table(ark, {"b": POSTERIORS["b"]})
    assert dict(kaldi_io.read_post_ark(ark)) == {"b": POSTERIORS["b"]}
    for write, value in [
        (kaldi_io.write_mat, table["b"]),
        (kaldi_io.write_vec_flt, table["a"][0]),
        (kaldi_io.write_vec_int, np.arange(5, dtype="i4")),
    ]:
        write(ark, value, key="a")
        same(read_table(ark), {"a": value})


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_kaldi_reads_ours(kaldi, tmp_path, form):
    ours, theirs = f"{form}:{tmp_path}/ours", f"ark:{tmp_path}/theirs"
    write_table(ours, MATRICES, compress=True)
    kaldi("copy-feats", ours, theirs)
    same(read_table(theirs), MATRICES, atol=0.03)
    write_table(ours, POSTERIORS)
    kaldi("copy-post", ours, theirs)
    assert dict(read_table(theirs)) == POSTERIORS
