import os

import pytest

from xlingual.formats.files.cache import remembered


def test_a_result_is_made_once_unless_its_note_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert remembered("kind", "key", lambda: b"first") == b"first"
    assert remembered("kind", "key", lambda: b"second") == b"first"
    (note,) = (tmp_path / "xlingual/kind").iterdir()
    note.write_bytes(note.read_bytes()[:-1])
    assert remembered("kind", "key", lambda: b"third") == b"third"
    assert remembered("kind", "another key", lambda: b"fourth") == b"fourth"


def test_a_cache_that_cannot_be_written_does_no_harm(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert remembered("kind", "key", lambda: b"made") == b"made"


@pytest.mark.skipif(not hasattr(os, "getuid"), reason="files have no owners here")
def test_a_note_that_others_could_write_is_not_read(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    remembered("kind", 1, lambda: b"theirs")
    [note] = (tmp_path / "xlingual" / "kind").iterdir()
    note.chmod(0o666)
    assert remembered("kind", 1, lambda: b"ours") == b"ours"
