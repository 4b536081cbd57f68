"""What a model without training hears of the speech."""

import numpy as np
import pytest
import soundfile

from xlingual.formats.corpus import excerpt
from xlingual.tools import api
from xlingual.transfer.zero_shot import _heard


@pytest.mark.parametrize(("seconds", "heard"), [(30, 30), (121, 120), (900, 120)])
def test_two_minutes_are_heard_from_all_through_a_long_recording(tmp_path, seconds, heard):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000 * seconds, np.int16), 8000)
    parts = [utterance.signal for utterance in _heard(api.read_corpus(tmp_path), excerpt)]
    assert sum(part.duration() for part in parts) == pytest.approx(heard, abs=0.01)
    assert parts[-1].start + parts[-1].duration() > 0.9 * seconds
