"""What is done in parts, or on a part, once there is much speech."""

import numpy as np

from xlingual.mpcca import training
from xlingual.mpcca.design import mel_cepstra
from xlingual.tools import api
from xlingual.transfer import paper


def test_confusions_counted_in_parts_are_those_of_the_whole(demo_run, russian, monkeypatch):
    def counted():
        dev = russian / "dev"
        return api.confuse(dev / "ref.ctm", sources=[demo_run[0] / "sources" / "spanish"], data=dev)

    whole = counted()
    monkeypatch.setattr(paper, "_HELD", 1)
    parts = counted()
    assert (parts.targets, parts.sources) == (whole.targets, whole.sources)
    assert np.array_equal(parts.counts, whole.counts)


def test_mpcca_says_how_much_of_ample_speech_it_learnt_from(russian, monkeypatch):
    speech = russian / "train"
    tracks = {key: frames[:, 1:3] for key, frames in api.features(mel_cepstra(), speech).items()}
    whole = api.mpcca_train(speech, tracks, components=1, starts=1, passes=1)
    monkeypatch.setattr(training, "_ENOUGH", whole.frames // 2)
    half = api.mpcca_train(speech, tracks, components=1, starts=1, passes=1)
    assert whole.utterances == 11
    assert half.utterances in (5, 6)
