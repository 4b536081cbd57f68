import gzip
from dataclasses import replace

import numpy as np
import pytest
from htk_files import DATA, assert_same_parameters
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.htk.kind import Kind, front_end_for
from xlingual.formats.htk.mmf import lexer as mmf_lexer
from xlingual.formats.htk.mmf.numbers import format_rows, read_gaussians
from xlingual.formats.htk.mmf.reader import read_mmf, read_transform
from xlingual.formats.htk.mmf.writer import write_mmf
from xlingual.frontend import Cepstra
from xlingual.mixtures import Gaussians, Mixtures
from xlingual.model import AcousticModel
from xlingual.model.hmm import Hmm, left_to_right
from xlingual.tools import api

pytest_plugins = ["htk_files"]

BASE = (DATA / "accept/base.mmf").read_text()
NAMES = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0+"), min_size=1, max_size=6)


@st.composite
def models(draw):
    """Any names, sizes and ties, over random numbers."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    width, full, sizes = draw(st.integers(1, 4)), draw(st.booleans()), random.integers(1, 4, 5)
    covariances = random.uniform(0.1, 9, (6, width))
    covariances = covariances[:, :, None] * np.eye(width) + 0.05 if full else covariances
    pool = Gaussians(random.normal(size=(6, width)), covariances, *random.integers(0, 6, (2, 9)))
    weights = np.concatenate([random.dirichlet(np.full(size, 5)) for size in sizes])
    mixtures = Mixtures(pool, np.append(0, sizes.cumsum()), random.integers(0, 9, len(weights)), weights)
    transitions = tuple(left_to_right(random.uniform(0.1, 0.9, count)) for count in (1, 2, 3))
    lengths = draw(st.dictionaries(NAMES, st.integers(1, 3), min_size=1, max_size=4))
    hmms = {name: Hmm(tuple(random.integers(0, 5, n).tolist()), n - 1) for name, n in lengths.items()}
    return AcousticModel(front_end_for(Kind("USER"), width), (mixtures,), transitions, hmms)


@given(models(), st.booleans())
def test_any_model_survives_a_round_trip(tmp_path_factory, model, binary):
    path = tmp_path_factory.mktemp("mmf") / "model.mmf"
    write_mmf(path, model, binary=binary)
    assert_same_parameters(model, read_mmf(path), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("binary", [False, True])
def test_ties_survive_without_a_shared_m(tmp_path, binary):
    model = read_mmf(DATA / "models/shared/binary.mmf")
    write_mmf(tmp_path / "model.mmf", model, binary=binary)
    pools = [m.mixtures.gaussians for m in (model, read_mmf(tmp_path / "model.mmf"))]
    assert len(pools[0].means) == len(pools[1].means) < len(model.mixtures.members)
    assert len(pools[0].covariances) == len(pools[1].covariances)
    assert b'~m "' not in (tmp_path / "model.mmf").read_bytes()


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").rstrip().encode(),
        lambda text: text.replace("MFCC_0", "mfcc_0").replace("0.9 ", "9.0e-001 ").encode(),
        lambda text: text.replace('~h "b"', '\ufeff~h "b"').encode(),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(tmp_path, encode):
    (tmp_path / "hmmdefs").write_bytes(encode(BASE))
    assert_same_parameters(read_mmf(DATA / "accept/base.mmf"), api.read_model(tmp_path))


def test_names_are_the_same_in_octal_and_in_utf8(reference):
    renamed = {line.split("\t")[1] for line in reference("models/names/renamed.tsv").read_text().splitlines()}
    octal, raw = (read_mmf(reference(f"models/names/{name}.mmf")) for name in ("text", "raw_utf8"))
    assert renamed < octal.hmms.keys() == raw.hmms.keys()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<MEAN> 13", "<MEAN> 2000000000", r":8: expected sizes from 1 to 32767"),
        ("<MEAN> 13", "<DPROB> 13", "discrete models"),
        ("<VARIANCE>", "<LLTCOVAR>", "Cholesky"),
        ("<NULLD>", "<MSDINFO> 1 0", "HTS"),
        ("<NULLD>", "<PROJSIZE> 9", "HLDA"),
        ("<MFCC_0>", "<DISCRETE>", "DISCRETE models are not supported"),
        ("<MFCC_0>", "<MFCC_0_D>", "13 numbers cannot be MFCC_D_0"),
        ("<NUMSTATES> 3", "<NUMSTATES> 99999999999", "NUMSTATES"),
        ("-8.9", "-8,9", ":8: expected only numbers"),
        ("<STATE> 2", '<STATE> 2 ~s "x" <STATE> 3', 'in the HMM "a"'),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, old, new, message):
    (tmp_path / "m.mmf").write_text(BASE.replace(old, new, 1))
    with pytest.raises(FormatError, match=message):
        read_mmf(tmp_path / "m.mmf")


@given(st.integers(0, 20000))
def test_a_binary_file_cut_short_is_an_error_or_fewer_hmms(tmp_path_factory, size):
    whole, path = DATA / "models/inputxform/binary.mmf", tmp_path_factory.mktemp("cut") / "cut.mmf"
    path.write_bytes(data := whole.read_bytes()[:size])
    if not data.rstrip().endswith(b":\x02"):
        with pytest.raises(FormatError):
            read_mmf(path)


def test_the_largest_state_that_htk_takes(tmp_path):
    base = read_mmf(DATA / "accept/base.mmf")

    def grown(size):
        members, weights = np.append(np.arange(size) % 2, 2), np.append(np.full(size, 1 / size), 1)
        return base.with_mixtures(Mixtures(base.mixtures.gaussians, np.array([0, size, size + 1]), members, weights))

    write_mmf(tmp_path / "m.mmf", grown(4096), binary=True)
    assert_same_parameters(grown(4096), read_mmf(tmp_path / "m.mmf"))
    with pytest.raises(XlingualError, match="fewer than 32767"):
        write_mmf(tmp_path / "m.mmf", grown(32767))


@pytest.mark.parametrize("shape", ["mono", "tri", "shared", "fullcov", "streams", "tmix", "defunct", "inputxform"])
def test_whole_states_are_read_as_their_keywords_are(reference, monkeypatch, shape):
    path = reference(f"models/{shape}/text.mmf")
    with monkeypatch.context() as patch:
        patch.setattr(mmf_lexer, "read_rows", lambda _, position: (None, position))
        plain = read_mmf(path)
    assert_same_parameters(plain, read_mmf(path), rtol=0)
    monkeypatch.setattr(mmf_lexer, "LARGE", 0)
    assert_same_parameters(plain, read_mmf(path), rtol=1e-7)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("e+00", "e+000"),
        ("e-01", "E-01"),
        ("\n", "\r\n"),
        ("<MEAN>", "<Mean>"),
        ("\n<", "<"),
        ("<GCONST>", "<GCONST> "),
    ],
)
@pytest.mark.parametrize("large", [0, mmf_lexer.LARGE])
def test_other_spellings_are_read_keyword_by_keyword(tmp_path, monkeypatch, old, new, large):
    write_mmf(path := tmp_path / "m.mmf", read_mmf(DATA / "models/shared/binary.mmf"))
    plain = read_mmf(path)
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    monkeypatch.setattr(mmf_lexer, "LARGE", large)
    assert_same_parameters(plain, read_mmf(path), rtol=1e-7)


FLOATS = arrays(np.float32, (2, 5), elements=st.floats(allow_nan=False, allow_infinity=False, width=32))


@given(FLOATS)
def test_compiled_numbers_are_those_of_printf(rows):
    for line, row in zip(format_rows(rows), rows.tolist(), strict=True):
        assert line == (b" %e" * 5 + b"\n") % tuple(row)


def test_compiled_numbers_at_every_power_of_ten():
    powers = np.float32(10) ** np.arange(-37, 39, dtype=np.float32)
    rows = np.stack([powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), powers * np.float32(0.9999995)])
    assert format_rows(rows) == [(b" %e" * len(row) + b"\n") % tuple(row) for row in rows.tolist()]


@given(FLOATS)
def test_compiled_numbers_are_read_as_float_reads_them(rows):
    text = b"<MEAN> 5" + b" %e" * 5 + b"\n<VARIANCE> 5" + b" %e" * 5 + b"\n<TRANSP> 3" + b" 0" * 9
    run, end = read_gaussians(data := text % tuple(rows.ravel().tolist()), 0, 1)
    np.testing.assert_allclose(
        np.vstack(run[2:]), np.array(data.split()[2:7] + data.split()[9:14], float).reshape(2, 5), rtol=1e-15
    )
    assert data[end:].split()[0] == b"<TRANSP>"


def test_a_transform_for_other_features_is_refused():
    with pytest.raises(FormatError, match="not for a model of 13 dimensions"):
        api.read_model(DATA / "accept/base.mmf", transform=DATA / "adapt/u.mllr")


def test_a_transform_without_its_base_classes_names_them(tmp_path):
    (tmp_path / "u.mllr").write_bytes((DATA / "adapt/u.mllr").read_bytes())
    with pytest.raises(FormatError, match='~b "global" is used but not defined'):
        read_transform(tmp_path / "u.mllr")
    assert read_transform(tmp_path / "u.mllr", [DATA / "adapt"]).kind == "MLLRMEAN"


def test_a_model_that_is_not_finite_is_not_written(tmp_path):
    model = read_mmf(DATA / "accept/base.mmf")
    pool = replace(model.mixtures.gaussians, means=model.mixtures.gaussians.means * np.nan)
    with pytest.raises(XlingualError, match="not finite"):
        write_mmf(tmp_path / "m.mmf", model.with_mixtures(replace(model.mixtures, gaussians=pool)))


def test_hmms_of_shared_states_read_alike_as_one_token_and_keyword_by_keyword(tmp_path):
    mixtures = Mixtures.untied(np.arange(3), np.ones(3), np.arange(3.0)[:, None], np.ones((3, 1)))
    hmms = {"a": Hmm((0, 1, 2), 0), "b": Hmm((2, 0, 1), 0)}
    front_end = front_end_for(Kind.parse("USER"), 1, Cepstra())
    write_mmf(tmp_path / "tied.mmf", AcousticModel(front_end, (mixtures,), (left_to_right([0.5] * 3),), hmms))
    text = (tmp_path / "tied.mmf").read_text()
    (tmp_path / "plain.mmf").write_text(text.replace("<NUMSTATES>", "<NumStates>"))
    assert read_mmf(tmp_path / "tied.mmf").hmms == read_mmf(tmp_path / "plain.mmf").hmms == hmms
    (tmp_path / "bad.mmf").write_text(text.replace('<STATE> 4\n~s "S_2"', '<STATE> 4\n~s "S_9"'))
    with pytest.raises(FormatError, match=rf':{text.count(chr(10)) - 2}: ~s "S_9" is used but not defined'):
        read_mmf(tmp_path / "bad.mmf")
