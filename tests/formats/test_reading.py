import gzip

import pytest

from xlingual.errors import FormatError, XlingualError
from xlingual.formats.files import reading
from xlingual.formats.files.reading import Settings, locate, read_bytes, read_lines, under

TEXT = "žena\tʒ e n a\n\n  řeka r e k a \n"


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        f"\ufeff{TEXT}".encode("utf-16-be"),
        TEXT.replace("\n", "\r\n").rstrip().encode(),
        TEXT.replace("\n", "\r").encode(),
        gzip.compress(TEXT.encode("utf-16"), mtime=0),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(tmp_path, data):
    (tmp_path / "text").write_bytes(data)
    assert list(read_lines(tmp_path / "text")) == [(1, "žena\tʒ e n a"), (3, "řeka r e k a")]


@pytest.mark.parametrize(("encoding", "line"), [("windows-1250", 2), ("utf-16le", 1)])
def test_another_encoding_is_never_guessed(tmp_path, encoding, line):
    (tmp_path / "text").write_bytes("a\nřeka".encode(encoding))
    with pytest.raises(FormatError, match=f"text:{line}: .*--encoding"):
        list(read_lines(tmp_path / "text"))
    with under(Settings(encoding)):
        assert list(read_lines(tmp_path / "text"))[1] == (2, "řeka")


def test_an_unknown_encoding_is_refused():
    with pytest.raises(XlingualError, match="unknown encoding"), under(Settings("klingon")):
        pass


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(bytes(999), mtime=0), "larger than the limit"),
        (gzip.compress(b"abc", mtime=0)[:-6], "ended before"),
    ],
)
def test_a_packed_file_that_is_too_large_or_cut_short(tmp_path, monkeypatch, data, message):
    monkeypatch.setattr(reading, "MAX_BYTES", 100)
    (tmp_path / "a.gz").write_bytes(data)
    with pytest.raises(FormatError, match=message):
        read_bytes(tmp_path / "a.gz")


def test_a_listed_file_is_found_from_the_recipes_folder(tmp_path):
    (tmp_path / "wav").mkdir()
    (tmp_path / "wav/a.wav").touch()
    assert locate("wav\\a.wav", tmp_path / "data/train/wav.scp") == tmp_path / "wav/a.wav"
    assert locate("wav/b.wav", tmp_path / "data/train/wav.scp").is_absolute()
