"""Finding encoders: in folders, on a stand-in for the hub, and through plug-ins."""

import hashlib
import json
import os
import subprocess
import sys
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from tiny_encoder import CONFIG, babble, tiny_weights, write_tiny_encoder, write_weights

from xlingual.errors import XlingualError
from xlingual.formats.encoders import Shape, encode, encode_coarse, find_encoder

COMMIT = "c0ffee" + "0" * 34


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def folder(tmp_path):
    return write_tiny_encoder(tmp_path / "tiny")


def shard(folder):
    (folder / "model.safetensors").unlink()
    weights = tiny_weights()
    places = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(weights)}
    for file in set(places.values()):
        save_file({name: weights[name] for name in weights if places[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))


def test_a_folder_is_recorded_whole_with_its_files_digest(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    encoder = find_encoder("tiny")
    assert (encoder.name, encoder.revision, encoder.layers) == (str(folder.resolve()), None, (2,))
    assert encoder.digest == hashlib.sha256((folder / "model.safetensors").read_bytes()).hexdigest()


def test_weights_are_hashed_once(folder, monkeypatch):
    first = find_encoder(folder)
    monkeypatch.delattr(hashlib, "file_digest")
    assert find_encoder(folder) == first


def test_other_weights_are_refused(folder):
    encoder = find_encoder(folder)
    write_tiny_encoder(folder, seed=1)
    with pytest.raises(XlingualError, match="not those that the model was made with"):
        encode(encoder, babble(1))


def test_shards_give_the_same_frames(folder):
    whole = encode(find_encoder(folder), babble(1))
    shard(folder)
    np.testing.assert_array_equal(encode(find_encoder(folder), babble(1)), whole)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_precision_is_widened(tmp_path, dtype):
    narrow = {name: tensor.astype(dtype) for name, tensor in tiny_weights().items()}
    wide = {name: tensor.astype(np.float32) for name, tensor in narrow.items()}
    np.testing.assert_array_equal(
        encode(find_encoder(write_weights(tmp_path / "narrow", narrow)), babble(1)),
        encode(find_encoder(write_weights(tmp_path / "wide", wide)), babble(1)),
    )


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("config.json", None, "not a folder that holds config.json"),
        ("config.json", "{", "not JSON"),
        ("config.json", '{"model_type": "bert"}', "type 'bert'"),
        ("config.json", '{"model_type": "whisper"}', "lacks 'encoder_layers'"),
        ("config.json", json.dumps(CONFIG | {"d_model": 64}), "has shape"),
        ("config.json", json.dumps(CONFIG | {"encoder_layers": 12}), "the weights lack"),
        ("model.safetensors", None, "save the model as safetensors"),
        ("model.safetensors", "version 1\noid sha256:0\n", "cannot be read as safetensors"),
    ],
)
def test_a_bad_folder_is_explained(folder, file, content, message):
    (folder / file).unlink()
    if content:
        (folder / file).write_text(content)
    with pytest.raises(XlingualError, match=message):
        encode(find_encoder(folder), babble(1))


def test_shards_stay_in_their_folder(folder):
    shard(folder)
    (folder / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../model.safetensors"}}')
    with pytest.raises(XlingualError, match="beside the index"):
        find_encoder(folder)


@pytest.mark.parametrize("layers", [[], [0], [4], [1, 1]])
def test_layers_must_exist_and_differ(folder, layers):
    with pytest.raises(XlingualError, match="layer"):
        find_encoder(folder, layers)


def test_a_record_must_fit_its_network(folder):
    with pytest.raises(XlingualError, match="has width 32"):
        encode(replace(find_encoder(folder), width=16), babble(1))


def test_the_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    (folder / "config.json").write_text('{"model_type": "hubert"}')
    with pytest.raises(XlingualError, match=r"pip install 'xlingual\[encoders\]'"):
        find_encoder(folder)


class Signs:
    """A plug-in whose frames tell the sign of their first sample."""

    @staticmethod
    def shape(config):
        return Shape(depth=1, width=2, sample_rate=8000)

    def __init__(self, folder, config, depth):
        pass

    def __call__(self, samples):
        return [np.outer(samples[::160], [1, -1])]


def test_a_package_adds_a_kind_of_encoder(folder, tmp_path, monkeypatch):
    package = tmp_path / "signs-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: signs\nVersion: 1\n")
    (package / "entry_points.txt").write_text("[xlingual.encoders]\nsigns = signs:Signs\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "signs", sys.modules[__name__])
    (folder / "config.json").write_text('{"model_type": "signs"}')
    samples = babble(1)
    frames = encode_coarse(find_encoder(folder), samples)
    np.testing.assert_allclose(frames[:, 0], np.sign(samples - samples.mean())[::160], atol=1e-3)


@pytest.fixture
def hub(folder, tmp_path):
    """Serves the folder as `lab/tiny`. Gives a function that finds a name in a new process, and the requests made."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            path = folder / self.path.rpartition("/")[2]
            known = self.path.startswith("/lab/tiny/resolve/")
            content = path.read_bytes() if known and path.is_file() else b""
            self.send_response(200 if content else 404)
            if not content:
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", len(content))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *arguments):
            pass

    def find(name, **variables):
        program = f"from xlingual.formats.encoders import find_encoder; print(find_encoder({name!r}))"
        variables |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path / "hub")}
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment = inherited | variables | {"NO_PROXY": "127.0.0.1"}
        done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
        return (done.stdout or done.stderr).splitlines()[-1]

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield find, requests
        server.shutdown()


@pytest.mark.parametrize("sharded", [False, True])
def test_the_hub_is_asked_once_and_only_for_files(hub, folder, sharded):
    find, requests = hub
    if sharded:
        shard(folder)
    first = find("lab/tiny")
    assert f"revision='{COMMIT}', digest='{find_encoder(folder).digest}'" in first
    assert all(request.startswith("/lab/tiny/resolve/") for request in requests)
    requests.clear()
    assert find("lab/tiny") == first
    assert not requests


def test_a_timeout_of_years_still_fetches(hub):
    find, _ = hub
    assert COMMIT in find("lab/tiny", HF_HUB_ETAG_TIMEOUT="1500000000", HF_HUB_DOWNLOAD_TIMEOUT="1500000000")


def test_offline_and_unknown_names_say_what_to_do(hub):
    find, _ = hub
    assert "run this once with a connection" in find("lab/tiny", HF_HUB_OFFLINE="1")
    assert "neither a folder nor a model" in find("lab/other")
