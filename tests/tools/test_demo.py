import re

from xlingual.tools import api
from xlingual.tools.demo import DATA, SYSTEMS


def test_it_ends_with_the_accuracy_of_what_each_model_recognised(demo_run):
    folder, table = demo_run
    printed = dict(zip(SYSTEMS, map(float, re.findall(r"([\d.]+)%", table)), strict=True))
    for name, accuracy in printed.items():
        assert accuracy == round(api.score(DATA / "russian/test", folder / f"{name}.ctm").accuracy, 1)
        assert "sil" in api.read_model(folder / name).phones
    assert printed["transfer"] > printed["train"] > 55
    assert printed["paper"] > 35


def test_the_held_out_speech_is_held_out():
    train, dev, test = (api.read_alignments(DATA / "russian" / part / "text") for part in ("train", "dev", "test"))
    seen = train.keys() | api.read_alignments(DATA / "russian/lm_text").keys()
    assert seen.isdisjoint(dev)
    assert (seen | dev.keys()).isdisjoint(test)


def test_the_data_is_small_enough_for_the_wheel():
    assert sum(path.stat().st_size for path in DATA.rglob("*") if path.is_file()) < 4_000_000
