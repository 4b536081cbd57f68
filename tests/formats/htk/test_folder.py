import shutil

import pytest
from htk_files import DATA, assert_same_parameters

from xlingual.errors import FormatError
from xlingual.tools import api

BASE = DATA / "accept/base.mmf"
OPTIONS, *HMMS = BASE.read_text().split("~h")
# The size of each model's vectors, and the sample rate that its files state.
SOURCES = {
    **dict.fromkeys(["eng", "spa", "cmn", "pol", "deu", "fra"], (25, 16000)),
    "spa-mixtures": (39, None),
    "eng-triphones": (25, None),
    "eng-broad-plp": (39, 16000),
}


@pytest.mark.parametrize("name", SOURCES)
def test_published_models_survive_text_and_then_binary(source_models, tmp_path, name):
    original = api.read_model(source_models / name)
    assert (original.dimension, original.front_end.cepstra.sample_rate) == SOURCES[name]
    api.write_model(tmp_path / "text", original)
    api.write_model(tmp_path / "binary", api.read_model(tmp_path / "text"), binary=True)
    copy = api.read_model(tmp_path / "binary")
    assert_same_parameters(original, copy, rtol=5e-4, atol=1e-6)  # weights are made to add up to 1
    assert (copy.front_end, copy.aliases, copy.state_count) == (
        original.front_end,
        original.aliases,
        original.state_count,
    )


@pytest.mark.parametrize(
    "files",
    [
        {"anything": BASE.read_text(), "README": "~ a model ~", "hmmdefs.bak": "~o <VECSIZE> 1"},
        {"z_macros": OPTIONS, "a_models": "~h" + "~h".join(HMMS)},
        {"macros": OPTIONS, "a": "~h" + HMMS[0], "b": "~h" + HMMS[1]},
        {name: OPTIONS + "~h" + text for name, text in zip("ab", HMMS, strict=True)},
        {"hmmdefs": BASE.read_text(), "proto": OPTIONS + "~h" + HMMS[0].replace('"a"', '"proto"')},
    ],
)
def test_a_folder_is_enough_however_its_files_are_called(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert_same_parameters(api.read_model(BASE), api.read_model(tmp_path))


def test_two_different_sets_in_one_folder_are_not_guessed_between(tmp_path):
    (tmp_path / "first.mmf").write_text(BASE.read_text())
    (tmp_path / "second.mmf").write_text(BASE.read_text().replace("-8.9", "8.9"))
    with pytest.raises(FormatError, match="name one with -H"):
        api.read_model(tmp_path)


def test_configs_that_disagree_are_not_guessed_between(tmp_path):
    shutil.copy(BASE, tmp_path)
    for name, channels in (("one", 20), ("other", 26)):
        (tmp_path / name).write_text(f"TARGETKIND = MFCC_0\nTARGETRATE = 100000\nNUMCHANS = {channels}")
    with pytest.raises(FormatError, match="NUMCHANS differs"):
        api.read_model(tmp_path)
    assert api.read_model(tmp_path, config=tmp_path / "other").front_end.cepstra.channels == 26


def test_a_config_for_vectors_of_another_size_is_refused(tmp_path):
    shutil.copy(BASE, tmp_path)
    (tmp_path / "config").write_text("TARGETKIND = MFCC_0\nTARGETRATE = 100000\nNUMCEPS = 19")
    with pytest.raises(FormatError, match="config:3: NUMCEPS is 19, but the model takes 12"):
        api.read_model(tmp_path)


def test_a_list_ties_logical_names_and_must_name_what_is_defined(tmp_path):
    shutil.copy(BASE, tmp_path)
    (tmp_path / "tiedlist").write_text("a\nb\nb-a+b a\n")
    assert api.read_model(tmp_path).aliases == {"b-a+b": "a"}
    (tmp_path / "tiedlist").write_text("a\nb\nc\n")
    with pytest.raises(FormatError, match="not defined: c"):
        api.read_model(tmp_path)


def test_a_folder_of_text_and_binary_twins_is_one_model():
    model = api.read_model(DATA / "models/tri")
    listed = (DATA / "models/tri/tied.list").read_text().splitlines()
    assert len(model.hmms) + len(model.aliases) == len(listed)
