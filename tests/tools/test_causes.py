"""Inputs that are not what they seem, and runs that end early, get one line with the cause."""

import gzip
import os
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from htk_files import DATA, write_script

from xlingual.errors import XlingualError
from xlingual.tools import api

MODEL = DATA / "models/mono/binary.mmf"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 12345\n"
IDS = ["u2", "u10", "U1", "s1-2", "s1", "é", "z"]
# The real command, which is interrupted inside a compiled loop that returns arrays.
INTERRUPTED = """
import os, signal, threading, numba, numpy
from xlingual.tools import convert
from xlingual.tools.cli import main
@numba.njit(nogil=True)
def loop(steps):
    total = 0.0
    for step in range(steps):
        total += numpy.sin(step)
    return numpy.full(1, total), numpy.empty(1)
def interrupted(_):
    threading.Timer(0.02, os.kill, (os.getpid(), signal.SIGINT)).start()
    while True:
        loop(10_000_000)
loop(1)
signal.signal(signal.SIGINT, signal.default_int_handler)
convert.recognise = interrupted
main()
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@contextmanager
def piped(data):
    read, write = os.pipe()
    os.write(write, data)
    os.close(write)
    yield f"/dev/fd/{read}"
    os.close(read)


@pytest.mark.parametrize("name", ["hmmdefs", "macros", "hmmlist", "config"])
def test_a_git_lfs_pointer_in_a_model(cli, name):
    cli("convert", MODEL, "model")
    Path("model/report.html").write_text(POINTER)
    cli("info", "model")
    Path("model", name).write_text(POINTER)
    assert f"{name}: a Git LFS pointer" in cli("info", "model", fails=True).output


@pytest.mark.parametrize(
    "name", ["final.mdl", "a.mmf", "a.zip", "a.npz", "a.ark", "lexicon.txt", "a.TextGrid", "a.wav"]
)
def test_a_git_lfs_pointer_in_place_of_any_file(cli, name):
    Path(name).write_text(POINTER)
    assert "git lfs pull" in cli("info", name, fails=True).output


def test_a_git_lfs_pointer_in_place_of_a_zip_that_is_the_model(cli):
    Path("a.zip").write_text(POINTER)
    assert "git lfs pull" in cli("reduce", "--model", "a.zip", "--fraction", 0.5, "--out", "b", fails=True).output


@pytest.mark.parametrize("text", ["a\nb\nsil\n", "a-b+c\nx-b+c a-b+c\n", "a~\n"])
def test_a_list_of_hmms_as_the_model(text):
    Path("tiedlist").write_text(text)
    with pytest.raises(XlingualError, match="tiedlist: looks like a list of HMMs"):
        api.read_model("tiedlist")


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text_through_a_pipe(cli, pack):
    with piped(pack(b"x a\n")) as mapping:
        assert len(api.read_mapping(mapping).links) == 1
    with piped(pack(b"target\tsource\nx\ta\n")) as mapping:
        cli("assemble", "--source", MODEL, "--mapping", mapping, "--out", "new")
    with piped(pack(b"u a b\n")) as reference, piped(pack(b"u 1 0.0 1.0 a\n")) as heard:
        assert api.score(reference, heard).accuracy == 50
    with piped(pack(b"u 1 0.0 1.0 a\n")) as labels:
        assert api.info(labels)["labels"] == ["a"]


@pytest.mark.parametrize(
    ("name", "line"), [("wav.scp", "u1 001.wav"), ("feats.scp", "u1 001.wav:3"), ("a.scp", "001.wav")]
)
def test_a_relative_path_with_two_different_candidates(tmp_path, name, line):
    Path("a").mkdir()
    Path("a", name).write_text(line)
    data = "a/a.scp" if name == "a.scp" else "a"
    for folder in (".", "a"):
        Path(folder, "001.wav").write_bytes((DATA / "wav/u1.wav").read_bytes())
    assert len(api.read_corpus(data)) == 1
    Path("001.wav").write_bytes((DATA / "wav/u2.wav").read_bytes())
    with pytest.raises(XlingualError, match=f"{tmp_path}/001.wav or {tmp_path}/a/001.wav"):
        api.read_corpus(data)


@pytest.mark.parametrize(
    "out", ["ark:a.ark", "ark,t:a.ark", "ark:a.ark.gz", "ark:| cat > a.ark", "ark,scp:a.ark,a.scp"]
)
def test_tables_are_written_in_c_order(out):
    api.write_table(out, {key: np.full((n + 1, 2), n, np.float32) for n, key in enumerate(IDS)})
    for file in Path().glob("a.*"):
        found = dict(api.read_table(file))
        assert list(found) == ["U1", "s1", "s1-2", "u10", "u2", "z", "é"]
        assert [found[key].tolist() for key in IDS] == [[[n, n]] * (n + 1) for n in range(len(IDS))]


def test_kaldi_takes_our_tables_as_sorted(kaldi):
    api.write_table("ark:a.ark", {key: np.ones((2, 2), np.float32) for key in IDS})
    assert "Done 7" in kaldi("paste-feats", "ark:a.ark", "ark,s,cs:a.ark", "ark:/dev/null")


def test_sorting_keeps_no_objects_in_memory():
    tracemalloc.start()
    api.write_table("ark:a.ark", ((f"u{99 - n}", np.ones((1000, 40), np.float32)) for n in range(100)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("a.ark").stat().st_size / 4


def test_an_interrupt_inside_a_compiled_loop():
    done = subprocess.run([sys.executable, "-c", INTERRUPTED, "convert", MODEL, "out"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted; out was not finished\n")


def test_running_out_of_memory_names_the_utterance(cli, monkeypatch):
    monkeypatch.setattr("xlingual.formats.htk.parameters.parse_parameters", lambda *_: np.empty(1 << 58))
    arguments = ("-C", DATA / "feat/cfg/mfcc_0.cfg", "-S", write_script(Path("scp"), "mfcc_0"), "--out", "ark:a.ark")
    assert cli("features", *arguments, fails=True).output == "Error: out of memory on u1; ark:a.ark was not finished\n"


def test_the_environment_is_left_alone():
    script = """
import os
before = dict(os.environ)
import xlingual.tools.api
from xlingual.base.workers import parallel_map
list(parallel_map(abs, [1]))
assert dict(os.environ) == before
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("KMP_", "OPENBLAS_"))}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0
