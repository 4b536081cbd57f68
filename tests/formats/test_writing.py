"""Outputs appear whole or not at all, and cost the user nothing that was there before."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from htk_files import DATA, write_script
from hypothesis import given
from hypothesis import strategies as st

from xlingual.errors import XlingualError
from xlingual.formats.files.manifest import MANIFEST
from xlingual.formats.files.writing import file_name, new_file, new_folder, write_lines

MODEL = DATA / "models/mono/binary.mmf"
CONFIG = DATA / "feat/cfg/mfcc_0.cfg"
# The real command, which stops to be killed once it has written everything and before that takes its name.
PAUSING = """
import pathlib, time
from xlingual.tools.cli import main
def pause(*_):
    print("written", flush=True)
    for _ in range(600):  # short naps, since a signal that comes just before a long one would wait for its end
        time.sleep(0.05)
pathlib.Path.replace = pause
main()
"""
# The real command, on a disk that takes no file of more than 50 kB.
CRAMPED = """
import resource
from xlingual.tools.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
main()
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["out.mmf", "out"])
def earlier(request, cli, tmp_path):
    """An output of an earlier run, as a file or as a folder."""
    cli("convert", DATA / "accept/base.mmf", tmp_path / request.param)
    return tmp_path / request.param


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_command_leaves_the_earlier_output(earlier, tmp_path, how):
    before, command = contents(tmp_path), [sys.executable, "-c", PAUSING, "convert", MODEL, earlier]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"written\n"
        process.send_signal(how)
        process.wait()
    after = contents(tmp_path)
    assert {name: data for name, data in after.items() if ".partial" not in name} == before
    assert (after == before) == (how == signal.SIGTERM)


def test_a_full_disk_gives_one_line_and_leaves_the_earlier_output(earlier, tmp_path):
    before = contents(tmp_path)
    done = subprocess.run([sys.executable, "-c", CRAMPED, "convert", MODEL, earlier], capture_output=True, text=True)
    assert (done.returncode, done.stderr, contents(tmp_path)) == (1, f"Error: {earlier}: File too large\n", before)


def test_the_earlier_folder_comes_back_if_the_new_one_cannot_take_its_place(tmp_path, monkeypatch):
    with new_folder(tmp_path / "out") as folder:
        write_lines(folder / "a", ["old"])
    before, rename = contents(tmp_path), Path.rename

    def interrupted(path, target):
        if path == folder:
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt), new_folder(tmp_path / "out") as folder:
        write_lines(folder / "a", ["new"])
    assert contents(tmp_path) == before


def test_a_manifest_of_a_later_version_is_refused(cli, tmp_path):
    (tmp_path / MANIFEST).write_text('{"version": 3}')
    assert "needs a newer xlingual" in cli("convert", MODEL, tmp_path, fails=True).output


def test_a_file_that_is_saved_during_the_run_survives(tmp_path):
    with pytest.raises(XlingualError, match="has been changed"), new_file(tmp_path / "a"):
        (tmp_path / "a").write_text("mine")
    assert contents(tmp_path) == {"a": b"mine"}


def test_a_second_run_replaces_our_files_and_keeps_the_users(tmp_path):
    for name in ("stale", "fresh"):
        with new_folder(tmp_path / "out") as folder:
            write_lines(folder / name, [])
        if name == "stale":
            write_lines(tmp_path / "out/hmm1/notes", ["mine"])
    assert contents(tmp_path / "out").keys() == {MANIFEST, "fresh", "hmm1/notes"}
    with pytest.raises(XlingualError, match="not ours to replace"), new_folder(tmp_path / "out") as folder:
        write_lines(folder / "hmm1/notes", ["ours"])
    assert contents(tmp_path)["out/hmm1/notes"] == b"mine\n"


@pytest.mark.parametrize("manifest", [None, "{", '{"version": 2, "files": ["hmmdefs"]}'])
def test_a_foreign_folder_is_never_written_into(cli, tmp_path, manifest):
    (tmp_path / "hmmdefs").write_text("a year's work")
    if manifest:
        (tmp_path / MANIFEST).write_text(manifest)
    before = contents(tmp_path)
    assert "did not write" in cli("convert", MODEL, tmp_path, fails=True).output
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    [
        "convert model model",
        "convert link model",
        "train -H model/macros -H model/hmmdefs -S scp -I labels.mlf --out model",
        "convert labels.mlf labels.mlf",
        "align --model model -S scp -I labels.mlf --out model/../labels.mlf",
        "align --model model -S scp -I labels.mlf --format ctm --out model/hmmlist",
        "align --model model -S copy.scp -I labels.mlf --format ctm --out features/u1.htk",
        "features --model model -S copy.scp --out features",
        "assemble --source model --mapping assembled/mapping.tsv --out assembled",
    ],
)
def test_an_input_is_never_written_over(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    cli("convert", DATA / "models/shared/binary.mmf", "model", "--binary")
    Path("link").symlink_to("model")
    shutil.copy(DATA / "models/mono/align.mlf", "labels.mlf")
    cli("features", "--model", "model", "-S", write_script(Path("scp")), "--out", "features")
    shutil.copy("features/features.scp", "copy.scp")
    Path("map").write_text("x a\n")
    cli("assemble", "--source", "model", "--mapping", "map", "--out", "assembled")
    before = contents(tmp_path)
    assert "an input of this job" in cli(*command.split(), fails=True).output
    assert contents(tmp_path) == before


def test_no_utterance_id_leads_out_of_the_folder(cli, tmp_path):
    ids = ["../../up", f"{tmp_path}/absolute", "..", "a\\..\\b", MANIFEST]
    (tmp_path / "data").mkdir()
    (tmp_path / "data/wav.scp").write_text("".join(f"{key} {DATA}/wav/u1.wav\n" for key in ids))
    (tmp_path / "data/a.ctm").write_text("".join(f"{key} 1 0 1 a\n" for key in ids))
    cli("features", "-C", CONFIG, "--data", tmp_path / "data", "--out", tmp_path / "deep/in/features")
    cli("convert", tmp_path / "data/a.ctm", tmp_path / "deep/in/labels", "--format", "lab")
    made = [path for path in tmp_path.rglob("*") if path.suffix in (".htk", ".lab")]
    assert sorted(path.parent.name for path in made) == ["features"] * len(ids) + ["labels"] * len(ids)


@given(st.sets(st.text("./\\%2EFa:\0\n", min_size=1, max_size=4), min_size=2))
def test_different_ids_get_different_plain_names(ids):
    names = set(map(file_name, ids))
    assert len(names) == len(ids)
    assert all(name.isprintable() and name[0] != "." and set(name).isdisjoint("/\\:") for name in names)
