"""An option that cannot take effect is refused or named, never passed over."""

import pandas as pd
import pytest


@pytest.mark.parametrize("option", [("-I", "labels.mlf"), ("--tier", "words")])
def test_other_transcripts_than_a_data_folders_own_are_refused(cli, model, russian, tmp_path, option):
    printed = cli(
        "align", "--model", model, "--data", russian / "dev", *option, "--out", tmp_path / "a.ctm", fails=True
    )
    assert option[0] in printed.output
    assert not (tmp_path / "a.ctm").exists()


def test_a_flat_start_names_what_only_re_estimation_uses(cli, russian, tmp_path):
    speech = "--data", russian / "dev", "--lexicon", russian / "lexicon.txt"
    printed = cli("train", *speech, "--gaussians", 1, "--maximum-likelihood", "--out", tmp_path / "model").output
    assert "no effect in a flat start: --maximum-likelihood\n" in printed


def test_convert_names_the_options_for_other_input(cli, russian, tmp_path):
    printed = cli("convert", russian / "dev" / "ref.ctm", tmp_path / "a.mlf", "--binary", "--compress").output
    assert "no effect on alignments: --binary, --compress" in printed
    assert "no effect" not in cli("convert", russian / "dev" / "ref.ctm", tmp_path / "b.mlf").output


def test_a_recognition_in_a_spreadsheet_has_its_confidences(cli, model, russian, tmp_path):
    cli("decode", "--model", model, "--data", russian / "dev", "--out", tmp_path / "phones.csv")
    assert pd.read_csv(tmp_path / "phones.csv")["confidence"].between(0, 1).all()
