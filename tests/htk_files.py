"""Files that HTK wrote, and helpers that compare with them without going through our own readers.

PYTEST_DONT_REWRITE: test modules import this before pytest loads it for its fixture.
"""

from pathlib import Path

import numpy as np
import pytest
from packed import unpacked

from xlingual.corpus import Corpus, Utterance
from xlingual.formats.htk.parameters import ParameterFile

DATA = unpacked("htk")
UTTERANCES = ("u1", "u2", "u3")


@pytest.fixture(scope="session")
def reference(request):
    """Finds a file among those that are committed, or else among all the reference files."""
    return lambda name: DATA / name if (DATA / name).exists() else request.getfixturevalue("htk_reference") / name


def rows_of(mlf):
    """The fields of each line, by utterance."""
    entries = (entry.splitlines() for entry in mlf.read_text().removeprefix("#!MLF!#\n").split("\n.\n")[:-1])
    return {Path(pattern.strip('"')).stem: [line.split() for line in lines] for pattern, *lines in entries}


def stored(kind="mfcc_0_d_a", labels=None, lexicon=None):
    """The three utterances as feature files, with the transcripts of the MLF `labels`."""
    words = {key: tuple(row[0] for row in rows) for key, rows in rows_of(labels).items()} if labels else {}
    files = {key: ParameterFile(str(DATA / "feat" / kind / f"{key}.htk")) for key in UTTERANCES}
    return Corpus(tuple(Utterance(key, file, words.get(key)) for key, file in files.items()), lexicon)


def write_script(path, kind="mfcc_0_d_a"):
    path.write_text("".join(f"{DATA}/feat/{kind}/{key}.htk\n" for key in UTTERANCES))
    return path


def assert_same_segments(found, expected, tolerance=2e-3, extra=0.0):
    """Two MLFs have the same times, and the same scores but for `extra`. Skipped tee models are passed over."""
    found, expected = rows_of(found), rows_of(expected)
    assert found.keys() == expected.keys() == set(UTTERANCES)
    for key in UTTERANCES:
        ours, theirs = ([row for row in rows[key] if row[0] != row[1]] for rows in (found, expected))
        assert [row[:2] for row in ours] == [row[:2] for row in theirs]
        if tolerance:
            scores = [[float(row[3]) for row in rows] for rows in (ours, theirs)]
            np.testing.assert_allclose(np.add(scores[0], extra), scores[1], atol=tolerance, rtol=2e-6)


def frames_of(path):
    """A parameter file that is not compressed."""
    data = path.read_bytes()
    count, width = int.from_bytes(data[:4]), int.from_bytes(data[8:10]) // 4
    return np.frombuffer(data, ">f4", count * width, 12).reshape(count, width)


def assert_same_parameters(first, second, rtol=1e-6, atol=0.0):
    """Two models have the same HMMs, whatever the order of their states and Gaussians."""
    assert first.hmms.keys() == second.hmms.keys()
    for ours, theirs in zip(_parameters(first, first.hmms), _parameters(second, first.hmms), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=rtol, atol=atol)


def _parameters(model, names):
    yield np.concatenate([model.transitions[model.hmms[name].transitions].ravel() for name in names])
    states = list(dict.fromkeys(state for name in names for state in model.hmms[name].states))
    for stream in model.streams:
        components = np.concatenate([np.arange(*stream.offsets[state : state + 2]) for state in states])
        yield stream.weights[components]
        yield from (values[stream.members[components]] for values in stream.gaussians.each())
