"""The same result from any number of threads, from shards, and from a dask cluster that loses a worker."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from small_models import random_model, random_speech, state_scores

from xlingual.formats.kaldi.tables import read_table
from xlingual.tools import api


@pytest.fixture
def job(tmp_path, monkeypatch, request):
    """The options for a small model and its speech, which is named by relative paths."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    model = random_model(rng)
    utterances = random_speech(rng, model, getattr(request, "param", 40)).corpus.utterances
    api.write_model("model", model)
    api.FeatureOutput("features").write((u.id, u.signal.frames) for u in utterances)
    Path("list.scp").write_text("".join(f"features/{u.id}.htk\n" for u in utterances))
    for utterance in utterances:
        Path(f"features/{utterance.id}.lab").write_text("\n".join(utterance.words))
    return ["--model", "model", "-S", "list.scp"]


def contents(path):
    files = sorted(Path(path).glob("[!.]*")) if Path(path).is_dir() else [Path(path)]
    return [file.read_bytes() for file in files if file.name != "ngrams.json"]  # `estimate` sees no transcripts


def gather(cli, job, total):
    for number in range(1, total + 1):
        cli("accumulate", *job, "--shard", f"{number}/{total}", "--out", f"{number}.acc")
    return [f"{number}.acc" for number in range(1, total + 1)]


@pytest.mark.parametrize(
    ("command", "suffix"), [("align", ".mlf"), ("decode", ".mlf"), ("train", ""), ("likelihoods", ".ark")]
)
def test_the_number_of_threads_changes_no_byte(cli, job, command, suffix):
    for jobs in (1, 3):
        cli(command, *job, "--jobs", jobs, "--out", f"{jobs}{suffix}")
    assert contents(f"1{suffix}") == contents(f"3{suffix}")


@pytest.mark.parametrize("job", [400], indirect=True)
@pytest.mark.parametrize(("command", "suffix"), [("align", ".mlf"), ("decode", ".mlf"), ("train", "")])
def test_processes_change_no_byte(cli, job, command, suffix):
    cli(command, *job, "--jobs", 1, "--out", f"1{suffix}")
    subprocess.run(
        [sys.executable, "-m", "xlingual.tools", command, *job, "--jobs", "3", "--out", f"3{suffix}"], check=True
    )
    assert contents(f"1{suffix}") == contents(f"3{suffix}")


def test_likelihoods_are_the_states_densities(cli, job):
    cli("likelihoods", *job, "--out", "ark:scores.ark")
    model, frames = api.read_model("model"), api.features("model", "list.scp")
    scores = dict(read_table("scores.ark"))
    assert list(scores) == list(frames)
    np.testing.assert_allclose(scores["u007"], state_scores(model.mixtures, frames["u007"]), atol=1e-3)


@pytest.mark.parametrize("total", [3, 41])
def test_shards_add_up_to_one_pass_of_train(cli, job, total):
    Path("features/u003.lab").write_text("sil\na\nspn\nsil")
    if total < 40:  # a shard in which every utterance fails is an error
        Path("features/u004.htk").write_bytes(b"")
    trained = cli("train", *job, "--iterations", 1, "--out", "trained")
    first, *rest = gather(cli, job, total)
    cli("sum", *rest, "--out", "rest.acc")
    estimated = cli("estimate", "--model", "model", "rest.acc", first, "--out", "estimated")
    assert contents("estimated") == contents("trained")
    assert estimated.output.splitlines()[-1] == trained.output.splitlines()[-1]


def test_statistics_that_do_not_belong_together_are_refused(cli, job):
    def refusal(*parts, model="model"):
        return cli("estimate", "--model", model, *parts, "--out", "never", fails=True).output

    parts = gather(cli, job, 2)
    cli("estimate", "--model", "model", *parts, "--out", "next")
    cli("accumulate", *job, "--out", "whole.acc")
    cli("accumulate", "--model", "next", "-S", "list.scp", "--shard", "2/2", "--out", "next.acc")
    Path("cut.acc").write_bytes(Path("1.acc").read_bytes()[:-100])
    np.savez("pickled.npz", stream0=np.array([{}]))
    np.savez("newer.npz", **{"xlingual.statistics": json.dumps({"version": 3})})
    assert "only 1 of 2 shards" in refusal("1.acc")
    assert "count twice" in refusal(*parts, "2.acc")
    assert "count twice" in refusal("whole.acc", "2.acc")
    assert "next.acc was gathered with another model" in refusal("1.acc", "next.acc")
    assert "another model" in refusal(*parts, model="next")
    assert "cut.acc: not a NumPy archive" in refusal("cut.acc")
    assert "pickled.npz: not a NumPy archive" in refusal("pickled.npz")
    assert "needs a newer xlingual" in refusal("newer.npz")
    assert not Path("never").exists()
    assert "from 1 to 2" in cli("accumulate", *job, "--shard", "0/2", "--out", "0.acc", fails=True).output


def test_shards_run_under_kaldis_run_pl(cli, job):
    run_pl = Path(os.environ.get("KALDI_SCRIPTS", "")) / "utils/parallel/run.pl"
    if not run_pl.is_file() or not shutil.which("xlingual"):
        pytest.skip("needs KALDI_SCRIPTS, and the xlingual command on the PATH")
    step = ["xlingual", "accumulate", *job, "--jobs", "1", "--shard", "JOB/2", "--out", "JOB.acc"]
    subprocess.run([run_pl, "JOB=1:2", "log/accumulate.JOB.log", *step], check=True)
    cli("estimate", "--model", "model", "1.acc", "2.acc", "--out", "estimated")
    cli("train", *job, "--iterations", 1, "--out", "trained")
    assert contents("estimated") == contents("trained")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)


@pytest.fixture
def dask_cluster(tmp_path_factory):
    """A scheduler's address and its two workers, all on loopback and in a folder of their own."""
    pytest.importorskip("distributed")
    folder, processes = tmp_path_factory.mktemp("dask"), []

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local, "--scheduler-file", "scheduler.json"]
        processes.append(subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(folder))
        described = folder / "scheduler.json"
        wait_until(lambda: described.exists() and described.read_text().endswith("}"))
        yield json.loads(described.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_result(cli, job, dask_cluster):
    from distributed import Client

    address, workers = dask_cluster
    training = ["train", *job, "--iterations", "8"]
    cli(*training, "--out", "local")
    with Client(address, set_as_default=False) as watcher:
        watcher.wait_for_workers(2, 120)
        victim = next(name for name, pid in watcher.run(os.getpid).items() if pid == workers[0].pid)
        command = [sys.executable, "-m", "xlingual.tools", *training, "--scheduler", address, "--out", "remote"]
        with subprocess.Popen(command) as running:
            wait_until(lambda: running.poll() is not None or len(watcher.processing()[victim]) > 1)
            assert running.poll() is None, "the job ended before the worker had tasks"
            workers[0].kill()
        assert running.returncode == 0
        assert len(watcher.nthreads()) == 1
    assert contents("remote") == contents("local")

    tuning = ["decode", *job, "--tune-on", "list.scp"]
    cli(*tuning, "--out", "local.mlf")
    cli(*tuning, "--out", "remote.mlf", "--scheduler", address)
    assert contents("remote.mlf") == contents("local.mlf")
