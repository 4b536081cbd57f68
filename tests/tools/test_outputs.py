"""A run never destroys work that it did not make, or that a person changed."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import soundfile
from htk_files import DATA, UTTERANCES, rows_of

from xlingual.errors import XlingualError
from xlingual.formats.files.manifest import MANIFEST
from xlingual.formats.files.tables import read_table
from xlingual.formats.files.writing import new_folder, write_lines
from xlingual.tools import api

MODEL = DATA / "models/mono/binary.mmf"
CONFIG = DATA / "feat/cfg/mfcc_0.cfg"
ALIGN = "align --model model --data"


def contents(folder="."):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def names(folder, pattern="*"):
    return sorted(path.name for path in Path(folder).glob(pattern))


def edit(path):
    """Returns the new bytes."""
    Path(path).write_bytes(Path(path).read_bytes() + b"\n")
    return Path(path).read_bytes()


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def summed_up(folder):
    return [row["utterance"] for _, row in read_table(Path(folder, "confidence.tsv"), ["utterance"])]


def as_version_1(folder):
    """212b054 wrote the list of files last."""
    files = sorted(set(contents(folder)) - {MANIFEST})
    Path(folder, MANIFEST).write_text(json.dumps({"version": 1, "files": files}, indent=0))
    for name in [*files, MANIFEST]:
        os.utime(Path(folder, name), (1e9, 1e9))


@pytest.fixture(scope="module")
def converted(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("converted") / "model"
    cli("convert", MODEL, folder, "-C", CONFIG)
    return folder


@pytest.fixture
def run(cli, converted, tmp_path, monkeypatch):
    """Runs a command in a folder with `model`, and the recordings `one` (u1, u2) and `two` (u3)."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(converted, "model")
    labels = rows_of(DATA / "models/mono/align.mlf")
    for key, batch in zip(UTTERANCES, ("one", "one", "two"), strict=True):
        Path(batch).mkdir(exist_ok=True)
        shutil.copy(DATA / f"wav/{key}.wav", batch)
        Path(batch, f"{key}.txt").write_text(" ".join(row[2] if row[0].isdigit() else row[0] for row in labels[key]))
    return lambda command, **options: cli(*command.split(), **options).output


@pytest.fixture
def refused(run):
    def refused(command):
        before = contents()
        output = run(command, fails=True)
        assert contents() == before
        return output

    return refused


@pytest.mark.parametrize("first_is_old", [False, True])
def test_batches_add_up(run, first_is_old):
    run(f"{ALIGN} one --out tg")
    if first_is_old:
        as_version_1("tg")
    for batch in ("two", "one"):
        assert "warning: kept" not in run(f"{ALIGN} {batch} --out tg")
        assert names("tg", "*.TextGrid") == ["u1.TextGrid", "u2.TextGrid", "u3.TextGrid"]
        assert sorted(summed_up("tg")) == ["u1", "u2", "u3"]
    assert names(".") == ["model", "one", "tg", "two"]


def test_batches_of_features_add_up_after_the_folder_has_moved(run):
    run("features --model model --data two --out first")
    Path("first").rename("my features")
    api.features("model", "one", out="my features")
    assert [u.id for u in api.read_corpus("my features/features.scp").utterances] == ["u1", "u2", "u3"]
    assert api.info("my features/features.scp")["seconds"] > 0


def test_a_batch_without_confidences_takes_its_old_rows_away(run):
    run(f"{ALIGN} one --out tg")
    run(f"{ALIGN} two --out tg")
    run(f"{ALIGN} one --out tg --no-confidence")
    assert summed_up("tg") == ["u3"]


@pytest.mark.parametrize("first_is_old", [False, True])
def test_another_recording_of_the_same_name_is_refused(run, refused, first_is_old):
    run(f"{ALIGN} one --out tg")
    if first_is_old:
        as_version_1("tg")
    for suffix in (".wav", ".txt"):
        Path(f"two/u3{suffix}").rename(f"two/u1{suffix}")
    assert "u1.TextGrid was made from" in refused(f"{ALIGN} two --out tg")
    with pytest.raises(XlingualError, match="was made from"):
        api.align("model", "two", out="tg")


def test_other_segments_of_the_same_recording_are_refused(run, refused):
    for part in ("a", "b"):
        Path(part).mkdir()
        Path(part, "wav.scp").write_text("story one/u1.wav\n")
        Path(part, "segments").write_text(f"{part} story 0 -1\n")
        Path(part, "text").write_text(f"{part} {Path('one/u1.txt').read_text()}\n")
    run(f"{ALIGN} a --out tg")
    assert "other utterances" in refused(f"{ALIGN} b --out tg")


def test_a_recording_stays_the_same_when_it_is_moved_or_retouched(run):
    run(f"{ALIGN} one --out tg")
    Path("one").rename("moved")
    run(f"{ALIGN} moved --out tg")
    samples, rate = soundfile.read("moved/u1.wav")
    soundfile.write("moved/u1.wav", samples / 2, rate)
    run(f"{ALIGN} moved --out tg")


def test_the_result_for_a_recording_that_now_fails_goes(run):
    run(f"{ALIGN} one --out tg")
    Path("one/u2.wav").write_bytes(b"broken")
    run(f"{ALIGN} one --out tg")
    assert names("tg", "*.TextGrid") == ["u1.TextGrid"]
    assert summed_up("tg") == ["u1"]


@pytest.mark.parametrize("first_is_old", [False, True])
def test_an_edited_textgrid_survives_every_run_but_one_that_overwrites(run, first_is_old):
    run(f"{ALIGN} one --out tg")
    before = contents("tg")
    if first_is_old:
        as_version_1("tg")
    edited = edit("tg/u1.TextGrid")
    for _ in range(2):
        assert "tg/u1.TextGrid" in run(f"{ALIGN} one --out tg --level state")
        assert Path("tg/u1.TextGrid").read_bytes() == edited
        assert b'"states"' in Path("tg/u2.TextGrid").read_bytes()
    with api.settings(overwrite=True):
        api.align("model", "one", out="tg")
    assert before.items() <= contents("tg").items()


def test_an_edit_is_not_lost_in_a_copy_of_an_old_folder_whose_times_are_gone(run):
    run(f"{ALIGN} one --out tg")
    edited = edit("tg/u1.TextGrid")
    as_version_1("tg")
    assert ".xlingual-1.zip" in run(f"{ALIGN} one --out tg")
    run(f"{ALIGN} one --out tg")
    assert zipfile.Path("tg/.xlingual-1.zip", "u1.TextGrid").read_bytes() == edited


def test_an_edited_mapping_survives_and_an_edited_model_stops_the_run(run, refused):
    Path("map").write_text("x a\n")
    command = "assemble --source model --mapping map --out new"
    run(command)
    edited = edit("new/mapping.tsv")
    Path("map").write_text("y a\n")
    assert "new/mapping.tsv" in run(command)
    assert Path("new/mapping.tsv").read_bytes() == edited
    assert "y" in api.read_model("new").phones
    edit("new/hmmdefs")
    assert "new/hmmdefs" in refused(command)
    run(f"{command} --overwrite")
    assert Path("new/mapping.tsv").read_bytes() != edited


@pytest.mark.parametrize("first_is_old", [False, True])
@pytest.mark.parametrize("command", [f"{ALIGN} one", "features --model model --data one"])
def test_another_jobs_folder_is_refused(run, refused, first_is_old, command):
    shutil.copytree("model", "other")
    if first_is_old:
        as_version_1("other")
    assert "(model)" in refused(f"{command} --out other")
    run(f"{command} --out other --overwrite")
    assert api.read_model("other").phones == api.read_model("model").phones


def test_the_demos_folder_is_refused(run, refused, demo_run):
    shutil.copytree(demo_run[0], "demo")
    assert "`demo`" in refused(f"{ALIGN} one --out demo")
    assert "`transfer`" in refused("convert model demo/transfer")


def test_one_command_does_not_put_labels_in_place_of_its_own_model(run, refused):
    Path("a.ctm").write_text("u 1 0 1 a\n")
    assert "model of another job" in refused("convert a.ctm model")


def test_a_model_of_other_speech_is_refused(run, refused):
    command = "train --model model --iterations 1 --out new --data"
    run(f"{command} one")
    assert "other speech" in refused(f"{command} two")
    shutil.copytree("one", "two", dirs_exist_ok=True)
    run(f"{command} two")


def test_what_an_earlier_model_had_and_the_new_one_lacks_goes(tmp_path):
    for made in (["hmmdefs", "triphones/hmmdefs"], ["hmmdefs"]):
        with new_folder(tmp_path / "out") as folder:
            for name in made:
                write_lines(folder / name, [])
    assert names(tmp_path / "out") == [MANIFEST, "hmmdefs"]


@pytest.mark.parametrize("option", ["", "--overwrite"])
def test_anything_inside_an_input_is_an_input(run, refused, option):
    Path("map").write_text("x a\n")
    run("assemble --source model --mapping map --out new")
    Path("link.ctm").symlink_to("one/u1.wav")
    Path("one/notes.ctm").write_text("mine")
    for command in ("report --model new --out new/hmmdefs", "report --model new --out new/dict"):
        assert "an input of this job" in refused(f"{command} {option}")
    for out in ("one", "link.ctm", "one/notes.ctm", "one/u1.txt"):
        assert "an input of this job" in refused(f"{ALIGN} one --out {out} {option}")


@pytest.mark.parametrize("out", ["one/aligned", "model/one.ctm"])
def test_a_new_output_may_lie_inside_an_input_and_be_made_again(run, out):
    run(f"{ALIGN} one --out {out}")
    assert "aligned 2" in run(f"{ALIGN} one --out {out}")


@pytest.mark.parametrize(
    ("command", "file"),
    [
        (f"{ALIGN} one --out a.ctm", "a.ctm"),
        (f"{ALIGN} two --out a.TextGrid", "a.TextGrid"),
        ("convert model a.mmf", "a.mmf"),
        ("features --model model --data one --out ark,scp:a.ark,a.scp", "a.scp"),
        ("features --model model --data one --out ark,scp:a.ark,a.scp", "a.ark"),
        ("accumulate --model model --data one --out a.npz", "a.npz"),
    ],
)
def test_a_lone_file_is_replaced_until_it_is_edited(run, refused, command, file):
    run(command)
    run(command)
    assert names(".", ".*") == []
    edited = edit(file)
    assert f"{file} is from another command or other speech, or has been changed" in refused(command)
    run(f"{command} --overwrite")
    assert Path(file).read_bytes() != edited


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("align --out a.ctm", "a.ctm"),
        ("decode --out a.mlf", "a.mlf"),
        ("features --out ark:a.ark", "a.ark"),
        ("accumulate --out a.npz", "a.npz"),
    ],
)
def test_a_second_batch_does_not_replace_the_first_in_a_lone_file(run, refused, command, file):
    run(f"{command} --model model --data one")
    first = Path(file).read_bytes()
    assert "other speech" in refused(f"{command} --model model --data two")
    run(f"{command} --model model --data ./two/../one/")
    run(f"{command} --model model --data two --overwrite")
    assert Path(file).read_bytes() != first


def test_a_file_of_someone_else_or_of_another_command_is_refused(run, refused):
    run("decode --model model --data two --out heard.ctm")
    Path("lexicon.txt").write_text("a a\n")
    for out in ("heard.ctm", "lexicon.txt", "two/u3.wav --format ctm"):
        assert "from another command" in refused(f"{ALIGN} one --out {out}")
    Path("empty.ctm").touch()
    run(f"{ALIGN} one --out empty.ctm")


@pytest.mark.parametrize("out", ["a.ctm", "tg"])
def test_permissions_are_kept_and_heeded(run, refused, out):
    run(f"{ALIGN} one --out {out}")
    Path(out).chmod(0o700)
    run(f"{ALIGN} one --out {out}")
    assert mode(out) == 0o700
    Path(out).chmod(0o500)
    assert f"{out} is read-only" in refused(f"{ALIGN} one --out {out} --overwrite")
    Path(out).chmod(0o700)


def test_what_the_user_did_inside_a_folder_is_kept(run):
    run(f"{ALIGN} one --out tg")
    Path("tg/u1.TextGrid").chmod(0o600)
    Path("tg/u2.TextGrid").chmod(0o444)
    Path("tg/empty").mkdir(0o700)
    Path("tg/audio").symlink_to("../one")
    Path("notes").write_text("mine")
    Path("tg/notes").hardlink_to("notes")
    Path("link").symlink_to("tg")
    assert "u2.TextGrid" in run(f"{ALIGN} one --out link --level state")
    assert [mode(f"tg/{name}") for name in ("u1.TextGrid", "u2.TextGrid", "empty")] == [0o600, 0o444, 0o700]
    assert b'"states"' not in Path("tg/u2.TextGrid").read_bytes()
    assert Path("tg/notes").samefile("notes")
    assert Path("tg/audio").is_symlink() and Path("link").is_symlink()


@pytest.mark.parametrize(("parent", "cause"), [("locked", "read-only"), ("one/u1.txt", "not a folder")])
def test_a_place_that_cannot_be_written_is_named_before_the_work(run, refused, monkeypatch, parent, cause):
    Path("locked").mkdir(0o555)
    monkeypatch.delattr("xlingual.corpus.speech.Speech.map")
    assert f"{parent} is {cause}" in refused(f"{ALIGN} one --out {parent}/deep/a.ctm")


def test_a_second_run_into_the_same_output_is_refused(run):
    with new_folder("tg") as folder:
        write_lines(folder / "a", [])
        assert "another run is writing" in run(f"{ALIGN} one --out tg", fails=True)
    assert names("tg") == [MANIFEST, "a"]


def test_the_next_run_recovers_from_one_that_was_killed_between_its_two_renames(run):
    dying = """
import os, pathlib
from xlingual.tools.cli import main
rename = pathlib.Path.rename
pathlib.Path.rename = lambda *paths: (rename(*paths), os._exit(9))
main()
"""
    run(f"{ALIGN} one --out tg")
    assert subprocess.run([sys.executable, "-c", dying, *f"{ALIGN} two --out tg".split()]).returncode == 9
    run(f"{ALIGN} two --out tg")
    assert sorted(summed_up("tg")) == ["u1", "u2", "u3"]
    assert names(".", ".*") == []
