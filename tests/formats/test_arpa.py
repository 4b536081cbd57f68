import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xlingual.errors import FormatError
from xlingual.formats.arpa import read_arpa, write_arpa
from xlingual.formats.native.texts import FILE_NAME, read_texts, write_texts
from xlingual.lang.backoff import kneser_ney
from xlingual.lang.ngram import TextCounts, Texts

ARPA = """Made by hand. A header such as this may quote \\data\\
\\1-grams:

\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-99\t<s>\t-0.5
-0.7 </s>
-0.4 дa -0.25
-0.6 12

\\2-grams:
-0.1 <s> дa
-0.2 дa 12

\\end\\
"""


def log10(model, *words):
    return model.log_probabilities(np.array([[model.words.index(word) for word in words]]))[0] / np.log(10)


@pytest.mark.parametrize(
    "data",
    [
        ARPA.encode(),
        gzip.compress(ARPA.encode()),
        ARPA.replace("\n", " \r\n").encode("utf-16"),
        ARPA.replace("<s>", "!ENTER").replace("</s>", "!EXIT").replace("1=4", " 1 =   4").rstrip().encode(),
        ARPA.replace("ngram 2=2", "ngram 2=2\nngram 3=0").replace("-99", "-inf").encode(),
    ],
)
def test_the_forms_that_tools_write(tmp_path, data):
    (tmp_path / "lm").write_bytes(data)
    model = read_arpa(tmp_path / "lm")
    found = [log10(model, *run) for run in [("<s>", "дa"), ("<s>", "12"), ("дa", "</s>"), ("12", "дa")]]
    np.testing.assert_allclose(found, [-0.1, -1.1, -0.95, -0.4])


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("\n\\data\\\n", "\n", 17, "an ARPA file"),
        ("ngram 2=2", "ngram 3=2", 6, "ngram 2=COUNT"),
        ("ngram 2=2", "ngram 2=3", 14, "promises 3 2-grams, but there are 2"),
        ("-0.6 12", "often 12", 12, "a log probability"),
        ("-0.6 12", "0.6 12", 12, "no probability above 1"),
        ("-0.6 12", "nan 12", 12, "finite"),
        ("-0.2 дa 12", "-0.2 дa", 16, "2 words"),
        ("-0.2 дa 12", "-0.2 дa 12 -1 -1", 16, "2 words"),
        ("-0.2 дa 12", "-0.2 дa 13", 16, "lack '13'"),
        ("-0.2 дa 12", "-0.2 <s> дa", 16, "twice"),
        ("-0.6 12", "-0.6 дa", 12, "twice"),
        ("\\2-grams:", "\\3-grams:", 14, "2-grams:"),
        ("\n\\end\\\n", "", 16, "the end of the file"),
        ("-0.2 дa 12\n\n\\end\\\n", "", 15, "the file ends"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, old, new, line, cause):
    (path := tmp_path / "lm").write_text(ARPA.replace(old, new))
    with pytest.raises(FormatError, match=f"lm:{line}: .*{cause}"):
        read_arpa(path)


SENTENCES = st.lists(st.lists(st.sampled_from(["a", "b", "ŋ", "1", "x\u00a0y"]), min_size=1, max_size=6), min_size=1)


@given(SENTENCES, st.integers(1, 4))
def test_what_is_written_is_read(tmp_path_factory, sentences, order):
    model, path = kneser_ney(TextCounts.of(sentences, order)), tmp_path_factory.mktemp("arpa") / "lm.arpa"
    write_arpa(path, model)
    again = read_arpa(path)
    assert again.words == model.words
    for own in model.orders:
        np.testing.assert_allclose(again.log_probabilities(own.ngrams), own.log_probabilities, atol=1e-5)


def test_kaldi_takes_our_model(tmp_path, kaldi):
    rng = np.random.default_rng(0)
    text = [[f"w{word}" for word in rng.integers(0, 9, 5)] for _ in range(40)]
    write_arpa(tmp_path / "lm.arpa", kneser_ney(TextCounts.of(text, 3), ["new"]))
    printed = kaldi("arpa2fst", tmp_path / "lm.arpa", tmp_path / "G.fst")
    assert "WARNING" not in printed and (tmp_path / "G.fst").stat().st_size


def test_the_stored_ngrams_do_not_depend_on_the_order_of_the_text(tmp_path):
    sentences = [["c", "a", "b"], ["b", "a"]]
    stored = []
    for name, text in {"one": sentences, "two": sentences[::-1]}.items():
        (tmp_path / name).mkdir()
        write_texts(tmp_path / name, Texts(TextCounts.of(text, 2)))
        stored.append((tmp_path / name / FILE_NAME).read_text())
    assert stored[0] == stored[1]
    assert read_texts(tmp_path / "one").phones.counts[:, -1].sum() == 7
    (tmp_path / "one" / FILE_NAME).write_text(stored[0].replace("[-1,", "[7,"))
    with pytest.raises(FormatError, match="not listed"):
        read_texts(tmp_path / "one")
