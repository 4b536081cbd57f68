import pytest
from htk_files import DATA

from xlingual.errors import FormatError
from xlingual.formats.htk.config import read_config, write_config

CODING = "TARGETKIND = MFCC_0_D\nTARGETRATE = 100000\n"
CONFIGS = sorted(path for path in (DATA / "feat/cfg").iterdir() if not path.name.startswith("load"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_a_front_end_survives_a_round_trip(tmp_path, path):
    write_config(tmp_path / "config", front_end := read_config([path]).front_end())
    assert read_config([tmp_path / "config"]).front_end() == front_end


def test_modules_comments_includes_and_later_files(tmp_path):
    (tmp_path / "common").write_text(CODING + "NUMCHANS = 40\n")
    (tmp_path / "first").write_text('#include "common"\nhparm:numchans=24 # fewer\nHREC: NUMCEPS = 5\nUSEPOWER = TRUE')
    (tmp_path / "second").write_text("SOURCERATE = 907\nPREEMCOEF = 0,95\nTARGETKIND = 'PLP_0'")
    cepstra = read_config([tmp_path / "first", tmp_path / "second"]).front_end().cepstra
    found = cepstra.channels, cepstra.count, cepstra.power, cepstra.sample_rate, cepstra.preemphasis, cepstra.kind
    assert found == (24, 12, True, 11025, 0.95, "plp")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("WARPFREQ = 1.1", ":3: WARPFREQ is not supported"),
        ("NUMCHANS = many", ":3: expected a number"),
        ("NUMCHANS = 26.5", ":3: 26.5 is not a value"),
        ("NUMCHANS = 100000", "from 1 to 1000"),
        ("USEPOWER = yes", ":3: expected T or F"),
        ("--num-ceps 13", ":3: expected NAME = value"),
        ('#include "config"', ":3: .* is included twice"),
        ("TARGETKIND = MFCC_X", ":3: .* is not a parameter kind"),
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(tmp_path, line, message):
    (tmp_path / "config").write_text(CODING + line)
    with pytest.raises(FormatError, match=message):
        read_config([tmp_path / "config"]).front_end()
